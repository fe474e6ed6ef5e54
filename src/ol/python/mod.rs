//! The exports that only the Python package calls. `python/offloadkit/_library.py` declares them.
//!
//! They take the handles of the `ol` calls and give their results, but none is part of an ABI.

mod dlpack;

use std::ffi::c_char;

use offloadkit_runtime::raw::{ArgumentList, Arguments, LaunchSize, Queue, Timing};
use offloadkit_runtime::{launch, memory};

use super::abi::*;
use super::call::{self, Precondition};
use super::failure::Result;
use super::objects::{self, PROGRAMS, QUEUES, SYMBOLS, to_pointer};
use crate::arguments::{Out, text};

/// Is given each name in turn.
type TakeName = unsafe extern "C" fn(name: *const u8, length: usize);

fn run(name: &'static str, body: impl FnOnce() -> Result<()>) -> ol_result_t {
    call::run(name, Precondition::Started, body, |_| {})
}

/// How a packed launch begins. Then come the size of each argument in 32 bits, and then their bytes.
#[repr(C, packed)]
struct LaunchHeader {
    queue: ol_queue_handle_t,
    kernel: ol_symbol_handle_t,
    groups: [u32; 3],
    group_size: [u32; 3],
    shared_memory: u32,
    argument_count: u32,
}

/// Launches a kernel. ctypes is slow to convert each parameter, so Python packs them all into one.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_launch(packed: *const u8) -> ol_result_t {
    run("olLaunchKernel", || {
        // SAFETY: the package passes a header, and all that it announces.
        let header = unsafe { packed.cast::<LaunchHeader>().read() };
        let count = header.argument_count as usize;
        let widths = packed.wrapping_add(size_of::<LaunchHeader>()).cast::<u32>();
        let mut next_value = widths.wrapping_add(count).expose_provenance();
        let mut addresses = Vec::with_capacity(count);
        let mut sizes = Vec::with_capacity(count);
        for index in 0..count {
            // SAFETY: as above.
            let size = unsafe { widths.add(index).read_unaligned() } as usize;
            addresses.push(next_value);
            sizes.push(size);
            next_value += size;
        }
        // SAFETY: as above. A driver may expect each value to be aligned, as it is in the copy.
        let values = unsafe { ArgumentList::new(&addresses, &sizes) }?.copied()?;

        let size = LaunchSize {
            groups: header.groups,
            group_size: header.group_size,
            shared_memory: header.shared_memory as usize,
            is_cooperative: false,
        };
        let queue = QUEUES.get(header.queue)?;
        let kernel = SYMBOLS.get(header.kernel)?;
        let arguments = Arguments::List(values.list());
        // SAFETY: the package's user vouches for the kernel and its arguments.
        Ok(unsafe {
            launch::launch_kernel(Some(&queue), queue.device(), &kernel, arguments, size)
        }?)
    })
}

/// Gives the symbol name of each of a program's kernels.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_list_kernels(
    program: ol_program_handle_t,
    take: TakeName,
) -> ol_result_t {
    run("list_kernels", || {
        for name in PROGRAMS.get(program)?.program.kernel_names() {
            // SAFETY: the callback reads only those bytes.
            unsafe { take(name.as_ptr(), name.len()) };
        }
        Ok(())
    })
}

/// Gives the symbol name of the kernel that has `name` as that, or as its demangled name.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_find_kernel(
    program: ol_program_handle_t,
    name: *const c_char,
    take: TakeName,
) -> ol_result_t {
    run("find_kernel", || {
        // SAFETY: the package passes a C string.
        let name = unsafe { text(name, "the name") }?.to_string_lossy();
        let loaded = PROGRAMS.get(program)?;
        let (_, symbol_name) = loaded.program.kernel_called(&name)?;
        // SAFETY: the callback reads only those bytes.
        unsafe { take(symbol_name.as_ptr(), symbol_name.len()) };
        Ok(())
    })
}

/// Whether a variable of a host program is a constant.
#[unsafe(no_mangle)]
extern "C" fn offloadkit_private_is_read_only(address: usize) -> bool {
    memory::is_read_only(address)
}

/// The number by which other libraries know a device.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_driver_number(
    device: ol_device_handle_t,
    number: *mut usize,
) -> ol_result_t {
    run("driver_number", || {
        // SAFETY: `number` is writable.
        unsafe { Out::new(number) }?.set(objects::device(device)?.driver_number() as usize)
    })
}

/// The device, of the same driver as `sibling`, that has memory at `address`. It is null if none has.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_owner_of(
    sibling: ol_device_handle_t,
    address: usize,
    owner: *mut ol_device_handle_t,
) -> ol_result_t {
    run("owner_of", || {
        let found = objects::device(sibling)?.owner_of(address)?;
        let handle = found.map(objects::device_handle).transpose()?;
        // SAFETY: `owner` is writable.
        unsafe { Out::new(owner) }?.set(to_pointer(handle.unwrap_or(0)))
    })
}

/// Makes a queue of another library's stream, which must outlive it.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_queue_on_stream(
    device: ol_device_handle_t,
    stream: usize,
    queue: *mut ol_queue_handle_t,
) -> ol_result_t {
    run("queue_on_stream", || {
        // SAFETY: the package's user vouches for the stream.
        let made = unsafe { Queue::on_stream(objects::device(device)?, stream) }?;
        // SAFETY: `queue` is writable.
        unsafe { Out::new(queue) }?.set(QUEUES.insert(made)?)
    })
}

/// The driver's stream behind a GPU's queue. `will_share` says that others are to give it work.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_stream_of(
    queue: ol_queue_handle_t,
    will_share: bool,
    stream: *mut usize,
) -> ol_result_t {
    run("stream_of", || {
        let queue = QUEUES.get(queue)?;
        if will_share {
            queue.share()?;
        }
        // SAFETY: `stream` is writable.
        unsafe { Out::new(stream) }?.set(queue.driver_stream().unwrap_or(0))
    })
}

/// Has a queue wait for the work that a stream of `device` has now, or the stream for the queue's.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_put_in_order(
    queue: ol_queue_handle_t,
    device: ol_device_handle_t,
    stream: usize,
    is_stream_first: bool,
) -> ol_result_t {
    run("put_in_order", || {
        let ours = &*QUEUES.get(queue)?;
        // SAFETY: the package's user vouches for the stream, which is not kept.
        let theirs = &unsafe { Queue::on_stream(objects::device(device)?, stream) }?;
        let (first, second) = if is_stream_first {
            (theirs, ours)
        } else {
            (ours, theirs)
        };
        Ok(second.wait_for(&first.record(Timing::Off)?)?)
    })
}
