//! The machine's devices.

use std::path::Path;
use std::{fmt, fs};

use offloadkit_core::storage::{self, Bytes};
use offloadkit_core::text::printable;

use super::{Memory, Program, Queue};
use crate::raw::{self, PlatformKind};
use crate::{Error, ErrorKind, Result, lifecycle};

/// Every GPU whose driver works, and then the host, which is always there.
///
/// The first call loads the drivers, and they stay for the rest of the process.
pub fn devices() -> Result<Vec<Device>> {
    lifecycle::start(&PlatformKind::ALL)?;
    let found = lifecycle::chosen().devices;
    Ok(found.into_iter().map(Device).collect())
}

/// What drives a [`Device`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// NVIDIA's driver.
    Cuda,
    /// AMD's HIP runtime.
    Amdgpu,
    /// The processors that run the program itself.
    Host,
}

/// A GPU, or the host. It lasts as long as the process.
#[derive(Clone, Copy, PartialEq)]
pub struct Device(pub(super) &'static raw::Device);

impl Eq for Device {}

impl Device {
    /// What drives it.
    pub fn backend(self) -> Backend {
        match self.0.platform.kind {
            PlatformKind::Cuda => Backend::Cuda,
            PlatformKind::Amdgpu => Backend::Amdgpu,
            PlatformKind::Host => Backend::Host,
        }
    }

    /// What its code is built for, such as `gfx90a:sramecc+:xnack-` or `sm_86`, or else `host`.
    pub fn target(self) -> &'static str {
        &self.0.properties().target
    }

    /// The name under which it is sold.
    pub fn product_name(self) -> &'static str {
        &self.0.properties().product_name
    }

    /// A GPU's multiprocessors, or the host's usable cores.
    pub fn compute_units(self) -> u32 {
        self.0.properties().compute_units
    }

    /// All its memory, free or not.
    pub fn global_memory_bytes(self) -> u64 {
        self.0.properties().global_memory_bytes
    }

    /// Loads the code in a file. From a library, a bundle or a fatbin, it takes this device's entries.
    ///
    /// A library has one for each source file. Each is loaded when one of its symbols is asked for.
    ///
    /// # Errors
    /// [`InvalidBinary`](ErrorKind::InvalidBinary), if the file is damaged or has no code for it.
    ///
    /// # Safety
    /// The code's constructors run when it is loaded, and its destructors when it is unloaded. They
    /// are sound, and write to no variable while a queue is using it.
    pub unsafe fn load(self, path: impl AsRef<Path>) -> Result<Program> {
        let path = path.as_ref();
        let name = printable(path.as_os_str().as_encoded_bytes());
        let image = fs::read(path).map_err(|error| {
            Error::new(ErrorKind::Io, format!("{name}: {error}")).caused_by(error)
        })?;
        // SAFETY: passed on to the caller.
        unsafe { Program::new(self, &Bytes::from(image)) }
            .map_err(|error| Error::new(error.kind(), format!("{name}: {error}")).caused_by(error))
    }

    /// Like [`Self::load`], for a file's content.
    ///
    /// # Safety
    /// As for [`Self::load`].
    pub unsafe fn load_bytes(self, image: &[u8]) -> Result<Program> {
        // SAFETY: passed on to the caller.
        unsafe { Program::new(self, &storage::copy(image)?) }
    }

    /// Allocates `size` bytes, which are all zero and aligned to 64.
    pub fn allocate(self, size: usize) -> Result<Memory> {
        Memory::zeroed(self, size)
    }

    /// A new queue on this device.
    pub fn queue(self) -> Result<Queue> {
        Queue::new(self)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Device")
            .field("target", &self.target())
            .field("product_name", &self.product_name())
            .finish_non_exhaustive()
    }
}
