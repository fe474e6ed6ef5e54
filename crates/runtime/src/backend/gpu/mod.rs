//! NVIDIA and AMD GPUs, through drivers that are loaded at run time.
//!
//! Every `unsafe` block here is a driver call whose handles are live, being owned by the objects in hand, and whose
//! outputs are locals. Each use of a device first makes it current, since any thread may be calling.
#![allow(clippy::undocumented_unsafe_blocks)]

mod driver;
mod image;
mod module;
mod properties;
mod stream;

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::{Backend, MemoryKind, Module, Stream};
use crate::{Discovery, HiddenPlatform, Platform, PlatformKind, Properties, Result};
use driver::{Driver, Functions, Handle, Vendor, needed};
use image::Architecture;
use offloadkit_core::target::EntryId;

static CUDA: Platform = Platform {
    kind: PlatformKind::Cuda,
    name: "CUDA",
    vendor: "NVIDIA",
};
static AMDGPU: Platform = Platform {
    kind: PlatformKind::Amdgpu,
    name: "AMDGPU",
    vendor: "AMD",
};

// Both drivers give these flags the same values.
const PORTABLE: u32 = 1;
const MAPPED: u32 = 2;
const ATTACH_GLOBAL: u32 = 1;

struct Gpu {
    driver: &'static Driver,
    number: c_int,
    architecture: Architecture,
    properties: Properties,
    /// CUDA's primary context. Making it takes a good part of a second, so that waits for the first use.
    context: OnceLock<Handle>,
    was_used: AtomicBool,
    /// A bit for each device that we have asked for direct access to.
    peers: AtomicU64,
}

pub fn discover(found: &mut Discovery) {
    for (vendor, platform) in [(Vendor::Nvidia, &CUDA), (Vendor::Amd, &AMDGPU)] {
        let driver = Driver::load(vendor).map(|driver| &*Box::leak(Box::new(driver)));
        match driver.and_then(|driver| devices(driver).map_err(|error| error.to_string())) {
            Ok(gpus) if gpus.is_empty() => found.hidden.push(HiddenPlatform {
                platform,
                reason: "the driver reports none".into(),
            }),
            Ok(gpus) => gpus.leak().iter().for_each(|gpu| found.add(platform, gpu)),
            Err(reason) => found.hidden.push(HiddenPlatform { platform, reason }),
        }
    }
}

fn devices(driver: &'static Driver) -> Result<Vec<Gpu>> {
    let mut count = 0;
    driver.check(unsafe { (driver.call.init)(0) }, "start the driver")?;
    driver.check(
        unsafe { (driver.call.device_count)(&mut count) },
        "count the devices",
    )?;
    let open = |ordinal| {
        let mut number = 0;
        driver.check(
            unsafe { (driver.call.device)(&mut number, ordinal) },
            "open a device",
        )?;
        let (architecture, properties) = properties::read(driver, number)?;
        Ok(Gpu {
            driver,
            number,
            architecture,
            properties,
            context: OnceLock::new(),
            was_used: false.into(),
            peers: 0.into(),
        })
    };
    (0..count).map(open).collect()
}

impl Gpu {
    /// Makes this device the thread's current one, then runs `call` and checks its status.
    #[inline]
    fn run(&self, doing: &'static str, call: impl FnOnce(&Functions) -> u32) -> Result<()> {
        self.driver.check(call(self.enter()?), doing)
    }

    #[inline]
    fn enter(&self) -> Result<&Functions> {
        let call = &self.driver.call;
        if !self.was_used.load(Ordering::Relaxed) {
            self.was_used.store(true, Ordering::Relaxed);
        }
        let status = match self.driver.vendor {
            Vendor::Nvidia => unsafe { needed(call.cuda_set_context)?(self.context()?) },
            Vendor::Amd => unsafe { needed(call.hip_set_device)?(self.number) },
        };
        self.driver
            .check(status, "select the device")
            .map(|()| call)
    }

    #[inline]
    fn context(&self) -> Result<Handle> {
        if let Some(&context) = self.context.get() {
            return Ok(context);
        }
        // It is never released, so it does no harm if two threads both retain it.
        let mut context = 0;
        let status =
            unsafe { needed(self.driver.call.cuda_retain_context)?(&mut context, self.number) };
        self.driver
            .check(status, "create a context")
            .map(|()| *self.context.get_or_init(|| context))
    }

    /// For a call that stores one handle or address.
    fn create(
        &self,
        doing: &'static str,
        call: impl FnOnce(&Functions, *mut usize) -> u32,
    ) -> Result<usize> {
        let mut created = 0;
        self.run(doing, |functions| call(functions, &mut created))
            .map(|()| created)
    }
}

impl Backend for Gpu {
    fn properties(&self) -> Properties {
        self.properties.clone()
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<usize> {
        // The drivers call an absurd size a bad value, where liboffload calls it a lack of memory.
        crate::Code::OutOfResources.unless(size < 1 << 48, "no device has that much memory")?;
        self.create("allocate memory", |call, address| match kind {
            MemoryKind::Device => unsafe { (call.allocate)(address, size) },
            MemoryKind::Host => unsafe { (call.allocate_host)(address, size, PORTABLE | MAPPED) },
            MemoryKind::Managed => unsafe { (call.allocate_managed)(address, size, ATTACH_GLOBAL) },
        })
    }

    unsafe fn free(&self, kind: MemoryKind, address: usize) -> Result<()> {
        self.run("free memory", |call| unsafe {
            (if kind == MemoryKind::Host {
                call.free_host
            } else {
                call.free
            })(address)
        })
    }

    fn pin(&self, address: usize, size: usize) -> Result<()> {
        self.run("pin host memory", |call| unsafe {
            (call.register)(address, size, PORTABLE | MAPPED)
        })
    }

    fn pinned_address(&self, address: usize) -> Result<usize> {
        self.create("map host memory", |call, mapped| unsafe {
            (call.registered_address)(mapped, address, 0)
        })
    }

    fn unpin(&self, address: usize) -> Result<()> {
        self.run("unpin host memory", |call| unsafe {
            (call.unregister)(address)
        })
    }

    fn create_stream(&'static self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(stream::GpuStream::new(self)?))
    }

    fn finish(&self) -> Result<()> {
        if !self.was_used.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.run("finish the device's work", |call| unsafe {
            (call.device_synchronize)()
        })
    }

    fn rank(&self, entry: &EntryId) -> Option<u32> {
        self.architecture.rank(entry)
    }

    fn check_image(&self, image: &[u8]) -> Result<()> {
        self.architecture.check(image)
    }

    fn load(&'static self, image: &[u8]) -> Result<Arc<dyn Module>> {
        Ok(Arc::new(module::GpuModule::load(self, image)?))
    }
}
