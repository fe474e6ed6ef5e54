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
use super::plain::{self, padding};
use super::table::{Table, starts_with_magic};
use super::{Bundle, Format, Member, Unread, fatbin, host_file, kpack, text, wheel};
use super::{Contents, HostNode, MemberNode, Node, NodeKind, SectionNode};
use crate::code_object::Elf;
use crate::storage::{self, Bytes, FileReader, Headroom};
use crate::{Error, Result, limits};

/// A shorter file is not taken for a bundle that was cut inside its magic.
const LEAST_CUT_MAGIC: usize = 4;

/// The most that a bundle or a member takes in the tree, without its entries.
const MEMORY_FOR_AN_ITEM: usize = 512;

/// How far an interface looks.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// Without it the members of a thin archive cannot be found.
    pub origin: Option<Origin<'a>>,
    /// Which host files are searched for sections of bundles.
    pub sections: Sections,
    /// Whether to search a file that has no magic for the markers of a text bundle.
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
        || starts_with_magic(start, LEAST_CUT_MAGIC)
        || start.starts_with(kpack::MAGIC)
        || start.starts_with(&object::elf::ELFMAG)
}

/// Finds every bundle in `file`, and reads its table.
pub fn walk(file: &Bytes, scope: Scope<'_>) -> Result<Contents> {
    let budget = Arc::new(Budget::default());
    budget.allow_for(file.len());
    walk_within(file, scope, budget)
}

/// Like [`walk`], for a file that shares the budget of the one that holds it.
pub(super) fn walk_within(file: &Bytes, scope: Scope<'_>, budget: Arc<Budget>) -> Result<Contents> {
    let mut walker = Walker {
        scope,
        budget,
        headroom: Headroom::default(),
        thin_members: BTreeSet::new(),
        bundles: Vec::new(),
        kpack: None,
        unread: BTreeSet::new(),
        has_wrappers: false,
        item_count: 0,
        table_size: 0,
    };
    let root = walker.file(file.clone(), &Place::default(), scope.origin)?;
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
struct Place {
    offset: u64,
    member: Option<Arc<Member>>,
    section: Option<&'static str>,
    /// How many archives surround them.
    depth: u64,
}

impl Place {
    fn further_by(&self, distance: usize) -> Self {
        Self {
            offset: self.offset + distance as u64,
            ..self.clone()
        }
    }

    /// Restates a fault in the bytes at this place as one in the file.
    fn locate(&self, error: Error) -> Error {
        let mut error = error.shifted(self.offset);
        if let Some(name) = self.section {
            error = error.within(format_args!("section {name}"));
        }
        within_member(error, self.member.as_deref())
    }
}

struct Walker<'a> {
    scope: Scope<'a>,
    budget: Arc<Budget>,
    headroom: Headroom,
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
    fn file(&mut self, bytes: Bytes, place: &Place, origin: Option<Origin<'_>>) -> Result<Node> {
        let first_bundle = self.bundles.len();
        let kind = if archive::is_archive(&bytes) {
            NodeKind::Archive(self.archive(&bytes, place, origin)?)
        } else if self.starts_bundle(&bytes[padding(&bytes)..], LEAST_CUT_MAGIC) {
            self.run_of_bundles(&bytes, place)?;
            NodeKind::Bundles
        } else if host_file::is_host_file(&bytes) {
            self.host_file(&bytes, place)?
        } else if bytes.starts_with(kpack::MAGIC) && !self.scope.only_llvms {
            self.kpack_archive(&bytes, place)?;
            NodeKind::Kpack
        } else if bytes.starts_with(wheel::MAGIC) {
            if place.member.is_some() {
                self.unread.insert(Unread::NestedZip);
            }
            NodeKind::Wheel
        } else if self.scope.text && text::comment_sign(&bytes).is_some() {
            let table = Table::of_text(&bytes).map_err(|error| place.locate(error))?;
            self.add(&bytes, place, table)?;
            NodeKind::Bundles
        } else {
            self.unread.extend(Unread::of_file(&bytes));
            NodeKind::Unrecognised
        };
        Ok(Node {
            bytes,
            offset: place.offset,
            bundles: first_bundle..self.bundles.len(),
            kind,
        })
    }

    fn archive(
        &mut self,
        bytes: &Bytes,
        place: &Place,
        origin: Option<Origin<'_>>,
    ) -> Result<Vec<MemberNode>> {
        let locate = |error| place.locate(error);
        let depth = place.depth + 1;
        limits::CONTAINER_DEPTH.check(depth).map_err(locate)?;

        let mut nodes = Vec::new();
        for member in archive::read(bytes).map_err(locate)? {
            self.count(1, member.name.len()).map_err(locate)?;
            let mut inside = place.clone();
            inside.depth = depth;
            inside.member = Some(Arc::new(Member {
                name: member.name.into(),
                outer: place.member.clone(),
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
            nodes.try_reserve(1)?;
            nodes.push(MemberNode {
                name: bytes.slice_ref(member.name),
                symbols: storage::collect(symbols)?,
                is_thin: member.content.is_none(),
                node,
            });
        }
        Ok(nodes)
    }

    fn thin_member(
        &mut self,
        member: &ArchiveMember<'_>,
        place: &Place,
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
        self.file(bytes, place, Some(Origin { path, files }))
    }

    /// Adds a bundle for each key.
    fn kpack_archive(&mut self, bytes: &Bytes, place: &Place) -> Result<()> {
        let archive = kpack::Archive::read(bytes).map_err(|error| place.locate(error))?;
        for (key, objects) in &archive.keys {
            let mut table = Table::new(Format::Kpack, 0, Vec::new())?;
            table.entries = kpack::entries_of(objects)?;
            let index = self.bundles.len();
            self.add(bytes, place, table)?;
            self.bundles[index].kpack_key = Some(key.to_string());
        }
        Ok(())
    }

    /// Walks an ELF, COFF or PE file, which may also turn out to be a code object.
    fn host_file(&mut self, bytes: &Bytes, place: &Place) -> Result<NodeKind> {
        let locate = |error| place.locate(error);
        let elf = Elf::parse(bytes).ok();
        if let Some(cubin) = elf.filter(|elf| elf.machine() == object::elf::EM_CUDA)
            && !self.scope.only_llvms
        {
            cubin.check_extent().map_err(locate)?;
            let id = fatbin::entry_id("cubin", cubin.cubin_target().map_err(locate)?);
            self.add(bytes, place, Table::of_bare_code(id, bytes.len())?)?;
            return Ok(NodeKind::CodeObject);
        }
        let code_object = elf.filter(Elf::is_amdgpu);
        if let Some(elf) = &code_object {
            elf.check_extent().map_err(locate)?;
        }
        let host = host_file::read(bytes).map_err(locate)?;

        let mut object_bundle = None;
        if !host.entries.is_empty() {
            object_bundle = Some(self.bundles.len());
            let table = Table::new(Format::Object, bytes.len(), host.entries)?;
            self.add(bytes, place, table)?;
        } else if let Some(elf) = code_object {
            let isa_name = elf.isa_name().map_err(locate)?;
            let id = format!("hipv4-{isa_name}").into_bytes();
            self.add(bytes, place, Table::of_bare_code(id, bytes.len())?)?;
            return Ok(NodeKind::CodeObject);
        }

        let reads_sections = match self.scope.sections {
            Sections::All => true,
            Sections::OfLinkedFiles => !host.is_relocatable,
            Sections::None => false,
        };
        let mut sections = Vec::new();
        if reads_sections {
            for section in host.sections {
                if self.scope.only_llvms && host_file::NVIDIA_SECTIONS.contains(&section.name) {
                    continue;
                }
                let mut inside = place.further_by(section.range.start);
                inside.section = Some(section.name);
                sections.push(SectionNode {
                    name: section.name,
                    bundles: self.run_of_bundles(&bytes.slice(section.range), &inside)?,
                });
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

    /// Whether `bytes` start with a magic that is in scope, or `least` bytes of one that was cut.
    fn starts_bundle(&self, bytes: &[u8], least: usize) -> bool {
        let is_out_of_scope = self.scope.only_llvms && bytes.first() == fatbin::MAGIC.first();
        !is_out_of_scope && starts_with_magic(bytes, least)
    }

    /// Adds bundles that follow one another, with zeros between them, and gives their indexes.
    fn run_of_bundles(&mut self, bytes: &Bytes, place: &Place) -> Result<Range<usize>> {
        let first_bundle = self.bundles.len();
        // Sections may overlap, so the file's size does not bound theirs.
        self.budget
            .charge(bytes.len() as u64)
            .map_err(|error| place.locate(error))?;
        let mut position = padding(bytes);
        while position < bytes.len() {
            let rest = bytes.slice(position..);
            if self.scope.ignores_tail && !self.starts_bundle(&rest, 1) {
                break;
            }
            let here = place.further_by(position);
            let table = Table::read(&rest, &self.budget).map_err(|error| here.locate(error))?;
            position += table.length;
            position += padding(&bytes[position..]);
            self.add(&rest, &here, table)?;
        }
        Ok(first_bundle..self.bundles.len())
    }

    /// Records the bundle that starts `bytes`.
    fn add(&mut self, bytes: &Bytes, place: &Place, table: Table) -> Result<()> {
        let id_lengths = table.entries.iter().map(|entry| entry.id.len());
        let table_size = id_lengths.map(|length| plain::RECORD_SIZE + length).sum();
        self.count(table.entries.len() + 1, table_size)
            .map_err(|error| place.locate(error))?;

        self.budget
            .charge(table.repeated_work())
            .map_err(|error| place.locate(error))?;

        self.bundles.try_reserve(1)?;
        self.bundles.push(Bundle {
            format: table.format,
            compression: table.compression,
            stored: bytes.slice(..table.length),
            offset: place.offset,
            member: place.member.clone(),
            section: place.section,
            kpack_key: None,
            entries: table.entries,
        });
        Ok(())
    }

    /// Counts some more items, and the bytes of their table, against the limits for one file.
    fn count(&mut self, items: usize, table_size: usize) -> Result<()> {
        self.item_count += items as u64;
        self.table_size += table_size as u64;
        limits::ENTRIES.check(self.item_count)?;
        limits::TABLE_SIZE.check(self.table_size)?;
        self.headroom.take(items * MEMORY_FOR_AN_ITEM + table_size)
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
        assert_eq!(contents.kind, FileKind::CodeObject);
        assert_eq!(id, b"hipv4-amdgcn-amd-amdhsa--gfx1100");
    }
}
