//! What an entry's header repeats of its code, and so must say of the code that replaces it.

use super::header::{ALIGNMENT, FIXED_SIZE, Header, KIND_CUBIN, KIND_PTX};
use super::write::set_u32;
use crate::Result;
use crate::code_object::{Elf, ptx_version};
use crate::reader::{Reader, slice};
use crate::storage::{self, Bytes};

/// Where the header has the minor and then the major version of the code's format.
const CODE_VERSION_AT: usize = 24;
/// A cubin's minor version is that of its ELF ABI.
const CUBIN_MAJOR_VERSION: u16 = 1;
const OPTIONS: &str = "a fatbin entry's options";

/// What the entry stores of `code`. The driver takes PTX for a C string.
pub fn content_for(header: &Header, code: &Bytes) -> Vec<Bytes> {
    let mut pieces = vec![code.clone()];
    if header.kind == KIND_PTX && !code.ends_with(b"\0") {
        pieces.push(Bytes::from_static(b"\0"));
    }
    pieces
}

/// `stored`, the bytes of `header`, restated for `code`. The sizes are left for the caller.
pub fn header_for(header: &Header, stored: &[u8], code: &[u8]) -> Result<Vec<u8>> {
    let mut new = storage::to_vec(stored)?;
    if header.kind == KIND_PTX
        && let Some((major, minor)) = ptx_version(code)
    {
        set_version(&mut new, major, minor);
    } else if header.kind == KIND_CUBIN
        && let Ok(cubin) = Elf::parse(code)
    {
        set_version(&mut new, CUBIN_MAJOR_VERSION, cubin.abi_version().into());
        set_compatibility(header, &mut new, cubin.cubin_compatibility()?)?;
    }
    Ok(new)
}

fn set_version(header: &mut [u8], major: u16, minor: u16) {
    let version = [minor, major].map(u16::to_le_bytes);
    let version = version.as_flattened();
    header[CODE_VERSION_AT..][..version.len()].copy_from_slice(version);
}

/// From SM 100 on, a cubin's options are a zero byte and then a copy of its `.nv.compat`.
fn set_compatibility(header: &Header, stored: &mut Vec<u8>, records: &[u8]) -> Result<()> {
    if header.options_offset < FIXED_SIZE {
        return Ok(());
    }
    let mut options = Reader::little_endian(&stored[..], header.options_offset);
    let old_start = u64::from(options.u32(OPTIONS)?);
    let old_length = u64::from(options.u32(OPTIONS)?);
    let other_fields_end = options.position().max(header.name_end);
    if old_start == 0 || old_length == 0 {
        return Ok(());
    }
    if slice(&stored[..], old_start, old_length + 1, OPTIONS)?[0] != 0 {
        return Ok(());
    }

    if old_start >= other_fields_end {
        stored.truncate(old_start as usize);
    }
    let start = stored.len();
    let size = (start + 1 + records.len()).next_multiple_of(ALIGNMENT as usize);
    stored.try_reserve(size - start)?;
    stored.push(0);
    stored.extend(records);
    stored.resize(size, 0);
    let record_at = header.options_offset as usize;
    set_u32(stored, record_at, start)?;
    set_u32(stored, record_at + size_of::<u32>(), records.len())
}
