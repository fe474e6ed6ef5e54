//! Adds and removes ELF sections, leaving the content of the others as it is.
//!
//! ELF refers to sections by their index, so removing one means renumbering the later ones in
//! section headers, symbols and groups.

use object::elf::{self, Sym32, Sym64};
use object::{Endianness, Pod, U16, U32, pod};

use super::append_section_name;
use crate::format::Named;
use crate::format::elf_layout::{ElfLayout, Encoding, Section};
use crate::format::elf_writer::{Part, lay_out, sections_of};
use crate::storage::{self, Bytes};
use crate::{Error, Result};

/// The bits of a symbol's `st_info` that hold its type; the others hold its binding.
const SYMBOL_TYPE_MASK: u8 = 0xf;

/// `file` with the sections whose names `keep` accepts, and then one for each `added` entry.
pub fn edit(
    file: &Bytes,
    mut keep: impl FnMut(&[u8]) -> bool,
    added: &[Named<'_>],
) -> Result<Vec<Bytes>> {
    let mut layout = ElfLayout::read(file)?;
    if layout.names_index == 0 || layout.names_index >= layout.sections.len() {
        let cause = "the ELF file has no table of section names";
        return Err(Error::malformed(layout.sections_offset, cause));
    }
    let original = sections_of(file, &layout)?;
    let mut names = storage::to_vec(&original[layout.names_index].content)?;

    let mut parts = Vec::new();
    let mut numbering = Numbering {
        new_indices: Vec::new(),
        encoding: layout.encoding,
    };
    for (index, part) in original.into_iter().enumerate() {
        let is_essential = index == 0 || index == layout.names_index;
        if keep(layout.name(file, &part.header)) || is_essential {
            numbering.new_indices.push(Some(parts.len() as u32));
            parts.push(part);
        } else {
            numbering.new_indices.push(None);
            spoil_name(&mut names, &part.header);
        }
    }
    if parts.len() < layout.sections.len() {
        for part in &mut parts[1..] {
            numbering.apply(part)?;
        }
        layout.names_index = numbering.new_index_or_null(layout.names_index as u32) as usize;
    }

    for entry in added {
        let header = Section {
            name: names.len() as u32,
            kind: elf::SHT_PROGBITS,
            flags: elf::SHF_EXCLUDE.into(),
            alignment: 1,
            ..Section::default()
        };
        append_section_name(&mut names, entry);
        let content = entry.content.clone();
        parts.push(Part { header, content });
    }
    parts[layout.names_index].content = names.into();
    lay_out(file, layout, parts)
}

/// Clears the start of a removed section's name, so that a search for the magic no longer finds it.
///
/// The rest must stay, since a string table may store a shorter name as the tail of a longer one.
fn spoil_name(names: &mut [u8], removed: &Section) {
    const SPOILT_LENGTH: usize = 2;
    let start = removed.name as usize;
    if let Some(first_letters) = names.get_mut(start..start + SPOILT_LENGTH) {
        first_letters.fill(0);
    }
}

/// What became of each section's index.
struct Numbering {
    /// By old index. `None` for a section that was removed.
    new_indices: Vec<Option<u32>>,
    encoding: Encoding,
}

impl Numbering {
    fn new_index(&self, old: u32) -> Option<u32> {
        *self.new_indices.get(old as usize)?
    }

    fn new_index_or_null(&self, old: u32) -> u32 {
        self.new_index(old).unwrap_or(elf::SHN_UNDEF.into())
    }

    /// Rewrites every section index in one section's header and content.
    fn apply(&self, part: &mut Part) -> Result<()> {
        let header = &mut part.header;
        header.link = self.new_index_or_null(header.link);
        let holds_relocations = matches!(header.kind, elf::SHT_REL | elf::SHT_RELA);
        if holds_relocations || header.flags & u64::from(elf::SHF_INFO_LINK) != 0 {
            header.info = self.new_index_or_null(header.info);
        }

        let apply_to_content = match header.kind {
            elf::SHT_SYMTAB | elf::SHT_DYNSYM => Self::apply_to_symbols,
            elf::SHT_GROUP | elf::SHT_SYMTAB_SHNDX => Self::apply_to_list,
            _ => return Ok(()),
        };
        let mut content = storage::to_vec(&part.content)?;
        apply_to_content(self, &mut content);
        part.content = content.into();
        Ok(())
    }

    /// A list of 32-bit indices: a group's members, or those too large for their symbols to hold.
    fn apply_to_list(&self, list: &mut [u8]) {
        let order = self.encoding.order;
        let indices = whole_records::<U32<Endianness>>(list);
        // The first word is the group's flags, or belongs to the null symbol.
        for index in indices.iter_mut().skip(1) {
            index.set(order, self.new_index_or_null(index.get(order)));
        }
    }

    fn apply_to_symbols(&self, table: &mut [u8]) {
        if self.encoding.wide {
            for symbol in whole_records::<Sym64<Endianness>>(table) {
                self.apply_to_symbol(&mut symbol.st_shndx, &mut symbol.st_info);
            }
        } else {
            for symbol in whole_records::<Sym32<Endianness>>(table) {
                self.apply_to_symbol(&mut symbol.st_shndx, &mut symbol.st_info);
            }
        }
    }

    fn apply_to_symbol(&self, section: &mut U16<Endianness>, info: &mut u8) {
        let order = self.encoding.order;
        let old = section.get(order);
        // These values have meanings of their own, such as "absolute".
        if old >= elf::SHN_LORESERVE {
            return;
        }
        if let Some(new) = self.new_index(old.into()) {
            section.set(order, new as u16);
        } else {
            // `ld -r` gives every section a symbol. Removing it would mean renumbering the symbols
            // in every relocation, so it becomes an absolute symbol of no type instead.
            section.set(order, elf::SHN_ABS);
            *info &= !SYMBOL_TYPE_MASK;
        }
    }
}

/// As many records as fit in `table`.
fn whole_records<T: Pod>(table: &mut [u8]) -> &mut [T] {
    let count = table.len() / size_of::<T>();
    let (records, _rest) = pod::slice_from_bytes_mut(table, count).unwrap_or_default();
    records
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::elf_layout::sample::{Sample, content_of, section_named, symbol};

    const GONE: usize = 1;
    const CODE: usize = 2;

    /// An object whose first section is to be removed, so that its second one is renumbered.
    fn sample() -> Sample {
        let mut sample = Sample::relocatable();
        sample.add("gone", elf::SHT_PROGBITS, b"device");
        sample.add("code", elf::SHT_PROGBITS, b"host");
        sample
    }

    fn edited(sample: Sample) -> Vec<u8> {
        let pieces = edit(&sample.finish(), |name| name != b"gone", &[]).unwrap();
        pieces.concat()
    }

    #[test]
    fn a_symbol_follows_its_section() {
        let mut sample = sample();
        sample.add(
            "symbols",
            elf::SHT_SYMTAB,
            &symbol(elf::STT_FUNC, CODE, 0, 4),
        );
        let expected = symbol(elf::STT_FUNC, CODE - 1, 0, 4);
        assert_eq!(content_of(&edited(sample), "symbols"), expected);
    }

    #[test]
    fn a_removed_sections_symbol_becomes_absolute() {
        let mut sample = sample();
        sample.add(
            "symbols",
            elf::SHT_SYMTAB,
            &symbol(elf::STT_SECTION, GONE, 0, 0),
        );
        let expected = symbol(elf::STT_NOTYPE, elf::SHN_ABS.into(), 0, 0);
        assert_eq!(content_of(&edited(sample), "symbols"), expected);
    }

    #[test]
    fn relocations_follow_their_symbols_and_their_target() {
        let mut sample = sample();
        let symbols = sample.add("symbols", elf::SHT_SYMTAB, &[]);
        let index = sample.add("relocations", elf::SHT_RELA, &[]);
        sample.layout.sections[index].link = symbols as u32;
        sample.layout.sections[index].info = CODE as u32;
        let header = section_named(&edited(sample), "relocations");
        assert_eq!(header.link as usize, symbols - 1);
        assert_eq!(header.info as usize, CODE - 1);
    }

    #[test]
    fn a_group_keeps_its_flags_and_follows_its_members() {
        let group_of = |member: usize| [elf::GRP_COMDAT, member as u32].map(u32::to_le_bytes);
        let mut sample = sample();
        sample.add("group", elf::SHT_GROUP, &group_of(CODE).concat());
        let expected = group_of(CODE - 1).concat();
        assert_eq!(content_of(&edited(sample), "group"), expected);
    }

    #[test]
    fn a_removed_sections_name_cannot_be_found() {
        let file = edited(sample());
        assert_eq!(memchr::memmem::find(&file, b"gone"), None);
    }
}
