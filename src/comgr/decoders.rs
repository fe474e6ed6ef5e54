//! The disassembler and the symbolizer, both forwarded to the vendor's COMGR.

use std::ffi::{c_char, c_void};

use super::objects::{DISASSEMBLERS, SYMBOLIZERS, SharedData};
use super::{guard, valid};
use crate::arguments::{Out, text};
use offloadkit_comgr::abi::*;
use offloadkit_comgr::require;
use offloadkit_comgr::vendor::{Disassembler, Symbolizer};

include!(concat!(env!("OUT_DIR"), "/versions/decoders.rs"));

/// Needs the vendor's COMGR.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_create_disassembly_info(
    isa_name: *const c_char,
    read_memory_callback: amd_comgr_read_callback_t,
    print_instruction_callback: amd_comgr_text_callback_t,
    print_address_annotation_callback: amd_comgr_address_callback_t,
    disassembly_info: *mut amd_comgr_disassembly_info_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let (isa_name, out) = (text(isa_name, "isa_name")?, Out::new(disassembly_info)?);
        let disassembler = Disassembler::new(
            isa_name,
            read_memory_callback,
            print_instruction_callback,
            print_address_annotation_callback,
        )?;
        out.set(amd_comgr_disassembly_info_t {
            handle: DISASSEMBLERS.insert(disassembler)?,
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_destroy_disassembly_info(
    disassembly_info: amd_comgr_disassembly_info_t,
) -> amd_comgr_status_t {
    guard(|| require(DISASSEMBLERS.remove(disassembly_info.handle)))
}

/// Reads, prints and annotates one instruction through the callbacks, and stores its length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_disassemble_instruction(
    disassembly_info: amd_comgr_disassembly_info_t,
    address: u64,
    user_data: *mut c_void,
    size: *mut u64,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        Out::new(size)?.set(
            valid(DISASSEMBLERS.get(disassembly_info.handle))?.disassemble(address, user_data)?,
        )
    })
}

/// Needs the vendor's COMGR. The result does not depend on the data any more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_create_symbolizer_info(
    code_object: amd_comgr_data_t,
    print_symbol_callback: amd_comgr_text_callback_t,
    symbolizer_info: *mut amd_comgr_symbolizer_info_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let out = Out::new(symbolizer_info)?;
        let symbolizer =
            Symbolizer::new(&SharedData::get(code_object)?.data, print_symbol_callback)?;
        out.set(amd_comgr_symbolizer_info_t {
            handle: SYMBOLIZERS.insert(symbolizer)?,
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_destroy_symbolizer_info(
    symbolizer_info: amd_comgr_symbolizer_info_t,
) -> amd_comgr_status_t {
    guard(|| require(SYMBOLIZERS.remove(symbolizer_info.handle)))
}

/// Passes the name and source position at `address` to the callback. `user_data` may not be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_symbolize(
    symbolizer_info: amd_comgr_symbolizer_info_t,
    address: u64,
    is_code: bool,
    user_data: *mut c_void,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        require(!user_data.is_null())?;
        valid(SYMBOLIZERS.get(symbolizer_info.handle))?.symbolize(address, is_code, user_data)
    })
}
