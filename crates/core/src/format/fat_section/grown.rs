//! Gives a linked file's bundles more room than their section has.
//!
//! Nothing behind the section can make way, since host code and data keep their addresses. So the
//! section moves to a new segment above all others, and its old place is cut out of the file:
//!
//! ```text
//! before, in memory   [ .rodata | old bundles | .eh_frame ] [ .data ]
//! after, in memory    [ .rodata ]  unmapped   [ .eh_frame ] [ .data ] [ new bundles ]
//! after, in the file  [ .rodata ][ .eh_frame ][ .data ][ new bundles ][ .symtab ]
//! ```
//!
//! Once it lies there, it grows where it is. Offsets are planned as if nothing were cut, and then
//! lowered all at once.

use std::ops::Range;

use object::elf;

use super::headers::Room;
use super::linked::{Tables, cut_unit, holding_segment, lower_offsets, moved_content};
use super::linked::{repoint, rest_of_segment};
use super::packed::Packed;
use super::{ADDRESS_SPACE, PAGE};
use crate::format::elf_layout::{ElfLayout, Section, Segment};
use crate::format::plain::zeros;
use crate::storage::{Bytes, total_size};
use crate::{Error, Result};

/// `file` with `packed`, which is larger, as the content of the section at `index`.
pub fn replace(
    file: &Bytes,
    layout: ElfLayout,
    index: usize,
    packed: Packed,
) -> Result<Vec<Bytes>> {
    let section = &layout.sections[index];
    let holder = holding_segment(&layout, index, packed.kind.name)?;
    let ends_memory = section.address + section.size == end_in_memory(&layout);
    if ends_memory && section.end() == end_in_file(&layout) {
        extend(file, layout, index, holder, packed)
    } else {
        move_to_new_segment(file, layout, index, holder, packed)
    }
}

/// For a section behind which nothing is loaded.
fn extend(
    file: &Bytes,
    mut layout: ElfLayout,
    index: usize,
    holder: usize,
    packed: Packed,
) -> Result<Vec<Bytes>> {
    let old = layout.sections[index];
    let mut patched = repoint(file, &layout, index, &packed, old.address)?;
    let tables = Tables::of(&layout);

    let growth = packed.size - old.size;
    let gap = open_gap(&mut layout, old.end(), growth)?;
    layout.sections[index].size = packed.size;
    layout.segments[holder].file_size += growth;
    layout.segments[holder].memory_size += growth;
    tables.restate(file, &layout, Vec::new(), &mut patched)?;

    let mut pieces = patched.pieces(0..old.offset);
    pieces.extend(packed.pieces);
    pieces.extend(zeros((gap - growth) as usize));
    pieces.extend(patched.pieces(old.end()..file.len() as u64));
    Ok(pieces)
}

fn move_to_new_segment(
    file: &Bytes,
    mut layout: ElfLayout,
    index: usize,
    holder: usize,
    packed: Packed,
) -> Result<Vec<Bytes>> {
    let old = layout.sections[index];
    let tables = Tables::of(&layout);
    let unit = cut_unit(&layout);
    let cut_size = old.size / unit * unit;
    let remains = remains_of(&layout, holder, &old, cut_size);

    // The new segment takes the holder's program header, and each of the remains needs another.
    let mut room = Room::plan(file, &layout, &old, remains.len() as u64, 0)?;
    let mut with_longer_table = layout.clone();
    room.grow_segments(&mut with_longer_table);
    let loaded_end = end_in_file(&with_longer_table).max(room.slid.end);
    let bundles_start = room.evicted.end.next_multiple_of(PAGE);
    let size = bundles_start + packed.size;
    let segment = segment_after(&with_longer_table, loaded_end, size)?;
    room.evicted.place_in(&segment);
    let new = Section {
        offset: segment.offset + bundles_start,
        address: segment.address + bundles_start,
        size: packed.size,
        ..old
    };

    let mut patched = repoint(file, &layout, index, &packed, new.address)?;
    room.repoint_tags_and_symbols(file, &layout, &mut patched)?;
    let gap = open_gap(&mut layout, loaded_end, segment.end() - loaded_end)?;
    room.move_sections(&mut layout);
    layout.sections[index] = new;
    replace_holder(&mut layout, holder, remains, segment);
    room.grow_segments(&mut layout);
    let behind_table = moved_content(&room.slid, layout.segment_table_end(), &patched);
    lower_offsets(&mut layout, old.end(), cut_size);
    tables.restate(file, &layout, behind_table, &mut patched)?;

    let mut inserted = moved_content(&room.evicted, loaded_end, &patched);
    pad(&mut inserted, new.offset - loaded_end);
    inserted.extend(packed.pieces);
    pad(&mut inserted, gap);

    let mut pieces = patched.pieces(0..old.offset);
    pieces.extend(zeros((old.size - cut_size) as usize));
    pieces.extend(patched.pieces(old.end()..loaded_end));
    pieces.extend(inserted);
    pieces.extend(patched.pieces(loaded_end..file.len() as u64));
    Ok(pieces)
}

/// What must stay of the segment at `holder` once `section` has left it: none, one or two segments.
fn remains_of(layout: &ElfLayout, holder: usize, section: &Section, cut_size: u64) -> Vec<Segment> {
    let whole = layout.segments[holder];
    let size_before = section.offset - whole.offset;
    let before = Segment {
        file_size: size_before,
        memory_size: size_before,
        ..whole
    };
    let before = (size_before > 0).then_some(before);
    match (before, rest_of_segment(layout, &whole, section.end())) {
        // Two segments must not share a page.
        (Some(_), Some(_)) if cut_size == 0 => vec![whole],
        (before, rest) => before.into_iter().chain(rest).collect(),
    }
}

/// A read-only segment of `size` bytes above all others, from the first page at or after `offset`.
fn segment_after(layout: &ElfLayout, offset: u64, size: u64) -> Result<Segment> {
    let alignment = cut_unit(layout);
    let offset = offset.next_multiple_of(PAGE);
    let address = end_in_memory(layout).next_multiple_of(alignment) + offset % alignment;
    if address + size >= ADDRESS_SPACE {
        let cause = "no addresses are left for the bundles to move to";
        return Err(Error::unsupported(cause));
    }
    Ok(Segment {
        kind: elf::PT_LOAD,
        flags: elf::PF_R,
        offset,
        address,
        physical_address: address,
        file_size: size,
        memory_size: size,
        alignment,
    })
}

/// Puts what remains of the segment at `holder` in its place, and adds `new`.
fn replace_holder(layout: &mut ElfLayout, holder: usize, remains: Vec<Segment>, new: Segment) {
    // Loadable segments must be in the order of their addresses.
    let last_loadable = layout.segments.iter().rposition(Segment::is_loadable);
    layout
        .segments
        .insert(last_loadable.unwrap_or(holder) + 1, new);
    layout.segments.splice(holder..=holder, remains);
}

/// The address just after all that is loaded.
fn end_in_memory(layout: &ElfLayout) -> u64 {
    let segments = layout.loadable_segments();
    let ends = segments.map(|segment| segment.address + segment.memory_size);
    ends.max().unwrap_or(0)
}

/// The file offset just after every segment and their table.
fn end_in_file(layout: &ElfLayout) -> u64 {
    let stored = layout
        .segments
        .iter()
        .filter(|segment| segment.file_size > 0);
    let ends = stored.map(Segment::end);
    ends.fold(layout.segment_table_end(), u64::max)
}

/// Raises the offsets from `at` on, which no segment has, by `least` or a little more. Gives how much.
fn open_gap(layout: &mut ElfLayout, at: u64, least: u64) -> Result<u64> {
    let is_cut_in_two = |offsets: Range<u64>| offsets.start < at && at < offsets.end;
    let mut sections = layout.sections.iter().map(Section::stored_range);
    if sections.any(is_cut_in_two) || is_cut_in_two(layout.section_table_range()) {
        let cause = "a section lies partly outside the last segment";
        return Err(Error::malformed(at, cause));
    }

    let size = least.next_multiple_of(PAGE);
    for section in &mut layout.sections {
        // The offset of `.bss` is that of its segment's end.
        let belongs_to_segment = section.is_loaded() && section.stored_size() == 0;
        if section.offset >= at && !belongs_to_segment {
            section.offset += size;
        }
    }
    if layout.sections_offset >= at {
        layout.sections_offset += size;
    }
    Ok(size)
}

/// Adds zeros until `pieces` have `size` bytes.
fn pad(pieces: &mut Vec<Bytes>, size: u64) {
    pieces.extend(zeros(size as usize - total_size(pieces)));
}
