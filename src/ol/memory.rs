//! The calls that allocate, register, copy and fill memory.

use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;

use offloadkit_runtime::memory;
use offloadkit_runtime::memory::Pinning;
use offloadkit_runtime::raw::MemoryKind;
use offloadkit_runtime::transfer::{self, Location};

use super::abi::ol_alloc_type_t::*;
use super::abi::ol_errc_t::OL_ERRC_INVALID_SIZE;
use super::abi::ol_mem_info_t::*;
use super::abi::*;
use super::call::CallResult;
use super::failure::{Failure, Result};
use super::info::{self, Buffer, Value};
use super::objects::{self, QUEUES, check_not_null};
use super::parameters::{Enumerator, Output};
use crate::arguments::{Null, array};

/// The result is aligned to 64 bytes at least.
pub fn olMemAlloc(
    device: ol_device_handle_t,
    type_: Enumerator<ol_alloc_type_t>,
    size: usize,
    allocation_out: Output<*mut c_void>,
) -> CallResult {
    check_not_empty(size)?;
    check_not_null(device, "device")?;
    let out = allocation_out.required()?;
    let device = objects::device(device)?;
    let kind = memory_kind_of(type_.checked()?);
    let address = memory::allocate(device, kind, size)?;
    out.set(with_exposed_provenance_mut(address))
}

/// Takes only what `olMemAlloc` gave. It does not wait for queues that still use the memory.
pub unsafe fn olMemFree(address: *mut c_void) -> CallResult {
    let address = address_of(address, "the allocation")?;
    // SAFETY: passed on to the caller.
    unsafe { memory::free(address) }?;
    Ok(())
}

/// Pins host memory, and gives the address at which the device sees it. A range inside a registered
/// one counts as another user of that; a partial overlap is refused.
pub fn olMemRegister(
    device: ol_device_handle_t,
    ptr: *mut c_void,
    size: usize,
    _flags: ol_memory_register_flags_t,
    pinned_ptr: Output<*mut c_void>,
) -> CallResult {
    register(device, ptr, size, Pinning::Change, pinned_ptr)
}

/// What `olMemRegister` does, with or without pinning.
pub fn register(
    device: ol_device_handle_t,
    ptr: *mut c_void,
    size: usize,
    pinning: Pinning,
    pinned_ptr: Output<*mut c_void>,
) -> Result<()> {
    check_not_empty(size)?;
    check_not_null(device, "device")?;
    let start = address_of(ptr, "the range")?;
    let out = pinned_ptr.required()?;
    let device = objects::device(device)?;
    let device_address = memory::register(device, start, size, pinning)?;
    out.set(with_exposed_provenance_mut(device_address))
}

/// Drops one user of the registered range that holds `Ptr`.
pub fn olMemUnregister(device: ol_device_handle_t, ptr: *mut c_void) -> CallResult {
    unregister(device, ptr, Pinning::Change)
}

/// What `olMemUnregister` does, with or without unpinning.
pub fn unregister(device: ol_device_handle_t, ptr: *mut c_void, pinning: Pinning) -> Result<()> {
    check_not_null(device, "device")?;
    let address = address_of(ptr, "the range")?;
    let device = objects::device(device)?;
    memory::unregister(device, address, pinning)?;
    Ok(())
}

/// The two devices say where each pointer lives; name the host device for ordinary memory. With a
/// null queue the copy is synchronous.
pub unsafe fn olMemcpy(
    queue: ol_queue_handle_t,
    dst_ptr: *mut c_void,
    dst_device: ol_device_handle_t,
    src_ptr: *const c_void,
    src_device: ol_device_handle_t,
    size: usize,
) -> CallResult {
    check_not_null(dst_device, "destination device")?;
    check_not_null(src_device, "source device")?;
    let destination = address_of(dst_ptr, "the destination")?;
    let source = address_of(src_ptr, "the source")?;
    let queue = QUEUES.get_optional(queue)?;
    let to = Location {
        device: objects::device(dst_device)?,
        address: destination,
    };
    let from = Location {
        device: objects::device(src_device)?,
        address: source,
    };
    check_range(destination, size)?;
    check_range(source, size)?;
    // SAFETY: passed on to the caller.
    unsafe { transfer::copy(queue.as_deref(), to, from, size) }?;
    Ok(())
}

/// Repeats a pattern of any size, which is copied at once. With a null queue the fill is
/// synchronous.
pub unsafe fn olMemFill(
    queue: ol_queue_handle_t,
    ptr: *mut c_void,
    pattern_size: usize,
    pattern_ptr: *const c_void,
    fill_size: usize,
) -> CallResult {
    if pattern_size == 0 || !fill_size.is_multiple_of(pattern_size) {
        let details = "PatternSize is 0, or does not divide FillSize";
        return Err(Failure::new(OL_ERRC_INVALID_SIZE, details));
    }
    let destination = address_of(ptr, "the destination")?;
    address_of(pattern_ptr, "the pattern")?;
    let queue = QUEUES.get_optional(queue)?;
    // The pattern is the larger of the two only when there is nothing to fill.
    check_range(destination, fill_size.max(pattern_size))?;
    // SAFETY: passed on to the caller.
    let pattern = unsafe { array(pattern_ptr.cast(), pattern_size, "the pattern") }?;
    // SAFETY: the pattern divides the size, and the caller vouches for the range.
    unsafe { transfer::fill(queue.as_deref(), destination, pattern, fill_size) }?;
    Ok(())
}

/// Copies a property of the allocation that holds `Ptr` into a buffer of at least its size.
pub unsafe fn olGetMemInfo(
    ptr: *const c_void,
    prop_name: Enumerator<ol_mem_info_t>,
    prop_size: usize,
    prop_value: *mut c_void,
) -> CallResult {
    let size = info::buffer_size(prop_size)?;
    address_of(ptr, "the allocation")?;
    // SAFETY: passed on to the caller.
    let buffer = unsafe { Buffer::new(prop_value, size) }?;
    let value = allocation_property(ptr, prop_name)?;
    buffer.store(value)
}

/// Gives the size that `olGetMemInfo` needs.
#[inline]
pub fn olGetMemInfoSize(
    ptr: *const c_void,
    prop_name: Enumerator<ol_mem_info_t>,
    prop_size_ret: Output<usize>,
) -> CallResult {
    address_of(ptr, "the allocation")?;
    let out = prop_size_ret.required()?;
    let value = allocation_property(ptr, prop_name)?;
    out.set(value.size())
}

fn allocation_property(
    pointer: *const c_void,
    property: Enumerator<ol_mem_info_t>,
) -> Result<Value> {
    let allocation = memory::find(pointer.addr())?;
    let value = match property.checked()? {
        OL_MEM_INFO_DEVICE => Value::U64(objects::device_handle(allocation.device)?),
        OL_MEM_INFO_BASE => Value::U64(allocation.base as u64),
        OL_MEM_INFO_SIZE => Value::U64(allocation.size as u64),
        OL_MEM_INFO_TYPE => Value::U32(alloc_type_of(allocation.kind) as u32),
        OL_MEM_INFO_LAST | OL_MEM_INFO_FORCE_UINT32 => unreachable!(),
    };
    Ok(value)
}

pub fn memory_kind_of(alloc_type: ol_alloc_type_t) -> MemoryKind {
    match alloc_type {
        OL_ALLOC_TYPE_HOST => MemoryKind::Host,
        OL_ALLOC_TYPE_DEVICE => MemoryKind::Device,
        OL_ALLOC_TYPE_MANAGED => MemoryKind::Managed,
        OL_ALLOC_TYPE_LAST | OL_ALLOC_TYPE_FORCE_UINT32 => unreachable!(),
    }
}

fn alloc_type_of(kind: MemoryKind) -> ol_alloc_type_t {
    match kind {
        MemoryKind::Host => OL_ALLOC_TYPE_HOST,
        MemoryKind::Device => OL_ALLOC_TYPE_DEVICE,
        MemoryKind::Managed => OL_ALLOC_TYPE_MANAGED,
    }
}

/// The pointer as the number that the runtime takes. `name` is what an error calls it.
fn address_of(pointer: *const c_void, name: &'static str) -> Result<usize> {
    if pointer.is_null() {
        return Err(Null(name).into());
    }
    Ok(pointer.expose_provenance())
}

pub fn check_not_empty(size: usize) -> Result<()> {
    if size == 0 {
        return Err(Failure::new(OL_ERRC_INVALID_SIZE, "Size is 0"));
    }
    Ok(())
}

/// Refuses a range that cannot exist, such as one whose size was a negative number.
fn check_range(address: usize, size: usize) -> Result<()> {
    if isize::try_from(size).is_err() || address.checked_add(size).is_none() {
        let details = "no range can be that large";
        return Err(Failure::new(OL_ERRC_INVALID_SIZE, details));
    }
    Ok(())
}
