//! Symbol tables, and the name expressions that hipRTC plants in them.

use std::collections::HashMap;

use object::elf;
use object::read::elf::{Rela, SectionHeader, Sym};

use super::Elf;
use crate::text::until_nul;
use crate::{Error, ErrorKind, Result, storage};

/// Part of the name of each symbol that marks a name expression.
const NAME_EXPRESSION_MARK: &[u8] = b"__amdgcn_name_expr_";
const POINTER_SIZE: u64 = 8;

/// One of an ELF file's two symbol tables.
#[derive(Clone, Copy)]
pub enum SymbolTable {
    /// `.symtab`, which a linker reads.
    Static,
    /// `.dynsym`, which a loader reads.
    Dynamic,
}

/// One line of a symbol table.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    /// As stored, and so perhaps mangled. A section's symbol stores none, and has the section's.
    pub name: &'a [u8],
    /// An `STT_*` value.
    pub kind: u8,
    /// Its address, or in an object file its offset in its section.
    pub value: u64,
    /// In bytes.
    pub size: u64,
    /// Whether this file defines it, and does not merely refer to it.
    pub defined: bool,
    /// Whether its value is a plain number, which lies in no section.
    pub absolute: bool,
}

/// A C++ expression that was given to `hiprtcAddNameExpression`, and what it turned out to name.
pub struct NameExpression<'a> {
    /// Such as `scale<float>`.
    pub text: &'a [u8],
    /// The mangled name of the kernel or variable.
    pub symbol: &'a [u8],
}

impl<'a> Elf<'a> {
    /// The table in order, without its null entry.
    pub fn symbols(
        &self,
        table: SymbolTable,
    ) -> Result<impl Iterator<Item = Result<Symbol<'a>>> + use<'a>> {
        let section_type = match table {
            SymbolTable::Static => elf::SHT_SYMTAB,
            SymbolTable::Dynamic => elf::SHT_DYNSYM,
        };
        let order = self.order;
        let sections = self.sections()?;
        let table = sections.symbols(order, self.bytes, section_type)?;
        let section_name = move |symbol, index| {
            let section_index = table.symbol_section(order, symbol, index).ok()??;
            let section = sections.section(section_index).ok()?;
            sections.section_name(order, section).ok()
        };
        Ok(table.enumerate().skip(1).map(move |(index, symbol)| {
            let mut name = table.symbol_name(order, symbol)?;
            if name.is_empty() && symbol.st_type() == elf::STT_SECTION {
                name = section_name(symbol, index).unwrap_or(name);
            }
            Ok(Symbol {
                name,
                kind: symbol.st_type(),
                value: symbol.st_value(order),
                size: symbol.st_size(order),
                defined: !symbol.is_undefined(order),
                absolute: symbol.is_absolute(order),
            })
        }))
    }

    /// The name expressions of a code object that hipRTC compiled.
    ///
    /// For each, hipRTC defines a marker: an array of two pointers, to the text and to what it names.
    pub fn name_expressions(&self) -> Result<Vec<NameExpression<'a>>> {
        let symbols = storage::collect(self.symbols(SymbolTable::Dynamic)?)?;
        let pointers = self.relocated_pointers(&symbols)?;
        let mut names_by_address = HashMap::new();
        names_by_address.try_reserve(symbols.len())?;
        names_by_address.extend(symbols.iter().map(|symbol| (symbol.value, symbol.name)));

        let read_marker = |address: u64| {
            let text_address = pointers.get(&address)?;
            let named_address = pointers.get(&address.checked_add(POINTER_SIZE)?)?;
            Some(NameExpression {
                text: self.string_at(*text_address)?,
                symbol: names_by_address.get(named_address)?,
            })
        };
        let mut expressions = Vec::new();
        for marker in symbols.iter().filter(|symbol| is_marker(symbol)) {
            let Some(expression) = read_marker(marker.value) else {
                let cause = "a name expression has no relocations";
                return Err(Error::new(ErrorKind::Malformed, cause));
            };
            storage::push(&mut expressions, expression)?;
        }
        Ok(expressions)
    }

    /// The value that a loader would give each pointer, by the pointer's own address.
    fn relocated_pointers(&self, dynamic_symbols: &[Symbol]) -> Result<HashMap<u64, u64>> {
        const IS_MIPS64EL: bool = false;
        let mut pointers = HashMap::new();
        let Some((_, section)) = self.sections()?.section_by_name(self.order, b".rela.dyn") else {
            return Ok(pointers);
        };
        let Some((relocations, _)) = section.rela(self.order, self.bytes)? else {
            return Ok(pointers);
        };
        pointers.try_reserve(relocations.len())?;
        for relocation in relocations {
            // Index 0 is the null entry, which `dynamic_symbols` lacks. The addend then stands alone.
            let symbol = match relocation.r_sym(self.order, IS_MIPS64EL) {
                0 => None,
                index => dynamic_symbols.get(index as usize - 1),
            };
            let base = symbol.map_or(0, |symbol| symbol.value);
            let value = base.wrapping_add_signed(relocation.r_addend(self.order));
            pointers.insert(relocation.r_offset(self.order), value);
        }
        Ok(pointers)
    }

    /// The C string at a loaded address.
    fn string_at(&self, address: u64) -> Option<&'a [u8]> {
        let Ok(Some(range)) = self.locate(address) else {
            return None;
        };
        let rest = self.bytes.get(range.offset as usize..)?;
        Some(until_nul(rest))
    }
}

fn is_marker(symbol: &Symbol) -> bool {
    memchr::memmem::find(symbol.name, NAME_EXPRESSION_MARK).is_some()
}
