//! Allocation, registration, copies and fills.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use super::abi::{ol_alloc_type_t::*, ol_mem_info_t::*, *};
use super::info::{self, Info, property};
use super::objects::{self, QUEUES, present};
use crate::arguments::{Null, Out, array};
use offloadkit_runtime::backend::{Location, MemoryKind};
use offloadkit_runtime::{Code, Result, memory, transfer};

fn address_of(pointer: *const c_void, name: &'static str) -> Result<usize> {
    if pointer.is_null() {
        Err(Null(name).into())
    } else {
        Ok(pointer.expose_provenance())
    }
}

fn check_extent(address: usize, size: usize) -> Result<()> {
    Code::InvalidSize.unless(
        isize::try_from(size).is_ok() && address.checked_add(size).is_some(),
        "no range can be that large",
    )
}

/// The result is aligned to 64 bytes at least.
pub unsafe fn olMemAlloc(
    device: ol_device_handle_t,
    type_: MaybeUninit<ol_alloc_type_t>,
    size: usize,
    allocation_out: *mut *mut c_void,
) -> Result<()> {
    Code::InvalidSize.unless(size > 0, "Size is 0")?;
    present(device, "device")?;
    let (out, device) = (
        unsafe { Out::new(allocation_out) }?,
        objects::device(device)?,
    );
    let kind = match unsafe { property(type_) }? {
        OL_ALLOC_TYPE_HOST => MemoryKind::Host,
        OL_ALLOC_TYPE_DEVICE => MemoryKind::Device,
        _ => MemoryKind::Managed,
    };
    out.set(ptr::with_exposed_provenance_mut(memory::allocate(
        device, kind, size,
    )?))
}

/// Takes only what `olMemAlloc` gave. It does not wait for queues that still use the memory.
pub fn olMemFree(address: *mut c_void) -> Result<()> {
    memory::free(address_of(address, "the allocation")?)
}

/// Pins host memory, and gives the address at which the device sees it. A range inside a registered one counts as
/// another user of that; a partial overlap is refused.
pub unsafe fn olMemRegister(
    device: ol_device_handle_t,
    ptr: *mut c_void,
    size: usize,
    _flags: ol_memory_register_flags_t,
    pinned_ptr: *mut *mut c_void,
) -> Result<()> {
    Code::InvalidSize.unless(size > 0, "Size is 0")?;
    present(device, "device")?;
    let (start, out) = (address_of(ptr, "the range")?, unsafe {
        Out::new(pinned_ptr)
    }?);
    out.set(ptr::with_exposed_provenance_mut(memory::register(
        objects::device(device)?,
        start,
        size,
    )?))
}

/// Drops one user of the registered range that holds `Ptr`.
pub fn olMemUnregister(device: ol_device_handle_t, ptr: *mut c_void) -> Result<()> {
    present(device, "device")?;
    let address = address_of(ptr, "the range")?;
    memory::unregister(objects::device(device)?, address)
}

/// The two devices say where each pointer lives; name the host device for ordinary memory. With a null queue the
/// copy is synchronous.
pub unsafe fn olMemcpy(
    queue: ol_queue_handle_t,
    dst_ptr: *mut c_void,
    dst_device: ol_device_handle_t,
    src_ptr: *const c_void,
    src_device: ol_device_handle_t,
    size: usize,
) -> Result<()> {
    present(dst_device, "destination device")?;
    present(src_device, "source device")?;
    let (to, from) = (
        address_of(dst_ptr, "the destination")?,
        address_of(src_ptr, "the source")?,
    );
    let queue = QUEUES.get_optional(queue)?;
    let to = Location {
        device: objects::device(dst_device)?,
        address: to,
    };
    let from = Location {
        device: objects::device(src_device)?,
        address: from,
    };
    check_extent(to.address.max(from.address), size)?;
    unsafe { transfer::copy(queue.as_deref(), to, from, size) }
}

/// Repeats a pattern of any size, which is copied at once. With a null queue the fill is synchronous.
pub unsafe fn olMemFill(
    queue: ol_queue_handle_t,
    ptr: *mut c_void,
    pattern_size: usize,
    pattern_ptr: *const c_void,
    fill_size: usize,
) -> Result<()> {
    Code::InvalidSize.unless(
        fill_size.checked_rem(pattern_size) == Some(0),
        "PatternSize is 0, or does not divide FillSize",
    )?;
    let address = address_of(ptr, "the destination")?;
    address_of(pattern_ptr, "the pattern")?;
    let queue = QUEUES.get_optional(queue)?;
    check_extent(address, fill_size.max(pattern_size))?;
    unsafe {
        transfer::fill(
            queue.as_deref(),
            address,
            array(pattern_ptr.cast(), pattern_size, "the pattern")?,
            fill_size,
        )
    }
}

/// Copies a property of the allocation that holds `Ptr` into a buffer of at least its size.
pub unsafe fn olGetMemInfo(
    ptr: *const c_void,
    prop_name: MaybeUninit<ol_mem_info_t>,
    prop_size: usize,
    prop_value: *mut c_void,
) -> Result<()> {
    unsafe {
        info::get(
            address_of(ptr, "the allocation").map(drop),
            prop_size,
            prop_value,
            || allocation_info(ptr, prop_name),
        )
    }
}

/// Gives the size that `olGetMemInfo` needs.
#[inline]
pub unsafe fn olGetMemInfoSize(
    ptr: *const c_void,
    prop_name: MaybeUninit<ol_mem_info_t>,
    prop_size_ret: *mut usize,
) -> Result<()> {
    unsafe {
        info::get_size(
            address_of(ptr, "the allocation").map(drop),
            prop_size_ret,
            || allocation_info(ptr, prop_name),
        )
    }
}

unsafe fn allocation_info(
    pointer: *const c_void,
    name: MaybeUninit<ol_mem_info_t>,
) -> Result<Info> {
    let allocation = memory::find(pointer.addr())?;
    Ok(match unsafe { property(name) }? {
        OL_MEM_INFO_DEVICE => Info::Wide(objects::device_handle(allocation.device)?),
        OL_MEM_INFO_BASE => Info::Wide(allocation.base as u64),
        OL_MEM_INFO_SIZE => Info::Wide(allocation.size as u64),
        OL_MEM_INFO_TYPE => Info::Number(match allocation.kind {
            MemoryKind::Host => OL_ALLOC_TYPE_HOST,
            MemoryKind::Device => OL_ALLOC_TYPE_DEVICE,
            MemoryKind::Managed => OL_ALLOC_TYPE_MANAGED,
        } as u32),
        OL_MEM_INFO_LAST | OL_MEM_INFO_FORCE_UINT32 => unreachable!(),
    })
}
