//! The symbols and relocations of a 64-bit little-endian ELF file, with the file offsets needed to patch them.

use std::mem::offset_of;

use object::elf::{self, Rela64, Sym64};
use object::{LittleEndian as LE, Pod, pod};

use crate::format::elf_layout::{ElfLayout, Section};
use crate::{Error, Result};

const SHT_ANDROID_REL: u32 = 0x6000_0001;
const SHT_ANDROID_RELA: u32 = 0x6000_0002;
/// Relocation tables that are packed, or that keep their addends elsewhere.
const UNREAD_RELOCATION_KINDS: [u32; 4] = [
    elf::SHT_REL,
    elf::SHT_CREL,
    SHT_ANDROID_REL,
    SHT_ANDROID_RELA,
];

/// A 64-bit field of a record.
#[derive(Clone, Copy)]
pub struct Field {
    /// Its file offset.
    pub at: u64,
    pub value: u64,
}

#[derive(Clone, Copy)]
pub struct Symbol {
    /// In a linked file its address; in an object file its offset in its section.
    pub address: Field,
    pub size: Field,
    /// The index of the section that it lies in.
    pub section: usize,
    /// Whether it stands for that section as a whole, rather than for something in it.
    /// So does the `$d` with which Arm's assembler says that what follows is data.
    pub is_section: bool,
}

impl Symbol {
    /// Whether it names something inside the section with this index.
    pub fn is_inside(&self, section: usize) -> bool {
        self.section == section && !self.is_section
    }
}

pub struct Relocation {
    /// The place that it changes.
    pub address: u64,
    /// One of the processor's `R_` constants.
    pub kind: u32,
    /// The index of its symbol.
    pub symbol: usize,
    pub addend: Field,
}

/// An on-disk struct, and its file offset.
pub struct Stored<'a, T> {
    pub record: &'a T,
    offset: u64,
}

impl<T> Stored<'_, T> {
    /// The field that lies `offset` bytes into the record, and holds `value`.
    pub fn field(&self, offset: usize, value: u64) -> Field {
        let at = self.offset + offset as u64;
        Field { at, value }
    }
}

/// The records of a section that is a table of them.
pub fn table<'a, T: Pod>(file: &'a [u8], section: &Section) -> Result<&'a [T]> {
    pod::slice_from_all_bytes(section.content(file)?).map_err(|()| {
        let cause = "a table's size is no multiple of its records'";
        Error::malformed(section.offset, cause)
    })
}

/// The same, each with its file offset.
pub fn stored<'a, T: Pod>(
    file: &'a [u8],
    section: &Section,
) -> Result<impl Iterator<Item = Stored<'a, T>> + use<'a, T>> {
    let offsets = (section.offset..).step_by(size_of::<T>());
    let records = table(file, section)?.iter().zip(offsets);
    Ok(records.map(|(record, offset)| Stored { record, offset }))
}

/// The symbols of one table.
pub fn symbols(file: &[u8], layout: &ElfLayout, table: &Section) -> Result<Vec<Symbol>> {
    let names = layout
        .sections
        .get(table.link as usize)
        .and_then(|names| names.content(file).ok());
    let marks_data = |record: &Sym64<LE>| {
        let name = names.and_then(|names| names.get(record.st_name.get(LE) as usize..));
        layout.machine == elf::EM_AARCH64 && name.is_some_and(|name| name.starts_with(b"$d"))
    };
    let mut symbols = Vec::new();
    for stored in stored::<Sym64<LE>>(file, table)? {
        let record = stored.record;
        symbols.push(Symbol {
            address: stored.field(offset_of!(Sym64<LE>, st_value), record.st_value.get(LE)),
            size: stored.field(offset_of!(Sym64<LE>, st_size), record.st_size.get(LE)),
            section: record.st_shndx.get(LE).into(),
            is_section: record.st_type() == elf::STT_SECTION || marks_data(record),
        });
    }
    Ok(symbols)
}

/// The symbols of the loader's table, and then those of the linker's.
pub fn all_symbols(file: &[u8], layout: &ElfLayout) -> Result<Vec<Symbol>> {
    // With this many, a symbol's section index may be in a separate table, which we do not read.
    if layout.sections.len() >= elf::SHN_LORESERVE.into() {
        let cause = "the file has too many sections for its symbols to be followed";
        return Err(Error::unsupported(cause));
    }
    let mut all = Vec::new();
    for kind in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
        if let Some(table) = layout.first_of_kind(kind) {
            all.extend(symbols(file, layout, table)?);
        }
    }
    Ok(all)
}

/// The relocations of one `SHT_RELA` table.
pub fn relocations<'a>(
    file: &'a [u8],
    table: &Section,
) -> Result<impl Iterator<Item = Relocation> + use<'a>> {
    let is_mips = false;
    let records = stored::<Rela64<LE>>(file, table)?;
    Ok(records.map(move |stored| {
        let record = stored.record;
        let addend = record.r_addend.get(LE) as u64;
        Relocation {
            address: record.r_offset.get(LE),
            kind: record.r_type(LE, is_mips),
            symbol: record.r_sym(LE, is_mips) as usize,
            addend: stored.field(offset_of!(Rela64<LE>, r_addend), addend),
        }
    }))
}

/// Refuses a file with relocations that we do not read, since one could point at a bundle.
pub fn check_relocation_kinds(layout: &ElfLayout) -> Result<()> {
    for section in &layout.sections {
        if UNREAD_RELOCATION_KINDS.contains(&section.kind) {
            let cause = "the file has relocations in a form other than RELA and RELR";
            return Err(Error::unsupported(cause).at(section.offset));
        }
    }
    Ok(())
}
