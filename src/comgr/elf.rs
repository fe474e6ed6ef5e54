//! A code object's ISA, symbols, names and addresses.

use std::collections::hash_map::Entry;
use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::objects::{Member, OwnedSymbol, SYMBOLS, SharedData};
use super::{Getter, enumerator, guard, valid};
use crate::arguments::{Enumeration, Out, text};
use offloadkit_comgr::abi::{amd_comgr_data_kind_s::*, amd_comgr_symbol_info_s::*, *};
use offloadkit_comgr::{Data, Failure, Result, require};
use offloadkit_core::code_object::{Elf, Symbol, SymbolTable, demangle};
use offloadkit_core::storage::{self, Bytes};

include!(concat!(env!("OUT_DIR"), "/versions/elf.rs"));

/// The content of relocatable or executable data, and the symbol table that its kind implies.
fn code_object(data: &Data) -> Result<(Bytes, SymbolTable)> {
    let table = match data.kind {
        AMD_COMGR_DATA_KIND_RELOCATABLE => SymbolTable::Static,
        AMD_COMGR_DATA_KIND_EXECUTABLE => SymbolTable::Dynamic,
        _ => return Err(Failure::InvalidArgument),
    };
    Ok((valid(data.content())?, table))
}

fn symbols(
    content: &[u8],
    table: SymbolTable,
) -> Result<impl Iterator<Item = offloadkit_core::Result<Symbol<'_>>>> {
    Ok(Elf::parse(content)?.symbols(table)?)
}

/// Unlike other getters, it always stores the full size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_data_isa_name(
    data: amd_comgr_data_t,
    size: *mut usize,
    isa_name: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let (getter, (content, _)) = (
            Getter::new(size, isa_name)?,
            code_object(&SharedData::get(data)?.data)?,
        );
        let elf = Elf::parse(&content).map_err(Failure::invalid)?;
        require(
            elf.target()
                .is_ok_and(|target| target.known_processor().is_some()),
        )?;
        let name = elf.isa_name()?;
        getter.text(name.as_bytes())?;
        Out::new(size)?.set(name.len() + 1)
    })
}

/// Visits an executable's dynamic symbols, or a relocatable's static ones, whatever the callback returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_iterate_symbols(
    data: amd_comgr_data_t,
    callback: amd_comgr_symbol_callback_t,
    user_data: *mut c_void,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let (callback, (content, table)) =
            (valid(callback)?, code_object(&SharedData::get(data)?.data)?);
        for symbol in symbols(&content, table)? {
            let symbol = symbol?;
            let lent = SYMBOLS.lend(Arc::new(OwnedSymbol::new(
                content.slice_ref(symbol.name),
                symbol,
            )))?;
            callback(
                amd_comgr_symbol_t {
                    handle: lent.handle,
                },
                user_data,
            );
        }
        Ok(())
    })
}

/// Finds the first symbol of that name, or gives `ERROR`. The result lasts as long as the data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_symbol_lookup(
    data: amd_comgr_data_t,
    name: *const c_char,
    symbol: *mut amd_comgr_symbol_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let (shared, name, out) = (
            SharedData::get(data)?,
            text(name, "name")?.to_bytes(),
            Out::new(symbol)?,
        );
        let (content, table) = code_object(&shared.data)?;
        let found = symbols(&content, table)?
            .find(|symbol| symbol.as_ref().map_or(true, |symbol| symbol.name == name));
        let found = OwnedSymbol::new(storage::copy(name)?, found.ok_or(Failure::Absent)??);
        let handle = match shared.symbols.lock().entry(found.clone()) {
            Entry::Occupied(known) => known.get().handle,
            Entry::Vacant(new) => new.insert(SYMBOLS.lend(found.into())?).handle,
        };
        out.set(amd_comgr_symbol_t { handle })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_symbol_get_info(
    symbol: amd_comgr_symbol_t,
    attribute: MaybeUninit<amd_comgr_symbol_info_t>,
    value: *mut c_void,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let symbol = valid(SYMBOLS.get(symbol.handle))?;
        match enumerator(attribute)? {
            AMD_COMGR_SYMBOL_INFO_NAME_LENGTH => {
                Out::new(value.cast())?.set(symbol.name.len() as u64)
            }
            AMD_COMGR_SYMBOL_INFO_NAME => {
                require(!value.is_null())?;
                Getter::new(&mut (symbol.name.len() + 1), value.cast())?.text(&symbol.name)
            }
            AMD_COMGR_SYMBOL_INFO_TYPE => {
                let kind = amd_comgr_symbol_type_t::from_integer(symbol.kind.into());
                Out::new(value.cast())?
                    .set(kind.unwrap_or(amd_comgr_symbol_type_t::AMD_COMGR_SYMBOL_TYPE_UNKNOWN))
            }
            AMD_COMGR_SYMBOL_INFO_SIZE => Out::new(value.cast())?.set(symbol.size),
            AMD_COMGR_SYMBOL_INFO_IS_UNDEFINED => Out::new(value.cast())?.set(!symbol.defined),
            AMD_COMGR_SYMBOL_INFO_VALUE => Out::new(value.cast())?.set(symbol.value),
        }
    })
}

/// Both are `BYTES` with no NUL. What is not a mangled name is copied unchanged. Release the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_demangle_symbol_name(
    mangled_symbol_name: amd_comgr_data_t,
    demangled_symbol_name: *mut amd_comgr_data_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let (shared, out) = (
            SharedData::get(mangled_symbol_name)?,
            Out::new(demangled_symbol_name)?,
        );
        require(shared.data.kind == AMD_COMGR_DATA_KIND_BYTES)?;
        let (name, result) = (
            valid(shared.data.content())?,
            Data::new(AMD_COMGR_DATA_KIND_BYTES),
        );
        result.set_content(demangle(&name).map_or(name, Bytes::from));
        out.set(Member::create(result)?.hand_out())
    })
}

/// Lists an executable's or bitcode's names, for `amd_comgr_get_mangled_name`. Bitcode needs the vendor's COMGR.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_populate_mangled_names(
    data: amd_comgr_data_t,
    count: *mut usize,
) -> amd_comgr_status_t {
    guard(|| unsafe { Out::new(count)?.set(SharedData::get(data)?.data.populate_mangled_names()?) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_mangled_name(
    data: amd_comgr_data_t,
    index: usize,
    size: *mut usize,
    mangled_name: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        Getter::new(size, mangled_name)?.text(&SharedData::get(data)?.data.mangled_name(index)?)
    })
}

/// Reads the name expressions that hipRTC planted in an executable or bitcode. Bitcode needs the vendor's COMGR.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_populate_name_expression_map(
    data: amd_comgr_data_t,
    count: *mut usize,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        Out::new(count)?.set(SharedData::get(data)?.data.populate_name_expressions()?)
    })
}

/// Gives the mangled name of what an expression such as `scale<float>` stands for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_map_name_expression_to_symbol_name(
    data: amd_comgr_data_t,
    size: *mut usize,
    name_expression: *mut c_char,
    symbol_name: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let expression = text(name_expression, "name_expression")?.to_bytes();
        Getter::new(size, symbol_name)?.text(
            &SharedData::get(data)?
                .data
                .symbol_for_expression(expression)?,
        )
    })
}

/// `slice_size` is what remains of the segment's stored part or, if `nobits`, of its zero-filled part.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_map_elf_virtual_address_to_code_object_offset(
    data: amd_comgr_data_t,
    elf_virtual_address: u64,
    code_object_offset: *mut u64,
    slice_size: *mut u64,
    nobits: *mut bool,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let (offset, size, nobits) = (
            Out::new(code_object_offset)?,
            Out::new(slice_size)?,
            Out::new(nobits)?,
        );
        let shared = SharedData::get(data)?;
        require(shared.data.kind == AMD_COMGR_DATA_KIND_EXECUTABLE)?;
        let content = valid(shared.data.content())?;
        let elf = Elf::parse(&content)?;
        if !elf.is_hsa_executable() {
            return Err(Failure::error(
                "the data is not a linked HSA code object of version 4 or later",
            ));
        }
        let range = valid(elf.locate(elf_virtual_address)?)?;
        offset
            .set(range.offset)
            .and(size.set(range.size))
            .and(nobits.set(range.zero_filled))
    })
}
