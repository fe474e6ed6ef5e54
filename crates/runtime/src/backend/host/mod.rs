//! The host as a device: its memory is the heap, and its programs are shared objects.

mod grid;
mod image;
mod kernel;
mod memory_file;
mod module;
mod properties;
mod stream;

use std::ptr;
use std::sync::Arc;

use offloadkit_core::machine::Machine;

pub use self::grid::WorkGroup;
use self::module::SharedObject;
use self::stream::HostStream;
use super::{Backend, MemoryKind, Module, Stream};
use crate::raw::Properties;
use crate::{Error, ErrorKind, Result};

/// A cache line, and enough for any vector type.
const ALIGNMENT: usize = 64;

/// The host's back end.
pub struct Host;

impl Backend for Host {
    fn properties(&self) -> Properties {
        properties::read()
    }

    /// On the host, the three kinds of memory are the same.
    fn allocate(&self, _: MemoryKind, size: usize) -> Result<usize> {
        let no_memory = || {
            Error::new(
                ErrorKind::OutOfResources,
                "the host has not that much memory",
            )
        };
        if isize::try_from(size).is_err() {
            return Err(no_memory());
        }
        let mut block = ptr::null_mut();
        // SAFETY: the output is a live local, and the alignment is a power of two.
        let error_number = unsafe { libc::posix_memalign(&mut block, ALIGNMENT, size) };
        if error_number != 0 {
            return Err(no_memory().caused_by(std::io::Error::from_raw_os_error(error_number)));
        }
        Ok(block.expose_provenance())
    }

    unsafe fn free(&self, _: MemoryKind, address: usize) -> Result<()> {
        let block = ptr::with_exposed_provenance_mut(address);
        // SAFETY: the caller vouches that `allocate` gave it.
        unsafe { libc::free(block) };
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
        Ok(Arc::new(HostStream))
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }

    fn machine(&self) -> Machine {
        Machine::host()
    }

    fn check_image(&self, image: &[u8]) -> Result<()> {
        module::check(image)
    }

    unsafe fn load(&'static self, image: &[u8]) -> Result<Arc<dyn Module>> {
        // SAFETY: passed on to the caller.
        let module = unsafe { SharedObject::load(image) }?;
        Ok(Arc::new(module))
    }
}
