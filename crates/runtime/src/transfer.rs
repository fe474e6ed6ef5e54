//! Copies and fills: which device carries one out, and how it joins a queue.

use super::backend::{Location, MemoryKind, Operation};
use super::{Code, Device, Discovery, Queue, Result, memory};
use offloadkit_core::storage::Buffer;

/// How much of a copy between two vendors' GPUs passes through the host at a time.
const STAGE: usize = 16 << 20;

/// Without a queue it is synchronous.
///
/// # Safety
/// Both ranges are valid until the copy has finished.
pub unsafe fn copy(queue: Option<&Queue>, to: Location, from: Location, size: usize) -> Result<()> {
    let device = if to.device.is_host() {
        from.device
    } else {
        to.device
    };
    let on_gpu_queue = queue.is_some_and(|queue| !queue.device.is_host());
    Code::InvalidArgument.unless(
        !(device.is_host() && on_gpu_queue),
        "a GPU's queue cannot copy from host to host",
    )?;
    if size == 0 {
        return Ok(());
    }
    let crosses_vendors =
        !from.device.is_host() && from.device.platform.kind != device.platform.kind;
    let operation = Operation::Copy { to, from, size };
    // SAFETY: passed on to the caller.
    unsafe {
        match queue {
            Some(queue) if crosses_vendors => {
                queue.submit_task(move || copy_through_host(to, from, size))
            }
            None if crosses_vendors => copy_through_host(to, from, size),
            Some(queue) if on_gpu_queue && queue.device == from.device => queue.submit(operation),
            _ => perform(queue, device, operation),
        }
    }
}

/// Without a queue it is synchronous. `size` is a multiple of the pattern's length.
///
/// # Safety
/// The range is valid until the fill has finished.
pub unsafe fn fill(
    queue: Option<&Queue>,
    address: usize,
    pattern: &[u8],
    size: usize,
) -> Result<()> {
    if size == 0 {
        return Ok(());
    }
    let allocation = memory::find(address).ok();
    Code::InvalidSize.unless(
        allocation.is_none_or(|allocation| size <= allocation.base + allocation.size - address),
        "the fill reaches past the end of its allocation",
    )?;
    let host = Discovery::get().host();
    let device = match (allocation, queue) {
        (Some(allocation), _)
            if allocation.kind == MemoryKind::Host
                && queue.is_none_or(|queue| queue.device.is_host()) =>
        {
            host
        }
        (Some(allocation), _) => allocation.device,
        // It may be a program's variable, which only the queue's device can reach.
        (None, Some(queue)) => queue.device,
        (None, None) => host,
    };
    // SAFETY: passed on to the caller.
    unsafe {
        perform(
            queue,
            device,
            Operation::Fill {
                address,
                pattern: pattern.into(),
                size,
            },
        )
    }
}

/// Has `device` carry out the operation, in the order of `queue`, which may be another device's.
///
/// # Safety
/// As for [`super::backend::Stream::run`].
pub unsafe fn perform(
    queue: Option<&Queue>,
    device: &'static Device,
    operation: Operation<'_>,
) -> Result<()> {
    // SAFETY: passed on to the caller.
    unsafe {
        match queue {
            None => device.run_now(&operation),
            Some(queue) if queue.device == device => queue.submit(operation),
            Some(queue) => {
                let operation = operation.into_owned()?;
                queue.submit_task(move || device.run_now(&operation))
            }
        }
    }
}

unsafe fn copy_through_host(to: Location, from: Location, size: usize) -> Result<()> {
    let mut buffer = Buffer::with_capacity(size.min(STAGE))?;
    let stage = Location {
        device: Discovery::get().host(),
        address: buffer.start().expose_provenance(),
    };
    for done in (0..size).step_by(STAGE) {
        let size = STAGE.min(size - done);
        let [to, from] = [to, from].map(|end| Location {
            address: end.address + done,
            ..end
        });
        // SAFETY: the buffer outlives both synchronous copies; the other ends are the caller's to vouch for.
        unsafe {
            from.device.run_now(&Operation::Copy {
                to: stage,
                from,
                size,
            })?;
            to.device.run_now(&Operation::Copy {
                to,
                from: stage,
                size,
            })?;
        }
    }
    Ok(())
}
