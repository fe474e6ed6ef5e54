//! A way round HIP 5.2's fault with short fills.
//!
//! It splits a fill at the next multiple of 8 bytes. If the fill ends before that, the size of the
//! rest wraps around, and it overwrites all the memory that follows.

use super::device::Gpu;
use super::functions::Handle;
use crate::Result;

const WORD_SIZE: usize = 8;

/// Each byte at its own index: a source that outlasts any copy.
static EVERY_BYTE: [u8; 256] = {
    let mut bytes = [0; 256];
    let mut value = 0;
    while value < bytes.len() {
        bytes[value] = value as u8;
        value += 1;
    }
    bytes
};

/// Whether the GPU's driver would overrun a fill of this range.
#[inline]
pub fn would_overrun(gpu: &Gpu, address: usize, size: usize) -> bool {
    let head_size = address.wrapping_neg() % WORD_SIZE;
    size < head_size && gpu.driver.is_hip_5()
}

/// Repeats `element` over a few bytes, with a copy for each.
///
/// # Safety
/// `stream` is a live stream of `gpu`, and the range is valid until it has been written.
#[cold]
pub unsafe fn fill_by_copying(
    gpu: &Gpu,
    stream: Handle,
    address: usize,
    element: &[u8],
    size: usize,
) -> Result<()> {
    for (target, &byte) in (address..address + size).zip(element.iter().cycle()) {
        let source = EVERY_BYTE[byte.into()..].as_ptr().expose_provenance();
        gpu.call("fill", |driver| {
            // SAFETY: the source is static, and the caller vouches for the rest.
            unsafe { (driver.copy_to_device)(target, source, 1, stream) }
        })?;
    }
    Ok(())
}
