//! Replaces the bundles of a library or executable, and cuts the freed bytes out of the file.
//!
//! What follows the bundles in their segment must keep its address while its file offset drops, so
//! it becomes a segment of its own:
//!
//! ```text
//! before, in file and memory   [ .rodata | old bundles             | .eh_frame ]
//! after, in memory             [ .rodata | new bundles ] unmapped  [ .eh_frame ]
//! after, in the file           [ .rodata | new bundles ][ .eh_frame ]
//! ```

use std::ops::Range;

use object::elf;

use super::direct_uses::Image;
use super::headers::{Room, Run};
use super::packed::Packed;
use super::patches::Patched;
use super::{PAGE, pointers, records};
use crate::format::elf_layout::{ElfLayout, Section, Segment};
use crate::format::plain::zeros;
use crate::storage::{self, Bytes, total_size};
use crate::{Error, Result};

/// `file` with `packed`, which is no larger, as the content of the section at `index`.
pub fn replace(
    file: &Bytes,
    mut layout: ElfLayout,
    index: usize,
    packed: Packed,
) -> Result<Vec<Bytes>> {
    let old = layout.sections[index];
    let new = Section {
        size: packed.size,
        ..old
    };
    let holder = holding_segment(&layout, index, packed.kind.name)?;
    let mut patched = repoint(file, &layout, index, &packed, old.address)?;
    let cut = Cut::plan(file, &layout, holder, &old, &new)?;

    let tables = Tables::of(&layout);
    // What takes the old section's place, and what follows the program header table.
    let mut content = packed.pieces;
    let mut behind_table = Vec::new();
    let mut content_size = old.size;

    layout.sections[index] = new;
    if let Some(cut) = cut {
        if let Some(Split { room, .. }) = &cut.split {
            room.make(file, &mut layout, &mut patched)?;
            let new_table_end = layout.segment_table_end() + layout.encoding.segment_size();
            behind_table = moved_content(&room.slid, new_table_end, &patched);
            content.extend(moved_content(&room.evicted, new.end(), &patched));
        }
        cut.apply(&mut layout);
        content_size -= cut.size;
    }
    content.extend(zeros(content_size as usize - total_size(&content)));

    tables.restate(file, &layout, behind_table, &mut patched)?;

    let mut pieces = patched.pieces(0..old.offset);
    pieces.extend(content);
    pieces.extend(patched.pieces(old.end()..file.len() as u64));
    Ok(pieces)
}

/// Where the old file has its two tables. Patches go by these offsets, even if the tables move.
pub struct Tables {
    segments_offset: u64,
    sections_offset: u64,
}

impl Tables {
    pub fn of(layout: &ElfLayout) -> Self {
        Self {
            segments_offset: layout.segments_offset,
            sections_offset: layout.sections_offset,
        }
    }

    /// Patches in the header and tables of `layout`. `behind_table` follows the program headers.
    pub fn restate(
        &self,
        file: &[u8],
        layout: &ElfLayout,
        behind_table: Vec<Bytes>,
        patched: &mut Patched,
    ) -> Result<()> {
        let mut table_area = vec![Bytes::from(layout.segment_table())];
        table_area.extend(behind_table);
        patched.set(self.segments_offset, storage::join(&table_area)?);
        patched.set(self.sections_offset, layout.section_table());
        patched.set(0, layout.header(file)?);
        Ok(())
    }
}

/// `file` with every pointer to an old bundle pointing at the new one, in a section at `new_address`.
pub fn repoint<'a>(
    file: &'a Bytes,
    layout: &ElfLayout,
    index: usize,
    packed: &Packed,
    new_address: u64,
) -> Result<Patched<'a>> {
    let old_address = layout.sections[index].address;
    let mut patched = Patched::new(file);
    let pointers = pointers::find(file, layout, index, packed.kind)?;
    let moved = packed.moved(old_address, new_address);
    let addresses = old_address..old_address + layout.sections[index].size;
    Image::of_elf(file, layout)?.refuse_uses(file, addresses, &moved.collect(), &pointers)?;
    for pointer in pointers {
        let place = packed.place_of(pointer.target - old_address, pointer.at)?;
        patched.set_word(pointer.at, new_address + place.start);
        if let Some(size_at) = pointer.size_at {
            patched.set_word(size_at, place.size);
        }
    }
    for symbol in records::all_symbols(file, layout)? {
        if symbol.is_section && symbol.section == index {
            patched.set_word(symbol.address.at, new_address);
        }
    }
    Ok(patched)
}

/// The new file's bytes from the offset `start` to the end of a run of moved sections.
pub fn moved_content(run: &Run, start: u64, patched: &Patched) -> Vec<Bytes> {
    let mut pieces = Vec::new();
    let mut end = start;
    for moved in &run.moves {
        pieces.extend(zeros((moved.new.offset - end) as usize));
        pieces.extend(patched.pieces(moved.old.stored_range()));
        end = moved.new.end();
    }
    pieces
}

/// How the file gets shorter.
struct Cut {
    /// How many bytes go.
    size: u64,
    /// The file offset of the old section's end. Everything from here on moves down.
    from: u64,
    /// The index of the segment that holds the section.
    holder: usize,
    /// The file offset at which that segment now ends.
    holder_end: u64,
    /// `None` if the section is the last thing in its segment.
    split: Option<Split>,
}

/// A new segment for what follows the section, and the room for its program header.
struct Split {
    rest: Segment,
    room: Room,
}

impl Cut {
    /// The cut for a section that shrinks from `old` to `new`. `None` if too little is freed.
    fn plan(
        file: &[u8],
        layout: &ElfLayout,
        holder: usize,
        old: &Section,
        new: &Section,
    ) -> Result<Option<Self>> {
        let unit = cut_unit(layout);
        let free_after = |used_end: u64| old.end().saturating_sub(used_end) / unit * unit;
        if free_after(new.end()) == 0 {
            return Ok(None);
        }

        let mut holder_end = new.end();
        let mut split = None;
        if let Some(rest) = rest_of_segment(layout, &layout.segments[holder], old.end()) {
            let room = Room::plan(file, layout, new, 1, new.end())?;
            holder_end = room.evicted.end;
            split = Some(Split { rest, room });
        }
        // The evicted sections may have used up what was freed.
        let size = free_after(holder_end);
        if size == 0 {
            return Ok(None);
        }
        Ok(Some(Self {
            size,
            from: old.end(),
            holder,
            holder_end,
            split,
        }))
    }

    /// Shortens or splits the holding segment, and lowers every file offset behind the cut.
    fn apply(&self, layout: &mut ElfLayout) {
        let holder = &mut layout.segments[self.holder];
        holder.file_size = self.holder_end - holder.offset;
        holder.memory_size = holder.file_size;
        if let Some(split) = &self.split {
            // Loadable segments must be in the order of their addresses.
            layout.segments.insert(self.holder + 1, split.rest);
        }
        lower_offsets(layout, self.from, self.size);
    }
}

/// What a cut is a multiple of, so that each segment's offset and address still agree afterwards.
pub fn cut_unit(layout: &ElfLayout) -> u64 {
    let alignments = layout.loadable_segments().map(|segment| segment.alignment);
    alignments.fold(PAGE, u64::max)
}

/// Takes `amount` off every file offset that is `from` or more.
pub fn lower_offsets(layout: &mut ElfLayout, from: u64, amount: u64) {
    let lower = |offset: &mut u64| {
        if *offset >= from {
            *offset -= amount;
        }
    };
    for segment in &mut layout.segments {
        lower(&mut segment.offset);
    }
    for section in &mut layout.sections {
        lower(&mut section.offset);
    }
    lower(&mut layout.segments_offset);
    lower(&mut layout.sections_offset);
}

/// What `segment` has after the file offset `section_end`, as a segment of its own.
pub fn rest_of_segment(layout: &ElfLayout, segment: &Segment, section_end: u64) -> Option<Segment> {
    let addresses = segment.address_of(section_end)..segment.address + segment.memory_size;
    if addresses.is_empty() {
        return None;
    }
    // Start at the next section rather than at the padding before it, as a linker would.
    let next_section = layout
        .sections
        .iter()
        .filter(|section| section.is_loaded() && section.stored_size() > 0)
        .map(|section| section.address)
        .filter(|address| addresses.contains(address))
        .min();
    let start = next_section.unwrap_or(addresses.start);
    let skipped = (start - segment.address).min(segment.file_size);
    Some(Segment {
        offset: segment.offset + skipped,
        address: segment.address + skipped,
        physical_address: segment.physical_address + skipped,
        file_size: segment.file_size - skipped,
        memory_size: segment.memory_size - skipped,
        ..*segment
    })
}

/// The index of the one segment that maps the section at `index`.
///
/// Fails if anything else lies in the section's part of the file, since that part gets cut.
pub fn holding_segment(layout: &ElfLayout, index: usize, name: &str) -> Result<usize> {
    let section = &layout.sections[index];
    // Older kernels take the table's offset for its address, so that offset must not drop.
    let is_executable = layout
        .segments
        .iter()
        .any(|segment| segment.kind == elf::PT_INTERP);
    if is_executable && layout.segments_offset >= section.end() {
        let cause = format!("the executable's program headers lie after {name}");
        return Err(Error::unsupported(cause));
    }

    let mut overlapping = Vec::new();
    for (number, segment) in layout.segments.iter().enumerate() {
        if overlaps(section, segment.stored_range()) {
            overlapping.push(number);
        }
    }
    if let [only] = overlapping[..]
        && maps(&layout.segments[only], section)
        && is_alone(layout, index)
    {
        return Ok(only);
    }
    let cause = format!("{name} does not lie by itself in one loadable segment");
    Err(Error::unsupported(cause).at(section.offset))
}

/// Whether `segment` loads all of `section`, at the address that the section states.
fn maps(segment: &Segment, section: &Section) -> bool {
    segment.is_loadable()
        && segment.file_size <= segment.memory_size
        && segment.offset <= section.offset
        && section.end() <= segment.end()
        && segment.address_of(section.offset) == section.address
}

/// Whether the section at `index` shares no byte with another, or with the file's headers.
fn is_alone(layout: &ElfLayout, index: usize) -> bool {
    let longer_table_end = layout.segment_table_end() + layout.encoding.segment_size();
    let mut others = vec![
        0..layout.encoding.header_size(),
        layout.segments_offset..longer_table_end,
        layout.section_table_range(),
    ];
    for (number, other) in layout.sections.iter().enumerate() {
        if number != index {
            others.push(other.stored_range());
        }
    }
    let section = &layout.sections[index];
    !others.into_iter().any(|other| overlaps(section, other))
}

fn overlaps(section: &Section, offsets: Range<u64>) -> bool {
    !offsets.is_empty() && offsets.start < section.end() && offsets.end > section.offset
}
