//! Replaces the bundles or fatbins in the sections of a host file, and fits the file to them.
//!
//! The new bundles are `packed` from the section's start, and whatever pointed at an old one is
//! pointed at its replacement. A `relocatable` object is then simply laid out again. In a `linked`
//! file no host code or data may change its address, so the freed part is cut out of the file and
//! left unmapped in memory, and a section that has `grown` moves. Windows has `pe` files. `docs/rewriting.md`
//! gives the methods and their reasons.

mod direct_uses;
mod grown;
mod headers;
mod kind;
mod linked;
mod packed;
mod patches;
mod pe;
mod pointers;
mod records;
mod relocatable;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::ops::Range;

use object::{Endianness, elf};

use super::elf_layout::{ElfLayout, Encoding};
use crate::storage::{self, Bytes};
use crate::{Error, ErrorKind, Result};
pub use kind::SectionKind;
use packed::Packed;
pub use packed::Replacement;
pub use pe::is_signed;

const MACHINES: [u16; 2] = [elf::EM_X86_64, elf::EM_AARCH64];
const ENCODING: Encoding = Encoding {
    wide: true,
    order: Endianness::Little,
};
/// Both give a process at most 56 bits of addresses. A sum of a few smaller numbers cannot
/// overflow, so the rest of this module adds addresses, offsets and sizes without checks.
const ADDRESS_SPACE: u64 = 1 << 56;
/// The smallest page of either. A file's segments say if they need larger ones.
const PAGE: u64 = 4096;

/// What takes the place of one section's bundles, one for one.
pub struct SectionEdit {
    /// Which section.
    pub kind: &'static SectionKind,
    /// In the order of the old bundles.
    pub replacements: Vec<Replacement>,
    /// Whether a linked file's section may get larger, for which it may have to move.
    pub may_grow: bool,
}

/// `file` with the bundles of some sections replaced, in pieces to be written in turn.
///
/// `None` if the file is linked and a section that may not grow would have to.
pub fn replace(file: &Bytes, edits: Vec<SectionEdit>) -> Result<Option<Vec<Bytes>>> {
    let mut sections = Vec::new();
    for edit in edits {
        let kind = edit.kind;
        let (section, is_linked) = find_range(file, kind)?;
        let size = section.end - section.start;
        let packed = Packed::new(kind, section.start, edit.replacements);
        if is_linked && packed.size > size && !edit.may_grow {
            return Ok(None);
        }
        sections.push((size.saturating_sub(packed.size), packed));
    }
    // The file is copied between one section and the next, so the greatest saving comes first.
    sections.sort_by_key(|(saving, _)| Reverse(*saving));

    let mut pieces = vec![file.clone()];
    for (_, packed) in sections {
        pieces = match &pieces[..] {
            [whole] => replace_one(whole, packed)?,
            _ => replace_one(&storage::join(&pieces)?, packed)?,
        };
    }
    Ok(Some(pieces))
}

/// Where the section lies in the file, and whether that is linked.
fn find_range(file: &[u8], kind: &SectionKind) -> Result<(Range<u64>, bool)> {
    if pe::is_pe(file) {
        return Ok((pe::range_of(file, kind)?, true));
    }
    let layout = read_layout(file, kind)?;
    let section = layout.sections[find_section(file, &layout, kind)?];
    Ok((
        section.offset..section.offset + section.size,
        layout.file_type != elf::ET_REL,
    ))
}

fn replace_one(file: &Bytes, packed: Packed) -> Result<Vec<Bytes>> {
    if pe::is_pe(file) {
        return pe::replace(file, packed);
    }
    let layout = read_layout(file, packed.kind)?;
    let index = find_section(file, &layout, packed.kind)?;
    if layout.file_type == elf::ET_REL {
        relocatable::replace(file, layout, index, packed)
    } else if packed.size > layout.sections[index].size {
        grown::replace(file, layout, index, packed)
    } else {
        linked::replace(file, layout, index, packed)
    }
}

/// The file offset that each of a linked file's pointers into a section leads to.
///
/// [`replace`] does not change their order, so the lists from before and after can be compared.
pub fn pointer_targets(file: &[u8], kind: &SectionKind) -> Result<Vec<u64>> {
    if pe::is_pe(file) {
        return pe::pointer_targets(file, kind);
    }
    let layout = read_layout(file, kind)?;
    let index = find_section(file, &layout, kind)?;
    let section = layout.sections[index];
    let mut offsets = Vec::new();
    for pointer in pointers::find(file, &layout, index, kind)? {
        offsets.push(section.offset + (pointer.target - section.address));
    }
    Ok(offsets)
}

/// The refusal of a section that has no [`SectionKind`], or lies in another sort of file.
pub(super) fn cannot_rewrite(name: &str) -> Error {
    let [first, second, third] = SectionKind::ALL.map(|kind| kind.name);
    Error::unsupported(format_args!(
        "{name} cannot be rewritten here: {first}, {second} and {third} can, \
         and only in ELF and linked PE files for x86-64 and AArch64"
    ))
}

/// The layout of a file that this module can edit.
fn read_layout(file: &[u8], kind: &SectionKind) -> Result<ElfLayout> {
    if !file.starts_with(&elf::ELFMAG) {
        return Err(cannot_rewrite(kind.name));
    }
    let layout = ElfLayout::read(file)?;
    if !MACHINES.contains(&layout.machine) || layout.encoding != ENCODING {
        return Err(cannot_rewrite(kind.name));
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
fn find_section(file: &[u8], layout: &ElfLayout, kind: &SectionKind) -> Result<usize> {
    let name = kind.name;
    let mut found = Vec::new();
    for (index, section) in layout.sections.iter().enumerate() {
        if layout.name(file, section) == name.as_bytes() {
            found.push(index);
        }
    }
    let [index] = found[..] else {
        let cause = format!("the file must have exactly one {name} section");
        return Err(Error::unsupported(cause));
    };
    Ok(index)
}
