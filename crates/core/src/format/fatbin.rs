//! NVIDIA fat binaries, as far as is needed to know that one is whole and what it was built for.

use crate::reader::{Reader, slice};
use crate::{Error, Result};

pub const MAGIC: &[u8] = b"\x50\xed\x55\xba";
const KIND_PTX: u16 = 1;
const LEAST_ENTRY_HEADER: u32 = 32;

pub struct Image {
    pub is_ptx: bool,
    pub sm: u32,
}

pub fn read(bytes: &[u8]) -> Result<Vec<Image>> {
    let mut header = Reader::little_endian(bytes, 6);
    let (start, size) = (
        u64::from(header.u16("the fatbin's header")?),
        header.u64("the fatbin's size")?,
    );
    let fatbin = slice(bytes, 0, start.saturating_add(size), "the fatbin")?;
    let mut entries = Reader::little_endian(fatbin, start);
    let mut images = Vec::new();
    while entries.position() < fatbin.len() as u64 {
        const FIELD: &str = "a fatbin entry";
        let mut entry = entries;
        let (kind, _, header_size, payload_size) = (
            entry.u16(FIELD)?,
            entry.u16(FIELD)?,
            entry.u32(FIELD)?,
            entry.u64(FIELD)?,
        );
        if header_size < LEAST_ENTRY_HEADER {
            return Err(Error::malformed(
                entries.position(),
                "a fatbin entry's header is too short",
            ));
        }
        entry.bytes(12, FIELD)?;
        images.push(Image {
            is_ptx: kind == KIND_PTX,
            sm: entry.u32(FIELD)?,
        });
        entries.bytes(payload_size.saturating_add(header_size.into()), FIELD)?;
    }
    Ok(images)
}
