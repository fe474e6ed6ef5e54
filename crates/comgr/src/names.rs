//! The mangled names and the name expressions of an executable or of bitcode.
//!
//! A name expression is source text such as `scale<float>`, which hipRTC plants in a program so
//! that it can ask afterwards what the mangled name became.
//!
//! Each is asked for in two steps: a `populate` call reads them all, and later calls pick one.

use std::collections::HashMap;

use offloadkit_core::code_object::{Elf, SymbolTable};
use offloadkit_core::storage::{self, Bytes};
use parking_lot::Mutex;

use crate::vendor::{MangledNames, NameExpressions, SymbolForExpression};
use crate::worker;
use crate::{Data, DataKind, Error, Result};

/// What the `populate` calls have found.
#[derive(Default)]
pub(crate) struct Names {
    mangled: Mutex<Vec<Bytes>>,
    expressions: Mutex<Expressions>,
}

enum Expressions {
    /// An executable's: the mangled name for each expression.
    Listed(HashMap<Bytes, Bytes>),
    /// The vendor's library cannot list those of bitcode, and is asked for each.
    InVendor,
}

impl Default for Expressions {
    fn default() -> Self {
        Self::Listed(HashMap::new())
    }
}

impl Data {
    /// Reads the mangled names, and says how many there are.
    pub fn populate_mangled_names(&self) -> Result<usize> {
        let names = self.names();
        let content = self.content_with_names()?;
        let mangled = match self.kind {
            DataKind::Bitcode => {
                let names = worker::ask(MangledNames(self.snapshot()))?;
                names.into_iter().map(|name| name.0).collect()
            }
            _ => dynamic_symbol_names(&content)?,
        };
        let count = mangled.len();
        *names.mangled.lock() = mangled;
        Ok(count)
    }

    /// One of the names that [`Data::populate_mangled_names`] read.
    pub fn mangled_name(&self, index: usize) -> Result<Bytes> {
        self.content_with_names()?;
        let names = self.names();
        let name = names.mangled.lock().get(index).cloned();
        name.ok_or(Error::failed(c"there is no mangled name at that index"))
    }

    /// Reads the name expressions, and says how many there are.
    pub fn populate_name_expressions(&self) -> Result<usize> {
        let names = self.names();
        let content = self.content_with_names()?;
        if self.kind == DataKind::Bitcode {
            let count = worker::ask(NameExpressions(self.snapshot()))?;
            *names.expressions.lock() = Expressions::InVendor;
            return Ok(count);
        }

        let symbols = symbols_by_expression(&content)?;
        let count = symbols.len();
        *names.expressions.lock() = Expressions::Listed(symbols);
        Ok(count)
    }

    /// The mangled name for an expression that [`Data::populate_name_expressions`] read.
    pub fn symbol_for_expression(&self, expression: &[u8]) -> Result<Bytes> {
        let names = self.names();
        if let Expressions::Listed(symbols) = &*names.expressions.lock() {
            let symbol = symbols.get(expression).cloned();
            return symbol.ok_or(Error::invalid_argument(
                c"no such name expression has been read",
            ));
        }
        let job = SymbolForExpression {
            bitcode: self.snapshot(),
            expression: expression.into(),
        };
        Ok(worker::ask(job)?.0)
    }

    /// The content, if the data is of a kind that has names.
    fn content_with_names(&self) -> Result<Bytes> {
        match self.kind {
            DataKind::Bitcode | DataKind::Executable => self.required_content(),
            _ => Err(Error::invalid_argument(
                c"the data is neither BC nor an EXECUTABLE",
            )),
        }
    }
}

fn dynamic_symbol_names(executable: &Bytes) -> Result<Vec<Bytes>> {
    let elf = Elf::parse(executable).map_err(Error::invalid_argument_from)?;
    let symbols = elf
        .symbols(SymbolTable::Dynamic)
        .map_err(Error::invalid_argument_from)?;
    let mut names = Vec::new();
    for symbol in symbols {
        storage::push(&mut names, executable.slice_ref(symbol?.name))?;
    }
    Ok(names)
}

fn symbols_by_expression(executable: &Bytes) -> Result<HashMap<Bytes, Bytes>> {
    let mut symbols = HashMap::new();
    for expression in Elf::parse(executable)?.name_expressions()? {
        symbols
            .try_reserve(1)
            .map_err(offloadkit_core::Error::from)?;
        symbols.insert(
            executable.slice_ref(expression.text),
            executable.slice_ref(expression.symbol),
        );
    }
    Ok(symbols)
}
