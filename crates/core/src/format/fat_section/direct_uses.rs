//! Looks for uses of a bundle's address that no wrapper, relocation or symbol records.
//!
//! Code may take that address itself, to give it to the driver. A linker resolves that and leaves no
//! trace, so the code would be left with the old address. A number that equals the address is only
//! likely to be such a use. That is enough to refuse the file, but not to patch it.

use std::collections::BTreeSet;

use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind};
use object::elf;

use super::SectionKind;
use super::pointers::Pointer;
use crate::format::elf_layout::{ElfLayout, Section};
use crate::{Error, Result};

/// A compiler folds the offset of a header's field into the address. Further in, chance would match
/// too often: data among the instructions decodes to any address at all.
const HEADER_SIZE: u64 = 256;
/// The sections at whose start code may count its offsets from, as large code models do.
const OFFSET_TABLES: [&[u8]; 2] = [b".got.plt", b".got"];
const ADDRESS_BITS: u32 = 64;
/// The size of a distance in a table, and of an address below 4 GiB.
const SHORT: usize = 4;

/// The search of one file.
struct Search<'a> {
    moved: &'a BTreeSet<u64>,
    /// Whether the file is loaded at the addresses that it states, and so may hold them as they are.
    has_fixed_addresses: bool,
    /// What a constant in the code may be added to.
    origins: Vec<u64>,
    /// Every address that the code works out from its own, where a table may start.
    taken: Vec<u64>,
}

/// Fails if anything but the `known` pointers seems to hold one of the `moved` addresses.
pub fn refuse(
    file: &[u8],
    layout: &ElfLayout,
    moved: &BTreeSet<u64>,
    known: &[Pointer],
) -> Result<()> {
    if moved.is_empty() {
        return Ok(());
    }
    let known: BTreeSet<u64> = known.iter().map(|pointer| pointer.at).collect();
    let refusal = |section: &Section, position: usize| {
        let name = String::from_utf8_lossy(layout.name(file, section));
        let cause = format!(
            "{name} uses the address of a bundle or fatbin without a wrapper, so that cannot move; \
             change the object files and link them again"
        );
        Err(Error::unsupported(cause).at(section.offset + position as u64))
    };
    let is_code = |section: &&Section| section.flags & u64::from(elf::SHF_EXECINSTR) != 0;
    let (code, data): (Vec<&Section>, Vec<&Section>) =
        host_sections(file, layout)?.into_iter().partition(is_code);

    let mut search = Search::new(file, layout, moved);
    for section in code {
        if let Some(position) = search.in_code(section.content(file)?, section.address) {
            return refusal(section, position);
        }
    }
    search.taken.sort_unstable();
    search.taken.dedup();
    for section in data {
        let content = section.content(file)?;
        let is_unknown = |position: &usize| !known.contains(&(section.offset + *position as u64));
        let as_address = search.stored_addresses(content).find(is_unknown);
        if let Some(position) =
            as_address.or_else(|| search.in_tables(content, section.address, layout))
        {
            return refusal(section, position);
        }
    }
    Ok(())
}

impl<'a> Search<'a> {
    fn new(file: &[u8], layout: &ElfLayout, moved: &'a BTreeSet<u64>) -> Self {
        let has_fixed_addresses = layout.file_type == elf::ET_EXEC;
        let is_offset_table =
            |section: &&Section| OFFSET_TABLES.contains(&layout.name(file, section));
        let tables = layout.sections.iter().filter(is_offset_table);
        let mut origins: Vec<u64> = tables.map(|section| section.address).collect();
        origins.extend(has_fixed_addresses.then_some(0));
        Self {
            moved,
            has_fixed_addresses,
            origins,
            taken: Vec::new(),
        }
    }

    fn is_in_moved_header(&self, address: u64) -> bool {
        let start = self.moved.range(..=address).next_back();
        start.is_some_and(|start| address - start < HEADER_SIZE)
    }

    /// Where an instruction of any kind has an operand that leads to a moved bundle.
    fn in_code(&mut self, code: &[u8], address: u64) -> Option<usize> {
        let mut decoder = Decoder::with_ip(ADDRESS_BITS, code, address, DecoderOptions::NONE);
        let mut instruction = Instruction::default();
        while decoder.can_decode() {
            let position = decoder.position();
            decoder.decode_out(&mut instruction);
            if self.is_use(&instruction) {
                return Some(position);
            }
        }
        None
    }

    fn is_use(&mut self, instruction: &Instruction) -> bool {
        if instruction.is_ip_rel_memory_operand() {
            let target = instruction.ip_rel_memory_address();
            self.taken.push(target);
            if self.is_in_moved_header(target) {
                return true;
            }
        }
        (0..instruction.op_count()).any(|operand| self.is_moved_constant(instruction, operand))
    }

    /// Only a 64-bit constant counts from an offset table. A shorter one is an address or a number.
    fn is_moved_constant(&self, instruction: &Instruction, operand: u32) -> bool {
        let short_constant = match instruction.op_kind(operand) {
            OpKind::Immediate64 => {
                let leads_there = |origin: &u64| {
                    self.is_in_moved_header(origin.wrapping_add(instruction.immediate64()))
                };
                return self.origins.iter().any(leads_there);
            }
            OpKind::Immediate32 | OpKind::Immediate32to64 => instruction.immediate(operand),
            OpKind::Memory => instruction.memory_displacement64(),
            _ => return false,
        };
        self.has_fixed_addresses && self.is_in_moved_header(short_constant)
    }

    /// Where `data` has a moved address itself. In a file that can be loaded anywhere, that would
    /// need a relocation.
    fn stored_addresses(&self, data: &[u8]) -> impl Iterator<Item = usize> {
        let searched = if self.has_fixed_addresses {
            data.len()
        } else {
            0
        };
        (0..searched).filter(move |&position| {
            let rest = &data[position..];
            let long = rest.first_chunk().map(|bytes| u64::from_le_bytes(*bytes));
            let short = rest.first_chunk().map(|bytes| u32::from_le_bytes(*bytes));
            let short = short.filter(|_| position.is_multiple_of(SHORT));
            long.is_some_and(|address| self.is_in_moved_header(address))
                || short.is_some_and(|address| self.moved.contains(&address.into()))
        })
    }

    /// Where a table that the code refers to has the distance to a moved bundle, from the table's
    /// start or from the item. A table ends at the next one, or at an item that leads out of the file.
    fn in_tables(&self, data: &[u8], address: u64, layout: &ElfLayout) -> Option<usize> {
        let end = address + data.len() as u64;
        let first = self.taken.partition_point(|taken| *taken < address);
        let starts = &self.taken[first..self.taken.partition_point(|taken| *taken < end)];
        let segment_ends = layout
            .loadable_segments()
            .map(|segment| segment.address + segment.memory_size);
        let image_end = segment_ends.max()?;

        for (number, &start) in starts.iter().enumerate() {
            let table_end = starts.get(number + 1).copied().unwrap_or(end);
            let table = &data[(start - address) as usize..(table_end - address) as usize];
            for (item_address, item) in (start..).step_by(SHORT).zip(table.as_chunks::<SHORT>().0) {
                let distance = i32::from_le_bytes(*item).into();
                let targets = [start, item_address].map(|from| from.wrapping_add_signed(distance));
                if targets.iter().any(|target| self.moved.contains(target)) {
                    return Some((item_address - address) as usize);
                }
                if targets[0] >= image_end {
                    break;
                }
            }
        }
        None
    }
}

/// The sections of the host's own code and data.
fn host_sections<'a>(file: &[u8], layout: &'a ElfLayout) -> Result<Vec<&'a Section>> {
    let mut sections = Vec::new();
    let mut total_size = 0;
    for section in &layout.sections {
        let name = String::from_utf8_lossy(layout.name(file, section));
        let is_hosts = section.kind == elf::SHT_PROGBITS && SectionKind::named(&name).is_none();
        if section.is_loaded() && is_hosts {
            sections.push(section);
            total_size += section.size;
        }
    }
    // Each is searched in full, so overlapping ones could make a small file take very long.
    if total_size > file.len() as u64 {
        let cause = "the ELF file's sections overlap";
        return Err(Error::malformed(layout.sections_offset, cause));
    }
    Ok(sections)
}
