//! The shape of a file: which containers hold which, down to the bundles.
//!
//! An archive holds members, a host file holds sections, and a section holds bundles. The bundles
//! themselves are kept in one list in file order, since that is how entries are addressed, and each
//! node names its part of that list.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::budget::Budget;
use super::{Bundle, Format, Unread, kpack};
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
    /// Nothing but bundles or offload binaries, and padding.
    Bundles,
    /// A bare code object, which is its own one bundle.
    CodeObject,
    /// A kpack archive, which has a bundle for each key.
    Kpack,
    /// An ELF, COFF or PE file for the host.
    Host(HostNode),
    /// An archive, with all its members.
    Archive(Vec<MemberNode>),
    /// A Python wheel. Its members are large once inflated, so [`Wheel`](super::wheel::Wheel)
    /// walks them one at a time.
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

/// A [`NodeKind`] without what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A file of no format that we know.
    Unrecognised,
    /// Nothing but bundles or offload binaries, and padding.
    Bundles,
    /// A bare code object.
    CodeObject,
    /// A kpack archive.
    Kpack,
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
            NodeKind::CodeObject => FileKind::CodeObject,
            NodeKind::Kpack => FileKind::Kpack,
            NodeKind::Host(host) if host.is_relocatable => FileKind::Relocatable,
            NodeKind::Host(_) => FileKind::Linked,
            NodeKind::Archive(_) => FileKind::Archive,
            NodeKind::Wheel => FileKind::Wheel,
        }
    }

    /// Whether its device code, if it has any, belongs to no host code.
    fn is_bare(&self) -> bool {
        self.bundles.is_empty() || matches!(self.kind, NodeKind::Bundles | NodeKind::CodeObject)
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
    /// Whether the file has device code, or had it, or may have it where we cannot look.
    pub fn has_any_sign_of_code(&self) -> bool {
        !self.bundles.is_empty() || self.kpack.is_some() || !self.unread.is_empty()
    }

    /// The groups of bundles from each of which a runtime loads one entry.
    ///
    /// One of clang's bundles, or a fatbin, has an entry for each target, so it is a group by itself. An offload
    /// binary or a bare code object has one target, and its neighbours have the others.
    pub fn alternatives(&self) -> Vec<Range<usize>> {
        let mut rows = Vec::new();
        self.root.collect_neighbours(&mut rows);

        let go_together = |a: &Bundle, b: &Bundle| {
            a.format == b.format && matches!(a.format, Format::OffloadBinary | Format::CodeObject)
        };
        let mut groups = Vec::new();
        for row in rows {
            let mut start = row.start;
            for group in self.bundles[row].chunk_by(go_together) {
                groups.push(start..start + group.len());
                start += group.len();
            }
        }
        groups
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
            let cause = "not a bundle, offload binary, fatbin, code object, archive, or ELF, COFF or PE file";
            return Err(Error::malformed(0, cause));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::format::samples::{archive_of, bundle_for, fixture, walked};

    #[test]
    fn each_of_clangs_bundles_is_a_group_by_itself() {
        let first = bundle_for(&["gfx906"]);
        let second = bundle_for(&["gfx90a"]);
        let file = archive_of(&[("a", &first), ("b", &second)]);
        assert_eq!(walked(&file).alternatives(), [0..1, 1..2]);
    }

    #[test]
    fn bare_code_objects_in_one_archive_are_alternatives() {
        let code = fixture("gfx1100.co");
        let bundle = bundle_for(&["gfx90a"]);
        let file = archive_of(&[("a.co", &code), ("b.co", &code), ("c", &bundle)]);
        assert_eq!(walked(&file).alternatives(), [0..2, 2..3]);
    }

    #[test]
    fn code_objects_in_different_archives_are_not() {
        let inner = archive_of(&[("a.co", &fixture("gfx1100.co"))]);
        let file = archive_of(&[("first.a", &inner), ("second.a", &inner)]);
        assert_eq!(walked(&file).alternatives(), [0..1, 1..2]);
    }
}
