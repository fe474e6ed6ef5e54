//! Finds the end of a bundle from its address alone, reading nothing past its table.

use std::ops::Range;

use object::ReadRef;

use offloadkit_core::format::{WRAPPER_MAGIC, ccob, kpack, plain};
use offloadkit_core::{Error, Result};

/// What clang passes to `__hipRegisterFatBinary`.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    bundle: *const u8,
}

/// Memory that is taken to hold whatever its own structure says.
#[derive(Clone, Copy)]
struct Unbounded(*const u8);

/// `pointer` is a whole bundle's, or a wrapper's.
pub unsafe fn extent(pointer: *const u8) -> Result<(*const u8, usize)> {
    let start = match unsafe { pointer.cast::<u32>().read_unaligned() } {
        WRAPPER_MAGIC => unsafe { pointer.cast::<Wrapper>().read_unaligned() }.bundle,
        kpack::WRAPPER_MAGIC => return Err(Error::unsupported(kpack::Reference::default())),
        _ => pointer,
    };
    // Byte by byte, so that nothing is read past the first difference.
    let has = |magic: &[u8]| {
        !start.is_null()
            && (0..magic.len()).all(|index| unsafe { *start.add(index) } == magic[index])
    };
    let length = if has(plain::MAGIC) {
        plain::Table::read(Unbounded(start))?.length
    } else if has(ccob::MAGIC) {
        let length = ccob::Header::read(Unbounded(start))?.stated_length;
        length.ok_or_else(|| {
            Error::unsupported(
                "a version 1 compressed bundle does not state its size; use olk_open_memory",
            )
        })? as usize
    } else {
        return Err(Error::malformed(
            0,
            "the pointer is not to a bundle or to a HIP fat binary wrapper",
        ));
    };
    Ok((start, length))
}

impl<'a> ReadRef<'a> for Unbounded {
    fn len(self) -> Result<u64, ()> {
        Ok(isize::MAX as u64)
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        Ok(unsafe { std::slice::from_raw_parts(self.0.add(offset as usize), size as usize) })
    }

    fn read_bytes_at_until(self, _: Range<u64>, _: u8) -> Result<&'a [u8], ()> {
        Err(())
    }
}
