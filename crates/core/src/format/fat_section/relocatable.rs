//! The fat binary section of an object file, where sections can simply be laid out again.

use object::elf;

use super::patches::Patched;
use super::{Packed, records};
use crate::Result;
use crate::format::elf_layout::ElfLayout;
use crate::format::elf_writer::{lay_out, sections_of};
use crate::storage::{self, Bytes};

pub fn replace(
    file: &Bytes,
    layout: ElfLayout,
    index: usize,
    packed: Packed,
) -> Result<Vec<Bytes>> {
    records::check_relocation_kinds(&layout)?;
    let mut patched = Patched::new(file);
    let symbols = records::all_symbols(file, &layout)?;
    for symbol in symbols
        .iter()
        .filter(|symbol| symbol.section == index && !symbol.is_section)
    {
        let (start, length) = packed.moved(symbol.value, symbol.value_at)?;
        patched.set_word(symbol.value_at, start);
        patched.set_word(
            symbol.value_at + 8,
            if symbol.size == 0 { 0 } else { length },
        );
    }
    for section in layout
        .sections
        .iter()
        .filter(|section| section.kind == elf::SHT_RELA)
    {
        for relocation in records::relocations(file, section)? {
            if let Some(symbol) = symbols
                .get(relocation.symbol)
                .filter(|symbol| symbol.section == index)
            {
                let (target, _) = packed.moved(
                    symbol.value.wrapping_add(relocation.addend),
                    relocation.addend_at,
                )?;
                let base = if symbol.is_section {
                    0
                } else {
                    packed.moved(symbol.value, symbol.value_at)?.0
                };
                patched.set_word(relocation.addend_at, target.wrapping_sub(base));
            }
        }
    }
    let mut parts = sections_of(file, &layout)?;
    for (section, content) in parts.iter_mut().filter(|(section, content)| {
        matches!(section.kind, elf::SHT_SYMTAB | elf::SHT_RELA) && !content.is_empty()
    }) {
        *content = storage::join(&patched.pieces(section.offset..section.offset + section.size))?;
    }
    parts[index].1 = storage::join(&packed.pieces)?;
    lay_out(file, layout, parts)
}
