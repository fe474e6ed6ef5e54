//! The exports for mangled names: listing them, demangling one, and finding one by its source text.

use std::ffi::c_char;

use super::abi::*;
use super::buffer::OutBuffer;
use super::guard;
use super::objects::{DATA, SetReference};
use crate::arguments::{Out, text};

include!(concat!(env!("OUT_DIR"), "/versions/names.rs"));

/// Demangles a name. Both data are `BYTES` with no NUL. What is not a mangled name is copied
/// unchanged. Release the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_demangle_symbol_name(
    mangled_symbol_name: amd_comgr_data_t,
    demangled_symbol_name: *mut amd_comgr_data_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `demangled_symbol_name` is null or writable.
        let out = unsafe { Out::new(demangled_symbol_name) }?;
        let mangled = DATA.get(mangled_symbol_name)?;
        let demangled = mangled.data.demangled()?;
        let created = SetReference::to_new(demangled)?;
        out.set(created.new_program_reference())
    })
}

/// Reads the names in an executable or in bitcode, for `amd_comgr_get_mangled_name`. Bitcode needs
/// the vendor's COMGR.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_populate_mangled_names(
    data: amd_comgr_data_t,
    count: *mut usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `count` is null or writable.
        let out = unsafe { Out::new(count) }?;
        let shared = DATA.get(data)?;
        let count = shared.data.populate_mangled_names()?;
        out.set(count)
    })
}

/// Gets one of the names that `amd_comgr_populate_mangled_names` read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_mangled_name(
    data: amd_comgr_data_t,
    index: usize,
    size: *mut usize,
    mangled_name: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `size` is null or valid, and `mangled_name` is null or has that size.
        let out = unsafe { OutBuffer::new(size, mangled_name) }?;
        let shared = DATA.get(data)?;
        let name = shared.data.mangled_name(index)?;
        out.set_text(&name);
        Ok(())
    })
}

/// Reads the name expressions that hipRTC planted in an executable or in bitcode. Bitcode needs the
/// vendor's COMGR.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_populate_name_expression_map(
    data: amd_comgr_data_t,
    count: *mut usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `count` is null or writable.
        let out = unsafe { Out::new(count) }?;
        let shared = DATA.get(data)?;
        let count = shared.data.populate_name_expressions()?;
        out.set(count)
    })
}

/// Gets the mangled name of what an expression such as `scale<float>` stands for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_map_name_expression_to_symbol_name(
    data: amd_comgr_data_t,
    size: *mut usize,
    name_expression: *mut c_char,
    symbol_name: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `name_expression` is null or a C string.
        let name_expression = unsafe { text(name_expression, "name_expression") }?;
        // SAFETY: `size` is null or valid, and `symbol_name` is null or has that size.
        let out = unsafe { OutBuffer::new(size, symbol_name) }?;
        let shared = DATA.get(data)?;
        let name = shared
            .data
            .symbol_for_expression(name_expression.to_bytes())?;
        out.set_text(&name);
        Ok(())
    })
}
