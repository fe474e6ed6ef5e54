//! The shape of a file: which containers hold which, down to the bundles.
//!
//! An archive holds members, a host file holds sections, and a section holds bundles. The bundles
//! themselves are kept in one list in file order, since that is how entries are addressed, and each
//! node names its part of that list.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::budget::Budget;
use super::wheel::Wheel;
use super::{Bundle, Role, Unread, kpack};
use crate::storage::Bytes;
use crate::{Error, Result};

/// Everything that the walker found in one file.
pub struct Contents {
    /// The file itself.
    pub root: Node,
    /// What sort of file the root is.
    pub kind: FileKind,
    /// The tree's leaves, in file order.
    pub bundles: Vec<Bundle>,
    /// Set if device code was moved out of the file. A [`kpack::Finder`] adds its bundles.
    pub kpack: Option<kpack::Reference>,
    /// The kinds of container in the file that could not be looked into.
    pub unread: BTreeSet<Unread>,
    /// Whether the file has the records that hand bundles to HIP, with or without the bundles.
    pub has_wrappers: bool,
    /// What the outermost file has asked for. A wheel's members add to it.
    pub(super) budget: Arc<Budget>,
}

/// A file, or a file inside another.
pub struct Node {
    /// All of its bytes.
    pub bytes: Bytes,
    /// Where it starts in the outermost file. A member of a thin archive is a file of its own.
    pub offset: u64,
    /// The bundles in it, at any depth, as indexes into [`Contents::bundles`].
    pub bundles: Range<usize>,
    /// What it is, with the nodes that it holds.
    pub kind: NodeKind,
}

/// What a [`Node`] is.
pub enum NodeKind {
    /// A file of no format that we know.
    Unrecognised,
    /// Nothing but device code: bundles and padding, or one container that is the whole file.
    Bundles,
    /// An ELF, COFF or PE file for the host.
    Host(HostNode),
    /// An archive, with all its members.
    Archive(Vec<MemberNode>),
    /// A Python wheel. Its members are large once inflated, so they are walked one at a time.
    Wheel,
}

/// The parts of a host file that carry device code.
pub struct HostNode {
    /// Whether it is an object file, and not a library or an executable.
    pub is_relocatable: bool,
    /// If the file is an object bundle, that bundle's index.
    pub object_bundle: Option<usize>,
    /// The sections that hold whole bundles.
    pub sections: Vec<SectionNode>,
}

/// A section that holds bundles, one after another.
pub struct SectionNode {
    /// Such as `.hip_fatbin`.
    pub name: &'static str,
    /// Its bundles, as indexes into [`Contents::bundles`].
    pub bundles: Range<usize>,
}

/// One member of an archive.
pub struct MemberNode {
    /// Its name in the archive.
    pub name: Bytes,
    /// What the archive's index says that it defines.
    pub symbols: Vec<Bytes>,
    /// Whether it lies in a file beside the archive.
    pub is_thin: bool,
    /// Its content.
    pub node: Node,
}

/// Bundles that offer the same code for different GPUs. A runtime chooses once among them.
#[derive(Clone)]
pub struct Unit {
    /// Its bundles, as indexes into [`Contents::bundles`].
    pub bundles: Range<usize>,
    /// What the units of one host file have in common.
    pub host: usize,
    /// Whether it is an input of a device link whose result lies in the same host file.
    pub is_superseded: bool,
}

/// A [`NodeKind`] without what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A file of no format that we know.
    Unrecognised,
    /// Nothing but device code.
    Bundles,
    /// A host object file.
    Relocatable,
    /// A host library or executable.
    Linked,
    /// An archive.
    Archive,
    /// A Python wheel, or any other zip file.
    Wheel,
}

impl Node {
    /// What sort of file this is.
    pub fn file_kind(&self) -> FileKind {
        match &self.kind {
            NodeKind::Unrecognised => FileKind::Unrecognised,
            NodeKind::Bundles => FileKind::Bundles,
            NodeKind::Host(host) if host.is_relocatable => FileKind::Relocatable,
            NodeKind::Host(_) => FileKind::Linked,
            NodeKind::Archive(_) => FileKind::Archive,
            NodeKind::Wheel => FileKind::Wheel,
        }
    }

    /// The innermost file that holds the bundle with this index.
    pub fn holder_of(&self, bundle: usize) -> &Self {
        let NodeKind::Archive(members) = &self.kind else {
            return self;
        };
        let position = members.partition_point(|member| member.node.bundles.end <= bundle);
        members
            .get(position)
            .map_or(self, |member| member.node.holder_of(bundle))
    }

    /// Whether its device code, if it has any, belongs to no host code.
    fn is_bare(&self) -> bool {
        self.bundles.is_empty() || matches!(self.kind, NodeKind::Bundles)
    }

    /// Adds the bundles of each host file, and of each row of bare members in an archive.
    fn collect_neighbours(&self, rows: &mut Vec<Range<usize>>) {
        let NodeKind::Archive(members) = &self.kind else {
            rows.push(self.bundles.clone());
            return;
        };
        for row in members.chunk_by(|a, b| a.node.is_bare() && b.node.is_bare()) {
            match row {
                [first, .., last] => rows.push(first.node.bundles.start..last.node.bundles.end),
                _ => row[0].node.collect_neighbours(rows),
            }
        }
    }
}

impl Contents {
    /// Stands for a file that holds `what`, and that was not walked.
    pub fn unread(what: Unread) -> Self {
        let root = Node {
            bytes: Bytes::new(),
            offset: 0,
            bundles: 0..0,
            kind: NodeKind::Unrecognised,
        };
        Self {
            kind: root.file_kind(),
            root,
            bundles: Vec::new(),
            kpack: None,
            unread: [what].into(),
            has_wrappers: false,
            budget: Arc::default(),
        }
    }

    /// Whether the file has device code, or had it, or may have it where we cannot look.
    pub fn has_any_sign_of_code(&self) -> bool {
        !self.bundles.is_empty() || self.kpack.is_some() || !self.unread.is_empty()
    }

    /// Whether the file is a kpack archive, each of whose bundles belongs to some library.
    pub fn is_kpack_archive(&self) -> bool {
        let first = self.bundles.first();
        self.kind == FileKind::Bundles && first.is_some_and(|first| first.kpack_key.is_some())
    }

    /// Whether the file is one piece of code with nothing around it.
    pub fn is_bare_code(&self) -> bool {
        let first = self.bundles.first();
        self.kind == FileKind::Bundles && first.is_some_and(|first| first.container.is_bare_code)
    }

    /// Reads the directory of a file that is a wheel.
    pub fn open_wheel(&self) -> Result<Wheel> {
        Wheel::open(&self.root.bytes, &self.budget)
    }

    /// The file's units, in order. Most are one bundle, which has an entry for each target.
    pub fn units(&self) -> Vec<Unit> {
        let mut rows = Vec::new();
        self.root.collect_neighbours(&mut rows);

        let go_together = |a: &Bundle, b: &Bundle| {
            a.container == b.container
                && a.container.has_one_target
                && a.role != Role::Embedded
                && b.role != Role::Embedded
        };
        let is_link_result = |bundle: &Bundle| {
            bundle.role == Role::Runnable && !bundle.container.relocatable_sections.is_empty()
        };
        let mut units = Vec::new();
        for (host, row) in rows.into_iter().enumerate() {
            let mut start = row.start;
            let row = &self.bundles[row];
            let is_device_linked = row.iter().any(is_link_result);
            for group in row.chunk_by(go_together) {
                units.push(Unit {
                    bundles: start..start + group.len(),
                    host,
                    is_superseded: is_device_linked && group[0].role == Role::LinkInput,
                });
                start += group.len();
            }
        }
        units
    }

    /// The bundles, for a job that needs the code itself.
    ///
    /// A file of no known format is then an error, and so is one whose code has moved elsewhere.
    pub fn into_bundles(self) -> Result<Vec<Bundle>> {
        self.check_recognised()?;
        match self.kpack {
            Some(reference) if self.bundles.is_empty() => Err(Error::unsupported(reference)),
            _ => Ok(self.bundles),
        }
    }

    /// Fails unless [`Self::bundles`] is all the device code that the file can be seen to have.
    pub fn check_recognised(&self) -> Result<()> {
        if let (FileKind::Unrecognised, Some(unread)) = (self.kind, self.unread.first()) {
            return Err(Error::unsupported(unread));
        }
        if matches!(self.kind, FileKind::Unrecognised | FileKind::Wheel) {
            let cause = "not a bundle or any other form of device code, nor an archive, or an ELF, COFF or PE file";
            return Err(Error::malformed(0, cause));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::samples::{archive_of, bundle_for, fixture, walked};

    fn units_of(file: &Bytes) -> Vec<Range<usize>> {
        let units = walked(file).units();
        units.into_iter().map(|unit| unit.bundles).collect()
    }

    #[test]
    fn each_of_clangs_bundles_is_a_group_by_itself() {
        let first = bundle_for(&["gfx906"]);
        let second = bundle_for(&["gfx90a"]);
        let file = archive_of(&[("a", &first), ("b", &second)]);
        assert_eq!(units_of(&file), [0..1, 1..2]);
    }

    #[test]
    fn bare_code_objects_in_one_archive_are_alternatives() {
        let code = fixture("gfx1100.co");
        let bundle = bundle_for(&["gfx90a"]);
        let file = archive_of(&[("a.co", &code), ("b.co", &code), ("c", &bundle)]);
        assert_eq!(units_of(&file), [0..2, 2..3]);
    }

    #[test]
    fn code_objects_in_different_archives_are_not() {
        let inner = archive_of(&[("a.co", &fixture("gfx1100.co"))]);
        let file = archive_of(&[("first.a", &inner), ("second.a", &inner)]);
        assert_eq!(units_of(&file), [0..1, 1..2]);
    }
}
