//! Looks for uses of a fatbin's address that no wrapper, relocation or symbol records.
//!
//! Code may take a fatbin's address itself, to give it to the driver. A linker resolves that and
//! leaves no trace, so the code would be left with the old address. Without disassembling, a match
//! is only likely to be such a use. That is enough to refuse the file, but not to patch it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use object::elf;

use super::SectionKind;
use super::pointers::Pointer;
use crate::format::elf_layout::{ElfLayout, Section};
use crate::{Error, Result};

const OPCODE_LEA: u8 = 0x8d;
/// The bits of a ModRM byte that say how the memory operand is addressed.
const ADDRESSING_MASK: u8 = 0b1100_0111;
const RELATIVE_TO_NEXT_INSTRUCTION: u8 = 0b0000_0101;
/// An opcode, a ModRM byte and a 32-bit distance.
const LEA_SIZE: usize = 6;
/// `mov` of a 32-bit constant, with one opcode for each register.
const OPCODES_MOV_CONSTANT: RangeInclusive<u8> = 0xb8..=0xbf;
const MOV_SIZE: usize = 5;
const WORD_SIZE: usize = 8;

/// Fails if anything but the `known` pointers seems to hold one of the `moved` addresses.
pub fn refuse(
    file: &[u8],
    layout: &ElfLayout,
    moved: &BTreeSet<u64>,
    known: &[Pointer],
) -> Result<()> {
    let (Some(&lowest), Some(&highest)) = (moved.first(), moved.last()) else {
        return Ok(());
    };
    let is_moved = |address: u64| (lowest..=highest).contains(&address) && moved.contains(&address);
    let known: BTreeSet<u64> = known.iter().map(|pointer| pointer.at).collect();
    // In any other file, a stored address has a relocation.
    let has_fixed_addresses = layout.file_type == elf::ET_EXEC;

    for section in host_sections(file, layout)? {
        let content = section.content(file)?;
        let is_code = section.flags & u64::from(elf::SHF_EXECINSTR) != 0;
        let mut found = None;
        if is_code {
            found = find_lea(content, section.address, is_moved);
        }
        if is_code && has_fixed_addresses {
            found = found.or_else(|| find_mov(content, is_moved));
        } else if has_fixed_addresses {
            let is_known = |position: usize| known.contains(&(section.offset + position as u64));
            found = words_that(content, is_moved).find(|&position| !is_known(position));
        }

        if let Some(position) = found {
            let name = String::from_utf8_lossy(layout.name(file, section));
            let cause = format!(
                "{name} uses the address of a fatbin without a wrapper, so that fatbin cannot \
                 move; change the object files and link them again"
            );
            return Err(Error::unsupported(cause).at(section.offset + position as u64));
        }
    }
    Ok(())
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

/// Where `code`, which is loaded at `address`, computes a wanted address from its own.
fn find_lea(code: &[u8], address: u64, is_wanted: impl Fn(u64) -> bool) -> Option<usize> {
    memchr::memchr_iter(OPCODE_LEA, code).find(|&position| {
        let Some(&[_, mod_rm, ref distance @ ..]) = code[position..].first_chunk::<LEA_SIZE>()
        else {
            return false;
        };
        let next_instruction = address + (position + LEA_SIZE) as u64;
        let target = next_instruction.wrapping_add_signed(i32::from_le_bytes(*distance).into());
        mod_rm & ADDRESSING_MASK == RELATIVE_TO_NEXT_INSTRUCTION && is_wanted(target)
    })
}

/// Where `code` loads a wanted address as a constant.
fn find_mov(code: &[u8], is_wanted: impl Fn(u64) -> bool) -> Option<usize> {
    (0..code.len()).find(|&position| {
        let Some(&[opcode, ref constant @ ..]) = code[position..].first_chunk::<MOV_SIZE>() else {
            return false;
        };
        OPCODES_MOV_CONSTANT.contains(&opcode) && is_wanted(u32::from_le_bytes(*constant).into())
    })
}

/// The positions of the aligned words of `data` that hold a wanted address.
fn words_that(data: &[u8], is_wanted: impl Fn(u64) -> bool) -> impl Iterator<Item = usize> {
    let (words, _) = data.as_chunks::<WORD_SIZE>();
    let numbered = words.iter().enumerate();
    let wanted = numbered.filter(move |(_, word)| is_wanted(u64::from_le_bytes(**word)));
    wanted.map(|(number, _)| number * WORD_SIZE)
}
