//! Symbol tables, and the name expressions that hipRTC plants in them.

use std::collections::HashMap;

use object::elf;
use object::read::elf::{Rela, SectionHeader, Sym};

use super::Elf;
use crate::text::until_nul;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub enum SymbolTable {
    Static,
    Dynamic,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    /// An `STT_*` value.
    pub kind: u8,
    pub value: u64,
    pub size: u64,
    pub defined: bool,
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
        let table = self.sections()?.symbols(order, self.bytes, section_type)?;
        Ok(table.iter().skip(1).map(move |symbol| {
            Ok(Symbol {
                name: table.symbol_name(order, symbol)?,
                kind: symbol.st_type(),
                value: symbol.st_value(order),
                size: symbol.st_size(order),
                defined: !symbol.is_undefined(order),
            })
        }))
    }

    /// Each expression's text, with the symbol of the entity that it names.
    ///
    /// A marker symbol holds two pointers, to the text and to the entity; their values are relocation addends.
    pub fn name_expressions(&self) -> Result<Vec<(&'a [u8], &'a [u8])>> {
        let symbols: Vec<Symbol> = self.symbols(SymbolTable::Dynamic)?.collect::<Result<_>>()?;
        let names: HashMap<u64, &[u8]> = symbols
            .iter()
            .map(|symbol| (symbol.value, symbol.name))
            .collect();
        let mut pointers = HashMap::new();
        if let Some((_, section)) = self.sections()?.section_by_name(self.order, b".rela.dyn") {
            for relocation in section
                .rela(self.order, self.bytes)?
                .map_or(&[][..], |(list, _)| list)
            {
                let base = (relocation.r_sym(self.order, false) as usize).checked_sub(1);
                let base = base
                    .and_then(|index| symbols.get(index))
                    .map_or(0, |symbol| symbol.value);
                pointers.insert(
                    relocation.r_offset(self.order),
                    base.wrapping_add_signed(relocation.r_addend(self.order)),
                );
            }
        }
        let resolve = |marker: &Symbol| {
            let text = self.locate(*pointers.get(&marker.value)?).ok()??;
            let entity = names.get(pointers.get(&marker.value.checked_add(8)?)?)?;
            Some((until_nul(self.bytes.get(text.offset as usize..)?), *entity))
        };
        (symbols
            .iter()
            .filter(|symbol| memchr::memmem::find(symbol.name, b"__amdgcn_name_expr_").is_some()))
        .map(|marker| {
            resolve(marker)
                .ok_or_else(|| Error::malformed(0, "a name expression has no relocations"))
        })
        .collect()
    }
}
