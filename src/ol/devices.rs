//! The calls that start and stop the runtime, and that describe platforms and devices.

use std::ffi::c_void;

use offloadkit_runtime::lifecycle;
use offloadkit_runtime::raw::{Device, PlatformKind};

use super::abi::ol_device_fp_capability_flag_t::*;
use super::abi::ol_device_info_t::*;
use super::abi::ol_device_type_t::*;
use super::abi::ol_platform_backend_t::*;
use super::abi::ol_platform_info_t::*;
use super::abi::*;
use super::call::{CallResult, InitResult};
use super::failure::Result;
use super::info::{self, Buffer, Value};
use super::objects::{self, check_not_null};
use super::parameters::{Enumerator, Output};
use super::trace;
use crate::arguments::Null;

/// The API's version, which is what LLVM reports for every platform.
const PLATFORM_VERSION: &str = "v0.0.1";

/// What every device can do, since all have IEEE 754 arithmetic in hardware.
const IEEE_754_CAPABILITIES: u32 = OL_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT
    as u32
    | OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST as u32
    | OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO as u32
    | OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF as u32
    | OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN as u32
    | OL_DEVICE_FP_CAPABILITY_FLAG_DENORM as u32;

/// Starts the runtime, or counts one more user of it.
pub fn olInit() -> InitResult {
    start(&PlatformKind::ALL)
}

/// What `olInit` does, for these platforms and the host.
pub fn start(platforms: &[PlatformKind]) -> Result<()> {
    let is_first_user = lifecycle::start(platforms)?;
    if is_first_user {
        trace::configure();
    }
    Ok(())
}

/// Undoes one `olInit`. The last call waits for all queues, then ends every handle and frees every
/// allocation.
pub unsafe fn olShutDown() -> CallResult {
    // SAFETY: passed on to the caller.
    unsafe { lifecycle::stop(objects::take_all) }?;
    Ok(())
}

/// Visits the devices in a fixed order, the host last, until the callback returns false.
pub unsafe fn olIterateDevices(
    callback: ol_device_iterate_cb_t,
    user_data: *mut c_void,
) -> CallResult {
    let callback = callback.ok_or(Null("the callback"))?;
    for device in lifecycle::chosen().devices {
        let handle = objects::device_handle(device)?;
        // SAFETY: the caller vouches that its callback accepts its data.
        let wants_more = unsafe { callback(objects::to_pointer(handle), user_data) };
        if !wants_more {
            break;
        }
    }
    Ok(())
}

/// Copies a platform's property into a buffer of at least its size.
pub unsafe fn olGetPlatformInfo(
    platform: ol_platform_handle_t,
    prop_name: Enumerator<ol_platform_info_t>,
    prop_size: usize,
    prop_value: *mut c_void,
) -> CallResult {
    let size = info::buffer_size(prop_size)?;
    check_not_null(platform, "platform")?;
    // SAFETY: passed on to the caller.
    let buffer = unsafe { Buffer::new(prop_value, size) }?;
    let value = platform_property(platform, prop_name)?;
    buffer.store(value)
}

/// Gives the size that `olGetPlatformInfo` needs.
#[inline]
pub fn olGetPlatformInfoSize(
    platform: ol_platform_handle_t,
    prop_name: Enumerator<ol_platform_info_t>,
    prop_size_ret: Output<usize>,
) -> CallResult {
    check_not_null(platform, "platform")?;
    let out = prop_size_ret.required()?;
    let value = platform_property(platform, prop_name)?;
    out.set(value.size())
}

/// Copies a device's property into a buffer of at least its size.
pub unsafe fn olGetDeviceInfo(
    device: ol_device_handle_t,
    prop_name: Enumerator<ol_device_info_t>,
    prop_size: usize,
    prop_value: *mut c_void,
) -> CallResult {
    let size = info::buffer_size(prop_size)?;
    check_not_null(device, "device")?;
    // SAFETY: passed on to the caller.
    let buffer = unsafe { Buffer::new(prop_value, size) }?;
    let value = device_property(device, prop_name)?;
    buffer.store(value)
}

/// Gives the size that `olGetDeviceInfo` needs.
#[inline]
pub fn olGetDeviceInfoSize(
    device: ol_device_handle_t,
    prop_name: Enumerator<ol_device_info_t>,
    prop_size_ret: Output<usize>,
) -> CallResult {
    check_not_null(device, "device")?;
    let out = prop_size_ret.required()?;
    let value = device_property(device, prop_name)?;
    out.set(value.size())
}

fn platform_property(
    platform: ol_platform_handle_t,
    property: Enumerator<ol_platform_info_t>,
) -> Result<Value> {
    let platform = objects::platform(platform)?;
    let value = match property.checked()? {
        OL_PLATFORM_INFO_NAME => Value::Text(platform.name),
        OL_PLATFORM_INFO_VENDOR_NAME => Value::Text(platform.vendor),
        OL_PLATFORM_INFO_VERSION => Value::Text(PLATFORM_VERSION),
        OL_PLATFORM_INFO_BACKEND => Value::U32(backend_of(platform.kind) as u32),
        OL_PLATFORM_INFO_LAST | OL_PLATFORM_INFO_FORCE_UINT32 => unreachable!(),
    };
    Ok(value)
}

/// Inlined, so that the size query does not compute values that it has no use for.
#[inline(always)]
pub fn device_property(
    device: ol_device_handle_t,
    property: Enumerator<ol_device_info_t>,
) -> Result<Value> {
    let device = objects::device(device)?;
    // Not read up front: a program that only asks for each device's type should not pay for them.
    let properties = || device.properties();
    let value = match property.checked()? {
        OL_DEVICE_INFO_TYPE => Value::U32(type_of(device) as u32),
        OL_DEVICE_INFO_PLATFORM => Value::U64(objects::platform_handle(device)?),
        OL_DEVICE_INFO_NAME => Value::Text(&properties().name),
        OL_DEVICE_INFO_PRODUCT_NAME => Value::Text(&properties().product_name),
        OL_DEVICE_INFO_UID => Value::Text(&properties().uid),
        OL_DEVICE_INFO_VENDOR => Value::Text(&properties().vendor),
        OL_DEVICE_INFO_DRIVER_VERSION => Value::Text(&properties().driver_version),
        OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE => Value::U32(properties().max_work_group_size),
        OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION => {
            Value::Dimensions(properties().max_work_group_size_per_dimension)
        }
        OL_DEVICE_INFO_MAX_WORK_SIZE => Value::U32(properties().max_work_size),
        OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION => {
            Value::Dimensions(properties().max_work_size_per_dimension)
        }
        OL_DEVICE_INFO_VENDOR_ID => Value::U32(properties().vendor_id),
        OL_DEVICE_INFO_NUM_COMPUTE_UNITS => Value::U32(properties().compute_units),
        OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY => Value::U32(properties().clock_mhz),
        OL_DEVICE_INFO_MEMORY_CLOCK_RATE => Value::U32(properties().memory_clock_mhz),
        OL_DEVICE_INFO_ADDRESS_BITS => Value::U32(properties().address_bits),
        OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE => Value::U64(properties().max_allocation_bytes),
        OL_DEVICE_INFO_GLOBAL_MEM_SIZE => Value::U64(properties().global_memory_bytes),
        OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE => Value::U64(properties().local_memory_bytes),
        OL_DEVICE_INFO_SINGLE_FP_CONFIG | OL_DEVICE_INFO_DOUBLE_FP_CONFIG => {
            Value::U32(float_capabilities(device))
        }
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR => Value::U32(vector_width::<i8>(device)),
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT => Value::U32(vector_width::<i16>(device)),
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT => Value::U32(vector_width::<i32>(device)),
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG => Value::U32(vector_width::<i64>(device)),
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT => Value::U32(vector_width::<f32>(device)),
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE => Value::U32(vector_width::<f64>(device)),
        // No device claims half precision.
        OL_DEVICE_INFO_HALF_FP_CONFIG | OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF => Value::U32(0),
        OL_DEVICE_INFO_LAST | OL_DEVICE_INFO_FORCE_UINT32 => unreachable!(),
    };
    Ok(value)
}

/// The ABI's number for a platform.
pub fn backend_of(kind: PlatformKind) -> ol_platform_backend_t {
    match kind {
        PlatformKind::Cuda => OL_PLATFORM_BACKEND_CUDA,
        PlatformKind::Amdgpu => OL_PLATFORM_BACKEND_AMDGPU,
        PlatformKind::Host => OL_PLATFORM_BACKEND_HOST,
    }
}

fn type_of(device: &Device) -> ol_device_type_t {
    if device.is_host() {
        OL_DEVICE_TYPE_HOST
    } else {
        OL_DEVICE_TYPE_GPU
    }
}

fn float_capabilities(device: &Device) -> ol_device_fp_capability_flags_t {
    let mut capabilities = IEEE_754_CAPABILITIES;
    if device.properties().fused_multiply_add {
        capabilities |= OL_DEVICE_FP_CAPABILITY_FLAG_FMA as u32;
    }
    capabilities
}

/// How many of `T` the device's vector unit holds. A device without one handles one at a time.
fn vector_width<T>(device: &Device) -> u32 {
    let lanes = device.properties().vector_bytes / size_of::<T>() as u32;
    lanes.max(1)
}
