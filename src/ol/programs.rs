//! The calls that load programs, find their symbols, and launch their kernels.

use std::ffi::c_void;

use offloadkit_core::storage::Bytes;
use offloadkit_runtime::launch;
use offloadkit_runtime::raw::{Arguments, LaunchSize, Program, Symbol, SymbolKind};

use super::abi::ol_errc_t::*;
use super::abi::ol_symbol_info_t::*;
use super::abi::ol_symbol_kind_t::*;
use super::abi::*;
use super::call::CallResult;
use super::failure::{Failure, Result};
use super::info::{self, Buffer, Value};
use super::objects::{self, LoadedProgram, PROGRAMS, QUEUES, SYMBOLS, check_not_null};
use super::parameters::{Enumerator, Input, Output, Text};
use crate::arguments::{Null, array, borrowed};

/// Copies and loads an image: a shared object for the host; a cubin, PTX or fatbin for NVIDIA; a
/// code object for AMD. It may also be any bundle or offload binary with an entry for the device.
pub unsafe fn olCreateProgram(
    device: ol_device_handle_t,
    prog_data: *const c_void,
    prog_data_size: usize,
    program: Output<ol_program_handle_t>,
) -> CallResult {
    check_not_null(device, "device")?;
    // SAFETY: the caller vouches for the image, and the program keeps only a copy of it.
    let image = unsafe { borrow_image(prog_data, prog_data_size) }?;
    let out = program.required()?;
    let device = objects::device(device)?;
    // SAFETY: running the image's code is what the caller has asked for.
    let program = unsafe { Program::new(device, &image) }?;
    let handle = PROGRAMS.insert(LoadedProgram::new(program))?;
    out.set(handle)
}

/// Says whether `olCreateProgram` would find a whole image for the device. It loads nothing.
pub unsafe fn olIsValidBinary(
    device: ol_device_handle_t,
    prog_data: *const c_void,
    prog_data_size: usize,
    valid: Output<bool>,
) -> CallResult {
    check_not_null(device, "device")?;
    // SAFETY: the caller vouches for the image, and nothing keeps it past this call.
    let image = unsafe { borrow_image(prog_data, prog_data_size) }?;
    let out = valid.required()?;
    let device = objects::device(device)?;
    let is_valid = Program::is_valid(device, &image)?;
    out.set(is_valid)
}

/// Ends the program's symbols too. Launches that are pending still run.
pub fn olDestroyProgram(program: ol_program_handle_t) -> CallResult {
    PROGRAMS.remove(program)
}

/// The same name and kind give the same handle, which lasts as long as the program.
pub fn olGetSymbol(
    program: ol_program_handle_t,
    name: Text,
    kind: Enumerator<ol_symbol_kind_t>,
    symbol: Output<ol_symbol_handle_t>,
) -> CallResult {
    check_not_null(program, "program")?;
    let name = name.required("the name")?;
    let out = symbol.required()?;
    let program = PROGRAMS.get(program)?;
    let kind = symbol_kind_of(kind.checked()?);
    let handle = program.symbol_handle(name.to_bytes(), kind)?;
    out.set(handle)
}

/// The arguments are one naturally aligned struct, which may be reused as soon as the call returns.
/// With a null queue the launch is synchronous.
pub unsafe fn olLaunchKernel(
    queue: ol_queue_handle_t,
    device: ol_device_handle_t,
    kernel: ol_symbol_handle_t,
    arguments_data: *const c_void,
    arguments_size: usize,
    launch_size_args: Input<ol_kernel_launch_size_args_t>,
) -> CallResult {
    // SAFETY: passed on to the caller.
    let arguments = unsafe { array(arguments_data.cast(), arguments_size, "the arguments") };
    let Ok(arguments) = arguments else {
        let details = "ArgumentsData is null, or cannot hold ArgumentsSize bytes";
        return Err(Failure::new(OL_ERRC_INVALID_ARGUMENT, details));
    };
    check_not_null(device, "device")?;
    check_not_null(kernel, "kernel")?;
    let size = launch_size_of(launch_size_args.required("the launch size")?);
    let queue = QUEUES.get_optional(queue)?;
    let device = objects::device(device)?;
    let kernel = SYMBOLS.get(kernel)?;
    let arguments = Arguments::Struct(arguments);
    // SAFETY: passed on to the caller.
    unsafe { launch::launch_kernel(queue.as_deref(), device, &kernel, arguments, size) }?;
    Ok(())
}

/// Gives the group size that best fills the device. `SharedMemory` is in bytes for each group.
pub fn olCalculateOptimalOccupancy(
    device: ol_device_handle_t,
    kernel: ol_symbol_handle_t,
    shared_memory: usize,
    group_size: Output<usize>,
) -> CallResult {
    check_not_null(device, "device")?;
    check_not_null(kernel, "kernel")?;
    let out = group_size.required()?;
    let device = objects::device(device)?;
    let kernel = SYMBOLS.get(kernel)?;
    let best = launch::best_group_size(device, &kernel, shared_memory)?;
    out.set(best)
}

/// Copies a symbol's property into a buffer of at least its size.
pub unsafe fn olGetSymbolInfo(
    symbol: ol_symbol_handle_t,
    prop_name: Enumerator<ol_symbol_info_t>,
    prop_size: usize,
    prop_value: *mut c_void,
) -> CallResult {
    let size = info::buffer_size(prop_size)?;
    check_not_null(symbol, "symbol")?;
    // SAFETY: passed on to the caller.
    let buffer = unsafe { Buffer::new(prop_value, size) }?;
    let value = symbol_property(symbol, prop_name)?;
    buffer.store(value)
}

/// Gives the size that `olGetSymbolInfo` needs.
#[inline]
pub fn olGetSymbolInfoSize(
    symbol: ol_symbol_handle_t,
    prop_name: Enumerator<ol_symbol_info_t>,
    prop_size_ret: Output<usize>,
) -> CallResult {
    check_not_null(symbol, "symbol")?;
    let out = prop_size_ret.required()?;
    let value = symbol_property(symbol, prop_name)?;
    out.set(value.size())
}

fn symbol_property(
    symbol: ol_symbol_handle_t,
    property: Enumerator<ol_symbol_info_t>,
) -> Result<Value> {
    let symbol = SYMBOLS.get(symbol)?;
    let property = property.checked()?;
    let Symbol::Global(global) = &*symbol else {
        if matches!(property, OL_SYMBOL_INFO_KIND) {
            return Ok(Value::U32(OL_SYMBOL_KIND_KERNEL as u32));
        }
        let details = "a kernel has no address or size to give";
        return Err(Failure::new(OL_ERRC_SYMBOL_KIND, details));
    };
    let value = match property {
        OL_SYMBOL_INFO_KIND => Value::U32(OL_SYMBOL_KIND_GLOBAL_VARIABLE as u32),
        OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS => Value::U64(global.address as u64),
        OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE => Value::U64(global.size as u64),
        OL_SYMBOL_INFO_LAST | OL_SYMBOL_INFO_FORCE_UINT32 => unreachable!(),
    };
    Ok(value)
}

/// The caller's image, without a copy. Null is refused even for a size of 0.
///
/// # Safety
/// `data` is null, or points to `size` bytes that outlive the result and all its clones.
unsafe fn borrow_image(data: *const c_void, size: usize) -> Result<Bytes> {
    if data.is_null() {
        return Err(Null("the image").into());
    }
    // SAFETY: passed on to the caller.
    let image = unsafe { borrowed(data.cast(), size, "the image") };
    image.map_err(|_| Failure::new(OL_ERRC_INVALID_SIZE, "no image can be that large"))
}

fn symbol_kind_of(kind: ol_symbol_kind_t) -> SymbolKind {
    match kind {
        OL_SYMBOL_KIND_KERNEL => SymbolKind::Kernel,
        OL_SYMBOL_KIND_GLOBAL_VARIABLE => SymbolKind::Global,
        OL_SYMBOL_KIND_LAST | OL_SYMBOL_KIND_FORCE_UINT32 => unreachable!(),
    }
}

#[inline]
pub fn launch_size_of(size: ol_kernel_launch_size_args_t) -> LaunchSize {
    let as_array = |ol_dimensions_t { x, y, z }| [x, y, z];
    LaunchSize {
        groups: as_array(size.NumGroups),
        group_size: as_array(size.GroupSize),
        shared_memory: size.DynSharedMemory,
        is_cooperative: false,
    }
}
