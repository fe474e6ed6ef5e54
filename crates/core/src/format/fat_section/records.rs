//! Symbols, relocations and words of a little-endian 64-bit ELF file, each with the file offset of its fields.

use object::elf::{self, Rela64, Sym64};
use object::{LittleEndian as LE, Pod, pod};

use crate::format::elf_layout::{ElfLayout, Section};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Symbol {
    /// Where `value` is stored; `size` follows it.
    pub value_at: u64,
    pub value: u64,
    pub size: u64,
    pub section: usize,
    pub is_section: bool,
}

pub struct Relocation {
    pub addend_at: u64,
    pub addend: u64,
    pub address: u64,
    pub kind: u32,
    pub symbol: usize,
}

/// A section's records, each with its file offset.
pub fn table<'a, T: Pod>(
    file: &'a [u8],
    section: &Section,
) -> Result<impl Iterator<Item = (u64, &'a T)> + use<'a, T>> {
    let records = pod::slice_from_all_bytes::<T>(section.content(file)?);
    let records = records.map_err(|()| {
        Error::malformed(
            section.offset,
            "a table's size is no multiple of its records'",
        )
    })?;
    Ok((section.offset..).step_by(size_of::<T>()).zip(records))
}

pub fn symbols(file: &[u8], section: &Section) -> Result<Vec<Symbol>> {
    let symbol = |(at, symbol): (u64, &Sym64<LE>)| Symbol {
        value_at: at + 8,
        value: symbol.st_value.get(LE),
        size: symbol.st_size.get(LE),
        section: symbol.st_shndx.get(LE).into(),
        is_section: symbol.st_type() == elf::STT_SECTION,
    };
    Ok(table(file, section)?.map(symbol).collect())
}

/// The symbols of both tables.
pub fn all_symbols(file: &[u8], layout: &ElfLayout) -> Result<Vec<Symbol>> {
    if layout.sections.len() >= elf::SHN_LORESERVE.into() {
        return Err(Error::unsupported(
            "the file has too many sections for its symbols to be followed",
        ));
    }
    let first = |kind: u32| layout.sections.iter().find(|section| section.kind == kind);
    let tables = [elf::SHT_DYNSYM, elf::SHT_SYMTAB]
        .into_iter()
        .filter_map(first);
    Ok(tables
        .map(|table| symbols(file, table))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

pub fn relocations<'a>(
    file: &'a [u8],
    section: &Section,
) -> Result<impl Iterator<Item = Relocation> + use<'a>> {
    Ok(
        table(file, section)?.map(|(at, record): (u64, &Rela64<LE>)| Relocation {
            addend_at: at + 16,
            addend: record.r_addend.get(LE) as u64,
            address: record.r_offset.get(LE),
            kind: record.r_type(LE, false),
            symbol: record.r_sym(LE, false) as usize,
        }),
    )
}

/// Relocations that keep their addends elsewhere, or are packed, could hide a pointer from us.
pub fn check_relocation_kinds(layout: &ElfLayout) -> Result<()> {
    const ANDROID: std::ops::RangeInclusive<u32> = 0x6000_0001..=0x6000_0002;
    const COMPACT: u32 = 0x4000_0014;
    match layout
        .sections
        .iter()
        .find(|it| [elf::SHT_REL, COMPACT].contains(&it.kind) || ANDROID.contains(&it.kind))
    {
        Some(section) => Err(Error::unsupported(
            "the file has relocations in a form other than RELA and RELR",
        )
        .at(section.offset)),
        None => Ok(()),
    }
}
