//! The exports that find a code object in a bundle, and tell its ISA and where its addresses lie.

use std::ffi::c_char;

use offloadkit_comgr::{Error, lookup_code_objects};

use super::abi::*;
use super::buffer::OutBuffer;
use super::guard;
use super::objects::DATA;
use crate::arguments::{Null, Out, array, text};

include!(concat!(env!("OUT_DIR"), "/versions/code_object.rs"));

/// Finds each ISA's code in a plain bundle or a code object. Offset and size are 0 where there is
/// none. Data from memory need only reach the end of the bundle's table. In a file slice, code that
/// ends past the slice gives `ERROR`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_lookup_code_object(
    data: amd_comgr_data_t,
    info_list: *mut amd_comgr_code_object_info_t,
    info_list_size: usize,
) -> amd_comgr_status_t {
    guard(|| {
        // COMGR refuses a null list even if it is empty.
        if info_list.is_null() {
            return Err(Null("info_list").into());
        }
        // SAFETY: `info_list` has `info_list_size` items.
        let queries = unsafe { array(info_list, info_list_size, "info_list") }?;
        let mut isa_names = Vec::new();
        for query in queries {
            // SAFETY: `isa` is null or a C string.
            let isa_name = unsafe { text(query.isa, "isa") }?;
            isa_names.push(isa_name.to_bytes());
        }

        let shared = DATA.get(data)?;
        let answers = lookup_code_objects(&shared.data, &isa_names)?;
        for (index, answer) in answers.into_iter().enumerate() {
            let place = answer.unwrap_or_default();
            // SAFETY: there is one answer for each item, and the list is writable.
            let query = unsafe { &mut *info_list.add(index) };
            query.offset = place.start as u64;
            query.size = place.len();
        }
        Ok(())
    })
}

/// Gets the ISA name of a relocatable or an executable. Unlike other getters, it stores the full
/// size even when it is given a buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_data_isa_name(
    data: amd_comgr_data_t,
    size: *mut usize,
    isa_name: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `size` is null or valid, and `isa_name` is null or has that size.
        let out = unsafe { OutBuffer::new(size, isa_name) }?;
        // SAFETY: `size` is null or writable.
        let size_out = unsafe { Out::new(size) }?;
        let shared = DATA.get(data)?;
        let name = shared.data.isa_name()?;
        out.set_text(name.as_bytes());
        size_out.set(name.len() + 1)
    })
}

/// Finds where a virtual address lies in an executable. `slice_size` is what remains of the
/// segment's stored part or, if `nobits`, of its zero-filled part.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_map_elf_virtual_address_to_code_object_offset(
    data: amd_comgr_data_t,
    elf_virtual_address: u64,
    code_object_offset: *mut u64,
    slice_size: *mut u64,
    nobits: *mut bool,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `code_object_offset` is null or writable.
        let offset_out = unsafe { Out::new(code_object_offset) }?;
        // SAFETY: `slice_size` is null or writable.
        let size_out = unsafe { Out::new(slice_size) }?;
        // SAFETY: `nobits` is null or writable.
        let nobits_out = unsafe { Out::new(nobits) }?;
        let shared = DATA.get(data)?;
        let range = shared.data.locate(elf_virtual_address)?;
        offset_out.set::<Error>(range.offset)?;
        size_out.set::<Error>(range.size)?;
        nobits_out.set(range.zero_filled)
    })
}
