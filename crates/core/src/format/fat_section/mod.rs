//! Replaces the bundles in the `.hip_fatbin` section of an ELF file, and makes the file smaller.
//!
//! No host code or data changes address. What moves is the bundles, file offsets and, where the program header
//! table has to grow, a few of the loader's own sections. `docs/prune.md` gives the method and its reasons.

mod headers;
mod linked;
mod patches;
mod pointers;
mod records;
mod relocatable;

use std::collections::BTreeMap;

use object::{Endianness, elf};

use super::elf_layout::{ElfLayout, Section};
use super::plain::zeros;
use crate::storage::{Bytes, total_size};
use crate::{Error, Result};

pub const NAME: &str = ".hip_fatbin";
/// What clang gives the section and its payloads, and what tools that walk it assume.
pub const ALIGNMENT: u64 = 4096;

/// A bundle's new bytes, and the file offset of its old ones.
pub struct Replacement {
    pub old_offset: u64,
    pub pieces: Vec<Bytes>,
}

/// The section's new content.
struct Packed {
    pieces: Vec<Bytes>,
    size: u64,
    /// From each bundle's old start in the section to its new start and length.
    moves: BTreeMap<u64, (u64, u64)>,
}

impl Packed {
    fn new(section: &Section, replacements: Vec<Replacement>) -> Self {
        let mut packed = Self {
            pieces: Vec::new(),
            size: 0,
            moves: BTreeMap::new(),
        };
        for Replacement { old_offset, pieces } in replacements {
            let (start, length) = (
                packed.size.next_multiple_of(ALIGNMENT),
                total_size(&pieces) as u64,
            );
            packed
                .pieces
                .extend(zeros((start - packed.size) as usize).chain(pieces));
            packed
                .moves
                .insert(old_offset - section.offset, (start, length));
            packed.size = start + length;
        }
        packed
    }

    /// Where the bundle at `old` went. `holder` is the file offset of what refers to it.
    fn moved(&self, old: u64, holder: u64) -> Result<(u64, u64)> {
        let stray = || {
            Error::unsupported(format_args!(
                "something points {old} bytes into {NAME}, where no bundle starts"
            ))
            .at(holder)
        };
        self.moves.get(&old).copied().ok_or_else(stray)
    }
}

/// The file with the section's bundles replaced, one for one. `None` if they would not fit where the old ones were.
pub fn replace(file: &Bytes, replacements: Vec<Replacement>) -> Result<Option<Vec<Bytes>>> {
    let (layout, index) = read(file)?;
    let packed = Packed::new(&layout.sections[index], replacements);
    if layout.file_type == elf::ET_REL {
        return relocatable::replace(file, layout, index, packed).map(Some);
    }
    (packed.size <= layout.sections[index].size)
        .then(|| linked::replace(file, layout, index, packed))
        .transpose()
}

/// The file offset that each of a linked file's pointers into the section leads to, in a fixed order.
pub fn pointer_targets(file: &[u8]) -> Result<Vec<u64>> {
    let (layout, index) = read(file)?;
    let section = layout.sections[index];
    Ok(pointers::find(file, &layout, index)?
        .iter()
        .map(|pointer| pointer.target - section.address + section.offset)
        .collect())
}

fn read(file: &[u8]) -> Result<(ElfLayout, usize)> {
    let unsupported = || {
        Error::unsupported(format_args!(
            "{NAME} can be rewritten only in x86-64 ELF files"
        ))
    };
    let layout = file
        .starts_with(&elf::ELFMAG)
        .then(|| ElfLayout::read(file))
        .ok_or_else(unsupported)??;
    if layout.machine != elf::EM_X86_64
        || !layout.encoding.wide
        || layout.encoding.order != Endianness::Little
    {
        return Err(unsupported());
    }
    // With this, no sum of an address, an offset and a size can overflow.
    let numbers = (layout.sections.iter().flat_map(|section| {
        [
            section.address,
            section.offset,
            section.size,
            section.alignment,
        ]
    }))
    .chain(layout.segments.iter().flat_map(|it| {
        [
            it.address,
            it.physical_address,
            it.offset,
            it.memory_size,
            it.alignment,
        ]
    }))
    .chain([layout.segments_offset]);
    if numbers.max().is_some_and(|largest| largest >= 1 << 56) {
        return Err(Error::unsupported(
            "the ELF file has an address or size that no process can have",
        ));
    }
    let named = |(_, section): &(usize, &Section)| layout.name(file, section) == NAME.as_bytes();
    match layout
        .sections
        .iter()
        .enumerate()
        .filter(named)
        .map(|(index, _)| index)
        .collect::<Vec<_>>()[..]
    {
        [index] => Ok((layout, index)),
        _ => Err(Error::unsupported(format_args!(
            "the file must have exactly one {NAME} section"
        ))),
    }
}
