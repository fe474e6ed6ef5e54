//! LLVM 23's calls that allocate, register and prefetch memory.

use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;

use offloadkit_runtime::memory::{Pinning, allocate_aligned};
use offloadkit_runtime::raw::Side;
use offloadkit_runtime::transfer;

use super::abi::ol_errc_t::*;
use super::abi::ol_mem_migration_flag_t::*;
use super::abi::ol_memory_register_flag_t::*;
use super::abi::*;
use crate::arguments::array;
use crate::ol::call::CallResult;
use crate::ol::failure::Failure;
use crate::ol::memory;
use crate::ol::objects::{self, QUEUES, check_not_null};
use crate::ol::parameters::{Enumerator, Output};

const MIGRATION_FLAGS: ol_mem_migration_flags_t =
    OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE as u32 | OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST as u32;

/// Like `olMemAlloc`, for any power of two. It may take that many more bytes of the device.
pub fn olMemAllocAligned(
    device: ol_device_handle_t,
    type_: Enumerator<ol_alloc_type_t>,
    size: usize,
    alignment: usize,
    allocation_out: Output<*mut c_void>,
) -> CallResult {
    memory::check_not_empty(size)?;
    if !alignment.is_power_of_two() {
        let details = "Alignment is not a power of two";
        return Err(Failure::new(OL_ERRC_INVALID_ARGUMENT, details));
    }
    check_not_null(device, "device")?;
    let out = allocation_out.required()?;
    let device = objects::device(device)?;
    let kind = memory::memory_kind_of(type_.checked()?);
    let address = allocate_aligned(device, kind, size, alignment)?;
    out.set(with_exposed_provenance_mut(address))
}

/// Gives the address at which the device sees host memory, which `LOCK_MEMORY` pins. A range inside
/// a registered one counts as another user of that; a partial overlap is refused.
pub fn olMemRegister(
    device: ol_device_handle_t,
    ptr: *mut c_void,
    size: usize,
    flags: ol_memory_register_flags_t,
    pinned_ptr: Output<*mut c_void>,
) -> CallResult {
    let pinning = pinning_if(flags, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY);
    memory::register(device, ptr, size, pinning, pinned_ptr)
}

/// Drops one user of the registered range that holds `Ptr`. The last one unpins it if it passes
/// `UNLOCK_MEMORY`; otherwise the last `olShutDown` does.
pub fn olMemUnregister(
    device: ol_device_handle_t,
    ptr: *mut c_void,
    flags: ol_memory_register_flags_t,
) -> CallResult {
    let pinning = pinning_if(flags, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY);
    memory::unregister(device, ptr, pinning)
}

/// Hints that managed memory will be used on the queue's device or, with `DEVICE_TO_HOST`, on the
/// host. Other memory is left alone.
pub unsafe fn olMemPrefetch(
    queue: ol_queue_handle_t,
    count: usize,
    mems: *mut *const c_void,
    sizes: *const usize,
    flags: ol_mem_migration_flags_t,
) -> CallResult {
    // SAFETY: passed on to the caller.
    let starts = unsafe { array(mems, count, "the ranges") }?;
    // SAFETY: passed on to the caller.
    let sizes = unsafe { array(sizes, count, "the sizes") }?;
    if flags & !MIGRATION_FLAGS != 0 {
        let details = "Flags has a bit that is not defined";
        return Err(Failure::new(OL_ERRC_INVALID_ENUMERATION, details));
    }
    let queue = QUEUES.get(queue)?;
    let is_to_host = flags & OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST as u32 != 0;
    let to = if is_to_host { Side::Host } else { Side::Device };
    for (start, &size) in starts.iter().zip(sizes) {
        transfer::prefetch(&queue, start.addr(), size, to)?;
    }
    Ok(())
}

fn pinning_if(flags: ol_memory_register_flags_t, flag: ol_memory_register_flag_t) -> Pinning {
    if flags & flag as u32 != 0 {
        Pinning::Change
    } else {
        Pinning::Leave
    }
}
