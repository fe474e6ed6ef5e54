//! The version, status names and the list of ISAs.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::objects::NODES;
use super::{enumerator, guard, valid};
use crate::arguments::{Out, text};
use offloadkit_comgr::Failure;
use offloadkit_comgr::abi::{amd_comgr_status_s::*, *};
use offloadkit_core::code_object::metadata::describe_isa;
use offloadkit_core::target::{PROCESSORS, TargetId};

include!(concat!(env!("OUT_DIR"), "/versions/library.rs"));

/// The version of COMGR's interface that is implemented, not OffloadKit's own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_version(major: *mut usize, minor: *mut usize) {
    for (pointer, number) in [(major, 3), (minor, 2)] {
        let _ = unsafe { Out::new(pointer) }.and_then(|out| out.set(number));
    }
}

/// The text is static.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_status_string(
    status: MaybeUninit<amd_comgr_status_t>,
    status_string: *mut *const c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let name = match enumerator(status)? {
            AMD_COMGR_STATUS_SUCCESS => c"SUCCESS",
            AMD_COMGR_STATUS_ERROR => c"ERROR",
            AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT => c"INVALID_ARGUMENT",
            AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES => c"OUT_OF_RESOURCES",
        };
        Out::new(status_string)?.set(name.as_ptr())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_isa_count(count: *mut usize) -> amd_comgr_status_t {
    guard(|| unsafe { Out::new(count)?.set(PROCESSORS.len()) })
}

/// The text is static.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_isa_name(
    index: usize,
    isa_name: *mut *const c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe { Out::new(isa_name)?.set(valid(PROCESSORS.get(index))?.isa_name.as_ptr()) })
}

/// Describes a processor. Free the result with `amd_comgr_destroy_metadata`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_isa_metadata(
    isa_name: *const c_char,
    metadata: *mut amd_comgr_metadata_node_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let (out, target) = (
            Out::new(metadata)?,
            valid(TargetId::of_isa_name(
                text(isa_name, "isa_name")?.to_bytes(),
            ))?,
        );
        let document = describe_isa(valid(target.known_processor())?, &target)?;
        out.set(amd_comgr_metadata_node_t {
            handle: NODES.insert(document)?,
        })
    })
}

/// Rewriting code for another ISA is not offered: as in AMD's builds without it, the call is always invalid.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_hotswap_rewrite(
    input: amd_comgr_data_t,
    source_isa_name: *const c_char,
    target_isa_name: *const c_char,
    output: *mut amd_comgr_data_t,
) -> amd_comgr_status_t {
    guard(|| {
        let _ = (input, source_isa_name, target_isa_name, output);
        Err(Failure::InvalidArgument)
    })
}
