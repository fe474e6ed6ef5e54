//! LLVM's offload binaries, versions 1 to 3.
//!
//! A header leads to a table of entries. Each entry has an image and a list of key and value
//! strings, from which we make an ID in the style of a bundle's. In version 3, all that follows the
//! header may be compressed. An image may itself be offload binaries.

use std::ops::Range;
use std::sync::Arc;

use super::budget::Budget;
use super::codec::Method;
use super::container::{self, Container, Table, Writer};
use super::plain::padding;
use super::{Entry, Packing, Record, Storage, Stream};
use crate::reader::{Reader, slice};
use crate::storage::{self, Bytes};
use crate::target::Form;
use crate::text::until_nul;
use crate::{Error, Result, limits};

/// What clang's new offload driver embeds, one for each target.
pub static CONTAINER: Container = Container {
    name: "offload-binary",
    title: "an LLVM offload binary",
    reader: container::Reader::Bundle {
        magic: MAGIC,
        read: table,
    },
    writer: Writer::None {
        advice: "HIP code can be once it is linked, and other code must be built again with fewer \
                 --offload-arch targets",
    },
    sections: &[
        ".llvm.offloading",
        ".llvm.offloading.relocatable",
        ".llvm.of",
    ],
    is_llvms: true,
    has_one_target: true,
    ..Container::DEFAULTS
};

/// The first bytes of every offload binary.
pub const MAGIC: &[u8] = b"\x10\xff\x10\xad";

const VERSION_OFFSET: u64 = 4;
const SIZE_OFFSET: u64 = 8;
const COUNT_OFFSET: u64 = 24;
const HEADER_SIZE: u64 = 32;
/// Version 3 adds the inflated size.
const HEADER_SIZE_3: u64 = 40;
/// The least that a pair of key and value takes in its table.
const STRING_PAIR_SIZE: u64 = 16;

const KIND_OPENMP: u16 = 1;
const KIND_CUDA: u16 = 2;
/// HIP's number before the kinds became bits.
const KIND_OLD_HIP: u16 = 3;
const KIND_HIP: u16 = 4;
const KIND_SYCL: u16 = 8;

const IMAGE_KIND_BITCODE: u16 = 2;

const FLAG_NO_IMAGE: u32 = 1;

/// In an ID, a triple has this many fields, even if some are empty.
const TRIPLE_FIELDS: usize = 4;

/// Reads the offload binary that starts `bytes`. One inside another gives its entries to that one.
pub(super) fn table(bytes: &Bytes, budget: &Budget) -> Result<Table> {
    let mut reader = Nest {
        budget,
        depth: 0,
        entry_count: 0,
        table_size: 0,
    };
    reader.binary(bytes)
}

struct Header {
    version: u32,
    /// The binary's size as it is stored.
    length: u64,
    entries_offset: u64,
    entry_count: u64,
    /// The size of a compressed binary once it is expanded, with this header; otherwise 0.
    inflated_size: u64,
}

impl Header {
    fn read(bytes: &[u8]) -> Result<Self> {
        let mut fields = Reader::little_endian(bytes, VERSION_OFFSET);
        let version = fields.u32("the offload binary's version")?;
        if !(1..=3).contains(&version) {
            let cause = format_args!("unknown offload binary version {version}");
            return Err(Error::malformed(VERSION_OFFSET, cause));
        }
        let length = fields.u64("the offload binary's size")?;
        let header_size = if version == 3 {
            HEADER_SIZE_3
        } else {
            HEADER_SIZE
        };
        if length < header_size {
            let cause = "the total size is less than the header's";
            return Err(Error::malformed(SIZE_OFFSET, cause));
        }
        slice(bytes, 0, length, "the offload binary")?;
        let entries_offset = fields.u64("the offset of the entries")?;
        let entry_count = match version {
            1 => 1,
            _ => fields.u64("the entry count")?,
        };
        let inflated_size = match version {
            3 => fields.u64("the inflated size")?,
            _ => 0,
        };
        Ok(Self {
            version,
            length,
            entries_offset,
            entry_count,
            inflated_size,
        })
    }

    /// What follows the header of a compressed binary. Its first bytes tell the method.
    fn stream(&self, binary: &Bytes) -> Result<Stream> {
        let stored = binary.slice(HEADER_SIZE_3 as usize..);
        let method = if zstd_safe::is_frame(&stored) {
            Method::Zstd
        } else {
            Method::Zlib
        };
        let Some(size) = self.inflated_size.checked_sub(HEADER_SIZE_3) else {
            let cause = "the inflated size is less than the header's";
            return Err(Error::malformed(HEADER_SIZE, cause));
        };
        Stream::packed(Packing::Compressed(method), stored, size)
    }
}

/// Reads one binary and those inside it, which share the limits.
struct Nest<'a> {
    budget: &'a Budget,
    depth: u64,
    entry_count: u64,
    table_size: u64,
}

impl Nest<'_> {
    fn binary(&mut self, bytes: &Bytes) -> Result<Table> {
        let header = Header::read(bytes)?;
        let binary = bytes.slice(..header.length as usize);
        let mut table = Table::new(&CONTAINER, binary.len(), Vec::new());
        if header.inflated_size == 0 {
            table.entries = self.entries(&header, &binary)?;
            return Ok(table);
        }

        let stream = Arc::new(header.stream(&binary)?);
        self.budget.charge(header.inflated_size)?;
        let body = stream
            .expand()
            .map_err(|error| error.shifted(HEADER_SIZE_3))?;
        // Every offset counts the header, which is not part of the stream.
        let header_size = HEADER_SIZE_3 as usize;
        let whole = storage::join(&[&binary[..header_size], &body[..]])?;
        table.entries = self
            .entries(&header, &whole)
            .map_err(Error::after_decompression)?;
        for entry in &mut table.entries {
            if entry.stream().is_some() {
                continue;
            }
            if entry.payload.is_empty() {
                // It gets no stream, and its offset may lie past the end of the stored binary.
                entry.payload = 0..0;
                continue;
            }
            let Some(start) = entry.payload.start.checked_sub(header_size) else {
                return Err(Error::malformed(0, "an image overlaps the header"));
            };
            entry.payload = start..start + entry.payload.len();
            entry.storage = Storage::Stream(Arc::clone(&stream));
        }
        Ok(table)
    }

    /// The entries of a binary that is not compressed, or no longer.
    fn entries(&mut self, header: &Header, binary: &Bytes) -> Result<Vec<Entry>> {
        self.entry_count = self.entry_count.saturating_add(header.entry_count);
        let count_check = limits::ENTRIES.check(self.entry_count);
        count_check.map_err(|error| error.at(COUNT_OFFSET))?;

        let mut lines = Reader::little_endian(&binary[..], header.entries_offset);
        let mut entries = Vec::new();
        for _ in 0..header.entry_count {
            let line = StoredEntry::read(binary, &mut lines)?;
            // Entries may share strings, so the binary's size does not bound their number.
            let strings_size = line.string_count.saturating_mul(STRING_PAIR_SIZE);
            self.table_size = self.table_size.saturating_add(strings_size);
            let size_check = limits::TABLE_SIZE.check(self.table_size);
            size_check.map_err(|error| error.at(lines.position()))?;

            let id = line.id(binary, header.version)?;
            self.table_size += id.len() as u64;
            let mut entry = Entry::from(Record {
                id: id.into(),
                payload: line.image,
            });
            if line.image_kind == IMAGE_KIND_BITCODE {
                entry.form = Form::Bitcode;
            }
            if binary[entry.payload.clone()].starts_with(MAGIC) {
                let inner = self.inner_entries(binary, &entry)?;
                entries.try_reserve(inner.len())?;
                entries.extend(inner);
            } else {
                storage::push(&mut entries, entry)?;
            }
        }
        Ok(entries)
    }

    /// The entries of the binaries that are the image of `outer`, with offsets into `binary`.
    fn inner_entries(&mut self, binary: &Bytes, outer: &Entry) -> Result<Vec<Entry>> {
        self.depth += 1;
        limits::CONTAINER_DEPTH.check(self.depth)?;
        let mut entries = Vec::new();
        let mut start = outer.payload.start;
        while start < outer.payload.end {
            let rest = binary.slice(start..outer.payload.end);
            if !rest.starts_with(MAGIC) {
                return Err(Error::malformed(
                    start as u64,
                    "expected an offload binary or zero padding",
                ));
            }
            let inner = self
                .binary(&rest)
                .map_err(|error| error.shifted(start as u64))?;
            entries.try_reserve(inner.entries.len())?;
            for mut entry in inner.entries {
                if entry.stream().is_none() {
                    entry.payload = start + entry.payload.start..start + entry.payload.end;
                }
                entries.push(entry);
            }
            start += inner.length + padding(&rest[inner.length..]);
        }
        self.depth -= 1;
        Ok(entries)
    }
}

/// One line of the table of entries.
struct StoredEntry {
    image_kind: u16,
    kind: u16,
    strings_offset: u64,
    string_count: u64,
    image: Range<usize>,
}

impl StoredEntry {
    fn read(binary: &[u8], table: &mut Reader<'_>) -> Result<Self> {
        let image_kind = table.u16("an entry's image kind")?;
        let kind = table.u16("an entry's offload kind")?;
        let flags = table.u32("an entry's flags")?;
        let strings_offset = table.u64("the offset of an entry's strings")?;
        let string_count = table.u64("an entry's string count")?;
        let image_offset = table.u64("an image's offset")?;
        let image_size = table.u64("an image's size")?;

        let mut image = 0..0;
        if flags & FLAG_NO_IMAGE == 0 {
            slice(binary, image_offset, image_size, "an image")?;
            image = image_offset as usize..(image_offset + image_size) as usize;
        }
        Ok(Self {
            image_kind,
            kind,
            strings_offset,
            string_count,
            image,
        })
    }

    /// `KIND-TRIPLE-ARCH`, from the strings whose keys are `triple` and `arch`.
    fn id(&self, binary: &[u8], version: u32) -> Result<Vec<u8>> {
        let mut triple: &[u8] = b"unknown";
        let mut arch: &[u8] = b"";
        let mut strings = Reader::little_endian(binary, self.strings_offset);
        for _ in 0..self.string_count {
            let key_offset = strings.u64("a key's offset")?;
            let value_offset = strings.u64("a value's offset")?;
            let value_size = match version {
                1 => (binary.len() as u64).saturating_sub(value_offset),
                _ => strings.u64("a value's size")?,
            };
            let key = binary.get(key_offset as usize..).unwrap_or_default();
            if key.starts_with(b"triple\0") {
                triple = value(binary, value_offset, value_size)?;
            } else if key.starts_with(b"arch\0") {
                arch = value(binary, value_offset, value_size)?;
            }
        }

        let mut id = [kind_name(self.kind).as_bytes(), b"-", triple].concat();
        let fields = triple.split(|&byte| byte == b'-').count();
        let missing_fields = TRIPLE_FIELDS.saturating_sub(fields);
        id.extend(b"-".repeat(missing_fields + 1));
        id.extend(arch);
        let length_check = limits::ID_LENGTH.check(id.len() as u64);
        length_check.map_err(|error| error.at(strings.position()))?;
        Ok(id)
    }
}

/// A string up to its NUL. No more is searched than it takes to exceed the limit on IDs.
fn value(binary: &[u8], offset: u64, size: u64) -> Result<&[u8]> {
    let text = slice(binary, offset, size, "a string value")?;
    let searched = text.len().min(limits::ID_LENGTH.most as usize + 1);
    Ok(until_nul(&text[..searched]))
}

fn kind_name(kind: u16) -> &'static str {
    match kind {
        KIND_OPENMP => "openmp",
        KIND_CUDA => "cuda",
        KIND_OLD_HIP | KIND_HIP => "hip",
        KIND_SYCL => "sycl",
        _ => "none",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::format::samples::{fixture, walked};
    use crate::target::EntryId;

    fn read(bytes: &[u8]) -> Result<Table> {
        table(&Bytes::copy_from_slice(bytes), &Budget::default())
    }

    /// A binary of version 3 with one HIP entry for `arch`.
    fn version_3(arch: &str, image: &[u8]) -> Vec<u8> {
        const STRINGS_OFFSET: u64 = HEADER_SIZE_3 + 40;
        const TEXT_OFFSET: u64 = STRINGS_OFFSET + 2 * 24;
        let triple = "amdgcn-amd-amdhsa";
        let text = format!("triple\0arch\0{triple}\0{arch}\0");
        let offset_of = |word: &str| TEXT_OFFSET + text.find(word).unwrap() as u64;
        let image_offset = TEXT_OFFSET + text.len() as u64;
        let image_size = image.len() as u64;

        let header = [image_offset + image_size, HEADER_SIZE_3, 1, 0];
        let entry = [
            u64::from(KIND_HIP) << 16,
            STRINGS_OFFSET,
            2,
            image_offset,
            image_size,
        ];
        let triple_pair = [offset_of("triple"), offset_of(triple), triple.len() as u64];
        let arch_pair = [offset_of("arch"), offset_of(arch), arch.len() as u64];
        let mut binary = [MAGIC, &3u32.to_le_bytes()].concat();
        for word in [&header[..], &entry, &triple_pair, &arch_pair].concat() {
            binary.extend(word.to_le_bytes());
        }
        [&binary, text.as_bytes(), image].concat()
    }

    /// The same binary, compressed and padded to 8 bytes.
    fn compressed(binary: &[u8], method: Method) -> Vec<u8> {
        let (header, body) = binary.split_at(HEADER_SIZE_3 as usize);
        let mut file = header.to_vec();
        if method == Method::Zstd {
            let mut frame = Vec::with_capacity(zstd_safe::compress_bound(body.len()));
            zstd_safe::compress(&mut frame, body, 3).unwrap();
            file.extend(frame);
        } else {
            let mut encoder = flate2::read::ZlibEncoder::new(body, flate2::Compression::fast());
            std::io::Read::read_to_end(&mut encoder, &mut file).unwrap();
        }
        let length = file.len() as u64;
        file[SIZE_OFFSET as usize..][..8].copy_from_slice(&length.to_le_bytes());
        file[HEADER_SIZE as usize..][..8].copy_from_slice(&(binary.len() as u64).to_le_bytes());
        file.resize(file.len().next_multiple_of(8), 0);
        file
    }

    /// Each entry of a file, as `TARGET=CONTENT`.
    fn entries_of(file: Vec<u8>) -> Vec<String> {
        let mut entries = Vec::new();
        for bundle in walked(&file.into()).bundles {
            for entry in &bundle.entries {
                let content = bundle.read_one(entry).unwrap();
                entries.push(format!(
                    "{}={}",
                    entry.target_name(),
                    content.escape_ascii()
                ));
            }
        }
        entries
    }

    #[test]
    fn version_3_is_read_however_it_is_compressed() {
        let plain = version_3("gfx90a", b"code");
        let file = [
            compressed(&plain, Method::Zstd),
            compressed(&plain, Method::Zlib),
            plain,
        ];
        assert_eq!(entries_of(file.concat()), ["gfx90a=code"; 3]);
    }

    #[test]
    fn a_nested_binary_gives_its_entries_to_the_outer_one() {
        let first = compressed(&version_3("gfx906", b"first"), Method::Zlib);
        let second = version_3("gfx90a", b"second");
        let outer = version_3("generic", &[first, second].concat());
        for file in [compressed(&outer, Method::Zstd), outer] {
            assert_eq!(entries_of(file), ["gfx906=first", "gfx90a=second"]);
        }
    }

    #[test]
    fn an_empty_image_is_empty_however_far_its_binary_has_shrunk() {
        let long_name = "x".repeat(500);
        let plain = version_3(&long_name, b"");
        let shrunk = compressed(&plain, Method::Zstd);
        assert!(shrunk.len() < plain.len());
        let shrunk_inside = version_3("generic", &shrunk);
        let shrunk_outside = compressed(&version_3("generic", &plain), Method::Zstd);

        for file in [shrunk, shrunk_inside, shrunk_outside] {
            let bundle = walked(&file.into()).bundles.remove(0);
            assert_eq!(bundle.view(&bundle.entries[0]), Some(Bytes::new()));
        }
    }

    #[test]
    fn nesting_has_a_limit() {
        let mut file = version_3("gfx90a", b"code");
        for _ in 0..=limits::CONTAINER_DEPTH.most {
            file = version_3("gfx90a", &file);
        }
        assert_eq!(read(&file).err().unwrap().kind(), ErrorKind::LimitExceeded);
    }

    #[test]
    fn the_entries_of_versions_1_and_2_get_ids_that_parse() {
        for name in ["offload-v1.bin", "offload-v2.bin"] {
            let binary = read(&fixture(name)).unwrap();
            let id = EntryId::parse(&binary.entries[0].id).unwrap();
            assert_eq!(id.triple.to_string(), "amdgcn-amd-amdhsa-", "{name}");
        }
    }

    #[test]
    fn an_unknown_version_is_named() {
        let mut file = fixture("offload-v2.bin").to_vec();
        file[VERSION_OFFSET as usize] = 9;
        let error = read(&file).err().unwrap();
        let expected = "at offset 4: unknown offload binary version 9";
        assert_eq!(error.to_string(), expected);
    }

    #[test]
    fn a_binary_shorter_than_it_states_is_cut() {
        let file = fixture("offload-v2.bin");
        let length = read(&file).unwrap().length;
        let error = read(&file[..length - 1]).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Cut);
    }
}
