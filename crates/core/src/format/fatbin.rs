//! NVIDIA's fat binaries, as far as is needed to know that one is whole and where its code runs.
//!
//! A fatbin is a header and then a run of entries, each a header and a payload. All integers are
//! little-endian. No payload is decoded here.

use crate::reader::{Reader, slice};
use crate::target::nvidia::{Image, Sm, Suffix};
use crate::{Error, Result};

/// The first bytes of a fatbin.
pub const MAGIC: &[u8] = b"\x50\xed\x55\xba";

/// Where the fatbin's header has its own size, after the magic and the version.
const HEADER_SIZE_OFFSET: u64 = 6;
const LEAST_ENTRY_HEADER_SIZE: u32 = 64;

const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;

const FLAG_SUFFIX_A: u64 = 0x10_0000;
const FLAG_SUFFIX_F: u64 = 0x20_0000;

/// What errors call any field of an entry.
const ENTRY: &str = "a fatbin entry";

/// The cubins and PTX modules of the fatbin that starts `bytes`.
///
/// Entries of other kinds are left out: LTO IR, Tile IR, and the groups of `nvcc --concat`.
pub fn read(bytes: &[u8]) -> Result<Vec<Image>> {
    let mut header = Reader::little_endian(bytes, HEADER_SIZE_OFFSET);
    let header_size = u64::from(header.u16("the fatbin's header")?);
    let entries_size = header.u64("the fatbin's size")?;
    let length = header_size.saturating_add(entries_size);
    let fatbin = slice(bytes, 0, length, "the fatbin")?;

    let mut images = Vec::new();
    let mut entries = Reader::little_endian(fatbin, header_size);
    while entries.position() < length {
        let entry = EntryHeader::read(entries)?;
        entries.bytes(entry.length, ENTRY)?;
        match entry.kind {
            KIND_PTX => images.push(Image::ptx(entry.target)),
            KIND_CUBIN => images.push(Image::cubin(entry.target)),
            _ => {}
        }
    }
    Ok(images)
}

struct EntryHeader {
    kind: u16,
    /// Of the header and the payload together.
    length: u64,
    target: Sm,
}

impl EntryHeader {
    fn read(mut fields: Reader<'_>) -> Result<Self> {
        let start = fields.position();
        let kind = fields.u16(ENTRY)?;
        let _version = fields.u16(ENTRY)?;
        let header_size = fields.u32(ENTRY)?;
        let payload_size = fields.u64(ENTRY)?;
        if header_size < LEAST_ENTRY_HEADER_SIZE {
            let cause = "a fatbin entry's header is too short";
            return Err(Error::malformed(start, cause));
        }
        let _compressed_size = fields.u32(ENTRY)?;
        let _options_offset = fields.u32(ENTRY)?;
        let _code_version = fields.u32(ENTRY)?;
        let number = fields.u32(ENTRY)?;
        let _name_offset = fields.u32(ENTRY)?;
        let _name_length = fields.u32(ENTRY)?;
        let flags = fields.u64(ENTRY)?;

        let suffix = if flags & FLAG_SUFFIX_A != 0 {
            Suffix::Architecture
        } else if flags & FLAG_SUFFIX_F != 0 {
            Suffix::Family
        } else {
            Suffix::None
        };
        Ok(Self {
            kind,
            length: payload_size.saturating_add(header_size.into()),
            target: Sm { number, suffix },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    const KIND_LTO_IR: u16 = 8;

    /// An entry with a header of 64 bytes and a payload of 8.
    fn entry(kind: u16, sm_number: u32, flags: u64) -> Vec<u8> {
        let mut entry = vec![0; 72];
        entry[0..2].copy_from_slice(&kind.to_le_bytes());
        entry[4..8].copy_from_slice(&64u32.to_le_bytes());
        entry[8..16].copy_from_slice(&8u64.to_le_bytes());
        entry[28..32].copy_from_slice(&sm_number.to_le_bytes());
        entry[40..48].copy_from_slice(&flags.to_le_bytes());
        entry
    }

    fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
        let entries = entries.concat();
        let size = entries.len() as u64;
        [MAGIC, &[1, 0, 16, 0], &size.to_le_bytes(), &entries].concat()
    }

    #[test]
    fn each_image_has_its_form_and_suffix() {
        let bytes = fatbin(&[
            entry(KIND_CUBIN, 86, 0x11),
            entry(KIND_CUBIN, 90, 0x10_0011),
            entry(KIND_PTX, 100, 0x20_8011),
        ]);
        let expected = [
            Image::cubin(Sm::parse("sm_86").unwrap()),
            Image::cubin(Sm::parse("sm_90a").unwrap()),
            Image::ptx(Sm::parse("sm_100f").unwrap()),
        ];
        assert_eq!(read(&bytes).unwrap(), expected);
    }

    #[test]
    fn intermediate_code_is_not_taken_for_a_cubin() {
        let bytes = fatbin(&[entry(KIND_LTO_IR, 90, 0)]);
        assert_eq!(read(&bytes).unwrap(), []);
    }

    #[test]
    fn a_fatbin_that_is_cut_anywhere_is_an_error() {
        let bytes = fatbin(&[entry(KIND_PTX, 70, 0)]);
        for length in 0..bytes.len() {
            assert_eq!(read(&bytes[..length]).unwrap_err().kind(), ErrorKind::Cut);
        }
    }

    #[test]
    fn an_entry_of_no_size_is_an_error() {
        let error = read(&fatbin(&[vec![0; 64]])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Malformed);
        assert_eq!(error.offset(), Some(16));
    }
}
