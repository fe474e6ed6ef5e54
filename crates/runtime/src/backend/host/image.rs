//! What the host's loader needs of a shared object, beyond its symbols.

use std::mem::offset_of;
use std::ops::Range;

use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, elf};

type Header = elf::FileHeader64<Endianness>;
type Symbol = elf::Sym64<Endianness>;

/// A position-independent executable has a shared object's type, but the loader refuses it.
pub fn is_executable(image: &[u8]) -> object::Result<bool> {
    let header = Header::parse(image)?;
    let order = header.endian()?;
    for segment in header.program_headers(order, image)? {
        for entry in segment.dynamic(order, image)?.unwrap_or_default() {
            if entry.tag32(order) == Some(elf::DT_FLAGS_1) {
                return Ok(entry.d_val(order) & u64::from(elf::DF_1_PIE) != 0);
            }
        }
    }
    Ok(false)
}

/// The image's addresses that cannot be written once it is loaded.
pub fn read_only_ranges(image: &[u8]) -> object::Result<Vec<Range<u64>>> {
    let header = Header::parse(image)?;
    let order = header.endian()?;
    let mut ranges = Vec::new();
    for segment in header.program_headers(order, image)? {
        let is_read_only = match segment.p_type(order) {
            elf::PT_LOAD => segment.p_flags(order) & elf::PF_W == 0,
            elf::PT_GNU_RELRO => true,
            _ => false,
        };
        if is_read_only {
            let start = segment.p_vaddr(order);
            ranges.push(start..start.saturating_add(segment.p_memsz(order)));
        }
    }
    Ok(ranges)
}

/// The bytes to change, by their offsets, so that the image has no unique symbols, but weak ones.
///
/// g++ makes `inline` and template variables unique. The loader would give every program the copy
/// of the first that it loaded, whatever that one's size, and would never unload that program.
pub fn patches_for_unique_symbols(image: &[u8]) -> object::Result<Vec<(u64, u8)>> {
    let header = Header::parse(image)?;
    let order = header.endian()?;
    let sections = header.sections(order, image)?;
    let table = sections.symbols(order, image, elf::SHT_DYNSYM)?;
    let mut patches = Vec::new();
    for (index, symbol) in table.symbols().iter().enumerate() {
        if symbol.st_bind() == elf::STB_GNU_UNIQUE {
            let table_start = sections.section(table.section())?.sh_offset(order);
            let within_table = index * size_of::<Symbol>() + offset_of!(Symbol, st_info);
            let mut weak = *symbol;
            weak.set_st_info(elf::STB_WEAK, symbol.st_type());
            patches.push((table_start + within_table as u64, weak.st_info));
        }
    }
    Ok(patches)
}
