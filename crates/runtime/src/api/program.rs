//! Code that is loaded on a device, with its kernels and variables.

use std::fmt;
use std::sync::Arc;

use offloadkit_core::storage::Bytes;

use super::memory::{Block, Owner};
use super::{Device, Memory};
use crate::Result;
use crate::raw::{self, Symbol};

/// Loaded code, from [`Device::load`].
///
/// It is unloaded when it, its kernels and its variables have been dropped, and their work is done.
pub struct Program {
    device: Device,
    loaded: Arc<raw::Program>,
    variables: Arc<Block>,
}

/// What [`Queue::launch`](crate::Queue::launch) runs, from [`Program::kernel`].
pub struct Kernel {
    pub(super) symbol: Symbol,
    /// Those of its program, any of which it may use.
    pub(super) variables: Arc<Block>,
    name: String,
}

impl Program {
    /// # Safety
    /// As for [`Device::load`].
    pub(super) unsafe fn new(device: Device, image: &Bytes) -> Result<Self> {
        // SAFETY: passed on to the caller.
        let loaded = Arc::new(unsafe { raw::Program::new(device.0, image) }?);
        let _program = Arc::clone(&loaded);
        Ok(Self {
            device,
            loaded,
            variables: Block::new(Owner::Program { _program }),
        })
    }

    /// Where it is loaded.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The symbol name of each kernel, in order. On the host, any exported function is one.
    pub fn kernel_names(&self) -> Vec<String> {
        let names = self.loaded.kernel_names().into_iter();
        names
            .map(|name| String::from_utf8_lossy(name).into())
            .collect()
    }

    /// The kernel with this symbol name, or else with this demangled name.
    ///
    /// `scale<float>(float*, float)` is also found as `scale<float>` or `scale`, if no other kernel is.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound), if there is none, and
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument), if there are several.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let (symbol, _) = self.loaded.kernel_called(name)?;
        Ok(Kernel {
            symbol,
            variables: Arc::clone(&self.variables),
            name: name.into(),
        })
    }

    /// The memory of a global variable. Writing a `const` one of the host's is an error.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound), if there is none.
    pub fn variable(&self, name: &str) -> Result<Memory> {
        let global = self.loaded.global(name.as_bytes())?;
        Ok(Memory {
            block: Arc::clone(&self.variables),
            device: self.device,
            address: global.address,
            size: global.size,
        })
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Program")
            .field("device", &self.device)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Kernel")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
