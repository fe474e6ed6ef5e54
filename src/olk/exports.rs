//! The functions of `offloadkit.h`.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use offloadkit_core::Error;
use offloadkit_core::raw::Binary;
use offloadkit_core::storage::FileReader;
use offloadkit_core::target::TargetId;

use super::abi::olk_status_t::{OLK_BUFFER_TOO_SMALL, OLK_INVALID_ARGUMENT};
use super::abi::{olk_binary_t, olk_entry_t, olk_status_t};
use super::open_binary::OpenBinary;
use super::{Failure, Result, guard, unbounded};
use crate::arguments::{Null, Out, borrowed, text};

/// The header's `OLK_ANY_BUNDLE`.
const ANY_BUNDLE: usize = usize::MAX;

/// Opens a library, executable, object, archive, bundle, offload binary or code object, and reads
/// its tables. One without device code has no entries. The file is mapped, so it must stay as it is
/// until the binary is closed. So must the kpack archives in which a split library's code is found.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_open_path(
    path: *const c_char,
    binary: *mut olk_binary_t,
) -> olk_status_t {
    guard(|| {
        // SAFETY: the caller passes null, or a C string.
        let path = unsafe { text(path, "the path") }?;
        // SAFETY: the caller passes null, or a place for the handle.
        let out = unsafe { Out::new(binary) }?;
        // SAFETY: the header requires that the file stays as it is while it is open.
        let files = unsafe { FileReader::mapping() };
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        let binary = Binary::open(path, files)?;
        out.set(OpenBinary::register(binary)?)
    })
}

/// Opens the content of such a file in memory. The memory is not copied, so it must stay as it is
/// until the binary is closed. A library whose code was moved to kpack archives needs its path.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_open_memory(
    data: *const c_void,
    size: usize,
    binary: *mut olk_binary_t,
) -> olk_status_t {
    guard(|| {
        // SAFETY: the caller passes null, or a place for the handle.
        let out = unsafe { Out::new(binary) }?;
        // SAFETY: the header requires that the memory stays as it is until the binary is closed.
        let bytes = unsafe { borrowed(data.cast(), size, "the data") }?;
        let binary = Binary::from_bytes(&bytes)?;
        out.set(OpenBinary::register(binary)?)
    })
}

/// Opens one whole plain bundle, compressed bundle or NVIDIA fatbin in memory, whose size is not
/// known. `bundle` may also be the wrapper that `__hipRegisterFatBinary` or `__cudaRegisterFatBinary`
/// receives. The memory is not copied, so it must stay as it is until the binary is closed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_open_bundle(
    bundle: *const c_void,
    binary: *mut olk_binary_t,
) -> olk_status_t {
    guard(|| {
        // SAFETY: the caller passes null, or a place for the handle.
        let out = unsafe { Out::new(binary) }?;
        if bundle.is_null() {
            return Err(Null("the bundle").into());
        }
        // SAFETY: the header requires a whole bundle, or a wrapper of one.
        let extent = unsafe { unbounded::measure(bundle.cast()) }?;
        // SAFETY: that is the whole bundle, which must stay as it is until the binary is closed.
        let bytes = unsafe { borrowed(extent.start, extent.length, "a bundle of that size") }?;
        let binary = Binary::from_bytes(&bytes)?;
        out.set(OpenBinary::register(binary)?)
    })
}

/// Closes a binary. Its handle and the pointers in its entries are no longer valid.
#[unsafe(no_mangle)]
pub extern "C" fn olk_close(binary: olk_binary_t) -> olk_status_t {
    guard(|| OpenBinary::close(binary))
}

/// Counts the entries. They are numbered from 0, in file order, through all bundles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_entry_count(binary: olk_binary_t, count: *mut usize) -> olk_status_t {
    guard(|| {
        // SAFETY: the caller passes null, or a place for the count.
        let out = unsafe { Out::new(count) }?;
        let open = OpenBinary::get(binary)?;
        out.set(open.binary.entries().len())
    })
}

/// Describes an entry without decompressing it. Set `entry->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_get_entry(
    binary: olk_binary_t,
    index: usize,
    entry: *mut olk_entry_t,
) -> olk_status_t {
    guard(|| {
        if entry.is_null() {
            return Err(Null("an output").into());
        }
        // SAFETY: every version of the struct starts with `struct_size`, which the caller has set.
        let room = unsafe { entry.cast::<usize>().read_unaligned() };
        if room < offset_of!(olk_entry_t, bundle) {
            let message = "the entry's struct_size is not set";
            return Err(Failure::new(OLK_INVALID_ARGUMENT, message));
        }
        let mut described = OpenBinary::get(binary)?.describe(index)?;
        described.struct_size = room.min(size_of::<olk_entry_t>());
        let source = (&raw const described).cast::<u8>();
        // SAFETY: the size is no more than that of either struct, and ours is a local variable.
        unsafe { source.copy_to_nonoverlapping(entry.cast(), described.struct_size) };
        Ok(())
    })
}

/// Gives an entry's key in a kpack archive, such as `lib/libdemo.so#0`, or null if it lies in none.
/// The text lasts until the binary is closed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_entry_kpack_key(
    binary: olk_binary_t,
    index: usize,
    key: *mut *const c_char,
) -> olk_status_t {
    guard(|| {
        // SAFETY: the caller passes null, or a place for the pointer.
        let out = unsafe { Out::new(key) }?;
        let open = OpenBinary::get(binary)?;
        out.set(open.kpack_key(index)?.map_or(ptr::null(), CStr::as_ptr))
    })
}

/// Copies an entry's bytes, decoding no further than they reach. A compressed bundle's hash is not
/// checked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_read_entry(
    binary: olk_binary_t,
    index: usize,
    buffer: *mut c_void,
    size: *mut usize,
) -> olk_status_t {
    guard(|| {
        let open = OpenBinary::get(binary)?;
        let needed = open.binary.details(index)?.size;
        // SAFETY: the caller passes null, or a place that holds the capacity of any buffer.
        let out = unsafe { Out::new(size) }?;
        if !buffer.is_null() {
            // SAFETY: `size` is not null, and beside a buffer it holds the capacity.
            unsafe { require_capacity(size, needed, "bytes") }?;
            let content = open.binary.read(index)?;
            let source = content[..needed].as_ptr();
            // SAFETY: the buffer has room for `needed` bytes, and is no part of the binary.
            unsafe { source.copy_to_nonoverlapping(buffer.cast(), needed) };
        }
        out.set(needed)
    })
}

/// Finds the entry that a runtime would load on `target`. For an AMD GPU, such as
/// `gfx90a:sramecc+:xnack-`, that is the most specific compatible one, else a generic one, else
/// SPIR-V. For an NVIDIA GPU, such as `sm_90`, it is the nearest cubin that runs, else the nearest
/// PTX. `bundle` is a bundle's index, or `OLK_ANY_BUNDLE`.
/// After `OLK_NOT_FOUND`, `olk_last_error` lists the targets that are there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_select_entry(
    binary: olk_binary_t,
    bundle: usize,
    target: *const c_char,
    index: *mut usize,
) -> olk_status_t {
    guard(|| {
        // SAFETY: the caller passes null, or a C string.
        let target = unsafe { text(target, "the target") }?;
        // SAFETY: the caller passes null, or a place for the index.
        let out = unsafe { Out::new(index) }?;
        let open = OpenBinary::get(binary)?;
        let device = TargetId::typed(&target.to_string_lossy()).map_err(Error::invalid_argument)?;
        let bundle = match bundle {
            ANY_BUNDLE => None,
            index => Some(index),
        };
        out.set(open.binary.select(bundle, &device)?)
    })
}

/// Finds all the code that a runtime would load on `target`, by the rule of `olk_select_entry`: a
/// library has an entry for each source file. Bundles with no code for it are passed over, and if
/// all are the result is `OLK_NOT_FOUND`. `*count` counts indices, as `*size` elsewhere does bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_select_all(
    binary: olk_binary_t,
    target: *const c_char,
    indices: *mut usize,
    count: *mut usize,
) -> olk_status_t {
    guard(|| {
        // SAFETY: the caller passes null, or a C string.
        let target = unsafe { text(target, "the target") }?;
        let open = OpenBinary::get(binary)?;
        let device = TargetId::typed(&target.to_string_lossy()).map_err(Error::invalid_argument)?;
        let selected = open.binary.select_all(&device)?;
        // SAFETY: the caller passes null, or a place that holds the capacity of any buffer.
        let out = unsafe { Out::new(count) }?;
        if !indices.is_null() {
            // SAFETY: `count` is not null, and beside a buffer it holds the capacity.
            unsafe { require_capacity(count, selected.len(), "indices") }?;
            // SAFETY: the buffer has room for the indices, which are in memory of our own.
            unsafe { indices.copy_from_nonoverlapping(selected.as_ptr(), selected.len()) };
        }
        out.set(selected.len())
    })
}

/// Gives an AMDGPU code object's merged metadata as JSON. The size counts the NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_entry_metadata(
    binary: olk_binary_t,
    index: usize,
    json: *mut c_char,
    size: *mut usize,
) -> olk_status_t {
    guard(|| {
        let text = OpenBinary::get(binary)?.binary.metadata_json(index)?;
        // SAFETY: the caller passes null or a buffer, and null or a place that holds its capacity.
        unsafe { give_text(&text, json, size) }
    })
}

/// Gives the target of an `ol_device_handle_t`, such as `gfx90a:sramecc+:xnack-` or `sm_86`, which
/// is what `olk_select_entry` takes. The host's is `host`. The size counts the NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_device_target(
    device: *mut c_void,
    target: *mut c_char,
    size: *mut usize,
) -> olk_status_t {
    guard(|| {
        let Some(device) = crate::ol::device(device.cast()) else {
            let message = "not the handle of a device, or olShutDown has ended it";
            return Err(Failure::new(OLK_INVALID_ARGUMENT, message));
        };
        // SAFETY: the caller passes null or a buffer, and null or a place that holds its capacity.
        unsafe { give_text(device.properties().target.as_bytes(), target, size) }
    })
}

/// Why this thread's last failed `olk_` or `amd_comgr_` call failed. It is never null, and lasts
/// until this thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn olk_last_error() -> *const c_char {
    crate::guard::last_error()
}

/// The library's version, as static text such as `0.1.0`.
#[unsafe(no_mangle)]
pub extern "C" fn olk_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Copies `text` and a NUL to `buffer`, unless that is null, and stores their size.
///
/// # Safety
/// `size` is null, or can be read and written. Beside a buffer, it holds the buffer's capacity.
unsafe fn give_text(text: &[u8], buffer: *mut c_char, size: *mut usize) -> Result<()> {
    let needed = text.len() + 1;
    // SAFETY: the caller's promise.
    let out = unsafe { Out::new(size) }?;
    if !buffer.is_null() {
        // SAFETY: `size` is not null, and beside a buffer it holds the capacity.
        unsafe { require_capacity(size, needed, "bytes") }?;
        // SAFETY: the buffer has room for the text, which is in memory of our own.
        unsafe { buffer.copy_from_nonoverlapping(text.as_ptr().cast(), text.len()) };
        // SAFETY: it has room for one byte more.
        unsafe { buffer.add(text.len()).write(0) };
    }
    out.set(needed)
}

/// Fails unless a buffer has room for `needed` units, and then tells the caller how many those are.
///
/// # Safety
/// `size` can be read and written. It holds the buffer's capacity.
unsafe fn require_capacity(size: *mut usize, needed: usize, units: &str) -> Result<()> {
    // SAFETY: the caller's promise.
    let capacity = unsafe { size.read_unaligned() };
    if capacity >= needed {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    unsafe { size.write_unaligned(needed) };
    let message = format!("{needed} {units} are needed, but the buffer has {capacity}");
    Err(Failure::new(OLK_BUFFER_TOO_SMALL, message))
}
