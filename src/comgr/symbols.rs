//! The exports that list, find and describe a code object's ELF symbols.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use offloadkit_comgr::Result;

use super::abi::amd_comgr_symbol_info_s::*;
use super::abi::*;
use super::buffer::OutBuffer;
use super::convert::{Handle, enumerator, symbol_type};
use super::guard;
use super::objects::{DATA, SYMBOLS};
use crate::arguments::{Null, Out, text};

include!(concat!(env!("OUT_DIR"), "/versions/symbols.rs"));

/// Visits an executable's dynamic symbols, or a relocatable's static ones, whatever the callback
/// returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_iterate_symbols(
    data: amd_comgr_data_t,
    callback: amd_comgr_symbol_callback_t,
    user_data: *mut c_void,
) -> amd_comgr_status_t {
    guard(|| {
        let callback = callback.ok_or(Null("callback"))?;
        let shared = DATA.get(data)?;
        shared.data.for_each_symbol(|symbol| {
            let lent = SYMBOLS.lend(symbol)?;
            let handle = amd_comgr_symbol_t::from_number(lent.handle);
            // SAFETY: the callback accepts `user_data`.
            unsafe { callback(handle, user_data) };
            Ok(())
        })
    })
}

/// Finds the first symbol of that name, or gives `ERROR`. The result lasts as long as the data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_symbol_lookup(
    data: amd_comgr_data_t,
    name: *const c_char,
    symbol: *mut amd_comgr_symbol_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `name` is null or a C string.
        let name = unsafe { text(name, "name") }?;
        // SAFETY: `symbol` is null or writable.
        let out = unsafe { Out::new(symbol) }?;
        let shared = DATA.get(data)?;
        let found = shared.data.find_symbol(name.to_bytes())?;
        let handle = shared.keep_symbol(found)?;
        out.set(handle)
    })
}

/// Gets one attribute of a symbol. `value` points to the type that the attribute names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_symbol_get_info(
    symbol: amd_comgr_symbol_t,
    attribute: MaybeUninit<amd_comgr_symbol_info_t>,
    value: *mut c_void,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: C passes an integer.
        let attribute = unsafe { enumerator(attribute) }?;
        // SAFETY: `value` is null or has room for the attribute that is stored below.
        let out = unsafe { AttributeOut::new(value) }?;
        let symbol = SYMBOLS.get(symbol)?;
        match attribute {
            AMD_COMGR_SYMBOL_INFO_NAME_LENGTH => out.set(symbol.name.len() as u64),
            AMD_COMGR_SYMBOL_INFO_NAME => out.set_text(&symbol.name),
            AMD_COMGR_SYMBOL_INFO_TYPE => out.set(symbol_type(symbol.kind)),
            AMD_COMGR_SYMBOL_INFO_SIZE => out.set(symbol.size),
            AMD_COMGR_SYMBOL_INFO_IS_UNDEFINED => out.set(!symbol.defined),
            AMD_COMGR_SYMBOL_INFO_VALUE => out.set(symbol.value),
        }
    })
}

/// Where to store an attribute, whose type depends on which one was asked for.
struct AttributeOut(*mut c_void);

impl AttributeOut {
    /// # Safety
    /// `pointer` is null, or has room for whatever is then stored.
    unsafe fn new(pointer: *mut c_void) -> Result<Self, Null> {
        if pointer.is_null() {
            return Err(Null("value"));
        }
        Ok(Self(pointer))
    }

    fn set<T>(self, value: T) -> Result<()> {
        // SAFETY: promised to `new`.
        let out = unsafe { Out::new(self.0.cast()) }?;
        out.set(value)
    }

    /// Stores all of `text`, and a NUL.
    fn set_text(self, text: &[u8]) -> Result<()> {
        let mut size = text.len() + 1;
        // SAFETY: `size` outlives the answer, and `new` was promised that much room.
        let out = unsafe { OutBuffer::new(&mut size, self.0.cast()) }?;
        out.set_text(text);
        Ok(())
    }
}
