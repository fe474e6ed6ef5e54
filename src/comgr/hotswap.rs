//! The exports that rewrite an executable for another ISA.

use std::ffi::c_char;

use offloadkit_comgr::{Error, Result, vendor};

use super::abi::*;
use super::guard;
use super::objects::{DATA, SetReference};
use crate::arguments::{Null, Out, text};

include!(concat!(env!("OUT_DIR"), "/versions/hotswap.rs"));

const KNOWN_FLAGS: u64 =
    amd_comgr_hotswap_rewrite_flag_t::AMD_COMGR_HOTSWAP_REWRITE_FLAG_ENTRY_TRAMPOLINES as u64
        | amd_comgr_hotswap_rewrite_flag_t::AMD_COMGR_HOTSWAP_REWRITE_FLAG_STRICT_MODE as u64;

/// Has the vendor's COMGR make a new executable for another ISA. The caller releases it. On
/// failure, `output` is left alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_hotswap_rewrite(
    input: amd_comgr_data_t,
    source_isa_name: *const c_char,
    target_isa_name: *const c_char,
    output: *mut amd_comgr_data_t,
) -> amd_comgr_status_t {
    // SAFETY: each name is null or a C string, and `output` is null or writable.
    guard(|| unsafe { rewrite(input, source_isa_name, target_isa_name, 0, output) })
}

/// Like `amd_comgr_hotswap_rewrite`, with flags.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_hotswap_rewrite_with_options(
    input: amd_comgr_data_t,
    source_isa_name: *const c_char,
    target_isa_name: *const c_char,
    rewrite_options: *const amd_comgr_hotswap_rewrite_options_t,
    output: *mut amd_comgr_data_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `rewrite_options` is null or has the size that it states.
        let flags = unsafe { flags_of(rewrite_options) }?;
        // SAFETY: each name is null or a C string, and `output` is null or writable.
        unsafe { rewrite(input, source_isa_name, target_isa_name, flags, output) }
    })
}

/// # Safety
/// `options` is null or has the size that it states.
unsafe fn flags_of(options: *const amd_comgr_hotswap_rewrite_options_t) -> Result<u64> {
    if options.is_null() {
        return Err(Null("rewrite_options").into());
    }
    // SAFETY: the size comes first.
    let size = unsafe { options.cast::<usize>().read_unaligned() };
    if size < size_of::<amd_comgr_hotswap_rewrite_options_t>() {
        return Err(Error::invalid_argument(c"the options' size is too small"));
    }
    // SAFETY: the whole struct is there.
    let flags = unsafe { options.read_unaligned() }.flags;
    if flags & !KNOWN_FLAGS != 0 {
        return Err(Error::invalid_argument(c"the options have an unknown flag"));
    }
    Ok(flags)
}

/// # Safety
/// Each name is null or a C string, and `output` is null or writable.
unsafe fn rewrite(
    input: amd_comgr_data_t,
    source: *const c_char,
    target: *const c_char,
    flags: u64,
    output: *mut amd_comgr_data_t,
) -> Result<()> {
    // SAFETY: passed on to the caller.
    let source = unsafe { text(source, "source_isa_name") }?;
    // SAFETY: passed on to the caller.
    let target = unsafe { text(target, "target_isa_name") }?;
    // SAFETY: passed on to the caller.
    let out = unsafe { Out::new(output) }?;
    let shared = DATA.get(input)?;
    let rewritten = vendor::rewrite(&shared.data, source, target, flags)?;
    out.set(SetReference::to_new(rewritten)?.new_program_reference())
}
