//! A GPU's streams, the copies and fills that they run, and the events that mark points in them.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use offloadkit_core::target::Vendor;

use super::constants::{DEVICE_CPU, Status, flag, status};
use super::device::Gpu;
use super::driver::required;
use super::functions::{Functions, Handle};
use super::hip_5;
use super::kernel::GpuKernel;
use crate::Result;
use crate::backend::{
    Endpoint, Marker, Operation, Side, Stream, Timing, concrete_function, concrete_marker,
};

/// What could not be done, when a wait or a query reports that earlier work has failed.
const FINISH_QUEUED_WORK: &str = "finish queued work";

/// One of the driver's streams.
pub struct GpuStream {
    gpu: &'static Gpu,
    handle: Handle,
    /// Whether it is destroyed with this.
    is_owned: bool,
}

/// One of the driver's events, which is destroyed with this.
struct GpuEvent {
    gpu: &'static Gpu,
    handle: Handle,
}

/// One end of a copy between two GPUs.
struct PeerAddress {
    gpu: &'static Gpu,
    address: usize,
}

impl GpuStream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let handle = gpu.call_for_output("create a stream", |driver, stream| {
            // SAFETY: the output is a reference.
            unsafe { (driver.stream_create)(stream, flag::STREAM_NON_BLOCKING) }
        })?;
        let is_owned = true;
        Ok(Self {
            gpu,
            handle,
            is_owned,
        })
    }

    /// # Safety
    /// `handle` is a stream of `gpu`, and outlives the result.
    pub unsafe fn borrowed(gpu: &'static Gpu, handle: Handle) -> Self {
        let is_owned = false;
        Self {
            gpu,
            handle,
            is_owned,
        }
    }

    /// The driver's name for the stream, valid while this lives.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// # Safety
    /// Both ranges are valid until the copy has finished.
    unsafe fn copy(&self, to: Endpoint, from: Endpoint, size: usize) -> Result<()> {
        let driver = self.gpu.select()?;
        let copy = match (gpu_of(to), gpu_of(from)) {
            (None, _) => driver.copy_to_host,
            (_, None) => driver.copy_to_device,
            (Some(target), Some(source)) if ptr::eq(target, source) => driver.copy_on_device,
            (Some(target), Some(source)) => {
                let to = PeerAddress {
                    gpu: target,
                    address: to.address,
                };
                let from = PeerAddress {
                    gpu: source,
                    address: from.address,
                };
                // SAFETY: passed on to the caller.
                return unsafe { self.copy_between_gpus(driver, to, from, size) };
            }
        };
        // SAFETY: the stream is live, and the caller vouches for the ranges.
        let status = unsafe { copy(to.address, from.address, size, self.handle) };
        self.gpu.driver.check(status, "copy")
    }

    /// The stream's GPU is one of the two, and is selected.
    ///
    /// # Safety
    /// Both ranges are valid until the copy has finished.
    unsafe fn copy_between_gpus(
        &self,
        driver: &Functions,
        to: PeerAddress,
        from: PeerAddress,
        size: usize,
    ) -> Result<()> {
        let is_receiving = ptr::eq(to.gpu, self.gpu);
        let peer = if is_receiving { from.gpu } else { to.gpu };
        self.gpu.enable_peer_access(peer)?;

        // CUDA names each end's GPU by its context, and HIP by its number.
        let stream = self.handle;
        let status = match self.gpu.vendor() {
            Vendor::Nvidia => {
                let copy = required(driver.cuda_copy_peer)?;
                let target = to.gpu.cuda_context()?;
                let source = from.gpu.cuda_context()?;
                // SAFETY: the stream and contexts are live, and the caller vouches for the ranges.
                unsafe { copy(to.address, target, from.address, source, size, stream) }
            }
            Vendor::Amd => {
                let copy = required(driver.hip_copy_peer)?;
                let target = to.gpu.number;
                let source = from.gpu.number;
                // SAFETY: the stream is live, and the caller vouches for the ranges.
                unsafe { copy(to.address, target, from.address, source, size, stream) }
            }
        };
        self.gpu.driver.check(status, "copy")
    }

    /// It is only a hint, so a driver or a device that cannot follow it has not failed.
    fn prefetch(&self, address: usize, size: usize, to: Side) -> Result<()> {
        let Some(prefetch) = self.gpu.select()?.prefetch else {
            return Ok(());
        };
        let device = match to {
            Side::Host => DEVICE_CPU,
            Side::Device => self.gpu.number,
        };
        // SAFETY: the stream is live. The driver checks the range, and does not change its content.
        unsafe { prefetch(address, size, device, self.handle) };
        Ok(())
    }

    /// The drivers can only repeat an aligned element of 1, 2 or 4 bytes.
    ///
    /// Any other pattern is written once, element by element, and then doubled by copies on the
    /// device. That way, no memory on the host has to outlive the call.
    ///
    /// # Safety
    /// The range is valid until the fill has finished. `size` is a multiple of the pattern's
    /// length, and neither is 0.
    unsafe fn fill(&self, address: usize, pattern: &[u8], size: usize) -> Result<()> {
        let driver = self.gpu.select()?;
        let width = element_width(address, pattern.len());
        if width == pattern.len() {
            // SAFETY: passed on to the caller.
            return unsafe { self.repeat_element(driver, address, pattern, size / width) };
        }

        for (index, element) in pattern.chunks(width).enumerate() {
            // SAFETY: the range holds the pattern at least once.
            unsafe { self.repeat_element(driver, address + index * width, element, 1) }?;
        }
        let mut filled = pattern.len();
        while filled < size {
            let count = filled.min(size - filled);
            let next = address + filled;
            // SAFETY: the stream is live, and the copy stays within the range.
            let status = unsafe { (driver.copy_on_device)(next, address, count, self.handle) };
            self.gpu.driver.check(status, "fill")?;
            filled += count;
        }
        Ok(())
    }

    /// Writes `count` copies of an element of 1, 2 or 4 bytes. The stream's GPU is selected.
    ///
    /// # Safety
    /// There is room for them at `address` until they have been written.
    unsafe fn repeat_element(
        &self,
        driver: &Functions,
        address: usize,
        element: &[u8],
        count: usize,
    ) -> Result<()> {
        let stream = self.handle;
        let size = count * element.len();
        if hip_5::would_overrun(self.gpu, address, size) {
            // SAFETY: the stream is live, and the caller vouches for the room.
            return unsafe { hip_5::fill_by_copying(self.gpu, stream, address, element, size) };
        }
        let status = if let Ok(bytes) = element.try_into() {
            let value = u32::from_le_bytes(bytes);
            // SAFETY: the stream is live, and the caller vouches for the room.
            unsafe { (driver.set_32)(address, value, count, stream) }
        } else if let Ok(bytes) = element.try_into() {
            let value = u16::from_le_bytes(bytes);
            // SAFETY: likewise.
            unsafe { (driver.set_16)(address, value, count, stream) }
        } else {
            // SAFETY: likewise.
            unsafe { (driver.set_8)(address, element[0], count, stream) }
        };
        self.gpu.driver.check(status, "fill")
    }
}

impl Stream for GpuStream {
    fn is_asynchronous(&self) -> bool {
        true
    }

    fn driver_handle(&self) -> Option<usize> {
        Some(self.handle)
    }

    unsafe fn run(&self, operation: &Operation<'_>) -> Result<()> {
        match operation {
            Operation::Copy { to, from, size } => {
                // SAFETY: passed on to the caller.
                unsafe { self.copy(*to, *from, *size) }
            }
            Operation::Fill {
                address,
                pattern,
                size,
            } => {
                // SAFETY: the caller vouches for the range, and the operation for the sizes.
                unsafe { self.fill(*address, pattern, *size) }
            }
            Operation::Prefetch { address, size, to } => self.prefetch(*address, *size, *to),
            Operation::Launch {
                function,
                arguments,
                size,
            } => {
                let kernel: &GpuKernel = concrete_function(function);
                // SAFETY: the stream is live, and the caller vouches for the launch.
                unsafe { kernel.launch(self.handle, arguments.get(), size) }
            }
        }
    }

    fn synchronize(&self) -> Result<()> {
        self.gpu.call(FINISH_QUEUED_WORK, |driver| {
            // SAFETY: the stream is live.
            unsafe { (driver.stream_synchronize)(self.handle) }
        })
    }

    fn is_idle(&self) -> Result<bool> {
        let driver = self.gpu.select()?;
        // SAFETY: the stream is live.
        let status = unsafe { (driver.stream_query)(self.handle) };
        is_ready(self.gpu, status)
    }

    fn mark(&self, timing: Timing) -> Result<Option<Arc<dyn Marker>>> {
        let event = GpuEvent::new(self.gpu, timing)?;
        self.gpu.call("record an event", |driver| {
            // SAFETY: the event and the stream are live.
            unsafe { (driver.event_record)(event.handle, self.handle) }
        })?;
        Ok(Some(Arc::new(event)))
    }

    fn wait_for(&self, marker: &dyn Marker) -> Result<()> {
        let event: &GpuEvent = concrete_marker(marker);
        self.gpu.call("wait for an event", |driver| {
            // SAFETY: the event and the stream are live. The wait may outlive the event.
            unsafe { (driver.stream_wait)(self.handle, event.handle, flag::NONE) }
        })
    }
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        if !self.is_owned {
            return;
        }
        let _ = self.gpu.call("destroy a stream", |driver| {
            // SAFETY: the stream is live, and is not used again.
            unsafe { (driver.stream_destroy)(self.handle) }
        });
    }
}

impl GpuEvent {
    fn new(gpu: &'static Gpu, timing: Timing) -> Result<Self> {
        let flags = match timing {
            Timing::Off => flag::EVENT_DISABLE_TIMING,
            Timing::On => flag::NONE,
        };
        let handle = gpu.call_for_output("create an event", |driver, event| {
            // SAFETY: the output is a reference.
            unsafe { (driver.event_create)(event, flags) }
        })?;
        Ok(Self { gpu, handle })
    }
}

impl Marker for GpuEvent {
    fn synchronize(&self) -> Result<()> {
        self.gpu.call(FINISH_QUEUED_WORK, |driver| {
            // SAFETY: the event is live.
            unsafe { (driver.event_synchronize)(self.handle) }
        })
    }

    fn is_reached(&self) -> Result<bool> {
        let driver = self.gpu.select()?;
        // SAFETY: the event is live.
        let status = unsafe { (driver.event_query)(self.handle) };
        is_ready(self.gpu, status)
    }

    fn milliseconds_since(&self, start: &dyn Marker) -> Result<f32> {
        let start: &Self = concrete_marker(start);
        let elapsed_time = required(self.gpu.driver.functions.event_elapsed_time)?;
        let mut milliseconds = 0.0;
        self.gpu.call("time the events", |_| {
            // SAFETY: both events are live, and the output is a local.
            unsafe { elapsed_time(&mut milliseconds, start.handle, self.handle) }
        })?;
        Ok(milliseconds)
    }
}

impl Drop for GpuEvent {
    fn drop(&mut self) {
        let _ = self.gpu.call("destroy an event", |driver| {
            // SAFETY: the event is live, and is not used again.
            unsafe { (driver.event_destroy)(self.handle) }
        });
    }
}

/// The GPU whose memory this is, or `None` for the host's.
fn gpu_of(end: Endpoint) -> Option<&'static Gpu> {
    let owner: &dyn Any = end.owner;
    owner.downcast_ref()
}

/// Reads the answer to a query of a stream or an event.
fn is_ready(gpu: &Gpu, status: Status) -> Result<bool> {
    if status == status::NOT_READY {
        return Ok(false);
    }
    gpu.driver.check(status, FINISH_QUEUED_WORK)?;
    Ok(true)
}

/// The widest element that the drivers can set, that is aligned here and that divides the pattern.
fn element_width(address: usize, pattern_size: usize) -> usize {
    let suits = |width| address.is_multiple_of(width) && pattern_size.is_multiple_of(width);
    if suits(size_of::<u32>()) {
        size_of::<u32>()
    } else if suits(size_of::<u16>()) {
        size_of::<u16>()
    } else {
        size_of::<u8>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_element_is_as_wide_as_both_the_address_and_the_pattern_allow() {
        assert_eq!(element_width(64, 16), 4);
        assert_eq!(element_width(64, 6), 2);
        assert_eq!(element_width(66, 4), 2);
        assert_eq!(element_width(65, 4), 1);
        assert_eq!(element_width(64, 3), 1);
    }
}
