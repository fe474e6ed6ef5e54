//! Copies and fills, and the choice of the device that carries each one out.

use std::borrow::Cow;

use offloadkit_core::storage::Buffer;

use crate::backend::{Endpoint, Operation, Side};
use crate::memory::{self, Allocation};
use crate::raw::{Device, MemoryKind, Queue};
use crate::{Error, ErrorKind, Result, queue};

/// How much of a copy between two vendors' GPUs passes through the host at a time.
const STAGING_SIZE: usize = 16 << 20;

/// One end of a copy.
#[derive(Clone, Copy)]
pub struct Location {
    /// Where the memory lives. For the program's ordinary memory, that is the host device.
    pub device: &'static Device,
    /// The address of the first byte.
    pub address: usize,
}

/// Copies `size` bytes between any two devices. Without a queue, it waits for the copy to finish.
///
/// # Safety
/// Both ranges are valid until the copy has finished.
pub unsafe fn copy(queue: Option<&Queue>, to: Location, from: Location, size: usize) -> Result<()> {
    let gpu_queue = queue.filter(|queue| !queue.device().is_host());
    if gpu_queue.is_some() && to.device.is_host() && from.device.is_host() {
        let message = "a GPU's queue cannot copy from host to host";
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    if size == 0 {
        return Ok(());
    }
    let [destination, source] = memory::find_each([to.address, from.address]);
    check_bounds(destination, to.address, size, "the copy's destination")?;
    check_bounds(source, from.address, size, "the copy's source")?;
    if destination.is_none() && to.device.is_host() {
        check_writable(memory::variables::find(to.address))?;
    }

    let is_between_gpus = !to.device.is_host() && !from.device.is_host();
    if is_between_gpus && !to.device.shares_platform_with(from.device) {
        // SAFETY: passed on to the caller.
        let staged_copy = move || unsafe { copy_through_host(to, from, size) };
        return match queue {
            Some(queue) => queue.submit_task(staged_copy),
            None => staged_copy(),
        };
    }

    let device = copying_device(to, from, queue);
    let operation = copy_operation(to, from, size);
    // A host program stays loaded for the workers' jobs, but not for what a driver has been given.
    let is_host_variable =
        |end: Location| end.device.is_host() && memory::variables::find(end.address).is_some();
    if let Some(queue) = gpu_queue
        && (is_host_variable(to) || is_host_variable(from))
    {
        // SAFETY: passed on to the caller.
        return queue.submit_task(move || unsafe { device.run_now(&operation) });
    }
    // SAFETY: passed on to the caller.
    unsafe { queue::perform(queue, device, operation) }
}

/// Repeats `pattern` over `size` bytes. Without a queue, it waits for the fill to finish.
///
/// The pattern is free for reuse as soon as the call returns.
///
/// # Safety
/// `size` is a multiple of the pattern's length, and the range is valid until the fill has
/// finished.
pub unsafe fn fill(
    queue: Option<&Queue>,
    address: usize,
    pattern: &[u8],
    size: usize,
) -> Result<()> {
    if size == 0 {
        return Ok(());
    }
    let [allocation] = memory::find_each([address]);
    let allocation = allocation.or_else(|| memory::variables::find(address));
    check_bounds(allocation, address, size, "the fill")?;
    check_writable(allocation)?;
    let device = filling_device(allocation, queue);
    let operation = Operation::Fill {
        address,
        pattern: Cow::Borrowed(pattern),
        size,
    };
    // SAFETY: passed on to the caller.
    unsafe { queue::perform(queue, device, operation) }
}

/// Hints that a range will be used on one side, after the queue's earlier work.
///
/// Only managed memory from the driver of the queue's GPU can move. Any other range is left alone.
pub fn prefetch(queue: &Queue, address: usize, size: usize, to: Side) -> Result<()> {
    let device = queue.device();
    let [Some(allocation)] = memory::find_each([address]) else {
        return Ok(());
    };
    let can_move = allocation.kind == MemoryKind::Managed
        && allocation.device.shares_platform_with(device)
        && !device.is_host();
    if !can_move || size == 0 {
        return Ok(());
    }
    let size = size.min(allocation.end() - address);
    let operation = Operation::Prefetch { address, size, to };
    // SAFETY: a prefetch neither reads nor writes the memory.
    unsafe { queue::perform(Some(queue), device, operation) }
}

/// Refuses a range that starts in one of our allocations and ends outside it.
///
/// The extent of any other memory is unknown. `name` is what an error calls the range.
#[inline]
fn check_bounds(holder: Option<Allocation>, address: usize, size: usize, name: &str) -> Result<()> {
    if holder.is_some_and(|allocation| size > allocation.end() - address) {
        let message = format!("{name} reaches past the end of its allocation");
        return Err(Error::new(ErrorKind::InvalidSize, message));
    }
    Ok(())
}

fn check_writable(holder: Option<Allocation>) -> Result<()> {
    if holder.is_some_and(|variable| variable.is_read_only) {
        let message = "the destination is a constant variable";
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Ok(())
}

/// The device that copies between the host and a GPU, or between two GPUs of one driver.
fn copying_device(to: Location, from: Location, queue: Option<&Queue>) -> &'static Device {
    if to.device.is_host() {
        return from.device;
    }
    if from.device.is_host() {
        return to.device;
    }
    // Either GPU can do it. It is quickest on the queue's own, whose driver keeps the order.
    let queue_is_at_source = queue.is_some_and(|queue| queue.device() == from.device);
    let (near, far) = if queue_is_at_source {
        (from, to)
    } else {
        (to, from)
    };
    // But before a program is unloaded, only its own GPU's work is waited for.
    match memory::variables::find(far.address) {
        Some(_) => far.device,
        None => near.device,
    }
}

/// The device that fills a range, which may or may not lie in an allocation or a variable.
fn filling_device(allocation: Option<Allocation>, queue: Option<&Queue>) -> &'static Device {
    let requester = match queue {
        Some(queue) => queue.device(),
        None => Device::host(),
    };
    match allocation {
        // The host can reach this memory without troubling the GPU that pinned it.
        Some(allocation) if allocation.kind == MemoryKind::Host && requester.is_host() => requester,
        Some(allocation) => allocation.device,
        // The program may have had it from the driver of the queue's device.
        None => requester,
    }
}

/// Copies between GPUs whose drivers know nothing of each other, and waits for it.
///
/// # Safety
/// Both ranges are valid.
unsafe fn copy_through_host(to: Location, from: Location, size: usize) -> Result<()> {
    // The kernel may clear pooled pages until the processor writes to them, whatever a GPU wrote.
    let mut buffer = Buffer::zeroed(size.min(STAGING_SIZE))?;
    let staging = Location {
        device: Device::host(),
        address: buffer.start().expose_provenance(),
    };
    for offset in (0..size).step_by(STAGING_SIZE) {
        let piece_size = STAGING_SIZE.min(size - offset);
        let download = copy_operation(staging, from.advanced_by(offset), piece_size);
        let upload = copy_operation(to.advanced_by(offset), staging, piece_size);
        // SAFETY: the buffer holds a piece and outlives the copy. The caller vouches for `from`.
        unsafe { from.device.run_now(&download) }?;
        // SAFETY: likewise, and the caller vouches for `to`.
        unsafe { to.device.run_now(&upload) }?;
    }
    Ok(())
}

fn copy_operation(to: Location, from: Location, size: usize) -> Operation<'static> {
    Operation::Copy {
        to: to.endpoint(),
        from: from.endpoint(),
        size,
    }
}

impl Location {
    fn advanced_by(self, offset: usize) -> Self {
        Self {
            device: self.device,
            address: self.address + offset,
        }
    }

    fn endpoint(self) -> Endpoint {
        Endpoint {
            owner: self.device.backend,
            address: self.address,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::fake::Fake;
    use crate::memory::variables::Variables;
    use crate::raw::Global;

    /// Records a variable at an address that no other test uses.
    fn variable_at(address: usize, device: &'static Device, variables: &Variables) -> Location {
        let global = Global {
            address,
            size: 4,
            is_read_only: false,
        };
        variables.add(device, &global);
        Location { device, address }
    }

    #[test]
    fn another_gpus_variable_is_copied_by_that_gpu() {
        let (_, near) = Fake::asynchronous();
        let (_, far) = Fake::asynchronous();
        let queue = Queue::new(near).unwrap();
        let variables = Variables::default();
        let variable = variable_at(0x1000, far, &variables);
        let own = Location {
            device: near,
            address: 0x2000,
        };
        assert!(copying_device(own, variable, Some(&queue)) == far);
        assert!(copying_device(variable, own, Some(&queue)) == far);

        drop(variables);
        assert!(copying_device(own, variable, Some(&queue)) == near);
    }

    #[test]
    fn the_hosts_variable_is_filled_by_the_host_on_a_gpus_queue() {
        let (_, gpu) = Fake::asynchronous();
        let queue = Queue::new(gpu).unwrap();
        let variables = Variables::default();
        let variable = variable_at(0x3000, Device::host(), &variables);
        let holder = memory::variables::find(variable.address);
        assert!(filling_device(holder, Some(&queue)).is_host());
    }
}
