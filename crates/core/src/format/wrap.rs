//! Putting a bare code object in a compressed bundle, which HIP loads in its place.

use std::num::NonZeroU64;

use super::{Named, ccob, plain};
use crate::code_object::{Elf, code_object_version};
use crate::storage::Bytes;
use crate::{Error, Result};

/// clang starts every bundle with this empty entry.
const HOST_ID: &[u8] = b"host-x86_64-unknown-linux-gnu-";
/// From this version on, a header says which features the code depends on, as an ID must.
const LEAST_VERSION: u8 = 4;
/// HIP parses the code where it lies, so its tables must be aligned. clang gives it a page.
const ALIGNMENT: NonZeroU64 = NonZeroU64::new(4096).unwrap();

/// A compressed bundle whose only code is `code`, a linked AMDGPU code object. `level` is zstd's.
pub fn wrap_code_object(code: &Bytes, level: i32) -> Result<Bytes> {
    let elf = Elf::parse(code)?;
    if !elf.is_amdgpu() || !elf.is_shared_object() {
        return Err(Error::unsupported("it is not a linked AMDGPU code object"));
    }
    if code_object_version(code) < Some(LEAST_VERSION) || elf.target()?.is_unnamed() {
        return Err(Error::unsupported(
            "its header does not name its target fully",
        ));
    }
    let id = format!("hipv4-{}", elf.isa_name()?);
    let entries = [
        Named {
            name: HOST_ID,
            content: Bytes::new(),
        },
        Named {
            name: id.as_bytes(),
            content: code.clone(),
        },
    ];
    let pieces = plain::write(&entries, ALIGNMENT)?;
    ccob::write(&pieces, ccob::Version::Two, level, ccob::Threads::One)
}
