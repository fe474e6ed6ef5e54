//! The exports that describe the library itself: its version, its statuses and the ISAs it knows.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use offloadkit_comgr::{Error, isa_metadata, vendor};
use offloadkit_core::target::PROCESSORS;

use super::abi::amd_comgr_status_s::*;
use super::abi::*;
use super::convert::enumerator;
use super::guard;
use super::nodes::Node;
use crate::arguments::{Out, text};

include!(concat!(env!("OUT_DIR"), "/versions/library.rs"));

/// The header's preamble gives the same two numbers as macros.
const INTERFACE_VERSION_MAJOR: usize = 3;
const INTERFACE_VERSION_MINOR: usize = 5;

/// Gets the version of COMGR's interface that is implemented, not OffloadKit's own. Either pointer
/// may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_version(major: *mut usize, minor: *mut usize) {
    if !major.is_null() {
        // SAFETY: `major` is writable.
        unsafe { major.write_unaligned(INTERFACE_VERSION_MAJOR) };
    }
    if !minor.is_null() {
        // SAFETY: `minor` is writable.
        unsafe { minor.write_unaligned(INTERFACE_VERSION_MINOR) };
    }
}

/// Gets a status's name, as static text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_status_string(
    status: MaybeUninit<amd_comgr_status_t>,
    status_string: *mut *const c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: C passes an integer.
        let status = unsafe { enumerator(status) }?;
        // SAFETY: `status_string` is null or writable.
        let out = unsafe { Out::new(status_string) }?;
        let name = match status {
            AMD_COMGR_STATUS_SUCCESS => c"SUCCESS",
            AMD_COMGR_STATUS_ERROR => c"ERROR",
            AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT => c"INVALID_ARGUMENT",
            AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES => c"OUT_OF_RESOURCES",
        };
        out.set(name.as_ptr())
    })
}

/// Gets the number of processors that are known.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_isa_count(count: *mut usize) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `count` is null or writable.
        let out = unsafe { Out::new(count) }?;
        out.set(PROCESSORS.len())
    })
}

/// Gets one processor's ISA name, as static text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_isa_name(
    index: usize,
    isa_name: *mut *const c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `isa_name` is null or writable.
        let out = unsafe { Out::new(isa_name) }?;
        let Some(processor) = PROCESSORS.get(index) else {
            return Err(Error::invalid_argument(c"there is no ISA at that index"));
        };
        out.set(processor.isa_name.as_ptr())
    })
}

/// Describes a processor. Free the result with `amd_comgr_destroy_metadata`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_isa_metadata(
    isa_name: *const c_char,
    metadata: *mut amd_comgr_metadata_node_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `isa_name` is null or a C string.
        let isa_name = unsafe { text(isa_name, "isa_name") }?;
        // SAFETY: `metadata` is null or writable.
        let out = unsafe { Out::new(metadata) }?;
        let document = isa_metadata(isa_name)?;
        let handle = Node::root_of(document).into_handle()?;
        out.set(handle)
    })
}

/// Gets static text that identifies the compiler and device libraries of the vendor's COMGR.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_cache_identifier(
    identifier: *mut *const c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `identifier` is null or writable.
        let out = unsafe { Out::new(identifier) }?;
        out.set(vendor::cache_identifier()?.as_ptr())
    })
}
