//! LLVM 23's calls that start the runtime, and that concern platforms and devices.

use std::ffi::c_void;

use offloadkit_runtime::raw::PlatformKind;

use super::abi::ol_device_info_t::*;
use super::abi::ol_errc_t::OL_ERRC_INVALID_SIZE;
use super::abi::*;
use crate::arguments::{self, Null, array};
use crate::ol::call::{CallResult, InitResult};
use crate::ol::devices;
use crate::ol::failure::{Failure, Result};
use crate::ol::info::{self, Buffer, Value};
use crate::ol::objects::{self, check_not_null};
use crate::ol::parameters::{Enumerator, Output};

/// Starts the runtime, or counts one more user of it. Null, or an empty list, asks for every
/// platform. The host and the platforms that any user has asked for are listed, and no other's
/// driver is loaded.
pub unsafe fn olInit(init_args: *const ol_init_args_t) -> InitResult {
    if init_args.is_null() {
        return devices::start(&PlatformKind::ALL);
    }
    // SAFETY: the struct begins with its size, however short it is.
    let size = unsafe { init_args.cast::<usize>().read_unaligned() };
    if size < size_of::<ol_init_args_t>() {
        let details = "Size is less than that of ol_init_args_t";
        return Err(Failure::new(OL_ERRC_INVALID_SIZE, details));
    }
    // SAFETY: the caller vouches for a struct of that size.
    let arguments = unsafe { init_args.read_unaligned() };
    let count = arguments.NumPlatforms as usize;
    // SAFETY: passed on to the caller.
    let backends = unsafe { array(arguments.Platforms, count, "the platforms") }?;

    let mut platforms = PlatformKind::ALL.to_vec();
    if !backends.is_empty() {
        // SAFETY: the caller has filled the array.
        let number_of = |&backend| unsafe { arguments::integer(backend) };
        let numbers: Vec<u32> = backends.iter().map(number_of).collect();
        platforms.retain(|&kind| numbers.contains(&(devices::backend_of(kind) as u32)));
    }
    devices::start(&platforms)
}

/// Accepts a callback. It is never called, since there is no RPC server that devices could reach.
pub fn olPlatformRegisterRPCCallback(
    platform: ol_platform_handle_t,
    callback: ol_platform_rpc_cb_t,
) -> CallResult {
    check_not_null(platform, "platform")?;
    callback.ok_or(Null("the callback"))?;
    objects::platform(platform)?;
    Ok(())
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

#[inline(always)]
fn device_property(
    handle: ol_device_handle_t,
    property: Enumerator<ol_device_info_t>,
) -> Result<Value> {
    if property.integer() < OL_DEVICE_INFO_SINGLE_FP_SUPPORT as u32 {
        return devices::device_property(handle, property.cast());
    }
    let device = objects::device(handle)?;
    let is_supported = match property.checked()? {
        OL_DEVICE_INFO_SINGLE_FP_SUPPORT | OL_DEVICE_INFO_DOUBLE_FP_SUPPORT => true,
        // No device claims half precision.
        OL_DEVICE_INFO_HALF_FP_SUPPORT => false,
        OL_DEVICE_INFO_COOPERATIVE_LAUNCH_SUPPORT => device.properties().cooperative_launch,
        _ => unreachable!("the rest are LLVM 22's"),
    };
    Ok(Value::Bool(is_supported))
}
