//! A kpack archive: a header, the code objects, and then an index in MessagePack.
//!
//! The code objects are stored as they are, or each as one zstd frame. None is decoded here.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use super::{Placement, spelling};
use crate::code_object::metadata::{Document, Kind, NodeRef};
use crate::format::codec::Method;
use crate::format::container::{self, Container, Final, Table, Writer};
use crate::format::{Entry, Packing, Storage, Stream};
use crate::reader::{Reader, slice};
use crate::storage::{self, Bytes};
use crate::target::{AMD_SPIRV, Form, TargetId, Vendor};
use crate::{Error, ErrorKind, Result, limits};

/// A bundle of this kind is the code under one key.
pub static CONTAINER: Container = Container {
    name: "kpack",
    title: "a kpack archive",
    reader: container::Reader::File {
        magic: MAGIC,
        confirms: |_| true,
        read: |file, _| tables(file),
    },
    writer: Writer::None {
        advice: "prune the whole folder or wheel, which removes other GPUs' archives",
    },
    extensions: &["kpack"],
    vendor: Some(Vendor::Amd),
    is_chosen_by_id: true,
    is_final: Final::Always,
    ..Container::DEFAULTS
};

/// The first bytes of an archive.
pub const MAGIC: &[u8] = b"KPAK";
/// The magic, the version and the index's offset.
pub const HEADER_SIZE: u64 = 16;
const VERSION: u32 = 1;

/// An archive with its index read.
pub struct Archive {
    /// The size of its file.
    pub size: usize,
    /// The code objects under each key, by the names of their targets.
    pub keys: BTreeMap<Key, Vec<Code>>,
}

/// The name of one wrapper's code, such as `lib/libdemo.so#0`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// The name in the library's marker.
    pub name: String,
    /// The wrapper's number. The loader never asks for a key that has none.
    pub number: Option<u32>,
}

/// One code object.
pub struct Code {
    pub target: TargetId,
    /// Whether the loader looks its target up in this archive.
    pub is_looked_up: bool,
    offset: u64,
    stream: Arc<Stream>,
}

/// The stored bytes of one code object.
struct Stored {
    offset: u64,
    bytes: Bytes,
}

/// The stored code objects, which the index's entries name by their ordinals.
struct Store {
    packing: Packing,
    objects: Vec<Stored>,
}

impl Archive {
    /// Reads the index of `file`, which starts with [`MAGIC`].
    pub fn read(file: &Bytes) -> Result<Self> {
        let version_offset = MAGIC.len() as u64;
        let mut header = Reader::little_endian(&file[..], version_offset);
        let version = header.u32("the kpack archive's version")?;
        if version != VERSION {
            let cause = format_args!("unknown kpack version {version}");
            return Err(Error::unsupported(cause).at(version_offset));
        }
        let index_offset = header.u64("the offset of the kpack index")?;
        slice(file, index_offset, 1, "the kpack index")?;
        let index = &file[index_offset as usize..];
        limits::TABLE_SIZE.check(index.len() as u64)?;

        let in_index = |error: Error| error.within("the kpack index");
        let document = Document::from_messagepack(index);
        let document = document.map_err(|error| in_index(error.shifted(index_offset)))?;
        let keys = read_keys(file, document.root()).map_err(|error| match error.offset() {
            Some(_) => error,
            None => in_index(error.at(index_offset)),
        })?;
        let size = file.len();
        Ok(Self { size, keys })
    }

    /// The code of each wrapper of the library that has this name, with the wrapper's number.
    pub fn code_of(&self, name: &str) -> impl Iterator<Item = (u32, &Code)> {
        let key = |number| Key {
            name: name.into(),
            number: Some(number),
        };
        let own_keys = self.keys.range(key(0)..=key(u32::MAX));
        own_keys.flat_map(|(key, objects)| {
            let number = key.number.unwrap_or_default();
            objects.iter().map(move |code| (number, code))
        })
    }
}

impl Key {
    fn parse(text: &str) -> Self {
        // The loader prints the number and compares text, so `#01` is not `#1`.
        if let Some((name, digits)) = text.rsplit_once('#')
            && let Ok(number) = digits.parse::<u32>()
            && number.to_string() == digits
        {
            return Self {
                name: name.into(),
                number: Some(number),
            };
        }
        Self {
            name: text.into(),
            number: None,
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            Some(number) => write!(out, "{}#{number}", self.name),
            None => out.write_str(&self.name),
        }
    }
}

impl Code {
    /// Where it lies, as its own archive sees it.
    pub fn placement(&self) -> Placement {
        Placement {
            archive: None,
            offset: self.offset,
            target: self.is_looked_up.then(|| self.target.clone()),
            named_for: None,
        }
    }

    /// Its entry in a bundle.
    pub fn entry(&self, placement: Placement) -> Entry {
        let target = self.target.as_str();
        let form = match target {
            AMD_SPIRV => Form::SpirV,
            _ => Form::MachineCode,
        };
        let mut entry = Entry::of_gpu(Vendor::Amd, target, form, 0..self.stream.size());
        entry.storage = Storage::Kpack(Arc::clone(&self.stream), Box::new(placement));
        entry
    }
}

/// A table for each key of an archive that is read by itself.
fn tables(file: &Bytes) -> Result<Vec<Table>> {
    let archive = Archive::read(file)?;
    storage::collect(archive.keys.iter().map(|(key, objects)| {
        let entries = objects.iter().map(|code| Ok(code.entry(code.placement())));
        Ok(Table {
            kpack_key: Some(key.to_string()),
            ..Table::new(&CONTAINER, 0, storage::collect(entries)?)
        })
    }))
}

fn read_keys(file: &Bytes, index: NodeRef<'_>) -> Result<BTreeMap<Key, Vec<Code>>> {
    let store = Store::read(file, index)?;
    let mut listed_targets = HashSet::new();
    for target in list(index, "gfx_arches")? {
        listed_targets.try_reserve(1)?;
        listed_targets.insert(target.printed());
    }

    let mut keys = Vec::new();
    let mut item_count = 0;
    let mut take_name = |node| -> Result<String> {
        item_count += 1;
        limits::ENTRIES.check(item_count)?;
        name_in(node)
    };
    let toc = index.get("toc").and_then(NodeRef::pairs);
    for (key, targets) in toc.ok_or_else(|| lacking("map", "toc"))? {
        let key = take_name(key)?;
        let mut objects = Vec::new();
        for (name, entry) in targets.pairs().ok_or_else(|| lacking("map", &key))? {
            let target = TargetId::new(take_name(name)?);
            let (offset, stream) = store.stream_of(entry)?;
            let is_listed = listed_targets.contains(&name.printed());
            let code = Code {
                is_looked_up: is_listed && spelling::is_ever_tried(&target),
                target,
                offset,
                stream: Arc::new(stream),
            };
            storage::push(&mut objects, code)?;
        }
        storage::push(&mut keys, (Key::parse(&key), objects))?;
    }
    // The map is built from a sorted copy of the list.
    storage::check_free(2 * size_of_val(&keys[..]))?;
    Ok(keys.into_iter().collect())
}

impl Store {
    fn read(file: &Bytes, index: NodeRef<'_>) -> Result<Self> {
        const SCHEME: &str = "compression_scheme";
        let scheme = index.get(SCHEME).ok_or_else(|| lacking("text", SCHEME))?;
        let (packing, objects) = match name_in(scheme)?.as_str() {
            "none" => (Packing::Plain, read_blobs(file, index)?),
            "zstd-per-kernel" => (Packing::Compressed(Method::Zstd), read_frames(file, index)?),
            other => {
                let cause = format_args!("unknown compression scheme \"{other}\"");
                return Err(Error::unsupported(cause));
            }
        };
        Ok(Self { packing, objects })
    }

    /// The bytes that an entry of the index stands for, and their offset.
    fn stream_of(&self, entry: NodeRef<'_>) -> Result<(u64, Stream)> {
        let ordinal = number(entry, "ordinal")?;
        let size = number(entry, "original_size")?;
        let Some(Stored { offset, bytes }) = self.objects.get(ordinal as usize) else {
            let count = self.objects.len();
            let cause = format_args!("there is no code object {ordinal}: the archive has {count}");
            return Err(Error::new(ErrorKind::Malformed, cause));
        };
        let length = bytes.len();
        if self.packing == Packing::Plain && size != length as u64 {
            let cause = format_args!("a code object of {length} bytes is stated to have {size}");
            return Err(Error::malformed(*offset, cause));
        }
        let stream = Stream::packed(self.packing, bytes.clone(), size);
        Ok((*offset, stream.map_err(|error| error.at(*offset))?))
    }
}

fn read_blobs(file: &Bytes, index: NodeRef<'_>) -> Result<Vec<Stored>> {
    let blobs = list(index, "blobs")?;
    limits::ENTRIES.check(blobs.len() as u64)?;
    storage::collect(blobs.map(|blob| {
        let offset = number(blob, "offset")?;
        let content = slice(file, offset, number(blob, "size")?, "a code object")?;
        let bytes = file.slice_ref(content);
        Ok(Stored { offset, bytes })
    }))
}

/// The list is a count, and then each frame behind its length.
fn read_frames(file: &Bytes, index: NodeRef<'_>) -> Result<Vec<Stored>> {
    let start = number(index, "zstd_offset")?;
    let size = number(index, "zstd_size")?;
    slice(file, start, size, "the list of zstd frames")?;
    let mut frames = Reader::little_endian(&file[..(start + size) as usize], start);
    let count = frames.u32("the number of zstd frames")?;
    limits::ENTRIES.check(count.into())?;
    storage::collect((0..count).map(|_| {
        let length = frames.u32("the length of a zstd frame")?;
        let offset = frames.position();
        let bytes = file.slice_ref(frames.bytes(length.into(), "a zstd frame")?);
        Ok(Stored { offset, bytes })
    }))
}

/// The text of a key, a target or a path.
pub fn name_in(node: NodeRef<'_>) -> Result<String> {
    let Some(text) = node.printed().filter(|_| node.kind() == Kind::Text) else {
        return Err(Error::new(ErrorKind::Malformed, "a name is not text"));
    };
    limits::ID_LENGTH.check(text.len() as u64)?;
    Ok(String::from_utf8_lossy(text).into())
}

pub fn list<'a>(map: NodeRef<'a>, key: &str) -> Result<impl ExactSizeIterator<Item = NodeRef<'a>>> {
    let items = map.get(key).and_then(NodeRef::items);
    items.ok_or_else(|| lacking("list", key))
}

fn number(map: NodeRef<'_>, key: &str) -> Result<u64> {
    let value = map.get(key).and_then(NodeRef::count);
    value.ok_or_else(|| lacking("number", key))
}

pub fn lacking(kind: &str, key: &str) -> Error {
    let cause = format_args!("there is no {kind} under \"{key}\"");
    Error::new(ErrorKind::Malformed, cause)
}

#[cfg(test)]
mod tests {
    use memchr::memmem;

    use super::*;
    use crate::format::samples::{fixture, walked};
    use crate::format::{Scope, walk};

    const PLAIN: &str = "kpack/plain.kpack";
    const COMPRESSED: &str = "kpack/.kpack/demo_gfx1100.kpack";
    /// Where the fixtures' code objects start.
    const DATA_OFFSET: usize = 64;

    /// A fixture with the first `old` in it overwritten.
    fn changed(name: &str, old: &[u8], new: &[u8]) -> Bytes {
        let mut file = fixture(name).to_vec();
        let start = memmem::find(&file, old).unwrap();
        file[start..][..new.len()].copy_from_slice(new);
        file.into()
    }

    fn error_of(file: &Bytes) -> String {
        Archive::read(file).err().unwrap().to_string()
    }

    #[test]
    fn each_key_is_a_bundle_in_the_order_of_their_numbers() {
        let bundles = walked(&fixture(PLAIN)).bundles;
        assert_eq!(bundles[0].kpack_key.as_deref(), Some("a.so#2"));
        assert_eq!(bundles[1].kpack_key.as_deref(), Some("a.so#10"));

        let entry = &bundles[0].entries[0];
        assert_eq!(entry.id, b"hipv4-amdgcn-amd-amdhsa--gfx1100");
        assert_eq!(bundles[0].view(entry).unwrap(), "second for gfx1100");
    }

    #[test]
    fn each_zstd_frame_is_one_code_object() {
        let bundle = &walked(&fixture(COMPRESSED)).bundles[1];
        let code = bundle.read_one(&bundle.entries[0]).unwrap();
        assert_eq!(code, fixture("spills.co"));
    }

    #[test]
    fn a_damaged_frame_is_listed_and_fails_only_its_own_entry() {
        const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
        const FIRST_FRAME: u64 = DATA_OFFSET as u64 + 8;
        let bundles = walked(&changed(COMPRESSED, ZSTD_MAGIC, b"????")).bundles;
        let error = bundles[0].read_one(&bundles[0].entries[0]).unwrap_err();
        assert!(error.offset() >= Some(FIRST_FRAME), "{error}");
        assert!(bundles[1].read_one(&bundles[1].entries[0]).is_ok());
    }

    #[test]
    fn an_archive_that_is_cut_anywhere_is_an_error() {
        let file = fixture(PLAIN);
        for length in MAGIC.len()..file.len() {
            let error = Archive::read(&file.slice(..length)).err().unwrap();
            assert!(error.offset().is_some(), "{error}");
        }
    }

    #[test]
    fn an_unknown_version_or_scheme_is_named() {
        let later_version = changed(PLAIN, b"KPAK\x01", b"KPAK\x02");
        assert_eq!(
            error_of(&later_version),
            "at offset 4: unknown kpack version 2"
        );
        let other_scheme = changed(PLAIN, b"none", b"lzma");
        assert!(error_of(&other_scheme).ends_with("unknown compression scheme \"lzma\""));
    }

    #[test]
    fn an_ordinal_must_name_a_code_object() {
        let file = changed(PLAIN, b"ordinal\xce", b"ordinal\xce\0\0\0\x03");
        assert!(error_of(&file).ends_with("there is no code object 3: the archive has 3"));
    }

    #[test]
    fn a_stated_size_must_be_possible() {
        for name in [PLAIN, COMPRESSED] {
            let file = changed(name, b"original_size\xce", b"original_size\xce\xff");
            let error = Archive::read(&file).err().unwrap();
            assert_eq!(error.kind(), ErrorKind::Malformed);
        }
    }

    #[test]
    fn a_huge_frame_count_exceeds_a_limit() {
        let mut file = fixture(COMPRESSED).to_vec();
        file[DATA_OFFSET..][..4].copy_from_slice(&u32::MAX.to_le_bytes());
        let error = Archive::read(&file.into()).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::LimitExceeded);
    }

    #[test]
    fn a_target_that_the_archive_does_not_declare_is_never_chosen() {
        let has_code = |file: &[u8]| crate::code_for(file, "gfx1100").is_ok();
        assert!(has_code(&fixture(PLAIN)));
        // The list of targets comes first in the fixture's index.
        let undeclared = changed(PLAIN, b"\x07gfx1100", b"\x07gfx1101");
        assert!(!has_code(&undeclared));
    }

    #[test]
    fn a_key_is_split_at_its_last_hash_if_a_plain_number_follows() {
        assert_eq!(Key::parse("a#1#2").name, "a#1");
        assert_eq!(Key::parse("a#02").number, None);
        assert_eq!(Key::parse("a#02").to_string(), "a#02");
    }

    #[test]
    fn to_llvms_tools_an_archive_is_ordinary_data() {
        let mut scope = Scope::EVERYTHING;
        scope.only_llvms = true;
        assert!(walk(&fixture(PLAIN), scope).unwrap().bundles.is_empty());
    }
}
