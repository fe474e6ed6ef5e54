//! LLVM offload binaries, versions 1 and 2. Their entries get bundle-style IDs.

use super::Record;
use crate::reader::{Reader, slice};
use crate::text::until_nul;
use crate::{Error, Result, limits};

pub const MAGIC: &[u8] = b"\x10\xff\x10\xad";
const HEADER_SIZE: u64 = 32;
const FLAG_NO_IMAGE: u32 = 1;

/// The entries of the binary that starts `bytes`, and its length.
pub fn read(bytes: &[u8]) -> Result<(Vec<Record<'static>>, usize)> {
    let mut header = Reader::little_endian(bytes, MAGIC.len() as u64);
    let version = header.u32("the offload binary's version")?;
    if !(1..=2).contains(&version) {
        return Err(Error::malformed(
            4,
            format_args!("unknown offload binary version {version}"),
        ));
    }
    let length = header.u64("the offload binary's size")?;
    if length < HEADER_SIZE {
        return Err(Error::malformed(
            8,
            "the total size is less than the header's",
        ));
    }
    let binary = slice(bytes, 0, length, "the offload binary")?;
    let mut entries = Reader::little_endian(binary, header.u64("the offset of the entries")?);
    let count = if version == 1 {
        1
    } else {
        header.u64("the entry count")?
    };
    limits::ENTRIES.check(count).map_err(|error| error.at(24))?;

    let mut records = Vec::new();
    let mut table_size = 0;
    for _ in 0..count {
        entries.u16("an entry's image kind")?;
        let kind: &[u8] = match entries.u16("an entry's offload kind")? {
            1 => b"openmp",
            2 => b"cuda",
            3 | 4 => b"hip",
            8 => b"sycl",
            _ => b"none",
        };
        let has_image = entries.u32("an entry's flags")? & FLAG_NO_IMAGE == 0;
        let strings =
            Reader::little_endian(binary, entries.u64("the offset of an entry's strings")?);
        let string_count = entries.u64("an entry's string count")?;
        let (offset, size) = (
            entries.u64("an image's offset")?,
            entries.u64("an image's size")?,
        );
        let payload = if has_image {
            offset as usize..offset as usize + slice(binary, offset, size, "an image")?.len()
        } else {
            0..0
        };
        // Entries may share strings, so their number is not bounded by the binary's size.
        table_size = string_count.saturating_mul(16).saturating_add(table_size);
        limits::TABLE_SIZE
            .check(table_size)
            .map_err(|error| error.at(entries.position()))?;
        let id = entry_id(kind, binary, strings, string_count, version)?;
        table_size += id.len() as u64;
        records.push(Record {
            id: id.into(),
            payload,
        });
    }
    Ok((records, binary.len()))
}

fn entry_id(
    kind: &[u8],
    binary: &[u8],
    mut strings: Reader<'_>,
    count: u64,
    version: u32,
) -> Result<Vec<u8>> {
    let (mut triple, mut arch) = (&b"unknown"[..], &b""[..]);
    for _ in 0..count {
        let (key, value) = (
            strings.u64("a key's offset")?,
            strings.u64("a value's offset")?,
        );
        let size = (version > 1)
            .then(|| strings.u64("a value's size"))
            .transpose()?;
        let wanted = match binary.get(key as usize..).unwrap_or_default() {
            key if key.starts_with(b"triple\0") => &mut triple,
            key if key.starts_with(b"arch\0") => &mut arch,
            _ => continue,
        };
        let size = size.unwrap_or((binary.len() as u64).saturating_sub(value));
        let text = slice(binary, value, size, "a string value")?;
        *wanted = until_nul(&text[..text.len().min(limits::ID_LENGTH.most as usize + 1)]);
    }
    let dashes = 4usize
        .saturating_sub(triple.iter().filter(|&&byte| byte == b'-').count())
        .max(1);
    let id = [kind, b"-", triple, &b"----"[..dashes], arch].concat();
    limits::ID_LENGTH
        .check(id.len() as u64)
        .map_err(|error| error.at(strings.position()))?;
    Ok(id)
}
