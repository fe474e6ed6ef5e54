//! LLVM 23's calls that launch kernels.

use std::ffi::c_void;

use offloadkit_runtime::launch;
use offloadkit_runtime::raw::{ArgumentList, Arguments};

use super::abi::ol_errc_t::OL_ERRC_INVALID_ARGUMENT;
use super::abi::ol_kernel_launch_prop_type_t::*;
use super::abi::*;
use crate::arguments::array;
use crate::ol::call::CallResult;
use crate::ol::failure::{Failure, Result};
use crate::ol::objects::{self, QUEUES, SYMBOLS, check_not_null};
use crate::ol::parameters::{Enumerator, Input, Output};
use crate::ol::programs::launch_size_of;

/// `ArgPtrs[i]` points to the `ArgSizes[i]` bytes of argument `i`, which may be reused as soon as
/// the call returns. `Properties` may be null. With a null queue the launch is synchronous.
#[expect(clippy::too_many_arguments, reason = "the signature is LLVM's")]
pub unsafe fn olLaunchKernel(
    queue: ol_queue_handle_t,
    device: ol_device_handle_t,
    kernel: ol_symbol_handle_t,
    launch_size_args: Input<ol_kernel_launch_size_args_t>,
    properties: *const ol_kernel_launch_prop_t,
    num_args: usize,
    arg_ptrs: *mut *mut c_void,
    arg_sizes: *const usize,
) -> CallResult {
    if arg_ptrs.is_null() != arg_sizes.is_null() {
        return Err(missing_arguments());
    }
    // SAFETY: passed on to the caller.
    let addresses = unsafe { array(arg_ptrs.cast(), num_args, "the arguments") };
    // SAFETY: passed on to the caller.
    let sizes = unsafe { array(arg_sizes, num_args, "the sizes") };
    let (Ok(addresses), Ok(sizes)) = (addresses, sizes) else {
        return Err(missing_arguments());
    };
    check_not_null(device, "device")?;
    check_not_null(kernel, "kernel")?;
    let mut size = launch_size_of(launch_size_args.required("the launch size")?);
    let queue = QUEUES.get_optional(queue)?;
    let device = objects::device(device)?;
    let kernel = SYMBOLS.get(kernel)?;
    // SAFETY: passed on to the caller.
    size.is_cooperative = unsafe { asks_for_cooperation(properties) }?;
    // SAFETY: passed on to the caller.
    let arguments = Arguments::List(unsafe { ArgumentList::new(addresses, sizes) }?);
    // SAFETY: passed on to the caller.
    unsafe { launch::launch_kernel(queue.as_deref(), device, &kernel, arguments, size) }?;
    Ok(())
}

/// Gives the most groups that a cooperative launch with this group size and shared memory may have.
pub fn olGetKernelMaxCooperativeGroupCount(
    device: ol_device_handle_t,
    kernel: ol_symbol_handle_t,
    launch_size_args: Input<ol_kernel_launch_size_args_t>,
    max_group_count: Output<u32>,
) -> CallResult {
    check_not_null(device, "device")?;
    check_not_null(kernel, "kernel")?;
    let size = launch_size_of(launch_size_args.required("the launch size")?);
    let out = max_group_count.required()?;
    let device = objects::device(device)?;
    let kernel = SYMBOLS.get(kernel)?;
    let count = launch::max_cooperative_groups(device, &kernel, &size)?;
    out.set(count)
}

#[cold]
fn missing_arguments() -> Failure {
    let details = "ArgPtrs and ArgSizes must both hold NumArgs items, or both be null";
    Failure::new(OL_ERRC_INVALID_ARGUMENT, details)
}

/// Reads a launch's properties.
///
/// # Safety
/// `next` is null, or points to a list that has an end and whose values are of the right types.
#[inline]
unsafe fn asks_for_cooperation(mut next: *const ol_kernel_launch_prop_t) -> Result<bool> {
    let mut is_cooperative = false;
    // SAFETY: the list has not ended yet.
    while let Some(property) = unsafe { Input::new(next) }.optional() {
        // SAFETY: the caller has filled the list.
        let kind = unsafe { Enumerator::new(property.r#type) };
        match kind.checked()? {
            OL_KERNEL_LAUNCH_PROP_TYPE_NONE => break,
            OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE => {
                // SAFETY: the value is a `bool`. Any byte will do for a `u8`.
                let value = unsafe { Input::<u8>::new(property.data.cast()) };
                is_cooperative = value.required("a property's value")? != 0;
            }
            OL_KERNEL_LAUNCH_PROP_TYPE_LAST | OL_KERNEL_LAUNCH_PROP_TYPE_FORCE_UINT32 => {
                unreachable!()
            }
        }
        next = next.wrapping_add(1);
    }
    Ok(is_cooperative)
}
