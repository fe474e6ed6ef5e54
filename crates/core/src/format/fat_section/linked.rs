//! The fat binary section of a library or executable: repoint, split its segment, and cut the gap out of the file.

use object::elf;

use super::patches::Patched;
use super::{ALIGNMENT, NAME, Packed, headers, pointers};
use crate::format::elf_layout::{ElfLayout, Section, Segment};
use crate::format::plain::zeros;
use crate::storage::{self, Bytes, total_size};
use crate::{Error, Result};

/// `packed` is no longer than the section.
pub fn replace(
    file: &Bytes,
    mut layout: ElfLayout,
    index: usize,
    packed: Packed,
) -> Result<Vec<Bytes>> {
    let old = layout.sections[index];
    let old_end = old.offset + old.size;
    let holder = holding_segment(&layout, index)?;
    let mut patched = Patched::new(file);
    for pointer in pointers::find(file, &layout, index)? {
        let (start, length) = packed.moved(pointer.target - old.address, pointer.at)?;
        patched.set_word(pointer.at, old.address + start);
        if pointer.has_size {
            patched.set_word(pointer.at + 8, length);
        }
    }
    let new = Section {
        size: packed.size,
        ..old
    };
    let mut content = packed.pieces;

    // Offsets must stay congruent to addresses, so the cut is a multiple of the largest alignment.
    let unit = layout
        .segments
        .iter()
        .filter(|it| it.kind == elf::PT_LOAD)
        .map(|it| it.alignment)
        .fold(ALIGNMENT, u64::max);
    let cut_after = |end: u64| old_end.saturating_sub(end) / unit * unit;
    let rest = rest_of_segment(&layout, &layout.segments[holder], old_end);
    let needs_header = rest.is_some() && cut_after(new.offset + new.size) > 0;
    let room = needs_header
        .then(|| headers::plan(file, &layout, &new))
        .transpose()?;
    let used_end = room
        .as_ref()
        .map_or(new.offset + new.size, |room| room.evicted_end);
    let cut = cut_after(used_end);
    let room = room.filter(|_| cut > 0);

    let mut table_area = Vec::new();
    if let Some(room) = &room {
        let before = layout.sections.clone();
        headers::repoint(file, &mut layout, room, &mut patched)?;
        let table_end = layout.segments_offset
            + ((layout.segments.len() + 1) * layout.encoding.segment_size()) as u64;
        for (moved, now) in &room.moves {
            let (pieces, start) = if (old.offset..old_end).contains(&now.offset) {
                (&mut content, old.offset)
            } else {
                (&mut table_area, table_end)
            };
            pieces.extend(zeros((now.offset - start) as usize - total_size(pieces)));
            pieces.extend(patched.pieces(before[*moved].offset..before[*moved].offset + now.size));
        }
    }
    layout.sections[index] = new;
    let (table_offset, sections_offset) = (layout.segments_offset, layout.sections_offset);
    if cut > 0 {
        let first = &mut layout.segments[holder];
        (first.file_size, first.memory_size) = (used_end - first.offset, used_end - first.offset);
        layout.segments.splice(holder + 1..holder + 1, rest);
        lower_offsets(&mut layout, old_end, cut);
    }
    table_area.insert(0, layout.segment_table().into());
    patched.set(table_offset, storage::join(&table_area)?);
    patched.set(sections_offset, layout.section_table());
    patched.set(0, layout.header(file));
    content.extend(zeros((old.size - cut) as usize - total_size(&content)));
    Ok([
        patched.pieces(0..old.offset),
        content,
        patched.pieces(old_end..file.len() as u64),
    ]
    .concat())
}

/// The one segment that maps the section. Nothing else may lie in the section's range, since that gets cut.
fn holding_segment(layout: &ElfLayout, index: usize) -> Result<usize> {
    let fat = layout.sections[index];
    let end = fat.offset + fat.size;
    let overlaps = |offset: u64, size: u64| size > 0 && offset < end && offset + size > fat.offset;
    let holds = |it: &Segment| {
        it.kind == elf::PT_LOAD
            && it.offset <= fat.offset
            && end <= it.offset + it.file_size
            && it.file_size <= it.memory_size
            && it.address + (fat.offset - it.offset) == fat.address
    };
    let encoding = layout.encoding;
    let others = (layout
        .sections
        .iter()
        .enumerate()
        .filter(|(other, _)| *other != index)
        .map(|(_, it)| (it.offset, it.stored_size())))
    .chain([
        (0, encoding.header_size() as u64),
        (
            layout.sections_offset,
            (layout.sections.len() * encoding.section_size()) as u64,
        ),
    ])
    .chain([(
        layout.segments_offset,
        ((layout.segments.len() + 1) * encoding.segment_size()) as u64,
    )]);
    let is_alone = !others
        .into_iter()
        .any(|(offset, size)| overlaps(offset, size));
    // Older kernels take `e_phoff` for an address, so an executable's table must not lie where offsets drop.
    let is_executable = layout
        .segments
        .iter()
        .any(|segment| segment.kind == elf::PT_INTERP);
    let touching: Vec<usize> = (0..layout.segments.len())
        .filter(|&it| overlaps(layout.segments[it].offset, layout.segments[it].file_size))
        .collect();
    match touching[..] {
        _ if is_executable && layout.segments_offset >= end => Err(Error::unsupported(
            format_args!("the executable's program headers lie after {NAME}"),
        )),
        [only] if holds(&layout.segments[only]) && is_alone => Ok(only),
        _ => Err(Error::unsupported(format_args!(
            "{NAME} does not lie by itself in one loadable segment"
        ))
        .at(fat.offset)),
    }
}

/// What follows the section in its segment, as a segment of its own.
fn rest_of_segment(layout: &ElfLayout, segment: &Segment, section_end: u64) -> Option<Segment> {
    let after =
        segment.address + (section_end - segment.offset)..segment.address + segment.memory_size;
    let sections = layout
        .sections
        .iter()
        .filter(|it| it.is_loaded() && it.stored_size() > 0 && after.contains(&it.address));
    let skipped = (sections
        .map(|section| section.address)
        .min()
        .unwrap_or(after.start)
        - segment.address)
        .min(segment.file_size);
    (!after.is_empty()).then_some(Segment {
        offset: segment.offset + skipped,
        address: segment.address + skipped,
        physical_address: segment.physical_address + skipped,
        file_size: segment.file_size - skipped,
        memory_size: segment.memory_size - skipped,
        ..*segment
    })
}

fn lower_offsets(layout: &mut ElfLayout, from: u64, cut: u64) {
    let offsets = (layout
        .segments
        .iter_mut()
        .map(|segment| &mut segment.offset))
    .chain(
        layout
            .sections
            .iter_mut()
            .map(|section| &mut section.offset),
    )
    .chain([&mut layout.segments_offset, &mut layout.sections_offset]);
    offsets
        .filter(|offset| **offset >= from)
        .for_each(|offset| *offset -= cut);
}
