//! Replaces the bundles in the `.hip_fatbin` section of an ELF file, and makes the file smaller.
//!
//! The new bundles are `packed` from the section's start, and whatever pointed at an old one is
//! pointed at its replacement. A `relocatable` object is then simply laid out again. In a `linked`
//! file no host code or data may change its address, so the freed part is cut out of the file and
//! left unmapped in memory. `docs/prune.md` gives the method and its reasons.

mod headers;
mod linked;
mod packed;
mod patches;
mod pointers;
mod records;
mod relocatable;
#[cfg(test)]
mod tests;

use object::{Endianness, elf};

use super::elf_layout::{ElfLayout, Encoding};
use crate::storage::Bytes;
use crate::{Error, ErrorKind, Result};
use packed::Packed;
pub use packed::{ALIGNMENT, NAME, Replacement};

const X86_64_ENCODING: Encoding = Encoding {
    wide: true,
    order: Endianness::Little,
};
/// x86-64 gives a process at most 56 bits of addresses. A sum of a few smaller numbers cannot
/// overflow, so the rest of this module adds addresses, offsets and sizes without checks.
const ADDRESS_SPACE: u64 = 1 << 56;

/// `file` with the section's bundles replaced one for one, in pieces to be written in turn.
///
/// `None` if the file is linked and the new bundles would not fit where the old ones were.
pub fn replace(file: &Bytes, replacements: Vec<Replacement>) -> Result<Option<Vec<Bytes>>> {
    let layout = read_layout(file)?;
    let index = find_section(file, &layout)?;
    let section = layout.sections[index];
    let packed = Packed::new(&section, replacements);
    if layout.file_type == elf::ET_REL {
        return relocatable::replace(file, layout, index, packed).map(Some);
    }
    if packed.size > section.size {
        return Ok(None);
    }
    linked::replace(file, layout, index, packed).map(Some)
}

/// The file offset that each of a linked file's pointers into the section leads to.
///
/// [`replace`] does not change their order, so the lists from before and after can be compared.
pub fn pointer_targets(file: &[u8]) -> Result<Vec<u64>> {
    let layout = read_layout(file)?;
    let index = find_section(file, &layout)?;
    let section = layout.sections[index];
    let mut offsets = Vec::new();
    for pointer in pointers::find(file, &layout, index)? {
        offsets.push(section.offset + (pointer.target - section.address));
    }
    Ok(offsets)
}

/// The layout of a file that this module can edit.
fn read_layout(file: &[u8]) -> Result<ElfLayout> {
    let unsupported = || {
        let cause = format!("{NAME} can be rewritten only in x86-64 ELF files");
        Error::unsupported(cause)
    };
    if !file.starts_with(&elf::ELFMAG) {
        return Err(unsupported());
    }
    let layout = ElfLayout::read(file)?;
    if layout.machine != elf::EM_X86_64 || layout.encoding != X86_64_ENCODING {
        return Err(unsupported());
    }
    if largest_number(&layout) >= ADDRESS_SPACE {
        let cause = "the ELF file has an address or size that no process can have";
        return Err(Error::new(ErrorKind::Malformed, cause));
    }
    Ok(layout)
}

/// The largest address, offset, size or alignment in the file's tables.
fn largest_number(layout: &ElfLayout) -> u64 {
    let mut largest = layout.segments_offset;
    for section in &layout.sections {
        largest = largest.max(section.address).max(section.offset);
        largest = largest.max(section.size).max(section.alignment);
    }
    for segment in &layout.segments {
        largest = largest.max(segment.address).max(segment.physical_address);
        largest = largest.max(segment.offset).max(segment.memory_size);
        largest = largest.max(segment.alignment);
    }
    largest
}

/// The index of the section that holds the bundles.
fn find_section(file: &[u8], layout: &ElfLayout) -> Result<usize> {
    let mut found = Vec::new();
    for (index, section) in layout.sections.iter().enumerate() {
        if layout.name(file, section) == NAME.as_bytes() {
            found.push(index);
        }
    }
    let [index] = found[..] else {
        let cause = format!("the file must have exactly one {NAME} section");
        return Err(Error::unsupported(cause));
    };
    Ok(index)
}
