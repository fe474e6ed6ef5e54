//! The exports of the disassembler and the symbolizer, both forwarded to the vendor's COMGR.

use std::ffi::{c_char, c_void};

use offloadkit_comgr::vendor::{Disassembler, Symbolizer};

use super::abi::*;
use super::guard;
use super::objects::{DATA, DISASSEMBLERS, SYMBOLIZERS};
use crate::arguments::{Null, Out, text};

include!(concat!(env!("OUT_DIR"), "/versions/decoders.rs"));

/// Makes a disassembler for one ISA. It needs the vendor's COMGR.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_create_disassembly_info(
    isa_name: *const c_char,
    read_memory_callback: amd_comgr_read_callback_t,
    print_instruction_callback: amd_comgr_text_callback_t,
    print_address_annotation_callback: amd_comgr_address_callback_t,
    disassembly_info: *mut amd_comgr_disassembly_info_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `isa_name` is null or a C string.
        let isa_name = unsafe { text(isa_name, "isa_name") }?;
        // SAFETY: `disassembly_info` is null or writable.
        let out = unsafe { Out::new(disassembly_info) }?;
        let read = read_memory_callback.ok_or(Null("a callback"))?;
        let print = print_instruction_callback.ok_or(Null("a callback"))?;
        let annotate = print_address_annotation_callback.ok_or(Null("a callback"))?;
        let disassembler = Disassembler::new(isa_name, read, print, annotate)?;
        let handle = DISASSEMBLERS.insert(disassembler)?;
        out.set(handle)
    })
}

/// Frees a disassembler.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_destroy_disassembly_info(
    disassembly_info: amd_comgr_disassembly_info_t,
) -> amd_comgr_status_t {
    guard(|| DISASSEMBLERS.remove(disassembly_info))
}

/// Reads, prints and annotates one instruction through the callbacks, and stores its length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_disassemble_instruction(
    disassembly_info: amd_comgr_disassembly_info_t,
    address: u64,
    user_data: *mut c_void,
    size: *mut u64,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `size` is null or writable.
        let out = unsafe { Out::new(size) }?;
        let disassembler = DISASSEMBLERS.get(disassembly_info)?;
        // SAFETY: the callbacks accept `user_data`.
        let length = unsafe { disassembler.disassemble(address, user_data) }?;
        out.set(length)
    })
}

/// Makes a symbolizer from a copy of a code object. It needs the vendor's COMGR.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_create_symbolizer_info(
    code_object: amd_comgr_data_t,
    print_symbol_callback: amd_comgr_text_callback_t,
    symbolizer_info: *mut amd_comgr_symbolizer_info_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `symbolizer_info` is null or writable.
        let out = unsafe { Out::new(symbolizer_info) }?;
        let print = print_symbol_callback.ok_or(Null("a callback"))?;
        let shared = DATA.get(code_object)?;
        let symbolizer = Symbolizer::new(&shared.data, print)?;
        let handle = SYMBOLIZERS.insert(symbolizer)?;
        out.set(handle)
    })
}

/// Frees a symbolizer.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_destroy_symbolizer_info(
    symbolizer_info: amd_comgr_symbolizer_info_t,
) -> amd_comgr_status_t {
    guard(|| SYMBOLIZERS.remove(symbolizer_info))
}

/// Passes the name and source position at `address` to the callback. `user_data` may not be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_symbolize(
    symbolizer_info: amd_comgr_symbolizer_info_t,
    address: u64,
    is_code: bool,
    user_data: *mut c_void,
) -> amd_comgr_status_t {
    guard(|| {
        if user_data.is_null() {
            return Err(Null("user_data").into());
        }
        let symbolizer = SYMBOLIZERS.get(symbolizer_info)?;
        // SAFETY: the callback accepts `user_data`.
        unsafe { symbolizer.symbolize(address, is_code, user_data) }
    })
}
