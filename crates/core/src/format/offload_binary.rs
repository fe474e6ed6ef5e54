//! LLVM's offload binaries, versions 1 and 2.
//!
//! A header leads to a table of entries. Each entry has an image and a list of key and value
//! strings, from which we make an ID in the style of a bundle's.

use std::ops::Range;

use super::Record;
use crate::reader::{Reader, slice};
use crate::storage::Headroom;
use crate::text::until_nul;
use crate::{Error, Result, limits};

/// The first bytes of every offload binary.
pub const MAGIC: &[u8] = b"\x10\xff\x10\xad";

const VERSION_OFFSET: u64 = 4;
const SIZE_OFFSET: u64 = 8;
const COUNT_OFFSET: u64 = 24;
const HEADER_SIZE: u64 = 32;
/// The least that a pair of key and value takes in its table.
const STRING_PAIR_SIZE: u64 = 16;

const KIND_OPENMP: u16 = 1;
const KIND_CUDA: u16 = 2;
/// HIP's number before the kinds became bits.
const KIND_OLD_HIP: u16 = 3;
const KIND_HIP: u16 = 4;
const KIND_SYCL: u16 = 8;

const FLAG_NO_IMAGE: u32 = 1;

/// In an ID, a triple has this many fields, even if some are empty.
const TRIPLE_FIELDS: usize = 4;

/// The table of one offload binary.
pub struct OffloadBinary {
    pub records: Vec<Record<'static>>,
    /// How many bytes the binary takes.
    pub length: usize,
}

/// Reads the offload binary that starts `bytes`.
pub fn read(bytes: &[u8]) -> Result<OffloadBinary> {
    let mut header = Reader::little_endian(bytes, VERSION_OFFSET);
    let version = header.u32("the offload binary's version")?;
    if !(1..=2).contains(&version) {
        let cause = format_args!("unknown offload binary version {version}");
        return Err(Error::malformed(VERSION_OFFSET, cause));
    }
    let length = header.u64("the offload binary's size")?;
    if length < HEADER_SIZE {
        let cause = "the total size is less than the header's";
        return Err(Error::malformed(SIZE_OFFSET, cause));
    }
    let binary = slice(bytes, 0, length, "the offload binary")?;
    let entries_offset = header.u64("the offset of the entries")?;
    let count = match version {
        1 => 1,
        _ => header.u64("the entry count")?,
    };
    let count_check = limits::ENTRIES.check(count);
    count_check.map_err(|error| error.at(COUNT_OFFSET))?;

    let mut table = Reader::little_endian(binary, entries_offset);
    let mut records = Vec::new();
    let mut headroom = Headroom::default();
    let mut table_size: u64 = 0;
    for _ in 0..count {
        let entry = StoredEntry::read(binary, &mut table)?;
        // Entries may share strings, so the binary's size does not bound their number.
        let strings_size = entry.string_count.saturating_mul(STRING_PAIR_SIZE);
        table_size = table_size.saturating_add(strings_size);
        let size_check = limits::TABLE_SIZE.check(table_size);
        size_check.map_err(|error| error.at(table.position()))?;

        let id = entry.id(binary, version)?;
        table_size += id.len() as u64;
        headroom.take(size_of::<Record>() + id.capacity())?;
        records.try_reserve(1)?;
        records.push(Record {
            id: id.into(),
            payload: entry.image,
        });
    }
    let length = binary.len();
    Ok(OffloadBinary { records, length })
}

/// One line of the table of entries.
struct StoredEntry {
    kind: u16,
    strings_offset: u64,
    string_count: u64,
    image: Range<usize>,
}

impl StoredEntry {
    fn read(binary: &[u8], table: &mut Reader<'_>) -> Result<Self> {
        table.u16("an entry's image kind")?;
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
    use crate::format::samples::fixture;
    use crate::target::EntryId;

    #[test]
    fn the_entries_of_both_versions_get_ids_that_parse() {
        for name in ["offload-v1.bin", "offload-v2.bin"] {
            let binary = read(&fixture(name)).unwrap();
            let id = EntryId::parse(&binary.records[0].id).unwrap();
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
