//! Finds the end of a bundle from its address alone, reading nothing past its table.

use std::ops::Range;

use object::ReadRef;
use offloadkit_core::format::{WRAPPER_MAGIC, ccob, fatbin, kpack, plain};
use offloadkit_core::{Error, Result};

/// Where a bundle lies in the caller's memory.
pub struct Extent {
    pub start: *const u8,
    pub length: usize,
}

/// What clang passes to `__hipRegisterFatBinary`, and nvcc to `__cudaRegisterFatBinary`.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    bundle: *const u8,
}

/// The start of a bundle that the caller has promised to be whole.
///
/// Every read of it succeeds, so it may go only to parsers that read what its own header describes.
#[derive(Clone, Copy)]
struct WholeBundle(*const u8);

/// Measures the bundle that `pointer` leads to.
///
/// # Safety
/// `pointer` leads to a whole bundle or wrapper, or else to four or more bytes that begin neither.
/// A wrapper's own pointer is null, or leads to a whole bundle or to bytes that begin none.
pub unsafe fn measure(pointer: *const u8) -> Result<Extent> {
    // SAFETY: the caller's promise.
    let start = unsafe { unwrap(pointer) }?;
    // SAFETY: a bundle is longer than its magic, and anything else differs from it before it ends.
    let is_plain = unsafe { starts_with(start, plain::MAGIC) };
    // SAFETY: as above.
    let is_compressed = unsafe { starts_with(start, ccob::MAGIC) };
    // SAFETY: as above.
    let is_fatbin = unsafe { starts_with(start, fatbin::MAGIC) };

    let length = if is_plain {
        plain::Lines::read(WholeBundle(start))?.length
    } else if is_compressed {
        compressed_length(WholeBundle(start))?
    } else if is_fatbin {
        fatbin::entries_extent(WholeBundle(start))?.end as usize
    } else {
        let cause = "the pointer is not to a bundle, a fatbin or the wrapper of one";
        return Err(Error::malformed(0, cause));
    };
    Ok(Extent { start, length })
}

/// The bundle's address if `pointer` leads to a wrapper, and otherwise `pointer` itself.
///
/// # Safety
/// Four bytes can be read at `pointer`, and a whole [`Wrapper`] if they are its magic.
unsafe fn unwrap(pointer: *const u8) -> Result<*const u8> {
    // SAFETY: the caller has promised four bytes.
    let magic = unsafe { pointer.cast::<u32>().read_unaligned() };
    match magic {
        WRAPPER_MAGIC | fatbin::WRAPPER_MAGIC => {
            // SAFETY: the caller has promised a whole wrapper behind this magic.
            let wrapper = unsafe { pointer.cast::<Wrapper>().read_unaligned() };
            Ok(wrapper.bundle)
        }
        kpack::WRAPPER_MAGIC => Err(Error::unsupported(
            "the wrapper's device code was moved to kpack archives, which can be found only from \
             the library's own path; use olk_open_path",
        )),
        _ => Ok(pointer),
    }
}

/// Compares byte by byte, so that nothing is read past the first difference.
///
/// # Safety
/// `start` is null, or can be read up to its first difference from `magic`.
unsafe fn starts_with(start: *const u8, magic: &[u8]) -> bool {
    if start.is_null() {
        return false;
    }
    for (index, &expected) in magic.iter().enumerate() {
        // SAFETY: all the bytes before this one were the magic's.
        let found = unsafe { start.add(index).read() };
        if found != expected {
            return false;
        }
    }
    true
}

fn compressed_length(bundle: WholeBundle) -> Result<usize> {
    match ccob::Header::read(bundle)?.stated_length {
        Some(length) => Ok(length as usize),
        None => Err(Error::unsupported(
            "a version 1 compressed bundle does not state its size; use olk_open_memory",
        )),
    }
}

impl<'a> ReadRef<'a> for WholeBundle {
    fn len(self) -> Result<u64, ()> {
        Ok(isize::MAX as u64)
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        let start = self.0.wrapping_add(offset as usize);
        // SAFETY: only `measure` makes this type. Its caller has promised a whole bundle, and its
        // parsers ask for nothing but that bundle's header and table.
        Ok(unsafe { std::slice::from_raw_parts(start, size as usize) })
    }

    fn read_bytes_at_until(self, _: Range<u64>, _: u8) -> Result<&'a [u8], ()> {
        Err(())
    }
}
