//! NVIDIA and AMD GPUs, through drivers that are loaded at run time.
//!
//! From the bottom up: [`constants`] and [`functions`] declare the two drivers' interfaces,
//! [`driver`] loads one, and [`device`] makes calls for one GPU. [`kernel`], [`stream`] and
//! [`module`] each own one kind of the driver's objects, and use only those named before them.
//! [`amd_kernels`], [`amd_symbols`] and [`limits`] make the checks that a driver leaves out.

mod amd_kernels;
pub(crate) mod amd_symbols;
mod constants;
mod constructors;
mod device;
mod driver;
mod functions;
mod hip_5;
pub(super) mod image;
mod kernel;
mod limits;
mod module;
mod properties;
mod signature;
mod stream;

use std::sync::Arc;

use offloadkit_core::machine::Machine;
use offloadkit_core::release::Release;
use offloadkit_core::target::{TargetId, Vendor};

use self::constants::flag;
use self::device::Gpu;
use self::driver::Driver;
use self::module::GpuModule;
use self::stream::GpuStream;
use super::{Backend, MemoryKind, Module, Stream};
use crate::raw::Properties;
use crate::{Error, ErrorKind, Result};

/// Loads and starts a vendor's driver. Gives its GPUs, and the reason if any had to be left out.
///
/// Having none is an error.
pub fn discover(vendor: Vendor) -> Result<(&'static [Gpu], Option<Error>)> {
    let driver: &'static Driver = Box::leak(Box::new(Driver::load(vendor)?));
    // SAFETY: the call takes no pointer or handle.
    let status = unsafe { (driver.functions.init)(flag::NONE) };
    driver.check(status, "start the driver")?;

    let mut count = 0;
    // SAFETY: the output is a local.
    let status = unsafe { (driver.functions.device_count)(&mut count) };
    driver.check(status, "count the devices")?;

    let mut gpus = Vec::new();
    let mut failure = None;
    for ordinal in 0..count {
        match Gpu::open(driver, ordinal) {
            Ok(gpu) => gpus.push(gpu),
            Err(error) => {
                failure = Some(Error::new(error.kind(), format!("GPU {ordinal}: {error}")))
            }
        }
    }
    if gpus.is_empty() {
        return Err(failure.unwrap_or(Error::new(ErrorKind::NotFound, "the driver reports none")));
    }
    Ok((gpus.leak(), failure))
}

/// The target of each GPU that [`discover`] gives.
pub fn targets(vendor: Vendor) -> Result<Vec<TargetId>> {
    let (gpus, _) = discover(vendor)?;
    Ok(gpus.iter().map(|gpu| gpu.architecture.target()).collect())
}

/// The release of CUDA that this machine's driver supports. The driver is not started.
pub fn cuda_release() -> Result<Release> {
    let driver = Driver::load(Vendor::Nvidia)?;
    let mut version = 0;
    // SAFETY: the output is a local.
    let status = unsafe { (driver.functions.driver_version)(&mut version) };
    driver.check(status, "ask for the driver's version")?;
    Ok(properties::cuda_release(version))
}

impl Backend for Gpu {
    fn properties(&self) -> Properties {
        self.properties.clone()
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<usize> {
        self.allocate_memory(kind, size)
    }

    unsafe fn free(&self, kind: MemoryKind, address: usize) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.free_memory(kind, address) }
    }

    fn pin(&self, address: usize, size: usize) -> Result<()> {
        let flags = flag::MEMHOSTREGISTER_PORTABLE | flag::MEMHOSTREGISTER_DEVICEMAP;
        self.call("pin host memory", |driver| {
            // SAFETY: the driver checks the range, and neither reads nor writes it.
            unsafe { (driver.register)(address, size, flags) }
        })
    }

    fn pinned_address(&self, address: usize) -> Result<usize> {
        self.call_for_output("map host memory", |driver, mapped| {
            // SAFETY: the output is a reference, and the driver only looks the address up.
            unsafe { (driver.registered_address)(mapped, address, flag::NONE) }
        })
    }

    fn unpin(&self, address: usize) -> Result<()> {
        self.call("unpin host memory", |driver| {
            // SAFETY: the driver only looks the address up.
            unsafe { (driver.unregister)(address) }
        })
    }

    fn create_stream(&'static self) -> Result<Arc<dyn Stream>> {
        let stream = GpuStream::new(self)?;
        Ok(Arc::new(stream))
    }

    unsafe fn borrow_stream(&'static self, handle: usize) -> Result<Arc<dyn Stream>> {
        // SAFETY: passed on to the caller.
        Ok(Arc::new(unsafe { GpuStream::borrowed(self, handle) }))
    }

    fn driver_number(&self) -> i32 {
        self.number
    }

    fn driver_number_of_owner(&self, address: usize) -> Result<Option<i32>> {
        self.number_of_owner(address)
    }

    fn finish(&self) -> Result<()> {
        self.synchronize()
    }

    fn machine(&self) -> Machine {
        let driver = Release::parse(&self.properties.driver_version);
        self.architecture.machine().with_driver(driver)
    }

    fn check_image(&self, image: &[u8]) -> Result<()> {
        self.architecture.check(image)
    }

    unsafe fn load(&'static self, image: &[u8]) -> Result<Arc<dyn Module>> {
        // SAFETY: passed on to the caller.
        let module = unsafe { GpuModule::load(self, image) }?;
        Ok(Arc::new(module))
    }
}
