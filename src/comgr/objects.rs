//! COMGR's objects in the handle table, and the counting of references to data.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::valid;
use crate::handles::{Handles, Kind, Lent};
use offloadkit_comgr::abi::amd_comgr_data_t;
use offloadkit_comgr::vendor::{Disassembler, Symbolizer};
use offloadkit_comgr::{ActionInfo, Data, DataSet, Result, require};
use offloadkit_core::code_object::Symbol;
use offloadkit_core::code_object::metadata::Document;
use offloadkit_core::storage::Bytes;

static DATA: Handles<SharedData> = Handles::new(Kind::Data);
pub static SETS: Handles<Mutex<DataSet<Member>>> = Handles::new(Kind::DataSet);
pub static ACTION_INFOS: Handles<Mutex<ActionInfo>> = Handles::new(Kind::ActionInfo);
pub static NODES: Handles<Document> = Handles::new(Kind::MetadataNode);
pub static SYMBOLS: Handles<OwnedSymbol> = Handles::new(Kind::ElfSymbol);
pub static DISASSEMBLERS: Handles<Disassembler> = Handles::new(Kind::Disassembler);
pub static SYMBOLIZERS: Handles<Symbolizer> = Handles::new(Kind::Symbolizer);

/// Data keeps one handle for life, which works while the program or any set has a reference.
pub struct SharedData {
    pub data: Data,
    references: Mutex<References>,
    /// What `symbol_lookup` has found. The API cannot free a symbol, so each lasts as long as its data.
    pub symbols: Mutex<HashMap<OwnedSymbol, Lent<OwnedSymbol>>>,
}

/// Counted apart, so that a release too many is refused and cannot take a set's reference.
#[derive(Default)]
struct References {
    handle: u64,
    by_program: u64,
    by_sets: u64,
}

/// A set's reference.
pub struct Member(Arc<SharedData>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct OwnedSymbol {
    pub name: Bytes,
    pub kind: u8,
    pub value: u64,
    pub size: u64,
    pub defined: bool,
}

impl OwnedSymbol {
    pub fn new(
        name: Bytes,
        Symbol {
            kind,
            value,
            size,
            defined,
            ..
        }: Symbol<'_>,
    ) -> Self {
        Self {
            name,
            kind,
            value,
            size,
            defined,
        }
    }
}

impl SharedData {
    pub fn get(handle: amd_comgr_data_t) -> Result<Arc<Self>> {
        valid(DATA.get(handle.handle))
    }

    pub fn release(&self) -> Result<()> {
        let mut references = self.references.lock();
        references.by_program = valid(references.by_program.checked_sub(1))?;
        references.end_if_last();
        Ok(())
    }
}

impl References {
    fn end_if_last(&self) {
        if self.by_program + self.by_sets == 0 {
            DATA.remove(self.handle);
        }
    }
}

impl Member {
    pub fn create(data: Data) -> Result<Self> {
        let shared = Arc::new(SharedData {
            data,
            references: Mutex::default(),
            symbols: Mutex::default(),
        });
        *shared.references.lock() = References {
            handle: DATA.insert(Arc::clone(&shared))?,
            by_program: 0,
            by_sets: 1,
        };
        Ok(Self(shared))
    }

    pub fn of(handle: amd_comgr_data_t) -> Result<Self> {
        let shared = SharedData::get(handle)?;
        let mut references = shared.references.lock();
        require(references.by_program + references.by_sets > 0)?;
        references.by_sets += 1;
        drop(references);
        Ok(Self(shared))
    }

    /// Gives the program a reference of its own.
    pub fn hand_out(&self) -> amd_comgr_data_t {
        let mut references = self.0.references.lock();
        references.by_program += 1;
        amd_comgr_data_t {
            handle: references.handle,
        }
    }
}

impl Clone for Member {
    fn clone(&self) -> Self {
        self.0.references.lock().by_sets += 1;
        Self(Arc::clone(&self.0))
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let mut references = self.0.references.lock();
        references.by_sets -= 1;
        references.end_if_last();
    }
}

impl AsRef<Data> for Member {
    fn as_ref(&self) -> &Data {
        &self.0.data
    }
}
