//! A GPU's streams and events.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Gpu;
use super::driver::{Handle, NOT_READY, Vendor, needed};
use super::module::GpuKernel;
use crate::Result;
use crate::backend::{Location, Marker, Operation, Stream};

const NON_BLOCKING: u32 = 1;
const NO_TIMING: u32 = 2;

pub struct GpuStream {
    gpu: &'static Gpu,
    pub handle: Handle,
}

struct GpuEvent {
    gpu: &'static Gpu,
    handle: Handle,
}

impl GpuStream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        Ok(Self {
            gpu,
            handle: gpu.create("create a stream", |call, stream| unsafe {
                (call.stream_create)(stream, NON_BLOCKING)
            })?,
        })
    }

    unsafe fn copy(&self, to: Location, from: Location, size: usize) -> Result<()> {
        let (call, stream) = (self.gpu.enter()?, self.handle);
        let gpu_of = |end: Location| (end.device.backend as &dyn Any).downcast_ref::<Gpu>();
        let status = match (gpu_of(to), gpu_of(from)) {
            (None, _) => unsafe { (call.copy_to_host)(to.address, from.address, size, stream) },
            (_, None) => unsafe { (call.copy_to_device)(to.address, from.address, size, stream) },
            _ if to.device == from.device => unsafe {
                (call.copy_on_device)(to.address, from.address, size, stream)
            },
            (Some(target), Some(source)) => unsafe {
                self.enable_peer(if target.number == self.gpu.number {
                    source
                } else {
                    target
                })?;
                match self.gpu.driver.vendor {
                    Vendor::Nvidia => needed(call.cuda_copy_peer)?(
                        to.address,
                        target.context()?,
                        from.address,
                        source.context()?,
                        size,
                        stream,
                    ),
                    Vendor::Amd => needed(call.hip_copy_peer)?(
                        to.address,
                        target.number,
                        from.address,
                        source.number,
                        size,
                        stream,
                    ),
                }
            },
        };
        self.gpu.driver.check(status, "copy")
    }

    /// If the driver refuses, it copies through the host instead, so the status is of no interest.
    fn enable_peer(&self, peer: &Gpu) -> Result<()> {
        let (call, bit) = (&self.gpu.driver.call, 1 << (peer.number % 64));
        if self.gpu.peers.fetch_or(bit, Ordering::Relaxed) & bit == 0 {
            match self.gpu.driver.vendor {
                Vendor::Nvidia => unsafe { needed(call.cuda_enable_peer)?(peer.context()?, 0) },
                Vendor::Amd => unsafe { needed(call.hip_enable_peer)?(peer.number, 0) },
            };
        }
        Ok(())
    }

    /// The drivers set aligned elements of 1, 2 or 4 bytes. Any other pattern is set once, piece by piece, and then
    /// doubled by copies on the device, so that no host memory has to outlive the call.
    unsafe fn fill(&self, address: usize, pattern: &[u8], size: usize) -> Result<()> {
        let (call, stream) = (self.gpu.enter()?, self.handle);
        let check = |status| self.gpu.driver.check(status, "fill");
        let set = |at: usize, element: &[u8], count: usize| match *element {
            [a, b, c, d] => unsafe {
                (call.set_32)(at, u32::from_le_bytes([a, b, c, d]), count, stream)
            },
            [a, b] => unsafe { (call.set_16)(at, u16::from_le_bytes([a, b]), count, stream) },
            _ => unsafe { (call.set_8)(at, element[0], count, stream) },
        };
        let width = 1 << (address | pattern.len() | 4).trailing_zeros();
        if width == pattern.len() {
            return check(set(address, pattern, size / width));
        }
        pattern
            .chunks(width)
            .zip((address..).step_by(width))
            .try_for_each(|(element, at)| check(set(at, element, 1)))?;
        let mut filled = pattern.len();
        while filled < size {
            check(unsafe {
                (call.copy_on_device)(address + filled, address, filled.min(size - filled), stream)
            })?;
            filled *= 2;
        }
        Ok(())
    }
}

fn is_ready(gpu: &Gpu, status: u32) -> Result<bool> {
    if status == NOT_READY {
        Ok(false)
    } else {
        gpu.driver
            .check(status, "finish queued work")
            .map(|()| true)
    }
}

impl Stream for GpuStream {
    fn is_asynchronous(&self) -> bool {
        true
    }

    unsafe fn run(&self, operation: &Operation<'_>) -> Result<()> {
        match operation {
            Operation::Copy { to, from, size } => unsafe { self.copy(*to, *from, *size) },
            Operation::Fill {
                address,
                pattern,
                size,
            } => unsafe { self.fill(*address, pattern, *size) },
            Operation::Launch {
                kernel,
                arguments,
                size,
            } => {
                let kernel = (&***kernel as &dyn Any).downcast_ref::<GpuKernel>();
                unsafe {
                    kernel
                        .expect("a kernel reaches only its own device's streams")
                        .launch(self, arguments, size)
                }
            }
        }
    }

    fn synchronize(&self) -> Result<()> {
        self.gpu.run("finish queued work", |call| unsafe {
            (call.stream_synchronize)(self.handle)
        })
    }

    fn is_idle(&self) -> Result<bool> {
        is_ready(self.gpu, unsafe {
            (self.gpu.enter()?.stream_query)(self.handle)
        })
    }

    fn mark(&self) -> Result<Option<Arc<dyn Marker>>> {
        let gpu = self.gpu;
        let event = GpuEvent {
            gpu,
            handle: gpu.create("create an event", |call, event| unsafe {
                (call.event_create)(event, NO_TIMING)
            })?,
        };
        gpu.run("record an event", |call| unsafe {
            (call.event_record)(event.handle, self.handle)
        })?;
        Ok(Some(Arc::new(event)))
    }

    fn wait_for(&self, marker: &dyn Marker) -> Result<()> {
        let event = (marker as &dyn Any)
            .downcast_ref::<GpuEvent>()
            .expect("markers stay within their platform");
        self.gpu.run("wait for an event", |call| unsafe {
            (call.stream_wait)(self.handle, event.handle, 0)
        })
    }
}

impl Marker for GpuEvent {
    fn synchronize(&self) -> Result<()> {
        self.gpu.run("finish queued work", |call| unsafe {
            (call.event_synchronize)(self.handle)
        })
    }

    fn is_reached(&self) -> Result<bool> {
        is_ready(self.gpu, unsafe {
            (self.gpu.enter()?.event_query)(self.handle)
        })
    }
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        let _ = self.gpu.run("destroy a stream", |call| unsafe {
            (call.stream_destroy)(self.handle)
        });
    }
}

impl Drop for GpuEvent {
    fn drop(&mut self) {
        let _ = self.gpu.run("destroy an event", |call| unsafe {
            (call.event_destroy)(self.handle)
        });
    }
}
