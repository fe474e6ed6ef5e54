//! Programs, their symbols, and launches.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::abi::{ol_symbol_info_t::*, ol_symbol_kind_t::*, *};
use super::info::{self, Info, property};
use super::objects::{self, LoadedProgram, PROGRAMS, QUEUES, SYMBOLS, pointer, present};
use crate::arguments::{Null, Out, array, borrowed, text};
use offloadkit_core::storage::Bytes;
use offloadkit_runtime::backend::{Kernel, LaunchSize, Operation};
use offloadkit_runtime::{Code, Device, Program, Result, Symbol, SymbolKind, transfer};

unsafe fn image(data: *const c_void, size: usize) -> Result<Bytes> {
    if data.is_null() {
        return Err(Null("the image").into());
    }
    unsafe { borrowed(data.cast(), size, "") }
        .map_err(|_| Code::InvalidSize.because("no image can be that large"))
}

/// Copies and loads an image: a shared object for the host; a cubin, PTX or fatbin for NVIDIA; a code object for AMD.
/// It may also be any bundle or offload binary with an entry for the device.
pub unsafe fn olCreateProgram(
    device: ol_device_handle_t,
    prog_data: *const c_void,
    prog_data_size: usize,
    program: *mut ol_program_handle_t,
) -> Result<()> {
    present(device, "device")?;
    let (image, out) = unsafe { (image(prog_data, prog_data_size)?, Out::new(program)?) };
    let program = Program::new(objects::device(device)?, &image)?;
    out.set(PROGRAMS.insert(LoadedProgram {
        program,
        symbols: Default::default(),
    })?)
}

/// Says whether `olCreateProgram` would find a whole image for the device. It loads nothing.
pub unsafe fn olIsValidBinary(
    device: ol_device_handle_t,
    prog_data: *const c_void,
    prog_data_size: usize,
    valid: *mut bool,
) -> Result<()> {
    present(device, "device")?;
    let (image, out) = unsafe { (image(prog_data, prog_data_size)?, Out::new(valid)?) };
    out.set(Program::is_valid(objects::device(device)?, &image)?)
}

/// Ends the program's symbols too. Launches that are pending still run.
pub fn olDestroyProgram(program: ol_program_handle_t) -> Result<()> {
    PROGRAMS.remove(program)
}

/// The same name and kind give the same handle, which lasts as long as the program.
pub unsafe fn olGetSymbol(
    program: ol_program_handle_t,
    name: *const c_char,
    kind: MaybeUninit<ol_symbol_kind_t>,
    symbol: *mut ol_symbol_handle_t,
) -> Result<()> {
    present(program, "program")?;
    let (name, out) = unsafe { (text(name, "the name")?.to_bytes(), Out::new(symbol)?) };
    let loaded = PROGRAMS.get(program)?;
    let kind = if matches!(unsafe { property(kind) }?, OL_SYMBOL_KIND_KERNEL) {
        SymbolKind::Kernel
    } else {
        SymbolKind::Global
    };
    let handle = match loaded.symbols.lock().entry((name.into(), kind)) {
        Entry::Occupied(known) => known.get().handle,
        Entry::Vacant(new) => {
            new.insert(
                SYMBOLS
                    .table
                    .lend(loaded.program.symbol(name, kind)?.into())?,
            )
            .handle
        }
    };
    out.set(pointer(handle))
}

/// The arguments are one naturally aligned struct, which may be reused as soon as the call returns. With a null
/// queue the launch is synchronous.
pub unsafe fn olLaunchKernel(
    queue: ol_queue_handle_t,
    device: ol_device_handle_t,
    kernel: ol_symbol_handle_t,
    arguments_data: *const c_void,
    arguments_size: usize,
    launch_size_args: *const ol_kernel_launch_size_args_t,
) -> Result<()> {
    let arguments =
        unsafe { array(arguments_data.cast::<u8>(), arguments_size, "") }.map_err(|_| {
            Code::InvalidArgument
                .because("ArgumentsData is null, or cannot hold ArgumentsSize bytes")
        })?;
    present(device, "device")?;
    present(kernel, "kernel")?;
    let size = unsafe { launch_size_args.as_ref() }.ok_or(Null("the launch size"))?;
    let (queue, device, symbol) = (
        QUEUES.get_optional(queue)?,
        objects::device(device)?,
        SYMBOLS.get(kernel)?,
    );
    Code::InvalidDevice.unless(
        queue.as_ref().is_none_or(|queue| queue.device == device),
        "the queue belongs to another device",
    )?;
    let [groups, group_size] =
        [size.NumGroups, size.GroupSize].map(|ol_dimensions_t { x, y, z }| [x, y, z]);
    let (kernel, size) = (
        kernel_of(&symbol, device)?,
        LaunchSize {
            groups,
            group_size,
            shared_memory: size.DynSharedMemory,
        },
    );
    kernel.check_launch(arguments, &size)?;
    let launch = Operation::Launch {
        kernel: Cow::Borrowed(kernel),
        arguments: arguments.into(),
        size,
    };
    unsafe { transfer::perform(queue.as_deref(), device, launch) }
}

/// Gives the group size that best fills the device. `SharedMemory` is in bytes for each group.
pub unsafe fn olCalculateOptimalOccupancy(
    device: ol_device_handle_t,
    kernel: ol_symbol_handle_t,
    shared_memory: usize,
    group_size: *mut usize,
) -> Result<()> {
    present(device, "device")?;
    present(kernel, "kernel")?;
    let (out, device) = (unsafe { Out::new(group_size) }?, objects::device(device)?);
    out.set(kernel_of(&*SYMBOLS.get(kernel)?, device)?.best_group_size(shared_memory)?)
}

fn kernel_of<'a>(symbol: &'a Symbol, device: &Device) -> Result<&'a Arc<dyn Kernel>> {
    match symbol {
        Symbol::Kernel(owner, kernel) if *owner == device => Ok(kernel),
        Symbol::Kernel(..) => {
            Err(Code::InvalidDevice.because("the kernel was loaded for another device"))
        }
        Symbol::Global { .. } => {
            Err(Code::SymbolKind.because("the symbol is a global variable, not a kernel"))
        }
    }
}

/// Copies a symbol's property into a buffer of at least its size.
pub unsafe fn olGetSymbolInfo(
    symbol: ol_symbol_handle_t,
    prop_name: MaybeUninit<ol_symbol_info_t>,
    prop_size: usize,
    prop_value: *mut c_void,
) -> Result<()> {
    unsafe {
        info::get(present(symbol, "symbol"), prop_size, prop_value, || {
            symbol_info(symbol, prop_name)
        })
    }
}

/// Gives the size that `olGetSymbolInfo` needs.
#[inline]
pub unsafe fn olGetSymbolInfoSize(
    symbol: ol_symbol_handle_t,
    prop_name: MaybeUninit<ol_symbol_info_t>,
    prop_size_ret: *mut usize,
) -> Result<()> {
    unsafe {
        info::get_size(present(symbol, "symbol"), prop_size_ret, || {
            symbol_info(symbol, prop_name)
        })
    }
}

unsafe fn symbol_info(
    symbol: ol_symbol_handle_t,
    name: MaybeUninit<ol_symbol_info_t>,
) -> Result<Info> {
    Ok(match (&*SYMBOLS.get(symbol)?, unsafe { property(name) }?) {
        (Symbol::Kernel(..), OL_SYMBOL_INFO_KIND) => Info::Number(OL_SYMBOL_KIND_KERNEL as u32),
        (Symbol::Kernel(..), _) => {
            return Err(Code::SymbolKind.because("a kernel has no address or size to give"));
        }
        (Symbol::Global { address, .. }, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS) => {
            Info::Wide(*address as u64)
        }
        (Symbol::Global { size, .. }, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE) => {
            Info::Wide(*size as u64)
        }
        (Symbol::Global { .. }, _) => Info::Number(OL_SYMBOL_KIND_GLOBAL_VARIABLE as u32),
    })
}
