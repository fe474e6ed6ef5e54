//! Replaces the bundles of an object file, where the sections can simply be laid out again.

use object::elf;

use super::packed::Packed;
use super::patches::Patched;
use super::records::{self, Relocation, Symbol};
use crate::Result;
use crate::format::elf_layout::ElfLayout;
use crate::format::elf_writer::{lay_out, sections_of};
use crate::storage::{self, Bytes};

/// `file` with `packed` as the content of the section at `index`.
pub fn replace(
    file: &Bytes,
    layout: ElfLayout,
    index: usize,
    packed: Packed,
) -> Result<Vec<Bytes>> {
    let patched = repoint(file, &layout, index, &packed)?;
    let mut parts = sections_of(file, &layout)?;
    for part in &mut parts {
        let may_be_patched = matches!(part.header.kind, elf::SHT_SYMTAB | elf::SHT_RELA);
        if may_be_patched && !part.content.is_empty() {
            part.content = storage::join(&patched.pieces(part.header.stored_range()))?;
        }
    }
    parts[index].content = storage::join(&packed.pieces)?;
    lay_out(file, layout, parts)
}

/// `file` with its symbols and relocations pointing at the new bundles.
fn repoint<'a>(
    file: &'a Bytes,
    layout: &ElfLayout,
    index: usize,
    packed: &Packed,
) -> Result<Patched<'a>> {
    records::check_relocation_kinds(layout)?;
    let symbols = records::all_symbols(file, layout)?;
    let mut patched = Patched::new(file);

    for symbol in symbols.iter().filter(|symbol| symbol.is_inside(index)) {
        let place = packed.place_of(symbol.address.value, symbol.address.at)?;
        patched.set_word(symbol.address.at, place.start);
        if symbol.size.value != 0 {
            patched.set_word(symbol.size.at, place.size);
        }
    }
    for symbol in symbols
        .iter()
        .filter(|symbol| symbol.is_section && symbol.section == index)
    {
        patched.set_word(symbol.address.at, 0);
    }
    for table in &layout.sections {
        if table.kind != elf::SHT_RELA {
            continue;
        }
        for relocation in records::relocations(file, table)? {
            if let Some(symbol) = symbols.get(relocation.symbol)
                && symbol.section == index
            {
                let addend = new_addend(&relocation, symbol, packed)?;
                patched.set_word(relocation.addend.at, addend);
            }
        }
    }
    Ok(patched)
}

/// A relocation points at its symbol plus its addend. Both the symbol and that target may have
/// moved, and the new addend is the distance between their new places.
fn new_addend(relocation: &Relocation, symbol: &Symbol, packed: &Packed) -> Result<u64> {
    let old_target = symbol.address.value.wrapping_add(relocation.addend.value);
    let target = packed.place_of(old_target, relocation.addend.at)?;
    if symbol.is_section {
        return Ok(target.start);
    }
    let base = packed.place_of(symbol.address.value, symbol.address.at)?;
    Ok(target.start.wrapping_sub(base.start))
}
