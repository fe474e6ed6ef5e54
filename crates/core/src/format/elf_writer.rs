//! Writes an ELF file again after its sections have changed in size or number.

use object::elf;

use super::elf_layout::{ElfLayout, Section};
use super::plain::zeros;
use crate::storage::Bytes;
use crate::{Error, Result};

/// Alignment in the file only helps readers, so more than a page is never needed.
const MOST_ALIGNMENT: u64 = 4096;

/// Every section with its content, ready to be edited and passed to [`lay_out`].
pub fn sections_of(file: &Bytes, layout: &ElfLayout) -> Result<Vec<(Section, Bytes)>> {
    if layout
        .sections
        .iter()
        .map(Section::stored_size)
        .sum::<u64>()
        > file.len() as u64
    {
        return Err(Error::malformed(
            layout.sections_offset,
            "the ELF file's sections overlap",
        ));
    }
    layout
        .sections
        .iter()
        .map(|section| Ok((*section, file.slice_ref(section.content(file)?))))
        .collect()
}

pub fn lay_out(
    file: &Bytes,
    mut layout: ElfLayout,
    parts: Vec<(Section, Bytes)>,
) -> Result<Vec<Bytes>> {
    // What a linked file's segments cover must stay where it is.
    let encoding = layout.encoding;
    let table_end =
        layout.segments_offset + (layout.segments.len() * encoding.segment_size()) as u64;
    let fixed = (layout
        .segments
        .iter()
        .filter(|segment| segment.file_size > 0))
    .map(|segment| table_end.max(segment.offset + segment.file_size))
    .fold(encoding.header_size() as u64, u64::max);
    let mut pieces = vec![
        Bytes::new(),
        file.slice(encoding.header_size()..fixed as usize),
    ];
    let mut end = fixed;
    let mut append = |content: Bytes, alignment: u64| {
        let start = end.next_multiple_of(alignment.clamp(1, MOST_ALIGNMENT));
        pieces.extend(zeros((start - end) as usize));
        end = start + content.len() as u64;
        pieces.push(content);
        start
    };
    layout.sections.clear();
    for (mut section, content) in parts {
        if section.kind != elf::SHT_NULL && (layout.segments.is_empty() || !section.is_loaded()) {
            if section.kind != elf::SHT_NOBITS {
                section.size = content.len() as u64;
            }
            section.offset = append(content, section.alignment);
        }
        layout.sections.push(section);
    }
    layout.sections_offset = append(layout.section_table().into(), encoding.word_size() as u64);
    if !encoding.wide && end > u32::MAX.into() {
        return Err(Error::unsupported("a 32-bit ELF file cannot hold 4 GiB"));
    }
    pieces[0] = layout.header(file).into();
    Ok(pieces)
}
