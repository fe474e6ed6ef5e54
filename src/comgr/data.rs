//! The exports that make data objects, and set and get their names and content.

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;

use offloadkit_comgr::{Data, DataKind, Error};
use offloadkit_core::storage::{self, FileReader};

use super::abi::*;
use super::buffer::OutBuffer;
use super::convert::{FromC, ToC};
use super::guard;
use super::objects::{DATA, SetReference};
use crate::arguments::{Out, array, text};

include!(concat!(env!("OUT_DIR"), "/versions/data.rs"));

/// Makes data with no content or name. The caller has its one reference.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_create_data(
    kind: MaybeUninit<amd_comgr_data_kind_t>,
    data: *mut amd_comgr_data_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: C passes an integer.
        let kind = unsafe { DataKind::from_c(kind) }?;
        // SAFETY: `data` is null or writable.
        let out = unsafe { Out::new(data) }?;
        let created = SetReference::to_new(Data::new(kind))?;
        out.set(created.new_program_reference())
    })
}

/// Drops one reference. The data lives on while any set holds it.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_release_data(data: amd_comgr_data_t) -> amd_comgr_status_t {
    guard(|| DATA.get(data)?.release())
}

/// Gets the kind. For a bad handle, it stores `UNDEF` as well as failing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_data_kind(
    data: amd_comgr_data_t,
    kind: *mut amd_comgr_data_kind_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `kind` is null or writable.
        let out = unsafe { Out::new(kind) }?;
        match DATA.get(data) {
            Ok(shared) => out.set(Some(shared.data.kind).to_c()),
            Err(error) => {
                out.set::<Error>(None::<DataKind>.to_c())?;
                Err(error)
            }
        }
    })
}

/// Replaces the content with a copy of the bytes, of which there must be at least one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_set_data(
    data: amd_comgr_data_t,
    size: usize,
    bytes: *const c_char,
) -> amd_comgr_status_t {
    guard(|| {
        if size == 0 {
            return Err(Error::invalid_argument(c"the size is 0"));
        }
        // SAFETY: `bytes` is null or has `size` bytes.
        let bytes = unsafe { array(bytes.cast::<u8>(), size, "bytes") }?;
        let shared = DATA.get(data)?;
        shared.data.set_content(storage::copy(bytes)?);
        Ok(())
    })
}

/// Replaces the content with a part of a file, which stops at the file's end. A large part is
/// mapped, so the file must not change while the data lives. The descriptor may be closed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_set_data_from_file_slice(
    data: amd_comgr_data_t,
    file_descriptor: c_int,
    offset: u64,
    size: u64,
) -> amd_comgr_status_t {
    guard(|| {
        let shared = DATA.get(data)?;
        if file_descriptor < 0 {
            return Err(Error::failed(c"the file descriptor is negative"));
        }
        // SAFETY: it is not -1, and the caller keeps it open during this call.
        let descriptor = unsafe { BorrowedFd::borrow_raw(file_descriptor) };
        // SAFETY: the header asks the caller to leave the file as it is.
        let files = unsafe { FileReader::mapping() };
        shared.data.set_file_slice(descriptor, offset, size, files)
    })
}

/// Replaces the name. Null means the empty name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_set_data_name(
    data: amd_comgr_data_t,
    name: *const c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `name` is null or a C string.
        let name = unsafe { text(name, "name") }.unwrap_or_default();
        let shared = DATA.get(data)?;
        shared.data.set_name(storage::copy(name.to_bytes())?);
        Ok(())
    })
}

/// Gets the content. The size counts no NUL, but a buffer with a byte to spare gets one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_data(
    data: amd_comgr_data_t,
    size: *mut usize,
    bytes: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `size` is null or valid, and `bytes` is null or has that size.
        let out = unsafe { OutBuffer::new(size, bytes) }?;
        let shared = DATA.get(data)?;
        let content = shared.data.required_content()?;
        out.set_bytes(&content);
        Ok(())
    })
}

/// Gets the name, which is empty if it was never set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_data_name(
    data: amd_comgr_data_t,
    size: *mut usize,
    name: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `size` is null or valid, and `name` is null or has that size.
        let out = unsafe { OutBuffer::new(size, name) }?;
        let shared = DATA.get(data)?;
        let name = shared.data.name().unwrap_or_default();
        out.set_text(&name);
        Ok(())
    })
}
