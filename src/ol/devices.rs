//! Start and shutdown, platforms and devices.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::abi::{ol_device_info_t::*, ol_platform_info_t::*, *};
use super::info::{self, Info, property};
use super::objects::{self, pointer, present};
use super::trace;
use crate::arguments::Null;
use offloadkit_runtime::{Discovery, PlatformKind, Result, lifecycle};

/// Starts the runtime, or counts one more user of it.
pub fn olInit() -> Result<()> {
    if lifecycle::start()? {
        trace::configure();
    }
    Ok(())
}

/// Undoes one `olInit`. The last call waits for all queues, then ends every handle and frees every allocation.
pub fn olShutDown() -> Result<()> {
    lifecycle::stop(objects::take_all)
}

/// Visits the devices in a fixed order, the host last, until the callback returns false.
pub unsafe fn olIterateDevices(
    callback: ol_device_iterate_cb_t,
    user_data: *mut c_void,
) -> Result<()> {
    let callback = callback.ok_or(Null("the callback"))?;
    for device in &Discovery::get().devices {
        if !unsafe { callback(pointer(objects::device_handle(device)?), user_data) } {
            break;
        }
    }
    Ok(())
}

/// Copies a platform's property into a buffer of at least its size.
pub unsafe fn olGetPlatformInfo(
    platform: ol_platform_handle_t,
    prop_name: MaybeUninit<ol_platform_info_t>,
    prop_size: usize,
    prop_value: *mut c_void,
) -> Result<()> {
    unsafe {
        info::get(present(platform, "platform"), prop_size, prop_value, || {
            platform_info(platform, prop_name)
        })
    }
}

/// Gives the size that `olGetPlatformInfo` needs.
#[inline]
pub unsafe fn olGetPlatformInfoSize(
    platform: ol_platform_handle_t,
    prop_name: MaybeUninit<ol_platform_info_t>,
    prop_size_ret: *mut usize,
) -> Result<()> {
    unsafe {
        info::get_size(present(platform, "platform"), prop_size_ret, || {
            platform_info(platform, prop_name)
        })
    }
}

/// Copies a device's property into a buffer of at least its size.
pub unsafe fn olGetDeviceInfo(
    device: ol_device_handle_t,
    prop_name: MaybeUninit<ol_device_info_t>,
    prop_size: usize,
    prop_value: *mut c_void,
) -> Result<()> {
    unsafe {
        info::get(present(device, "device"), prop_size, prop_value, || {
            device_info(device, prop_name)
        })
    }
}

/// Gives the size that `olGetDeviceInfo` needs.
#[inline]
pub unsafe fn olGetDeviceInfoSize(
    device: ol_device_handle_t,
    prop_name: MaybeUninit<ol_device_info_t>,
    prop_size_ret: *mut usize,
) -> Result<()> {
    unsafe {
        info::get_size(present(device, "device"), prop_size_ret, || {
            device_info(device, prop_name)
        })
    }
}

unsafe fn platform_info(
    platform: ol_platform_handle_t,
    name: MaybeUninit<ol_platform_info_t>,
) -> Result<Info> {
    use ol_platform_backend_t::*;
    let platform = objects::platform(platform)?;
    Ok(match unsafe { property(name) }? {
        OL_PLATFORM_INFO_NAME => Info::Text(platform.name),
        OL_PLATFORM_INFO_VENDOR_NAME => Info::Text(platform.vendor),
        OL_PLATFORM_INFO_VERSION => Info::Text("v0.0.1"),
        OL_PLATFORM_INFO_BACKEND => Info::Number(match platform.kind {
            PlatformKind::Cuda => OL_PLATFORM_BACKEND_CUDA,
            PlatformKind::Amdgpu => OL_PLATFORM_BACKEND_AMDGPU,
            PlatformKind::Host => OL_PLATFORM_BACKEND_HOST,
        } as u32),
        OL_PLATFORM_INFO_LAST | OL_PLATFORM_INFO_FORCE_UINT32 => unreachable!(),
    })
}

#[inline(always)]
unsafe fn device_info(
    device: ol_device_handle_t,
    name: MaybeUninit<ol_device_info_t>,
) -> Result<Info> {
    use ol_device_type_t::*;
    let device = objects::device(device)?;
    // Read on first use, so that a program that only looks for the host does not pay for them.
    let it = || device.properties();
    let lanes = |bytes: u32| Info::Number((it().vector_bytes / bytes).max(1));
    Ok(match unsafe { property(name) }? {
        OL_DEVICE_INFO_TYPE => Info::Number(if device.is_host() {
            OL_DEVICE_TYPE_HOST
        } else {
            OL_DEVICE_TYPE_GPU
        } as u32),
        OL_DEVICE_INFO_PLATFORM => Info::Wide(objects::platform_handle(device.platform)?),
        OL_DEVICE_INFO_NAME => Info::Text(&it().name),
        OL_DEVICE_INFO_PRODUCT_NAME => Info::Text(&it().product_name),
        OL_DEVICE_INFO_UID => Info::Text(&it().uid),
        OL_DEVICE_INFO_VENDOR => Info::Text(&it().vendor),
        OL_DEVICE_INFO_DRIVER_VERSION => Info::Text(&it().driver_version),
        OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE => Info::Number(it().max_work_group_size),
        OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION => {
            Info::Dimensions(it().max_work_group_size_per_dimension)
        }
        OL_DEVICE_INFO_MAX_WORK_SIZE => Info::Number(it().max_work_size),
        OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION => {
            Info::Dimensions(it().max_work_size_per_dimension)
        }
        OL_DEVICE_INFO_VENDOR_ID => Info::Number(it().vendor_id),
        OL_DEVICE_INFO_NUM_COMPUTE_UNITS => Info::Number(it().compute_units),
        OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY => Info::Number(it().clock_mhz),
        OL_DEVICE_INFO_MEMORY_CLOCK_RATE => Info::Number(it().memory_clock_mhz),
        OL_DEVICE_INFO_ADDRESS_BITS => Info::Number(it().address_bits),
        OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE => Info::Wide(it().max_allocation_bytes),
        OL_DEVICE_INFO_GLOBAL_MEM_SIZE => Info::Wide(it().global_memory_bytes),
        OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE => Info::Wide(it().local_memory_bytes),
        OL_DEVICE_INFO_SINGLE_FP_CONFIG | OL_DEVICE_INFO_DOUBLE_FP_CONFIG => {
            Info::Number(float_capabilities(it().fused_multiply_add))
        }
        OL_DEVICE_INFO_HALF_FP_CONFIG | OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF => Info::Number(0),
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR => lanes(1),
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT => lanes(2),
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT | OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT => {
            lanes(4)
        }
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG | OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE => {
            lanes(8)
        }
        OL_DEVICE_INFO_LAST | OL_DEVICE_INFO_FORCE_UINT32 => unreachable!(),
    })
}

/// Every device has IEEE 754 in hardware, which is all the flags below `FMA`.
fn float_capabilities(fused_multiply_add: bool) -> u32 {
    let fused = ol_device_fp_capability_flag_t::OL_DEVICE_FP_CAPABILITY_FLAG_FMA as u32;
    (fused - 1) | if fused_multiply_add { fused } else { 0 }
}
