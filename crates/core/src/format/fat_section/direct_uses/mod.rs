//! Looks for uses of a bundle's address that no wrapper, relocation or symbol records.
//!
//! Code may take that address itself, to give it to the driver. A linker resolves that and leaves no
//! trace, so the code would be left with the old address. A number that equals the address is only
//! likely to be such a use. That is enough to refuse the file, but not to patch it.

mod aarch64;
mod x86;

use std::collections::BTreeSet;
use std::ops::Range;

use object::elf;

use super::SectionKind;
use super::pointers::Pointer;
use crate::format::elf_layout::{ElfLayout, Section};
use crate::{Error, ErrorKind, Result};

/// A compiler folds the offset of a header's field into the address. Further in, chance would match
/// too often: data among the instructions decodes to any address at all.
const HEADER_SIZE: u64 = 256;
/// The sections at whose start code may count its offsets from, as large code models do.
const OFFSET_TABLES: [&[u8]; 2] = [b".got.plt", b".got"];
/// The size of a distance in a table, and of an address below 4 GiB.
const SHORT: usize = 4;

/// The processors whose code can be searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Processor {
    X86_64,
    Aarch64,
}

/// What the search needs of a linked file, whatever its format.
pub struct Image<'a> {
    pub processor: Processor,
    /// Those of the host's own code and data.
    pub sections: Vec<HostSection<'a>>,
    /// Whether the file is loaded at the addresses that it states, and so may hold them as they are.
    pub has_fixed_addresses: bool,
    /// Whether code may add an address to a register that holds the file's start, as on Windows.
    pub counts_from_start: bool,
    /// What a 64-bit constant in the code may be added to.
    pub origins: Vec<u64>,
    /// The address just after all that is loaded.
    pub end: u64,
}

pub struct HostSection<'a> {
    pub name: &'a [u8],
    pub address: u64,
    pub offset: u64,
    pub content: &'a [u8],
    pub is_code: bool,
}

/// The search of one file.
struct Search<'a> {
    image: &'a Image<'a>,
    /// The addresses of the bundles' section.
    bundles: Range<u64>,
    moved: &'a BTreeSet<u64>,
    /// Every address that the code works out from its own, where a table may start.
    taken: Vec<u64>,
}

impl<'a> Image<'a> {
    pub fn of_elf(file: &'a [u8], layout: &ElfLayout) -> Result<Self> {
        let mut sections = Vec::new();
        for section in &layout.sections {
            let name = layout.name(file, section);
            let has_bundles = SectionKind::named(&String::from_utf8_lossy(name)).is_some();
            if section.is_loaded() && section.kind == elf::SHT_PROGBITS && !has_bundles {
                sections.push(HostSection {
                    name,
                    address: section.address,
                    offset: section.offset,
                    content: section.content(file)?,
                    is_code: section.flags & u64::from(elf::SHF_EXECINSTR) != 0,
                });
            }
        }
        let has_fixed_addresses = layout.file_type == elf::ET_EXEC;
        let is_offset_table =
            |section: &&Section| OFFSET_TABLES.contains(&layout.name(file, section));
        let tables = layout.sections.iter().filter(is_offset_table);
        let origins = tables
            .map(|section| section.address)
            .chain(has_fixed_addresses.then_some(0));
        let segment_ends = layout
            .loadable_segments()
            .map(|segment| segment.address + segment.memory_size);
        Ok(Self {
            processor: match layout.machine {
                elf::EM_AARCH64 => Processor::Aarch64,
                _ => Processor::X86_64,
            },
            sections,
            has_fixed_addresses,
            counts_from_start: false,
            origins: origins.collect(),
            end: segment_ends.max().unwrap_or(0),
        })
    }

    /// Fails if anything but the `known` pointers seems to hold one of the `moved` addresses.
    pub fn refuse_uses(
        &self,
        file: &[u8],
        bundles: Range<u64>,
        moved: &BTreeSet<u64>,
        known: &[Pointer],
    ) -> Result<()> {
        if moved.is_empty() {
            return Ok(());
        }
        // Each is searched in full, so overlapping ones could make a small file take very long.
        if self
            .sections
            .iter()
            .map(|section| section.content.len())
            .sum::<usize>()
            > file.len()
        {
            return Err(Error::new(
                ErrorKind::Malformed,
                "the file's sections overlap",
            ));
        }
        let known: BTreeSet<u64> = known.iter().map(|pointer| pointer.at).collect();
        let mut search = Search {
            image: self,
            bundles,
            moved,
            taken: Vec::new(),
        };
        for section in self.sections.iter().filter(|section| section.is_code) {
            let position = match self.processor {
                Processor::X86_64 => x86::first_use(&mut search, section),
                Processor::Aarch64 => aarch64::first_use(&mut search, section),
            };
            section.refuse_use_at(position)?;
        }
        search.taken.sort_unstable();
        search.taken.dedup();
        for section in self.sections.iter().filter(|section| !section.is_code) {
            let is_unknown =
                |position: &usize| !known.contains(&(section.offset + *position as u64));
            section.refuse_use_at(search.stored_addresses(section.content).find(is_unknown))?;
            section.refuse_use_at(search.in_tables(section.content, section.address))?;
        }
        Ok(())
    }
}

impl HostSection<'_> {
    fn refuse_use_at(&self, position: Option<usize>) -> Result<()> {
        let Some(position) = position else {
            return Ok(());
        };
        let name = String::from_utf8_lossy(self.name);
        let cause = format!(
            "{name} uses the address of a bundle or fatbin without a wrapper, so that cannot move; \
             change the object files and link them again"
        );
        Err(Error::unsupported(cause).at(self.offset + position as u64))
    }
}

impl Search<'_> {
    fn is_in_moved_header(&self, address: u64) -> bool {
        let start = self.moved.range(..=address).next_back();
        start.is_some_and(|start| address - start < HEADER_SIZE)
    }

    /// Notes an address that the code works out, and says whether it leads to a moved bundle.
    fn take(&mut self, address: u64) -> bool {
        self.taken.push(address);
        self.is_in_moved_header(address)
    }

    /// Where `data` has a moved address itself. In a file that can be loaded anywhere, that would
    /// need a relocation.
    fn stored_addresses(&self, data: &[u8]) -> impl Iterator<Item = usize> {
        let searched = if self.image.has_fixed_addresses {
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
    fn in_tables(&self, data: &[u8], address: u64) -> Option<usize> {
        let end = address + data.len() as u64;
        let first = self.taken.partition_point(|taken| *taken < address);
        let starts = &self.taken[first..self.taken.partition_point(|taken| *taken < end)];

        for (number, &start) in starts.iter().enumerate() {
            let table_end = starts.get(number + 1).copied().unwrap_or(end);
            let table = &data[(start - address) as usize..(table_end - address) as usize];
            for (item_address, item) in (start..).step_by(SHORT).zip(table.as_chunks::<SHORT>().0) {
                let distance = i32::from_le_bytes(*item).into();
                let targets = [start, item_address].map(|from| from.wrapping_add_signed(distance));
                if targets.iter().any(|target| self.moved.contains(target)) {
                    return Some((item_address - address) as usize);
                }
                if targets[0] >= self.image.end {
                    break;
                }
            }
        }
        None
    }
}
