//! Finds every stored pointer into the fat binary section of a linked file.

use object::{LittleEndian as LE, U64, elf};

use super::records::{self, table};
use crate::format::elf_layout::{ElfLayout, Section};
use crate::format::host_file::{WRAPPER_MAGIC, WRAPPER_SIZE};
use crate::reader::Reader;
use crate::{Error, Result};

const SHT_RELR: u32 = 19;

pub struct Pointer {
    /// Its own file offset.
    pub at: u64,
    pub target: u64,
    /// Whether it is a symbol's value, and followed by a size that is not 0.
    pub has_size: bool,
}

pub fn find(file: &[u8], layout: &ElfLayout, index: usize) -> Result<Vec<Pointer>> {
    records::check_relocation_kinds(layout)?;
    let fat = layout.sections[index];
    let points_inside = |target: u64| (fat.address..fat.address + fat.size).contains(&target);
    let mut pointers = Vec::new();
    // The addresses of the words that the loader adjusts, or that need no adjusting.
    let mut words = Vec::new();

    for section in layout.sections.iter().filter(|section| section.is_loaded()) {
        if section.kind == elf::SHT_RELA {
            let symbols = layout
                .sections
                .get(section.link as usize)
                .map_or(Ok(Vec::new()), |table| records::symbols(file, table))?;
            for relocation in records::relocations(file, section)? {
                if relocation.kind == elf::R_X86_64_RELATIVE && points_inside(relocation.addend) {
                    pointers.push(Pointer {
                        at: relocation.addend_at,
                        target: relocation.addend,
                        has_size: false,
                    });
                    // GNU ld repeats the addend in the word itself.
                    words.push(relocation.address);
                } else if symbols
                    .get(relocation.symbol)
                    .is_some_and(|symbol| symbol.section == index)
                    && relocation.addend != 0
                {
                    return Err(Error::unsupported(
                        "a relocation points into the middle of a bundle",
                    )
                    .at(relocation.addend_at));
                }
            }
        } else if section.kind == SHT_RELR {
            words.extend(relr_addresses(file, section)?);
        } else if layout.name(file, section) == b".hipFatBinSegment" {
            words.extend(wrapper_pointers(file, section)?);
        }
    }
    words.sort_unstable();
    words.dedup();
    for at in words
        .into_iter()
        .filter_map(|address| file_offset(layout, address))
    {
        let target = Reader::little_endian(file, at).u64("a pointer")?;
        pointers.extend(points_inside(target).then_some(Pointer {
            at,
            target,
            has_size: false,
        }));
    }
    for symbol in records::all_symbols(file, layout)?
        .into_iter()
        .filter(|symbol| symbol.section == index && !symbol.is_section)
    {
        if !points_inside(symbol.value) {
            return Err(
                Error::unsupported("a symbol marks the end of the bundles").at(symbol.value_at)
            );
        }
        pointers.push(Pointer {
            at: symbol.value_at,
            target: symbol.value,
            has_size: symbol.size > 0,
        });
    }
    if pointers.is_empty() {
        return Err(Error::unsupported(
            "no wrapper or symbol points at the bundles, so there is no telling how the code finds them",
        ));
    }
    Ok(pointers)
}

fn wrapper_pointers(file: &[u8], section: &Section) -> Result<Vec<u64>> {
    let mut addresses = Vec::new();
    for (wrapper, start) in section
        .content(file)?
        .chunks(WRAPPER_SIZE)
        .zip((0..).step_by(WRAPPER_SIZE))
    {
        if wrapper.len() < WRAPPER_SIZE
            || wrapper[..8] != [WRAPPER_MAGIC, 1].map(u32::to_le_bytes).concat()
        {
            return Err(
                Error::unsupported("a fat binary wrapper has an unknown magic or version")
                    .at(section.offset + start),
            );
        }
        addresses.push(section.address + start + 8);
    }
    Ok(addresses)
}

/// An even entry is an address. An odd one is a bitmap of the 63 words after the last one covered.
fn relr_addresses(file: &[u8], section: &Section) -> Result<Vec<u64>> {
    let mut addresses = Vec::new();
    let mut next = 0u64;
    for entry in table::<U64<LE>>(file, section)?.map(|(_, entry)| entry.get(LE)) {
        if entry & 1 == 0 {
            addresses.push(entry);
            next = entry.wrapping_add(8);
        } else {
            addresses.extend(
                (0..63)
                    .filter(|bit| entry >> (bit + 1) & 1 == 1)
                    .map(|bit| next.wrapping_add(8 * bit)),
            );
            next = next.wrapping_add(8 * 63);
        }
    }
    Ok(addresses)
}

fn file_offset(layout: &ElfLayout, address: u64) -> Option<u64> {
    layout
        .segments
        .iter()
        .filter(|segment| segment.kind == elf::PT_LOAD)
        .find_map(|segment| {
            address
                .checked_sub(segment.address)
                .filter(|&distance| distance < segment.file_size)
                .map(|distance| segment.offset + distance)
        })
}
