//! What can be asked of data that holds a code object: its ISA, metadata, symbols and addresses.
//!
//! COMGR answers unreadable content with `INVALID_ARGUMENT` in some calls and with `ERROR` in
//! others. Each function here does as its counterpart does.

use offloadkit_core::code_object::metadata::Document;
use offloadkit_core::code_object::{self, Elf, FileRange, SymbolTable, demangle};
use offloadkit_core::storage::{self, Bytes};

use crate::vendor::IsaName;
use crate::worker;
use crate::{Data, DataKind, Error, Result};

const UNKNOWN_PROCESSOR: Error =
    Error::invalid_argument(c"the code object is for an unknown processor");
const NOT_A_CODE_OBJECT: Error =
    Error::invalid_argument(c"the data is neither a RELOCATABLE nor an EXECUTABLE");

/// An ELF symbol that borrows nothing, so that it can be kept behind a handle.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// The name, without a NUL.
    pub name: Bytes,
    /// The ELF type, such as `STT_FUNC`.
    pub kind: u8,
    /// Usually its address.
    pub value: u64,
    /// In bytes.
    pub size: u64,
    /// False if the code object only refers to it.
    pub defined: bool,
}

impl Symbol {
    fn new(name: Bytes, symbol: &code_object::Symbol<'_>) -> Self {
        Self {
            name,
            kind: symbol.kind,
            value: symbol.value,
            size: symbol.size,
            defined: symbol.defined,
        }
    }
}

impl Data {
    /// The ISA that a relocatable or an executable is for.
    pub fn isa_name(&self) -> Result<String> {
        if !matches!(self.kind, DataKind::Relocatable | DataKind::Executable) {
            return Err(NOT_A_CODE_OBJECT);
        }
        let content = self.required_content()?;
        let elf = Elf::parse(&content).map_err(Error::invalid_argument_from)?;
        let target = elf.target().map_err(Error::invalid_argument_from)?;
        if target.known_processor().is_none() {
            let name = worker::ask(IsaName(self.snapshot()));
            return name.map_err(|_| UNKNOWN_PROCESSOR);
        }
        Ok(elf.isa_name()?)
    }

    /// The merged metadata notes, whatever kind the data is said to be.
    pub fn metadata(&self) -> Result<Document> {
        let content = self.required_content()?;
        let elf = Elf::parse(&content).map_err(Error::invalid_argument_from)?;
        elf.metadata().map_err(Error::invalid_argument_from)
    }

    /// Calls `visit` with each symbol, until that fails.
    pub fn for_each_symbol(&self, mut visit: impl FnMut(Symbol) -> Result<()>) -> Result<()> {
        let table = self.symbol_table()?;
        let content = self.required_content()?;
        for symbol in Elf::parse(&content)?.symbols(table)? {
            let symbol = symbol?;
            let name = content.slice_ref(symbol.name);
            visit(Symbol::new(name, &symbol))?;
        }
        Ok(())
    }

    /// The first symbol of that name.
    pub fn find_symbol(&self, name: &[u8]) -> Result<Symbol> {
        let table = self.symbol_table()?;
        let content = self.required_content()?;
        for symbol in Elf::parse(&content)?.symbols(table)? {
            let symbol = symbol?;
            if symbol.name == name {
                // A view of the content would keep all of it alive after it has been replaced.
                let name = storage::copy(name)?;
                return Ok(Symbol::new(name, &symbol));
            }
        }
        Err(Error::failed(c"the code object has no symbol of that name"))
    }

    /// Where in an executable's content the byte at a virtual address is.
    pub fn locate(&self, address: u64) -> Result<FileRange> {
        if self.kind != DataKind::Executable {
            return Err(Error::invalid_argument(c"the data is not an EXECUTABLE"));
        }
        let content = self.required_content()?;
        let elf = Elf::parse(&content)?;
        if !elf.is_hsa_executable() {
            return Err(Error::failed(
                c"the data is not a linked HSA code object of version 4 or later",
            ));
        }
        let range = elf.locate(address)?;
        range.ok_or(Error::invalid_argument(c"no segment holds that address"))
    }

    /// New data with the readable form of the symbol name that this data holds.
    ///
    /// What is not a mangled name is passed on unchanged.
    pub fn demangled(&self) -> Result<Self> {
        if self.kind != DataKind::Bytes {
            return Err(Error::invalid_argument(c"the data is not of kind BYTES"));
        }
        let name = self.required_content()?;
        let readable = demangle(&name).map_or(name, Bytes::from);
        let result = Self::new(DataKind::Bytes);
        result.set_content(readable);
        Ok(result)
    }

    /// COMGR picks the table by the data's kind, and not by its content.
    fn symbol_table(&self) -> Result<SymbolTable> {
        match self.kind {
            DataKind::Relocatable => Ok(SymbolTable::Static),
            DataKind::Executable => Ok(SymbolTable::Dynamic),
            _ => Err(NOT_A_CODE_OBJECT),
        }
    }
}
