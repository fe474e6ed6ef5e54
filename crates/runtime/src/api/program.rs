//! Code that is loaded on a device, with its kernels and variables.

use std::fmt;
use std::sync::Arc;

use offloadkit_core::storage::Bytes;

use super::memory::{Block, Owner};
use super::{Device, Memory};
use crate::Result;
use crate::raw::{self, Symbol, SymbolKind};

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
    pub(super) fn new(device: Device, image: &Bytes) -> Result<Self> {
        // SAFETY: code that a program chooses to load is part of it, as `Device::load` says.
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

    /// The kernel with this symbol name. A C++ kernel goes by its mangled name.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound), if there is none.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel {
            symbol: self.loaded.symbol(name.as_bytes(), SymbolKind::Kernel)?,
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
