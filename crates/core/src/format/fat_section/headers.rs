//! Makes room for more program headers, right behind the others.
//!
//! Moving the whole table would be easier, but strip and patchelf then break the file. So the
//! sections in the way move instead. Only those that are found through the file's own tables can:
//!
//! - Notes, `.interp` and `.dynamic` *slide* along, and stay behind the table. Debuggers look for
//!   the build ID in the first page.
//! - The loader's tables, such as `.dynsym`, are *evicted* to the bundles' segment.
//!
//! In an executable at a fixed address the loader's tables slide too, and only the last are evicted.
//! A hole among the first ones would tempt patchelf to put `.dynamic` there, where it is read-only.

use std::collections::BTreeSet;
use std::mem::offset_of;

use object::LittleEndian as LE;
use object::elf::{self, Dyn64};

use super::PAGE;
use super::patches::Patched;
use super::records::{self, Field};
use crate::format::elf_layout::{ElfLayout, Section, Segment};
use crate::{Error, Result};

const DT_RELR: u32 = 36;
/// The dynamic tags that hold the address of a table which nothing else refers to.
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

/// One section's header, before and after it has made way.
pub struct Move {
    index: usize,
    pub old: Section,
    pub new: Section,
}

/// Sections that have moved, and now lie one after another.
pub struct Run {
    /// In the order of their offsets.
    pub moves: Vec<Move>,
    /// The file offset just after them.
    pub end: u64,
}

impl Run {
    fn starting_at(offset: u64) -> Self {
        Self {
            moves: Vec::new(),
            end: offset,
        }
    }

    /// Adds the section at `index`. `neighbour` is a section of the segment that it joins.
    fn append(&mut self, index: usize, old: Section, neighbour: &Section) {
        let offset = self.end.next_multiple_of(old.alignment.max(1));
        let distance = offset.wrapping_sub(neighbour.offset);
        let new = Section {
            offset,
            address: neighbour.address.wrapping_add(distance),
            ..old
        };
        self.end = new.end();
        self.moves.push(Move { index, old, new });
    }

    /// Moves a run that was planned from offset 0 to the start of `segment`.
    pub fn place_in(&mut self, segment: &Segment) {
        for Move { new, .. } in &mut self.moves {
            new.offset += segment.offset;
            new.address = segment.address_of(new.offset);
        }
        self.end += segment.offset;
    }
}

/// Which sections are in the way of the longer table, and where they go.
pub struct Room {
    /// Those right behind the longer table.
    pub slid: Run,
    /// Those that join the bundles.
    pub evicted: Run,
    /// How many bytes longer the table gets.
    growth: u64,
}

impl Room {
    /// Decides what moves for `count` more headers. Evicted sections go to the offset `refuge`.
    pub fn plan(
        file: &[u8],
        layout: &ElfLayout,
        bundles: &Section,
        count: u64,
        refuge: u64,
    ) -> Result<Self> {
        if layout.segments.len() as u64 + count >= elf::PN_XNUM.into() {
            return Err(Error::unsupported("the file has too many program headers"));
        }
        let growth = count * layout.encoding.segment_size();
        let tables = loader_tables(file, layout)?;
        let mut sliding_count = 0;
        if layout.file_type == elf::ET_EXEC {
            let is_beside_headers = |index: &&usize| shares_segment_with_headers(layout, **index);
            let first_tables = tables.iter().take(TABLE_TAGS.len());
            sliding_count = first_tables.take_while(is_beside_headers).count();
        }
        loop {
            let (sliding, evictable) = tables.split_at(sliding_count);
            let room = Self {
                slid: Run::starting_at(layout.segment_table_end() + growth),
                evicted: Run::starting_at(refuge),
                growth,
            };
            match room.attempt(file, layout, bundles, sliding, evictable) {
                Err(_) if sliding_count > 0 => sliding_count -= 1,
                outcome => return outcome,
            }
        }
    }

    /// Fills the two runs. `sliding` and `evictable` are the indexes of the loader's tables.
    fn attempt(
        mut self,
        file: &[u8],
        layout: &ElfLayout,
        bundles: &Section,
        sliding: &[usize],
        evictable: &[usize],
    ) -> Result<Self> {
        let table_end = layout.segment_table_end();
        let Self { slid, evicted, .. } = &mut self;

        for index in sections_after(layout, table_end) {
            let section = layout.sections[index];
            // Each section that slides may push into the next one.
            if section.offset >= slid.end {
                break;
            }
            let name = layout.name(file, &section);
            let can_move = section.is_loaded()
                && section.offset >= table_end
                && section.offset != bundles.offset
                && section.alignment <= PAGE;
            // Only patchelf puts `.dynamic` this early in a file.
            let slides = matches!(section.kind, elf::SHT_NOTE | elf::SHT_DYNAMIC)
                || name == b".interp"
                || sliding.contains(&index);

            if can_move && slides {
                slid.append(index, section, &section);
            } else if can_move && evictable.contains(&index) {
                evicted.append(index, section, bundles);
            } else {
                let name = String::from_utf8_lossy(name);
                let cause =
                    format!("the program header table cannot grow, since {name} is in the way");
                return Err(Error::unsupported(cause).at(section.offset));
            }
        }

        let covers_section_table = (table_end..slid.end).contains(&layout.sections_offset);
        if covers_section_table || slid.end > file.len() as u64 {
            let cause = "the program header table has no room to grow";
            return Err(Error::unsupported(cause).at(table_end));
        }
        Ok(self)
    }

    /// Updates all that describes the moved sections. Their content is left for the caller to move.
    pub fn make(&self, file: &[u8], layout: &mut ElfLayout, patched: &mut Patched) -> Result<()> {
        self.repoint_tags_and_symbols(file, layout, patched)?;
        self.move_sections(layout);
        self.grow_segments(layout);
        Ok(())
    }

    /// Updates the moved sections' headers, and the segments that only point at them.
    pub fn move_sections(&self, layout: &mut ElfLayout) {
        for moved in self.moves() {
            layout.sections[moved.index] = moved.new;
        }
        self.repoint_segments(layout);
    }

    fn moves(&self) -> impl Iterator<Item = &Move> {
        self.slid.moves.iter().chain(&self.evicted.moves)
    }

    /// Updates the addresses that the file's tables have for the moved sections.
    pub fn repoint_tags_and_symbols(
        &self,
        file: &[u8],
        layout: &ElfLayout,
        patched: &mut Patched,
    ) -> Result<()> {
        let table_addresses = table_addresses(file, layout)?;
        let symbols = records::all_symbols(file, layout)?;
        for Move { index, old, new } in self.moves() {
            for address in &table_addresses {
                if address.value == old.address {
                    patched.set_word(address.at, new.address);
                }
            }
            let distance = new.address.wrapping_sub(old.address);
            for symbol in symbols.iter().filter(|symbol| symbol.section == *index) {
                let address = symbol.address;
                patched.set_word(address.at, address.value.wrapping_add(distance));
            }
        }
        Ok(())
    }

    /// Segments such as `PT_NOTE` and `PT_INTERP` follow the section that they start with.
    fn repoint_segments(&self, layout: &mut ElfLayout) {
        for segment in &mut layout.segments {
            if segment.is_loadable() || segment.file_size == 0 {
                continue;
            }
            if let Some(moved) = self
                .moves()
                .find(|moved| moved.old.offset == segment.offset)
            {
                segment.offset = moved.new.offset;
                segment.address = moved.new.address;
                segment.physical_address = moved.new.address;
            }
        }
    }

    /// The segments that hold the table must cover its new entries, and what has slid behind it.
    pub fn grow_segments(&self, layout: &mut ElfLayout) {
        for segment in &mut layout.segments {
            let holds_table = segment.stored_range().contains(&layout.segments_offset);
            if segment.kind == elf::PT_PHDR {
                segment.file_size += self.growth;
            } else if segment.is_loadable() && holds_table && segment.end() < self.slid.end {
                segment.file_size = self.slid.end - segment.offset;
            }
            segment.memory_size = segment.memory_size.max(segment.file_size);
        }
    }
}

/// The indices of the sections that have bytes at or after `offset`, in the file's order.
fn sections_after(layout: &ElfLayout, offset: u64) -> Vec<usize> {
    let mut indices = Vec::new();
    for (index, section) in layout.sections.iter().enumerate() {
        if section.stored_size() > 0 && section.end() > offset {
            indices.push(index);
        }
    }
    indices.sort_by_key(|&index| layout.sections[index].offset);
    indices
}

/// The indices of the sections that a dynamic tag leads to, in the file's order.
fn loader_tables(file: &[u8], layout: &ElfLayout) -> Result<Vec<usize>> {
    let tags = table_addresses(file, layout)?;
    let mut addresses: BTreeSet<u64> = tags.iter().map(|address| address.value).collect();
    let mut indices = sections_after(layout, layout.segment_table_end());
    indices.retain(|&index| addresses.remove(&layout.sections[index].address));
    Ok(indices)
}

/// Whether the segment that loads the program headers also loads the section at `index`.
fn shares_segment_with_headers(layout: &ElfLayout, index: usize) -> bool {
    let offsets = [layout.segments_offset, layout.sections[index].offset];
    let mut ranges = layout.loadable_segments().map(Segment::stored_range);
    ranges.any(|range| offsets.iter().all(|offset| range.contains(offset)))
}

/// The value of each entry of the dynamic section that has one of the [`TABLE_TAGS`].
fn table_addresses(file: &[u8], layout: &ElfLayout) -> Result<Vec<Field>> {
    let Some(dynamic) = layout.first_of_kind(elf::SHT_DYNAMIC) else {
        return Ok(Vec::new());
    };
    let table_tags = TABLE_TAGS.map(u64::from);
    let mut addresses = Vec::new();
    for entry in records::stored::<Dyn64<LE>>(file, dynamic)? {
        if table_tags.contains(&entry.record.d_tag.get(LE)) {
            let address = entry.record.d_val.get(LE);
            addresses.push(entry.field(offset_of!(Dyn64<LE>, d_val), address));
        }
    }
    Ok(addresses)
}
