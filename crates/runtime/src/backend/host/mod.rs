//! The host as a device: its memory is the heap, and its programs are shared objects.

mod grid;
mod kernel;
mod module;
mod properties;
mod work_group;

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use super::{Backend, Marker, MemoryKind, Module, Operation, Stream};
use crate::{Code, Discovery, Platform, PlatformKind, Properties, Result};
use offloadkit_core::target::EntryId;

/// A cache line, and enough for any vector type.
const ALIGNMENT: usize = 64;

static PLATFORM: Platform = Platform {
    kind: PlatformKind::Host,
    name: "Host",
    vendor: "OffloadKit",
};

struct Host;

pub fn discover(found: &mut Discovery) {
    found.add(&PLATFORM, &Host);
}

impl Backend for Host {
    fn properties(&self) -> Properties {
        properties::read()
    }

    fn allocate(&self, _: MemoryKind, size: usize) -> Result<usize> {
        let mut block = ptr::null_mut();
        // SAFETY: the output is a live local, and the alignment a power of two.
        let failed = isize::try_from(size).is_err()
            || unsafe { libc::posix_memalign(&mut block, ALIGNMENT, size) } != 0;
        Code::OutOfResources.unless(!failed, "the host has not that much memory")?;
        Ok(block.expose_provenance())
    }

    unsafe fn free(&self, _: MemoryKind, address: usize) -> Result<()> {
        // SAFETY: the caller vouches that `allocate` gave it.
        unsafe { libc::free(ptr::with_exposed_provenance_mut(address)) };
        Ok(())
    }

    fn pin(&self, _: usize, _: usize) -> Result<()> {
        Ok(())
    }

    fn pinned_address(&self, address: usize) -> Result<usize> {
        Ok(address)
    }

    fn unpin(&self, _: usize) -> Result<()> {
        Ok(())
    }

    fn create_stream(&'static self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(Self))
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }

    fn rank(&self, entry: &EntryId) -> Option<u32> {
        let family = entry.triple.family().trim_end_matches("le");
        let is_ours = family == std::env::consts::ARCH && entry.triple.os == "linux";
        is_ours.then_some(u32::from(!entry.is_host()))
    }

    fn check_image(&self, image: &[u8]) -> Result<()> {
        module::check(image)
    }

    fn load(&'static self, image: &[u8]) -> Result<Arc<dyn Module>> {
        Ok(Arc::new(module::SharedObject::load(image)?))
    }
}

/// Each operation is over when `run` returns, so there is never anything to wait for.
impl Stream for Host {
    fn is_asynchronous(&self) -> bool {
        false
    }

    unsafe fn run(&self, operation: &Operation<'_>) -> Result<()> {
        let pointer = ptr::with_exposed_provenance_mut::<u8>;
        // SAFETY: the caller vouches for the memory.
        unsafe {
            match operation {
                Operation::Copy { to, from, size } => {
                    ptr::copy(pointer(from.address), pointer(to.address), *size)
                }
                Operation::Fill {
                    address,
                    pattern,
                    size,
                } => fill(pointer(*address), pattern, *size),
                Operation::Launch {
                    kernel,
                    arguments,
                    size,
                } => {
                    let kernel = (&***kernel as &dyn Any).downcast_ref::<kernel::Function>();
                    return kernel
                        .expect("a kernel reaches only its own device's streams")
                        .launch(arguments, size);
                }
            }
        }
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn is_idle(&self) -> Result<bool> {
        Ok(true)
    }

    fn mark(&self) -> Result<Option<Arc<dyn Marker>>> {
        Ok(None)
    }

    fn wait_for(&self, marker: &dyn Marker) -> Result<()> {
        marker.synchronize()
    }
}

/// Doubles what is already filled until that no longer fits the cache, then repeats it.
unsafe fn fill(start: *mut u8, pattern: &[u8], size: usize) {
    const MOST_DOUBLED: usize = 16 << 10;
    let (mut filled, mut step) = (pattern.len(), pattern.len());
    // SAFETY: every write ends at or before `size`, and each later copy reads only bytes before those it writes.
    unsafe {
        ptr::copy(pattern.as_ptr(), start, filled);
        while filled < size {
            let count = step.min(size - filled);
            ptr::copy_nonoverlapping(start, start.add(filled), count);
            filled += count;
            step = if step < MOST_DOUBLED { filled } else { step };
        }
    }
}
