//! An image that is loaded on a GPU, and its symbols.

use std::sync::Arc;

use offloadkit_core::storage::{self, Bytes};
use offloadkit_core::target::Vendor;
use offloadkit_core::text::c_string;

use super::amd_kernels::KernelMetadata;
use super::amd_symbols::AmdSymbols;
use super::constructors::{self, LoadedImage, Stage};
use super::device::Gpu;
use super::functions::Handle;
use super::kernel::GpuKernel;
use crate::backend::{Function, Global, Module};
use crate::{Error, ErrorKind, Result};

/// One of the driver's modules, which is unloaded with this.
pub struct GpuModule {
    gpu: &'static Gpu,
    handle: Handle,
    /// Drivers load lazily, and may go on reading this. It ends in the NUL that PTX needs.
    image: Bytes,
    /// `None` on an NVIDIA GPU.
    amd_symbols: Option<AmdSymbols>,
    /// Whether we have run its constructors. HIP is left to run those of AMD's images itself.
    needs_destructors: bool,
}

impl GpuModule {
    /// Loads a copy of the image, and runs its constructors.
    ///
    /// # Safety
    /// The image is whole, and its constructors and destructors are sound.
    pub unsafe fn load(gpu: &'static Gpu, image: &[u8]) -> Result<Self> {
        let amd_symbols = match gpu.vendor() {
            Vendor::Nvidia => None,
            Vendor::Amd => Some(AmdSymbols::read(image)?),
        };
        let image = storage::join(&[image, b"\0"])?;
        let handle = gpu.call_for_output("load the image", |driver, module| {
            // SAFETY: the driver reads as far as the image says, and the caller has checked that.
            // The copy is kept for as long as the module.
            unsafe { (driver.module_load)(module, image.as_ptr()) }
        })?;
        let mut module = Self {
            gpu,
            handle,
            image,
            amd_symbols,
            needs_destructors: false,
        };
        if gpu.vendor() == Vendor::Nvidia {
            // SAFETY: passed on to the caller.
            unsafe { constructors::run(&module, Stage::Constructors) }?;
            module.needs_destructors = true;
        }
        Ok(module)
    }

    /// The metadata of an AMD kernel.
    fn metadata(&self, name: &[u8]) -> Option<&KernelMetadata> {
        self.amd_symbols.as_ref()?.metadata(name)
    }
}

impl LoadedImage for GpuModule {
    fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    fn bytes(&self) -> &[u8] {
        &self.image
    }

    fn find_function(&self, name: &[u8]) -> Result<Handle> {
        if let Some(symbols) = &self.amd_symbols {
            symbols.check_kernel(name)?;
        }
        let c_name = c_string(name);
        self.gpu
            .call_for_output("find the kernel", |driver, function| {
                // SAFETY: the module is live, the name a C string and the output a reference.
                unsafe { (driver.module_function)(function, self.handle, c_name.as_ptr()) }
            })
            .map_err(|error| name_if_missing(error, "kernel", name))
    }

    fn find_global(&self, name: &[u8]) -> Result<Global> {
        if let Some(symbols) = &self.amd_symbols {
            symbols.check_variable(name)?;
        }
        let c_name = c_string(name);
        let mut address = 0;
        let mut size = 0;
        let found = self.gpu.call("find the variable", |driver| {
            // SAFETY: the module is live, the name is a C string, and the outputs are locals.
            unsafe { (driver.module_global)(&mut address, &mut size, self.handle, c_name.as_ptr()) }
        });
        found.map_err(|error| name_if_missing(error, "variable", name))?;
        Ok(Global {
            address,
            size,
            is_read_only: false,
        })
    }
}

/// A driver's own message does not say which symbol it missed.
fn name_if_missing(error: Error, noun: &str, name: &[u8]) -> Error {
    match error.kind() {
        ErrorKind::NotFound => Error::no_such_symbol(noun, name),
        _ => error,
    }
}

impl Module for GpuModule {
    fn function(self: Arc<Self>, name: &[u8]) -> Result<Arc<dyn Function>> {
        let handle = self.find_function(name)?;
        let metadata = self.metadata(name).cloned();
        // SAFETY: the function was just found in this module.
        let kernel = unsafe { GpuKernel::new(self.gpu, self, handle, metadata) }?;
        Ok(Arc::new(kernel))
    }

    fn global(&self, name: &[u8]) -> Result<Global> {
        self.find_global(name)
    }
}

impl Drop for GpuModule {
    fn drop(&mut self) {
        // Launches that the driver already has must finish before their code goes.
        let _ = self.gpu.synchronize();
        if self.needs_destructors {
            // SAFETY: whoever loaded the image vouched for its destructors.
            let _ = unsafe { constructors::run(self, Stage::Destructors) };
        }
        let _ = self.gpu.call("unload the image", |driver| {
            // SAFETY: the module is live, and neither it nor its functions are used again.
            unsafe { (driver.module_unload)(self.handle) }
        });
    }
}
