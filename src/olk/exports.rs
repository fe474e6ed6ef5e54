//! The functions of `offloadkit.h`.

use std::ffi::{OsStr, c_char, c_void};
use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use super::abi::{olk_status_t::*, *};
use super::binary::Binary;
use super::{Failure, Result, guard, unbounded};
use crate::arguments::{Null, Out, borrowed, text};
use crate::handles::{Handles, Kind};
use offloadkit_core::storage::{self, Bytes};

static BINARIES: Handles<Binary> = Handles::new(Kind::Binary);

fn get(binary: olk_binary_t) -> Result<Arc<Binary>> {
    BINARIES.get(binary).ok_or_else(not_open)
}

fn not_open() -> Failure {
    Failure(
        OLK_INVALID_ARGUMENT,
        "not the handle of an open binary".into(),
    )
}

/// `read` is called only if the bytes are wanted and fit.
unsafe fn fill(
    buffer: *mut c_void,
    size: *mut usize,
    needed: usize,
    read: impl FnOnce() -> Result<Bytes>,
) -> Result<()> {
    let out = unsafe { Out::new(size) }?;
    if !buffer.is_null() {
        let room = unsafe { size.read_unaligned() };
        if room < needed {
            return out.set(needed).and(Err(Failure(
                OLK_BUFFER_TOO_SMALL,
                format!("{needed} bytes are needed, but the buffer has {room}"),
            )));
        }
        unsafe {
            buffer
                .cast::<u8>()
                .copy_from_nonoverlapping(read()?[..needed].as_ptr(), needed)
        };
    }
    out.set(needed)
}

/// Opens a library, executable, object, archive, bundle, offload binary or code object, and reads its tables.
/// The file is mapped, so it must not shrink until it is closed. One without device code has no entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_open_path(
    path: *const c_char,
    binary: *mut olk_binary_t,
) -> olk_status_t {
    guard(|| unsafe {
        let (path, out) = (
            Path::new(OsStr::from_bytes(text(path, "the path")?.to_bytes())),
            Out::new(binary)?,
        );
        out.set(BINARIES.insert(Binary::open(
            &storage::FileReader::mapping().read(path)?,
            Some(offloadkit_core::format::Origin {
                path,
                files: storage::FileReader::mapping(),
            }),
        )?)?)
    })
}

/// The same for memory, which is not copied and must stay as it is until the binary is closed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_open_memory(
    data: *const c_void,
    size: usize,
    binary: *mut olk_binary_t,
) -> olk_status_t {
    guard(|| unsafe {
        Out::new(binary)?.set(BINARIES.insert(Binary::open(
            &borrowed(data.cast(), size, "the data")?,
            None,
        )?)?)
    })
}

/// Opens one whole plain or compressed bundle in memory, whose size is not known. `bundle` may also be the wrapper
/// that `__hipRegisterFatBinary` receives. The memory is not copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_open_bundle(
    bundle: *const c_void,
    binary: *mut olk_binary_t,
) -> olk_status_t {
    guard(|| unsafe {
        let out = Out::new(binary)?;
        if bundle.is_null() {
            return Err(Null("the bundle").into());
        }
        let (start, length) = unbounded::extent(bundle.cast())?;
        out.set(BINARIES.insert(Binary::open(
            &borrowed(start, length, "a bundle of that size")?,
            None,
        )?)?)
    })
}

/// Ends the handle, and the pointers in its entries.
#[unsafe(no_mangle)]
pub extern "C" fn olk_close(binary: olk_binary_t) -> olk_status_t {
    guard(|| {
        if BINARIES.remove(binary) {
            Ok(())
        } else {
            Err(not_open())
        }
    })
}

/// Entries are numbered from 0, in file order, through all bundles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_entry_count(binary: olk_binary_t, count: *mut usize) -> olk_status_t {
    guard(|| unsafe { Out::new(count)?.set(get(binary)?.entry_count()) })
}

/// Describes an entry without decompressing it. Set `entry->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_get_entry(
    binary: olk_binary_t,
    index: usize,
    entry: *mut olk_entry_t,
) -> olk_status_t {
    guard(|| unsafe {
        Out::new(entry)?;
        let room = entry.cast::<usize>().read_unaligned();
        if room < offset_of!(olk_entry_t, bundle) {
            return Err(Failure(
                OLK_INVALID_ARGUMENT,
                "the entry's struct_size is not set".into(),
            ));
        }
        let filled = olk_entry_t {
            struct_size: room.min(size_of::<olk_entry_t>()),
            ..get(binary)?.describe(index)?
        };
        entry
            .cast::<u8>()
            .copy_from_nonoverlapping((&raw const filled).cast(), filled.struct_size);
        Ok(())
    })
}

/// Copies an entry's bytes, decoding no further than they reach. A compressed bundle's hash is not checked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_read_entry(
    binary: olk_binary_t,
    index: usize,
    buffer: *mut c_void,
    size: *mut usize,
) -> olk_status_t {
    guard(|| unsafe {
        let binary = get(binary)?;
        fill(buffer, size, binary.describe(index)?.size, || {
            binary.read(index)
        })
    })
}

/// Finds the entry that a runtime would load on `target`, such as `gfx90a:sramecc+:xnack-`: the most specific
/// compatible one, else a generic one, else SPIR-V. `bundle` is a bundle's index, or `OLK_ANY_BUNDLE`.
/// After `OLK_NOT_FOUND`, `olk_last_error` lists the targets that are there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn olk_select_entry(
    binary: olk_binary_t,
    bundle: usize,
    target: *const c_char,
    index: *mut usize,
) -> olk_status_t {
    guard(|| unsafe {
        let target = text(target, "the target")?.to_string_lossy();
        Out::new(index)?.set(
            get(binary)?.select(Some(bundle).filter(|&bundle| bundle != usize::MAX), &target)?,
        )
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
    guard(|| unsafe {
        let text = get(binary)?.metadata(index)?;
        fill(json.cast(), size, text.len(), || Ok(text))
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
