//! One GPU, and the way to make a driver call for it.
//!
//! A driver applies most calls to the calling thread's current device. Any thread may be calling,
//! so [`Gpu::call`] selects the device first, every time.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use offloadkit_core::target::Vendor;
use offloadkit_sys::fork::{self, SetOnce};

use super::constants::{POINTER_DEVICE_ORDINAL, Status, flag, status};
use super::driver::{Driver, STARTED_BEFORE_FORK, required};
use super::functions::{Functions, Handle};
use super::image::Architecture;
use super::properties;
use crate::backend::MemoryKind;
use crate::raw::Properties;
use crate::{Error, ErrorKind, Result};

/// More bytes than a GPU can address.
const IMPOSSIBLE_SIZE: usize = 1 << 48;

/// One GPU. It lasts as long as the process.
pub struct Gpu {
    pub driver: &'static Driver,
    /// What the driver calls it.
    pub number: c_int,
    pub architecture: Architecture,
    pub properties: Properties,
    /// CUDA's primary context. Making it takes a good part of a second, so that waits for a use.
    context: SetOnce<Handle>,
    /// The fork generation in which its driver was started.
    generation: u64,
    /// Whether it has ever been selected.
    is_used: AtomicBool,
    /// A bit for each device that this one has asked for direct access to.
    peers: AtomicU64,
}

impl Gpu {
    /// Describes the driver's device at `ordinal`, without using it yet.
    pub fn open(driver: &'static Driver, ordinal: c_int) -> Result<Self> {
        let mut number = 0;
        // SAFETY: the output is a local.
        let status = unsafe { (driver.functions.device)(&mut number, ordinal) };
        driver.check(status, "open a device")?;
        let description = properties::read(driver, number)?;
        Ok(Self {
            driver,
            number,
            architecture: description.architecture,
            properties: description.properties,
            context: SetOnce::new(),
            generation: fork::generation(),
            is_used: AtomicBool::new(false),
            peers: AtomicU64::new(0),
        })
    }

    pub fn vendor(&self) -> Vendor {
        self.driver.vendor
    }

    /// Selects this device, makes one driver call, and checks its status.
    ///
    /// `action` completes the words "cannot ..." in an error.
    #[inline]
    pub fn call(
        &self,
        action: &'static str,
        call: impl FnOnce(&Functions) -> Status,
    ) -> Result<()> {
        let functions = self.select()?;
        self.driver.check(call(functions), action)
    }

    /// Like [`Self::call`], for a call that stores one handle or address, which it then gives.
    pub fn call_for_output(
        &self,
        action: &'static str,
        call: impl FnOnce(&Functions, &mut usize) -> Status,
    ) -> Result<usize> {
        let mut output = 0;
        self.call(action, |functions| call(functions, &mut output))?;
        Ok(output)
    }

    /// Makes this device the thread's current one, for callers that check statuses themselves.
    #[inline]
    pub fn select(&self) -> Result<&Functions> {
        if !self.is_used_by_this_process() {
            self.begin_use()?;
        }
        let functions = &self.driver.functions;
        let status = match self.vendor() {
            Vendor::Nvidia => {
                let set_context = required(functions.cuda_set_context)?;
                let context = self.cuda_context()?;
                // SAFETY: the context is never released.
                unsafe { set_context(context) }
            }
            Vendor::Amd => {
                let set_device = required(functions.hip_set_device)?;
                // SAFETY: the call takes no pointer or handle.
                unsafe { set_device(self.number) }
            }
        };
        self.driver.check(status, "select the device")?;
        Ok(functions)
    }

    #[inline]
    fn is_used_by_this_process(&self) -> bool {
        self.is_used.load(Ordering::Relaxed) && self.generation == fork::generation()
    }

    /// Refuses a GPU that a parent has found. A driver's start is enough to spoil it for a child.
    #[cold]
    fn begin_use(&self) -> Result<()> {
        if self.generation != fork::generation() {
            return Err(Error::new(ErrorKind::InvalidDevice, STARTED_BEFORE_FORK));
        }
        self.is_used.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// The number of this driver's GPU that has memory at `address`, if one has.
    pub fn number_of_owner(&self, address: usize) -> Result<Option<c_int>> {
        let get_attribute = required(self.select()?.pointer_attribute)?;
        let mut number = -1;
        // SAFETY: that attribute is an integer, and the driver only looks the address up.
        let status = unsafe { get_attribute(&mut number, POINTER_DEVICE_ORDINAL, address) };
        Ok((status == status::SUCCESS && number >= 0).then_some(number))
    }

    /// The primary context of an NVIDIA GPU, which is shared with the rest of the program.
    #[inline]
    pub fn cuda_context(&self) -> Result<Handle> {
        if let Some(&context) = self.context.get() {
            return Ok(context);
        }
        // It is never released, so it does no harm if two threads both retain it.
        let retain_context = required(self.driver.functions.cuda_retain_context)?;
        let mut context = 0;
        // SAFETY: the output is a local.
        let status = unsafe { retain_context(&mut context, self.number) };
        self.driver.check(status, "create a context")?;
        Ok(*self.context.get_or_init(|| context))
    }

    /// Asks, once, for direct access to another GPU's memory. This device must be selected.
    pub fn enable_peer_access(&self, peer: &Self) -> Result<()> {
        let bit = 1 << (peer.number as u32 % u64::BITS);
        let asked_before = self.peers.fetch_or(bit, Ordering::Relaxed);
        if asked_before & bit != 0 {
            return Ok(());
        }
        // A driver that refuses copies through the host instead, so the status is of no interest.
        let functions = &self.driver.functions;
        match self.vendor() {
            Vendor::Nvidia => {
                let enable_peer = required(functions.cuda_enable_peer)?;
                let context = peer.cuda_context()?;
                // SAFETY: the context is never released.
                unsafe { enable_peer(context, flag::NONE) };
            }
            Vendor::Amd => {
                let enable_peer = required(functions.hip_enable_peer)?;
                // SAFETY: the call takes no pointer or handle.
                unsafe { enable_peer(peer.number, flag::NONE) };
            }
        }
        Ok(())
    }

    /// Gives the address of `size` new bytes.
    pub fn allocate_memory(&self, kind: MemoryKind, size: usize) -> Result<usize> {
        // The drivers would call this a bad value, where liboffload calls it a lack of memory.
        if size >= IMPOSSIBLE_SIZE {
            let message = "no device has that much memory";
            return Err(Error::new(ErrorKind::OutOfResources, message));
        }
        self.call_for_output("allocate memory", |driver, address| match kind {
            // SAFETY: the output is a reference.
            MemoryKind::Device => unsafe { (driver.allocate)(address, size) },
            MemoryKind::Host => {
                let flags = flag::MEMHOSTALLOC_PORTABLE | flag::MEMHOSTALLOC_DEVICEMAP;
                // SAFETY: the output is a reference.
                unsafe { (driver.allocate_host)(address, size, flags) }
            }
            MemoryKind::Managed => {
                // SAFETY: the output is a reference.
                unsafe { (driver.allocate_managed)(address, size, flag::MEM_ATTACH_GLOBAL) }
            }
        })
    }

    /// # Safety
    /// `address` is a live allocation of this device and kind.
    pub unsafe fn free_memory(&self, kind: MemoryKind, address: usize) -> Result<()> {
        self.call("free memory", |driver| {
            let free = match kind {
                MemoryKind::Host => driver.free_host,
                MemoryKind::Device | MemoryKind::Managed => driver.free,
            };
            // SAFETY: passed on to the caller.
            unsafe { free(address) }
        })
    }

    /// Waits for all the work that the driver has for this device.
    pub fn synchronize(&self) -> Result<()> {
        if !self.is_used_by_this_process() {
            return Ok(());
        }
        self.call("finish the device's work", |driver| {
            // SAFETY: the call takes no arguments.
            unsafe { (driver.device_synchronize)() }
        })
    }
}
