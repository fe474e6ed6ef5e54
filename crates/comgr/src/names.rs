//! The mangled names and name expressions of an executable or of bitcode.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::abi::amd_comgr_data_kind_s::*;
use super::{Data, Failure, Result, require, vendor};
use offloadkit_core::code_object::{Elf, SymbolTable};
use offloadkit_core::storage::Bytes;

/// What the `populate` calls have found.
#[derive(Default)]
pub(crate) struct Names {
    mangled: Mutex<Vec<Bytes>>,
    expressions: Mutex<Expressions>,
}

enum Expressions {
    Native(HashMap<Bytes, Bytes>),
    /// The vendor's library cannot list them, so its data object is kept for the questions.
    Vendor(vendor::Data),
}

impl Default for Expressions {
    fn default() -> Self {
        Self::Native(HashMap::new())
    }
}

impl Data {
    pub fn populate_mangled_names(&self) -> Result<usize> {
        let (names, content) = (self.names(), self.named_content()?);
        let mangled = if self.kind == AMD_COMGR_DATA_KIND_BC {
            vendor::Data::copy_of(self)?.mangled_names()?
        } else {
            let symbols = Elf::parse(&content)
                .and_then(|elf| elf.symbols(SymbolTable::Dynamic))
                .map_err(Failure::invalid)?;
            symbols
                .map(|symbol| Ok(content.slice_ref(symbol?.name)))
                .collect::<Result<_>>()?
        };
        let count = mangled.len();
        *names.mangled.lock() = mangled;
        Ok(count)
    }

    pub fn mangled_name(&self, index: usize) -> Result<Bytes> {
        self.named_content()?;
        self.names()
            .mangled
            .lock()
            .get(index)
            .cloned()
            .ok_or_else(|| Failure::error("there is no mangled name at that index"))
    }

    pub fn populate_name_expressions(&self) -> Result<usize> {
        let (names, content) = (self.names(), self.named_content()?);
        let (count, expressions) = if self.kind == AMD_COMGR_DATA_KIND_BC {
            let data = vendor::Data::copy_of(self)?;
            (data.populate_name_expressions()?, Expressions::Vendor(data))
        } else {
            let pairs = Elf::parse(&content)?.name_expressions()?.into_iter();
            let map: HashMap<_, _> = pairs
                .map(|(text, symbol)| (content.slice_ref(text), content.slice_ref(symbol)))
                .collect();
            (map.len(), Expressions::Native(map))
        };
        *names.expressions.lock() = expressions;
        Ok(count)
    }

    pub fn symbol_for_expression(&self, expression: &[u8]) -> Result<Bytes> {
        match &*self.names().expressions.lock() {
            Expressions::Native(map) => {
                map.get(expression).cloned().ok_or(Failure::InvalidArgument)
            }
            Expressions::Vendor(data) => data.symbol_for_expression(expression),
        }
    }

    fn named_content(&self) -> Result<Bytes> {
        require(matches!(
            self.kind,
            AMD_COMGR_DATA_KIND_BC | AMD_COMGR_DATA_KIND_EXECUTABLE
        ))?;
        self.content().ok_or(Failure::InvalidArgument)
    }
}
