//! COMGR's objects in the handle table, and the counting of references to data.

use std::any::Any;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::CStr;
use std::marker::PhantomData;
use std::sync::Arc;

use offloadkit_comgr::vendor::{Disassembler, Symbolizer};
use offloadkit_comgr::{ActionInfo, Data, DataSet, Error, Result, Symbol};
use parking_lot::Mutex;

use super::abi::*;
use super::convert::Handle;
use crate::handles::{Handles, Kind, Lent};

pub static DATA: Objects<amd_comgr_data_t, SharedData> =
    Objects::new(Kind::Data, c"the data handle is not valid");

pub static SETS: Objects<amd_comgr_data_set_t, Mutex<DataSet<SetReference>>> =
    Objects::new(Kind::DataSet, c"the data set handle is not valid");

pub static ACTION_INFOS: Objects<amd_comgr_action_info_t, Mutex<ActionInfo>> =
    Objects::new(Kind::ActionInfo, c"the action info handle is not valid");

pub static SYMBOLS: Objects<amd_comgr_symbol_t, Symbol> =
    Objects::new(Kind::ElfSymbol, c"the symbol handle is not valid");

pub static DISASSEMBLERS: Objects<amd_comgr_disassembly_info_t, Disassembler> =
    Objects::new(Kind::Disassembler, c"the disassembler handle is not valid");

pub static SYMBOLIZERS: Objects<amd_comgr_symbolizer_info_t, Symbolizer> =
    Objects::new(Kind::Symbolizer, c"the symbolizer handle is not valid");

/// The table's objects of type `T`, which C knows by handles of type `H`.
pub struct Objects<H, T> {
    table: Handles<T>,
    /// What the caller is told of a null, stale or made-up handle.
    refusal: &'static CStr,
    handle_type: PhantomData<H>,
}

impl<H: Handle, T: Any + Send + Sync> Objects<H, T> {
    const fn new(kind: Kind, refusal: &'static CStr) -> Self {
        Self {
            table: Handles::new(kind),
            refusal,
            handle_type: PhantomData,
        }
    }

    /// Gives the object a handle, which lasts until it is removed.
    pub fn insert(&self, object: impl Into<Arc<T>>) -> Result<H> {
        let number = self.table.insert(object)?;
        Ok(H::from_number(number))
    }

    /// Gives the object a handle, which lasts until the result is dropped.
    pub fn lend(&'static self, object: T) -> Result<Lent<T>> {
        Ok(self.table.lend(Arc::new(object))?)
    }

    /// The object, which stays alive even if another thread removes it meanwhile.
    pub fn get(&self, handle: H) -> Result<Arc<T>> {
        let object = self.table.get(handle.number());
        object.ok_or(Error::invalid_argument(self.refusal))
    }

    /// Ends the handle.
    pub fn remove(&self, handle: H) -> Result<()> {
        let was_valid = self.table.remove(handle.number());
        if !was_valid {
            return Err(Error::invalid_argument(self.refusal));
        }
        Ok(())
    }
}

/// A data object. It keeps one handle for life, which works while the program or any set has a
/// reference to it.
pub struct SharedData {
    pub data: Data,
    references: Mutex<References>,
    /// What look-ups have found. The API cannot free a symbol, so each lasts as long as its data.
    symbols: Mutex<HashMap<Symbol, Lent<Symbol>>>,
}

/// The two counts are apart, so that a release too many cannot take away a set's reference.
struct References {
    handle: amd_comgr_data_t,
    by_program: u64,
    by_sets: u64,
}

const ALREADY_RELEASED: Error = Error::invalid_argument(c"the data has already been released");

impl References {
    fn are_all_gone(&self) -> bool {
        self.by_program == 0 && self.by_sets == 0
    }

    fn end_handle_if_unused(&self) {
        if self.are_all_gone() {
            DATA.table.remove(self.handle.number());
        }
    }
}

impl SharedData {
    /// Drops one of the program's references.
    pub fn release(&self) -> Result<()> {
        let mut references = self.references.lock();
        if references.by_program == 0 {
            return Err(ALREADY_RELEASED);
        }
        references.by_program -= 1;
        references.end_handle_if_unused();
        Ok(())
    }

    /// A handle for `symbol` that lasts as long as this data. An equal symbol gets the same one.
    pub fn keep_symbol(&self, symbol: Symbol) -> Result<amd_comgr_symbol_t> {
        let mut symbols = self.symbols.lock();
        let lent = match symbols.entry(symbol) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let lent = SYMBOLS.lend(new.key().clone())?;
                new.insert(lent)
            }
        };
        Ok(amd_comgr_symbol_t::from_number(lent.handle))
    }
}

/// A counted reference to data, of the sort that a set holds.
pub struct SetReference(Arc<SharedData>);

impl SetReference {
    /// Puts new data in the table. The result is its only reference.
    pub fn to_new(data: Data) -> Result<Self> {
        let references = References {
            // The handle is not known until the data is in the table.
            handle: amd_comgr_data_t::from_number(0),
            by_program: 0,
            by_sets: 1,
        };
        let shared = Arc::new(SharedData {
            data,
            references: Mutex::new(references),
            symbols: Mutex::default(),
        });
        let handle = DATA.insert(Arc::clone(&shared))?;
        shared.references.lock().handle = handle;
        Ok(Self(shared))
    }

    /// Another reference to data that is in the table.
    pub fn to_existing(handle: amd_comgr_data_t) -> Result<Self> {
        let shared = DATA.get(handle)?;
        let mut references = shared.references.lock();
        // Another thread may have dropped the last reference since the look-up.
        if references.are_all_gone() {
            return Err(ALREADY_RELEASED);
        }
        references.by_sets += 1;
        drop(references);
        Ok(Self(shared))
    }

    /// Gives the program a reference of its own, which it must release.
    pub fn new_program_reference(&self) -> amd_comgr_data_t {
        let mut references = self.0.references.lock();
        references.by_program += 1;
        references.handle
    }
}

impl Clone for SetReference {
    fn clone(&self) -> Self {
        self.0.references.lock().by_sets += 1;
        Self(Arc::clone(&self.0))
    }
}

impl Drop for SetReference {
    fn drop(&mut self) {
        let mut references = self.0.references.lock();
        references.by_sets -= 1;
        references.end_handle_if_unused();
    }
}

impl AsRef<Data> for SetReference {
    fn as_ref(&self) -> &Data {
        &self.0.data
    }
}

#[cfg(test)]
mod tests {
    use offloadkit_comgr::DataKind;

    use super::*;

    fn new_data() -> SetReference {
        SetReference::to_new(Data::new(DataKind::Bytes)).unwrap()
    }

    #[test]
    fn a_handle_ends_with_the_last_reference() {
        let handle = new_data().new_program_reference();
        DATA.get(handle).unwrap().release().unwrap();
        assert!(DATA.get(handle).is_err());
    }

    #[test]
    fn a_release_too_many_leaves_a_sets_reference_alone() {
        let in_set = new_data();
        let handle = in_set.new_program_reference();
        DATA.get(handle).unwrap().release().unwrap();
        assert!(DATA.get(handle).unwrap().release().is_err());
        assert!(DATA.get(handle).is_ok());
    }
}
