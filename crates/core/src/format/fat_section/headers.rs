//! Makes room for one more program header, in place: strip and patchelf break a file whose table has moved.

use object::{LittleEndian as LE, elf};

use super::patches::Patched;
use super::records::{self, table};
use crate::format::elf_layout::{ElfLayout, Section};
use crate::{Error, Result};

const DT_RELR: u32 = 36;
/// The dynamic tags that are the address of a table which nothing else refers to.
const TABLE_TAGS: [u32; 10] = [
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_SYMTAB,
    elf::DT_STRTAB,
    elf::DT_VERSYM,
    elf::DT_VERNEED,
    elf::DT_VERDEF,
    elf::DT_RELA,
    elf::DT_JMPREL,
    DT_RELR,
];

/// Which sections are in the way of the longer table, and where they go.
pub struct Room {
    /// Each section's index and its new header.
    pub moves: Vec<(usize, Section)>,
    /// The file offset at which the table and the sections slid along behind it now end.
    pub table_area_end: u64,
    /// The file offset at which the sections moved behind the bundles end.
    pub evicted_end: u64,
}

/// `bundles` is the fat binary section at its new size.
pub fn plan(file: &[u8], layout: &ElfLayout, bundles: &Section) -> Result<Room> {
    let segment_size = layout.encoding.segment_size() as u64;
    let table_end = layout.segments_offset + layout.segments.len() as u64 * segment_size;
    let mut room = Room {
        moves: Vec::new(),
        table_area_end: table_end + segment_size,
        evicted_end: bundles.offset + bundles.size,
    };
    let tags = table_tags(file, layout)?;
    let mut following: Vec<(usize, &Section)> = layout
        .sections
        .iter()
        .enumerate()
        .filter(|(_, it)| it.stored_size() > 0 && it.offset + it.size > table_end)
        .collect();
    following.sort_by_key(|(_, section)| section.offset);

    for (index, section) in following {
        if section.offset >= room.table_area_end {
            break;
        }
        // Notes stay in the first page, where debuggers look for the build ID. Only patchelf puts .dynamic here.
        let slides = matches!(section.kind, elf::SHT_NOTE | elf::SHT_DYNAMIC)
            || layout.name(file, section) == b".interp";
        let is_table = tags.iter().any(|(_, address)| *address == section.address);
        if !section.is_loaded()
            || section.offset < table_end
            || !(slides || is_table)
            || section.alignment > super::ALIGNMENT
        {
            let name = String::from_utf8_lossy(layout.name(file, section));
            return Err(Error::unsupported(format_args!(
                "the program header table cannot grow, since {name} is in the way"
            ))
            .at(section.offset));
        }
        let (end, neighbour) = if slides {
            (&mut room.table_area_end, section)
        } else {
            (&mut room.evicted_end, bundles)
        };
        let offset = end.next_multiple_of(section.alignment.max(1));
        *end = offset + section.size;
        room.moves.push((
            index,
            Section {
                offset,
                address: neighbour.address + (offset - neighbour.offset),
                ..*section
            },
        ));
    }
    if (table_end..room.table_area_end).contains(&layout.sections_offset)
        || room.table_area_end > file.len() as u64
    {
        return Err(
            Error::unsupported("the program header table has no room to grow").at(table_end),
        );
    }
    Ok(room)
}

/// Updates the symbols, dynamic tags, section headers and segments that describe the moved sections.
pub fn repoint(
    file: &[u8],
    layout: &mut ElfLayout,
    room: &Room,
    patched: &mut Patched<'_>,
) -> Result<()> {
    let (tags, symbols, old_segments) = (
        table_tags(file, layout)?,
        records::all_symbols(file, layout)?,
        layout.segments.clone(),
    );
    for &(index, new) in &room.moves {
        let old = std::mem::replace(&mut layout.sections[index], new);
        for (at, _) in tags.iter().filter(|(_, address)| *address == old.address) {
            patched.set_word(*at, new.address);
        }
        for symbol in symbols.iter().filter(|symbol| symbol.section == index) {
            patched.set_word(
                symbol.value_at,
                symbol
                    .value
                    .wrapping_sub(old.address)
                    .wrapping_add(new.address),
            );
        }
        for (segment, was) in layout.segments.iter_mut().zip(&old_segments) {
            if was.kind != elf::PT_LOAD && was.file_size > 0 && was.offset == old.offset {
                (segment.offset, segment.address, segment.physical_address) =
                    (new.offset, new.address, new.address);
            }
        }
    }
    let table_offset = layout.segments_offset;
    for segment in &mut layout.segments {
        let growth = match segment.kind {
            elf::PT_PHDR => layout.encoding.segment_size() as u64,
            elf::PT_LOAD
                if (segment.offset..segment.offset + segment.file_size).contains(&table_offset) =>
            {
                room.table_area_end
                    .saturating_sub(segment.offset + segment.file_size)
            }
            _ => 0,
        };
        segment.file_size += growth;
        segment.memory_size = segment.memory_size.max(segment.file_size);
    }
    Ok(())
}

/// The file offset and value of each of [`TABLE_TAGS`].
fn table_tags(file: &[u8], layout: &ElfLayout) -> Result<Vec<(u64, u64)>> {
    let Some(dynamic) = layout
        .sections
        .iter()
        .find(|section| section.kind == elf::SHT_DYNAMIC)
    else {
        return Ok(Vec::new());
    };
    let is_table =
        |entry: &elf::Dyn64<LE>| TABLE_TAGS.map(u64::from).contains(&entry.d_tag.get(LE));
    Ok(table(file, dynamic)?
        .filter(|(_, entry)| is_table(entry))
        .map(|(at, entry)| (at + 8, entry.d_val.get(LE)))
        .collect())
}
