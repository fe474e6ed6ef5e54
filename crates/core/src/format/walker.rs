//! The one walker, which turns a file into its container tree.
//!
//! Content decides what a file is, never its name. Each bundle ends where its structure says.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::archive::{self, ArchiveMember};
use super::budget::Budget;
use super::bundle::within_member;
use super::container::{Container, Reader, Table};
use super::containers::{self, CONTAINERS};
use super::plain::{self, padding};
use super::{Bundle, Member, Role, Unread, embedded, host_file, kpack, object_bundle, wheel};
use super::{Contents, HostNode, MemberNode, Node, NodeKind, SectionNode};
use crate::storage::{self, Bytes, FileReader};
use crate::{Error, Result, limits};

/// A shorter file is not taken for a bundle that was cut inside its magic.
const LEAST_CUT_MAGIC: usize = 4;

/// How far an interface looks.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// Without it the members of a thin archive cannot be found.
    pub origin: Option<Origin<'a>>,
    /// Which host files are searched for sections of bundles.
    pub sections: Sections,
    /// Whether to search a file that has no magic for a container that is text.
    pub text: bool,
    /// Whether bytes after the last bundle that begin no other are passed over, as LLVM does.
    pub ignores_tail: bool,
    /// Whether the containers that LLVM does not know, such as NVIDIA's, count as ordinary data.
    pub only_llvms: bool,
}

impl Scope<'_> {
    /// Finds all that there is in a file, and passes over nothing.
    pub const EVERYTHING: Self = Self {
        origin: None,
        sections: Sections::All,
        text: true,
        ignores_tail: false,
        only_llvms: false,
    };

    fn admits(&self, container: &Container) -> bool {
        container.is_llvms || !self.only_llvms
    }
}

/// Where a file lies, and how to read the files beside it.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// The file's own path.
    pub path: &'a Path,
    /// What reads the members of a thin archive.
    pub files: FileReader,
}

/// Which host files' sections of bundles are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sections {
    /// Those of every host file.
    All,
    /// Those of libraries and executables, but not of object files.
    OfLinkedFiles,
    /// None. Object bundles are still read.
    None,
}

/// Whether a file that begins with `start` is worth reading whole. Text bundles are not counted.
pub fn may_hold_code(start: &[u8]) -> bool {
    has_clear_magic(start)
        || host_file::may_be_host_file(start)
        || start.starts_with(wheel::MAGIC)
        || Unread::may_be(start)
}

/// Whether `start` begins a container of ours by a magic that other data would not have by chance.
///
/// COFF's and PE's are only two bytes long.
pub fn has_clear_magic(start: &[u8]) -> bool {
    archive::is_archive(start)
        || containers::bundle_starting(start, LEAST_CUT_MAGIC).is_some()
        || containers::starts_whole_file(start)
}

/// Finds every bundle in `file`, and reads its table.
pub fn walk(file: &Bytes, scope: Scope<'_>) -> Result<Contents> {
    walk_within(file, scope, Budget::for_file(file.len()))
}

/// Like [`walk`], for a file that shares the budget of the one that holds it.
pub fn walk_within(file: &Bytes, scope: Scope<'_>, budget: Arc<Budget>) -> Result<Contents> {
    let mut walker = Walker {
        scope,
        budget,
        thin_members: BTreeSet::new(),
        bundles: Vec::new(),
        kpack: None,
        unread: BTreeSet::new(),
        has_wrappers: false,
        item_count: 0,
        table_size: 0,
    };
    let root = walker.file(file.clone(), &Location::default(), scope.origin)?;
    Ok(Contents {
        kind: root.file_kind(),
        root,
        bundles: walker.bundles,
        kpack: walker.kpack,
        unread: walker.unread,
        has_wrappers: walker.has_wrappers,
        budget: walker.budget,
    })
}

/// Where some bytes lie in the outermost file.
#[derive(Clone, Default)]
struct Location {
    offset: u64,
    member: Option<Arc<Member>>,
    section: Option<&'static str>,
    role: Role,
    /// How many archives surround them.
    depth: u64,
}

impl Location {
    fn further_by(&self, distance: usize) -> Self {
        Self {
            offset: self.offset + distance as u64,
            ..self.clone()
        }
    }

    /// Restates a fault in the bytes at this location as one in the file.
    fn locate(&self, error: Error) -> Error {
        let mut error = error.shifted(self.offset);
        if let Some(name) = self.section {
            error = error.within(format_args!("section {name}"));
        }
        within_member(error, self.member.as_deref())
    }
}

/// What a container that is a whole file is recognised by.
#[derive(PartialEq, Eq)]
enum Sign {
    Magic,
    Text,
}

struct Walker<'a> {
    scope: Scope<'a>,
    budget: Arc<Budget>,
    /// The files that the budget has allowed for. An archive may name one many times.
    thin_members: BTreeSet<PathBuf>,
    bundles: Vec<Bundle>,
    kpack: Option<kpack::Reference>,
    unread: BTreeSet<Unread>,
    has_wrappers: bool,
    /// The entries, bundles and members so far, for [`limits::ENTRIES`].
    item_count: u64,
    /// The bytes of their tables, for [`limits::TABLE_SIZE`].
    table_size: u64,
}

impl Walker<'_> {
    /// Walks a whole file or an archive's member. Only a file on disk has an `origin`.
    fn file(
        &mut self,
        bytes: Bytes,
        location: &Location,
        origin: Option<Origin<'_>>,
    ) -> Result<Node> {
        let first_bundle = self.bundles.len();
        let kind = if archive::is_archive(&bytes) {
            NodeKind::Archive(self.archive(&bytes, location, origin)?)
        } else if self.starts_bundle(&bytes[padding(&bytes)..], LEAST_CUT_MAGIC) {
            self.run_of_bundles(&bytes, location)?;
            NodeKind::Bundles
        } else if self.whole_file(&bytes, location, Sign::Magic)? {
            NodeKind::Bundles
        } else if host_file::is_host_file(&bytes) {
            self.host_file(&bytes, location)?
        } else if bytes.starts_with(wheel::MAGIC) {
            if location.member.is_some() {
                self.unread.insert(Unread::NestedPackage);
            }
            NodeKind::Wheel
        } else if self.scope.text && self.whole_file(&bytes, location, Sign::Text)? {
            NodeKind::Bundles
        } else {
            self.unread.extend(Unread::of_file(&bytes));
            NodeKind::Unrecognised
        };
        Ok(Node {
            bytes,
            offset: location.offset,
            bundles: first_bundle..self.bundles.len(),
            kind,
        })
    }

    fn archive(
        &mut self,
        bytes: &Bytes,
        location: &Location,
        origin: Option<Origin<'_>>,
    ) -> Result<Vec<MemberNode>> {
        let locate = |error| location.locate(error);
        let depth = location.depth + 1;
        limits::CONTAINER_DEPTH.check(depth).map_err(locate)?;

        let mut nodes = Vec::new();
        for member in archive::read(bytes).map_err(locate)? {
            self.count(1, member.name.len()).map_err(locate)?;
            let mut inside = location.clone();
            inside.depth = depth;
            inside.member = Some(Arc::new(Member {
                name: member.name.into(),
                outer: location.member.clone(),
            }));

            let node = match member.content.clone() {
                Some(range) => {
                    inside.offset += range.start as u64;
                    self.file(bytes.slice(range), &inside, None)?
                }
                None => {
                    inside.offset = 0;
                    self.thin_member(&member, &inside, origin)?
                }
            };
            let symbols = member.symbols.iter();
            let symbols = symbols.map(|symbol| Ok(bytes.slice_ref(symbol)));
            let member = MemberNode {
                name: bytes.slice_ref(member.name),
                symbols: storage::collect(symbols)?,
                is_thin: member.content.is_none(),
                node,
            };
            storage::push(&mut nodes, member)?;
        }
        Ok(nodes)
    }

    fn thin_member(
        &mut self,
        member: &ArchiveMember<'_>,
        location: &Location,
        archive: Option<Origin<'_>>,
    ) -> Result<Node> {
        let Some(Origin { path, files }) = archive else {
            return Err(Error::unsupported(
                "a thin archive can only be read from its file, since its members lie beside it",
            ));
        };
        let folder = path.parent().unwrap_or(path);
        let path = &folder.join(OsStr::from_bytes(member.name));
        // Reading a pipe or a device might never end.
        if path.exists() && !path.is_file() {
            let cause = "a member of a thin archive is not a regular file";
            return Err(Error::unsupported(cause).in_file(path));
        }
        let bytes = files.read(path)?;
        if self.thin_members.insert(path.canonicalize()?) {
            self.budget.allow_for(bytes.len());
        }
        self.budget.charge(bytes.len() as u64)?;
        self.file(bytes, location, Some(Origin { path, files }))
    }

    /// Adds the bundles of a file that is one container, and says whether it is.
    fn whole_file(&mut self, bytes: &Bytes, location: &Location, sign: Sign) -> Result<bool> {
        for container in CONTAINERS {
            if let Reader::File {
                magic,
                confirms,
                read,
            } = container.reader
                && magic.is_empty() == (sign == Sign::Text)
                && self.scope.admits(container)
                && bytes.starts_with(magic)
                && confirms(bytes)
            {
                for table in read(bytes, &self.budget).map_err(|error| location.locate(error))? {
                    self.add(bytes, location, table)?;
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Walks an ELF, COFF or PE file.
    fn host_file(&mut self, bytes: &Bytes, location: &Location) -> Result<NodeKind> {
        let host = host_file::read(bytes).map_err(|error| location.locate(error))?;
        let mut object_bundle = None;
        if !host.entries.is_empty() {
            object_bundle = Some(self.bundles.len());
            let table = Table::of_records(&object_bundle::CONTAINER, bytes.len(), host.entries)?;
            self.add(bytes, location, table)?;
        }

        let reads_sections = match self.scope.sections {
            Sections::All => true,
            Sections::OfLinkedFiles => !host.is_relocatable,
            Sections::None => false,
        };
        let mut sections = Vec::new();
        if reads_sections {
            for section in host.sections {
                if !self.scope.admits(section.container) {
                    continue;
                }
                let mut inside = location.further_by(section.range.start);
                inside.section = Some(section.name);
                inside.role = section.role;
                sections.push(SectionNode {
                    name: section.name,
                    bundles: self.run_of_bundles(&bytes.slice(section.range), &inside)?,
                });
            }
            if !self.scope.only_llvms {
                self.embedded_code(bytes, host.data, location)?;
            }
            if host.kpack.is_some() {
                self.kpack = host.kpack;
            }
            self.unread.extend(host.unread);
            self.has_wrappers |= host.has_wrappers;
        }
        Ok(NodeKind::Host(HostNode {
            is_relocatable: host.is_relocatable,
            object_bundle,
            sections,
        }))
    }

    /// Adds the code that a host file keeps in these sections of data.
    fn embedded_code(
        &mut self,
        bytes: &Bytes,
        sections: Vec<(&'static str, Range<usize>)>,
        location: &Location,
    ) -> Result<()> {
        let mut search = embedded::Search::default();
        for (name, range) in sections {
            let searched = search.section(bytes, range, &self.budget);
            searched.map_err(|error| location.locate(error))?;
            for (offset, table) in std::mem::take(&mut search.finds) {
                let mut here = location.further_by(offset);
                here.section = Some(name);
                here.role = Role::Embedded;
                self.add(&bytes.slice(offset..), &here, table)?;
            }
            if search.is_abandoned() {
                self.unread.insert(Unread::HostData);
                break;
            }
        }
        Ok(())
    }

    /// Whether `bytes` start with a magic that is in scope, or `least` bytes of one that was cut.
    fn starts_bundle(&self, bytes: &[u8], least: usize) -> bool {
        containers::bundle_starting(bytes, least).is_some_and(|kind| self.scope.admits(kind))
    }

    /// Adds bundles that follow one another, with zeros between them, and gives their indexes.
    fn run_of_bundles(&mut self, bytes: &Bytes, location: &Location) -> Result<Range<usize>> {
        let first_bundle = self.bundles.len();
        // Sections may overlap, so the file's size does not bound theirs.
        self.budget
            .charge(bytes.len() as u64)
            .map_err(|error| location.locate(error))?;
        let mut position = padding(bytes);
        while position < bytes.len() {
            let rest = bytes.slice(position..);
            if self.scope.ignores_tail && !self.starts_bundle(&rest, 1) {
                break;
            }
            let here = location.further_by(position);
            let table =
                containers::read_bundle(&rest, &self.budget).map_err(|error| here.locate(error))?;
            position += table.length;
            position += padding(&bytes[position..]);
            self.add(&rest, &here, table)?;
        }
        Ok(first_bundle..self.bundles.len())
    }

    /// Records the bundle that starts `bytes`.
    fn add(&mut self, bytes: &Bytes, location: &Location, table: Table) -> Result<()> {
        let id_lengths = table.entries.iter().map(|entry| entry.id.len());
        let table_size = id_lengths.map(|length| plain::RECORD_SIZE + length).sum();
        self.count(table.entries.len() + 1, table_size)
            .map_err(|error| location.locate(error))?;

        self.budget
            .charge(table.repeated_work())
            .map_err(|error| location.locate(error))?;

        let bundle = Bundle {
            container: table.container,
            compression: table.compression,
            stored: bytes.slice(..table.length),
            offset: location.offset,
            member: location.member.clone(),
            section: location.section,
            role: location.role,
            kpack_key: table.kpack_key,
            entries: table.entries,
        };
        storage::push(&mut self.bundles, bundle)
    }

    /// Counts some more items, and the bytes of their table, against the limits for one file.
    fn count(&mut self, items: usize, table_size: usize) -> Result<()> {
        self.item_count += items as u64;
        self.table_size += table_size as u64;
        limits::ENTRIES.check(self.item_count)?;
        limits::TABLE_SIZE.check(self.table_size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::format::FileKind;
    use crate::format::samples::{archive_of, bundle_for, compressed, fixture, walked};

    #[test]
    fn bundles_may_follow_one_another_with_padding() {
        const PADDING: usize = 7;
        let first = bundle_for(&["gfx906"]);
        let second = compressed(bundle_for(&["gfx90a"]));
        let file = [&first[..], &[0; PADDING], &second[..]].concat();

        let contents = walked(&file.into());
        assert_eq!(contents.kind, FileKind::Bundles);
        assert_eq!(contents.bundles[1].offset as usize, first.len() + PADDING);
        assert_eq!(contents.bundles[1].stored, second);
    }

    #[test]
    fn a_tail_is_an_error_unless_the_scope_ignores_it() {
        let file = Bytes::from([&bundle_for(&["gfx906"])[..], b"tail"].concat());
        let error = walk(&file, Scope::EVERYTHING).err().unwrap();
        assert_eq!(error.offset(), Some(file.len() as u64 - 4));

        let mut scope = Scope::EVERYTHING;
        scope.ignores_tail = true;
        assert_eq!(walk(&file, scope).unwrap().bundles.len(), 1);
    }

    #[test]
    fn a_member_of_a_nested_archive_is_named_with_its_archive() {
        let inner = archive_of(&[("t.o", &bundle_for(&["gfx906"]))]);
        let contents = walked(&archive_of(&[("inner.a", &inner)]));
        let member = contents.bundles[0].member.as_ref().unwrap();
        assert_eq!(member.to_string(), "inner.a(t.o)");
    }

    #[test]
    fn an_archives_node_has_every_member_and_their_bundles() {
        let bundle = bundle_for(&["gfx906"]);
        let file = archive_of(&[("notes.txt", &"hello".into()), ("k.hipfb", &bundle)]);
        let NodeKind::Archive(members) = walked(&file).root.kind else {
            panic!("the root is not an archive");
        };
        assert_eq!(members[0].node.file_kind(), FileKind::Unrecognised);
        assert_eq!(members[1].name, "k.hipfb");
        assert_eq!(members[1].node.bundles, 0..1);
    }

    #[test]
    fn archives_nested_too_deeply_exceed_a_limit() {
        let mut file = bundle_for(&["gfx906"]);
        for _ in 0..=limits::CONTAINER_DEPTH.most {
            file = archive_of(&[("inner.a", &file)]);
        }
        let error = walk(&file, Scope::EVERYTHING).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::LimitExceeded);
    }

    #[test]
    fn a_bare_code_object_gets_an_id_from_its_header() {
        let contents = walked(&fixture("gfx1100.co"));
        let id = &contents.bundles[0].entries[0].id;
        assert_eq!(contents.kind, FileKind::Bundles);
        assert_eq!(id, b"hipv4-amdgcn-amd-amdhsa--gfx1100");
    }
}
