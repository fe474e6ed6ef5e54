//! Adds and removes ELF sections, leaving the content of the others as it is.

use object::{Endian, elf};

use crate::format::elf_layout::{ElfLayout, Encoding, Section};
use crate::format::elf_writer::{lay_out, sections_of};
use crate::storage::{self, Bytes};
use crate::{Error, Result};

/// `added` holds NUL-terminated names with their content.
pub fn edit(
    file: &Bytes,
    mut stays: impl FnMut(&[u8]) -> bool,
    added: Vec<(Vec<u8>, Bytes)>,
) -> Result<Vec<Bytes>> {
    let mut layout = ElfLayout::read(file)?;
    if layout.names_index == 0 || layout.names_index >= layout.sections.len() {
        return Err(Error::malformed(
            layout.sections_offset,
            "the ELF file has no table of section names",
        ));
    }
    let original = sections_of(file, &layout)?;
    let mut names = storage::to_vec(layout.sections[layout.names_index].content(file)?)?;
    let mut parts = Vec::new();
    let mut numbers = Vec::new();
    for (index, (section, content)) in original.into_iter().enumerate() {
        let name = layout.name(file, &section);
        let kept = stays(name) || index == 0 || index == layout.names_index;
        numbers.push(kept.then_some(parts.len() as u32));
        if kept {
            parts.push((section, content));
        } else if let Some(magic) = names.get_mut(section.name as usize..section.name as usize + 2)
        {
            // Another name may share this one's tail, so only its start is spoilt, for whoever searches for it.
            magic.fill(0);
        }
    }
    if parts.len() < numbers.len() {
        parts
            .iter_mut()
            .skip(1)
            .try_for_each(|part| renumber(part, &numbers, layout.encoding))?;
    }
    layout.names_index = numbers[layout.names_index].unwrap_or(0) as usize;
    for (name, content) in added {
        let (kind, flags) = (elf::SHT_PROGBITS, elf::SHF_EXCLUDE.into());
        parts.push((
            Section {
                name: names.len() as u32,
                kind,
                flags,
                alignment: 1,
                ..Section::default()
            },
            content,
        ));
        names.extend(name);
    }
    parts[layout.names_index].1 = names.into();
    lay_out(file, layout, parts)
}

/// Rewrites every section number in one section. `numbers` has `None` for those removed.
fn renumber(
    (section, content): &mut (Section, Bytes),
    numbers: &[Option<u32>],
    encoding: Encoding,
) -> Result<()> {
    let number = |old: u32| numbers.get(old as usize).copied().flatten();
    let order = encoding.order;
    section.link = number(section.link).unwrap_or(0);
    if matches!(section.kind, elf::SHT_REL | elf::SHT_RELA)
        || section.flags & u64::from(elf::SHF_INFO_LINK) != 0
    {
        section.info = number(section.info).unwrap_or(0);
    }
    if !matches!(
        section.kind,
        elf::SHT_SYMTAB | elf::SHT_DYNSYM | elf::SHT_GROUP | elf::SHT_SYMTAB_SHNDX
    ) {
        return Ok(());
    }
    let mut edited = storage::to_vec(content)?;
    if matches!(section.kind, elf::SHT_GROUP | elf::SHT_SYMTAB_SHNDX) {
        // A group starts with its flags, and a table of long numbers with the null symbol's.
        for word in edited.as_chunks_mut::<4>().0.iter_mut().skip(1) {
            *word = order.write_u32_bytes(number(order.read_u32_bytes(*word)).unwrap_or(0));
        }
    } else {
        let (size, info) = if encoding.wide { (24, 4) } else { (16, 12) };
        for symbol in edited.chunks_exact_mut(size) {
            let old = order.read_u16_bytes([symbol[info + 2], symbol[info + 3]]);
            let new = if old >= elf::SHN_LORESERVE {
                Some(old)
            } else {
                number(old.into()).map(|new| new as u16)
            };
            if new.is_none() {
                // `ld -r` gives every section a symbol. Emptying it in place spares renumbering the relocations.
                symbol[info] &= 0xf0;
            }
            symbol[info + 2..info + 4]
                .copy_from_slice(&order.write_u16_bytes(new.unwrap_or(elf::SHN_ABS)));
        }
    }
    *content = edited.into();
    Ok(())
}
