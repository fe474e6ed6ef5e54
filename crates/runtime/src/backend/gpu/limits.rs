//! How large a kernel's groups may be, and how much shared memory they may have.
//!
//! CUDA enforces both limits itself. HIP's module calls leave most of that to their caller: they
//! suggest groups beyond a kernel's launch bounds, and launch with too much shared memory.

use std::ffi::c_int;
use std::ptr;

use parking_lot::Mutex;

use offloadkit_core::target::Vendor;

use super::amd_kernels::KernelMetadata;
use super::constants::function_attribute;
use super::device::Gpu;
use super::driver::required;
use super::functions::Handle;
use crate::backend::LaunchSize;
use crate::{Error, ErrorKind, Result};

/// The shared memory, static and dynamic together, that a CUDA kernel has without asking.
const DEFAULT_SHARED_MEMORY: usize = 48 << 10;

/// The most that the drivers' calls can be asked for.
const MAX_REQUEST: usize = c_int::MAX as usize;

/// Tells the occupancy calls that any group size will do.
const NO_GROUP_SIZE_LIMIT: c_int = 0;

/// The limits of one kernel.
pub struct Limits {
    gpu: &'static Gpu,
    function: Handle,
    /// An AMD kernel's launch bounds.
    max_group_size: Option<u32>,
    /// More dynamic shared memory than this is refused without asking the driver.
    max_shared_memory: usize,
    /// More dynamic shared memory than this must be asked for before a launch.
    default_shared_memory: usize,
    /// The most dynamic shared memory that has been asked for so far.
    shared_memory_allowed: Mutex<usize>,
}

impl Limits {
    /// # Safety
    /// `function` is a function on `gpu`, and outlives the result.
    pub unsafe fn read(
        gpu: &'static Gpu,
        function: Handle,
        metadata: Option<&KernelMetadata>,
    ) -> Result<Self> {
        let mut limits = Self {
            gpu,
            function,
            max_group_size: metadata.and_then(|metadata| metadata.max_group_size),
            max_shared_memory: MAX_REQUEST,
            default_shared_memory: MAX_REQUEST,
            shared_memory_allowed: Mutex::new(0),
        };
        match gpu.vendor() {
            Vendor::Nvidia => {
                let declared = limits.cuda_static_shared_memory()?;
                limits.default_shared_memory = DEFAULT_SHARED_MEMORY.saturating_sub(declared);
            }
            Vendor::Amd => {
                let declared = metadata.map_or(0, |metadata| metadata.static_shared_memory);
                let present = gpu.properties.local_memory_bytes as usize;
                limits.max_shared_memory = present.saturating_sub(declared);
            }
        }
        Ok(limits)
    }

    fn cuda_static_shared_memory(&self) -> Result<usize> {
        let get_attribute = required(self.gpu.driver.functions.cuda_get_attribute)?;
        let attribute = function_attribute::SHARED_SIZE_BYTES;
        let mut size = 0;
        self.gpu.call("read the kernel's attributes", |_| {
            // SAFETY: the function is live, and the output is a local.
            unsafe { get_attribute(&mut size, attribute, self.function) }
        })?;
        Ok(size as usize)
    }

    /// Refuses a launch that is known to be too large.
    #[inline]
    pub fn check(&self, size: &LaunchSize) -> Result<()> {
        if size.shared_memory > self.max_shared_memory {
            let message = "the device does not have that much shared memory for the kernel";
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        if let Some(most) = self.max_group_size {
            let items = size.group_size.into_iter().fold(1, u32::saturating_mul);
            if items > most {
                let message = format!("the kernel takes groups of at most {most} work items");
                return Err(Error::new(ErrorKind::InvalidValue, message));
            }
        }
        Ok(())
    }

    /// Raises the kernel's limit on dynamic shared memory, if the driver has one and it is too low.
    #[inline]
    pub fn allow_shared_memory(&self, size: usize) -> Result<()> {
        if size <= self.default_shared_memory {
            return Ok(());
        }
        let set_attribute = required(self.gpu.driver.functions.cuda_set_attribute)?;
        let mut allowed = self.shared_memory_allowed.lock();
        if size <= *allowed {
            return Ok(());
        }
        let attribute = function_attribute::MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let value = c_int::try_from(size).unwrap_or(c_int::MAX);
        self.gpu.call("get that much shared memory", |_| {
            // SAFETY: the function is live.
            unsafe { set_attribute(self.function, attribute, value) }
        })?;
        *allowed = size;
        Ok(())
    }

    /// The group size that keeps the GPU busiest, of those that can be launched.
    pub fn best_group_size(&self, shared_memory: usize) -> Result<usize> {
        if shared_memory > self.max_shared_memory {
            return Err(no_group_fits());
        }
        self.allow_shared_memory(shared_memory)?;
        let suggested = self.suggested_group_size(shared_memory)?;
        if suggested <= 0 {
            return Err(no_group_fits());
        }
        // HIP rounds its limit up to whole waves.
        let most = self.max_group_size.unwrap_or(u32::MAX);
        Ok(most.min(suggested as u32) as usize)
    }

    fn suggested_group_size(&self, shared_memory: usize) -> Result<c_int> {
        let driver = self.gpu.select()?;
        let bounds = self.max_group_size.and_then(|most| most.try_into().ok());
        let limit = bounds.unwrap_or(NO_GROUP_SIZE_LIMIT);
        let function = self.function;
        let mut groups = 0;
        let mut size = 0;
        let status = match self.gpu.vendor() {
            Vendor::Nvidia => {
                let occupancy = required(driver.cuda_occupancy)?;
                // CUDA can ask a callback how much shared memory each group size needs.
                let callback = ptr::null();
                // SAFETY: the function is live, and the outputs are locals.
                unsafe {
                    occupancy(
                        &mut groups,
                        &mut size,
                        function,
                        callback,
                        shared_memory,
                        limit,
                    )
                }
            }
            Vendor::Amd => {
                let occupancy = required(driver.hip_occupancy)?;
                // SAFETY: the function is live, and the outputs are locals.
                unsafe { occupancy(&mut groups, &mut size, function, shared_memory, limit) }
            }
        };
        self.gpu.driver.check(status, "calculate the occupancy")?;
        Ok(size)
    }
}

fn no_group_fits() -> Error {
    let message = "no group fits with that much shared memory";
    Error::new(ErrorKind::OutOfResources, message)
}
