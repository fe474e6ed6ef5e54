//! Queues of copies, fills and launches, and their events.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::memory::in_turn;
use super::scalar::bytes_of;
use super::{Argument, Device, Grid, Kernel, Memory, Scalar};
use crate::raw::{self, ArgumentList, Arguments, Timing};
use crate::transfer::{self, Location};
use crate::{Error, ErrorKind, Result, launch};

const MILLISECONDS_IN_A_SECOND: f64 = 1000.0;

/// Runs work on a device in order, while the caller goes on. It comes from [`Device::queue`].
///
/// A copy or a fill also waits its turn behind other queues' earlier work on the same allocation.
/// A launch does not, and needs [`Self::wait`] for that.
///
/// Dropping it waits for its work. Call [`Self::synchronize`] first, to learn of a failure.
pub struct Queue(Arc<raw::Queue>);

/// The point in a queue at which [`Queue::record`] was called. It may outlive its queue.
#[derive(Clone)]
pub struct Event(raw::Event);

impl Queue {
    pub(super) fn new(device: Device) -> Result<Self> {
        Ok(Self(Arc::new(raw::Queue::new(device.0)?)))
    }

    /// Where its kernels run.
    pub fn device(&self) -> Device {
        Device(self.0.device())
    }

    /// Copies `values` over all of `memory`. Since it borrows them, it ends as
    /// [`Self::synchronize`] does.
    ///
    /// # Errors
    /// [`InvalidSize`](ErrorKind::InvalidSize), if the sizes in bytes differ.
    pub fn write<T: Scalar>(&self, memory: &Memory, values: &[T]) -> Result<()> {
        check_same_size(memory.size, size_of_val(values))?;
        let from = on_host(values.as_ptr().expose_provenance());
        // SAFETY: the sizes are equal, and the values stay borrowed until the copy has finished.
        unsafe { self.copy_and_wait(memory, memory.location(), from) }
    }

    /// Copies all of `memory` over `values`. Since it borrows them, it ends as
    /// [`Self::synchronize`] does.
    ///
    /// # Errors
    /// [`InvalidSize`](ErrorKind::InvalidSize), if the sizes in bytes differ.
    pub fn read<T: Scalar>(&self, memory: &Memory, values: &mut [T]) -> Result<()> {
        check_same_size(size_of_val(values), memory.size)?;
        let to = on_host(values.as_mut_ptr().expose_provenance());
        // SAFETY: as in `write`, and any bytes are a scalar.
        unsafe { self.copy_and_wait(memory, to, memory.location()) }
    }

    /// Copies all of `source` over all of `destination`. They may lie on any devices, but a GPU's
    /// queue does not copy from the host to the host.
    ///
    /// # Errors
    /// [`InvalidSize`](ErrorKind::InvalidSize), if the sizes differ, and
    /// [`InvalidArgument`](ErrorKind::InvalidArgument), if the two overlap.
    pub fn copy(&self, destination: &Memory, source: &Memory) -> Result<()> {
        check_same_size(destination.size, source.size)?;
        if destination.overlaps(source) {
            let message = "the destination overlaps the source";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let (to, from) = (destination.location(), source.location());
        in_turn(&self.0, &[destination, source], || {
            // SAFETY: the sizes are equal, and `in_turn` keeps both until the copy has finished.
            unsafe { transfer::copy(Some(&self.0), to, from, source.size) }
        })
    }

    /// Repeats `value` over all of `memory`.
    ///
    /// # Errors
    /// [`InvalidSize`](ErrorKind::InvalidSize), if it does not fit a whole number of times.
    pub fn fill<T: Scalar>(&self, memory: &Memory, value: T) -> Result<()> {
        let (width, size) = (size_of::<T>(), memory.size);
        if !size.is_multiple_of(width) {
            let message = format!("a value of {width} bytes does not fill {size} bytes evenly");
            return Err(Error::new(ErrorKind::InvalidSize, message));
        }
        in_turn(&self.0, &[memory], || {
            // SAFETY: the value fits evenly, and `in_turn` keeps the memory until it is filled.
            unsafe { transfer::fill(Some(&self.0), memory.address, bytes_of(&[value]), size) }
        })
    }

    /// Runs `kernel` over `grid`. The kernel and the arguments may be dropped at once.
    ///
    /// # Errors
    /// [`InvalidDevice`](ErrorKind::InvalidDevice), if the kernel or a memory is another device's.
    /// A GPU's kernel is also checked for the number and the sizes of its arguments.
    ///
    /// # Safety
    /// The arguments are what the kernel expects, and it is free of races and stays within its
    /// memory. No other queue's work is writing what it reads, or using what it writes. Memory that
    /// it reaches by a bare [address](Memory::address) is not dropped until it has finished.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        grid: Grid,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let memories = || arguments.iter().filter_map(|argument| argument.memory());
        if memories().any(|memory| memory.device != self.device()) {
            let message = "an argument is memory of another device than the queue's";
            return Err(Error::new(ErrorKind::InvalidDevice, message));
        }

        let values = arguments.iter().map(|argument| argument.bytes());
        let places = values.map(|value| (value.as_ptr().expose_provenance(), value.len()));
        let (addresses, sizes): (Vec<usize>, Vec<usize>) = places.unzip();
        // SAFETY: the values stay borrowed for the rest of this call.
        let list = Arguments::List(unsafe { ArgumentList::new(&addresses, &sizes) }?);
        let device = self.0.device();
        // SAFETY: passed on to the caller. Each `Memory` will wait for this queue before it goes.
        unsafe { launch::launch_kernel(Some(&self.0), device, &kernel.symbol, list, grid.0) }?;

        // Any earlier, another thread's fill could have waited for this queue and then forgotten it.
        for memory in memories() {
            memory.block.add_user(&self.0);
        }
        kernel.variables.add_user(&self.0);
        Ok(())
    }

    /// An event that is complete once the work so far has finished, and that notes when that was.
    pub fn record(&self) -> Result<Event> {
        self.0.record(Timing::On).map(Event)
    }

    /// Holds back this queue's later work until an event of any queue is complete.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.0.wait_for(&event.0)
    }

    /// Waits for the work so far, and gives the error of the first of it that failed.
    ///
    /// Each error is given once. Where threads share a queue, the first of them to ask gets it.
    pub fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }

    /// # Safety
    /// One end is `memory`. The other has as many bytes, which nothing else writes during the call.
    unsafe fn copy_and_wait(&self, memory: &Memory, to: Location, from: Location) -> Result<()> {
        let submitted = in_turn(&self.0, &[memory], || {
            // SAFETY: passed on to the caller.
            unsafe { transfer::copy(Some(&self.0), to, from, memory.size) }
        });
        // A copy that failed half way may still be using the caller's bytes.
        let finished = self.synchronize();
        submitted.and(finished)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Memory takes a queue that is gone to have finished with it.
        let _ = self.synchronize();
    }
}

impl Event {
    /// Whether the work before it has finished. It does not wait.
    pub fn is_complete(&self) -> Result<bool> {
        self.0.is_complete()
    }

    /// Waits for the work before it.
    pub fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }

    /// The time from an earlier event of the same device, or zero if that is the later one. It
    /// waits for both.
    pub fn duration_since(&self, start: &Self) -> Result<Duration> {
        let milliseconds = self.0.milliseconds_since(&start.0)?;
        let seconds = f64::from(milliseconds) / MILLISECONDS_IN_A_SECOND;
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    }
}

fn on_host(address: usize) -> Location {
    let device = raw::Device::host();
    Location { device, address }
}

fn check_same_size(destination: usize, source: usize) -> Result<()> {
    if destination != source {
        let message = format!("the destination has {destination} bytes, but the source {source}");
        return Err(Error::new(ErrorKind::InvalidSize, message));
    }
    Ok(())
}

impl fmt::Debug for Queue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Queue")
            .field("device", &self.device())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Event").finish_non_exhaustive()
    }
}
