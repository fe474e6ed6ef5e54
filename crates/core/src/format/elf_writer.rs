//! Writes an ELF file again after its sections have changed in size or number.
//!
//! Take the file apart with [`sections_of`], edit the parts, and give them to [`lay_out`].

use object::elf;

use super::elf_layout::{ElfLayout, Section};
use super::plain::zeros;
use crate::storage::Bytes;
use crate::{Error, Result};

/// Alignment in the file only helps readers, so more than a page is never needed.
const MOST_ALIGNMENT: u64 = 4096;

/// A section with its content. [`lay_out`] sets the header's offset and size.
pub struct Part {
    pub header: Section,
    pub content: Bytes,
}

/// Every section of `file`, in order. Nothing is copied.
pub fn sections_of(file: &Bytes, layout: &ElfLayout) -> Result<Vec<Part>> {
    // Each part is written in full, so overlapping ones could make a small file into a huge one.
    let total_size: u64 = layout.sections.iter().map(Section::stored_size).sum();
    if total_size > file.len() as u64 {
        let cause = "the ELF file's sections overlap";
        return Err(Error::malformed(layout.sections_offset, cause));
    }
    let mut parts = Vec::new();
    for &header in &layout.sections {
        let content = file.slice_ref(header.content(file)?);
        parts.push(Part { header, content });
    }
    Ok(parts)
}

/// `file` with `parts` for its sections, in pieces to be written in turn.
///
/// In a linked file the loaded sections stay as and where they are, and only the others can change.
pub fn lay_out(file: &Bytes, mut layout: ElfLayout, parts: Vec<Part>) -> Result<Vec<Bytes>> {
    let encoding = layout.encoding;
    let is_linked = !layout.segments.is_empty();
    let fixed_end = fixed_end(&layout);
    let appended = file.slice(file.len().min(end_of_structure(&layout) as usize)..);
    let mut body = Body {
        pieces: vec![file.slice(encoding.header_size() as usize..fixed_end as usize)],
        end: fixed_end,
    };

    layout.sections.clear();
    for part in parts {
        let mut header = part.header;
        let is_fixed = is_linked && header.is_loaded();
        if header.kind != elf::SHT_NULL && !is_fixed {
            if header.kind != elf::SHT_NOBITS {
                header.size = part.content.len() as u64;
            }
            header.offset = body.append(part.content, header.alignment);
        }
        layout.sections.push(header);
    }
    let section_table = layout.section_table().into();
    layout.sections_offset = body.append(section_table, encoding.word_size());
    if !encoding.wide && body.end > u32::MAX.into() {
        return Err(Error::unsupported("a 32-bit ELF file cannot hold 4 GiB"));
    }

    let mut pieces = body.pieces;
    pieces.push(appended);
    pieces.insert(0, layout.header(file)?.into());
    Ok(pieces)
}

/// The end of what cannot move: the file's header and, in a linked file, all that the loader reads.
fn fixed_end(layout: &ElfLayout) -> u64 {
    let mut end = layout.encoding.header_size();
    for segment in &layout.segments {
        if segment.file_size > 0 {
            end = end.max(segment.end()).max(layout.segment_table_end());
        }
    }
    end
}

/// The end of all that the file's tables describe. Other tools may have appended data of their own.
fn end_of_structure(layout: &ElfLayout) -> u64 {
    let stored = layout
        .sections
        .iter()
        .filter(|section| section.stored_size() > 0);
    let tables_end = fixed_end(layout).max(layout.section_table_range().end);
    stored.map(Section::end).fold(tables_end, u64::max)
}

/// What has been laid out after the file's header.
struct Body {
    pieces: Vec<Bytes>,
    /// The file offset just after the last piece.
    end: u64,
}

impl Body {
    /// Adds `content`, and gives its file offset.
    fn append(&mut self, content: Bytes, alignment: u64) -> u64 {
        let alignment = alignment.clamp(1, MOST_ALIGNMENT);
        let start = self.end.next_multiple_of(alignment);
        self.pieces.extend(zeros((start - self.end) as usize));
        self.end = start + content.len() as u64;
        self.pieces.push(content);
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::format::elf_layout::sample::{Sample, content_of, section_named};

    const LONGER: &[u8] = &[7; 101];

    fn with_longer_section(file: &Bytes, index: usize) -> Vec<u8> {
        let layout = ElfLayout::read(file).unwrap();
        let mut parts = sections_of(file, &layout).unwrap();
        parts[index].content = Bytes::from_static(LONGER);
        lay_out(file, layout, parts).unwrap().concat()
    }

    #[test]
    fn later_sections_make_way_and_stay_aligned() {
        let mut sample = Sample::relocatable();
        let first = sample.add("first", elf::SHT_PROGBITS, b"short");
        sample.add_aligned("second", elf::SHT_PROGBITS, b"unchanged", 64);
        let edited = with_longer_section(&sample.finish(), first);
        assert_eq!(content_of(&edited, "first"), LONGER);
        assert_eq!(content_of(&edited, "second"), b"unchanged");
        assert_eq!(section_named(&edited, "second").offset % 64, 0);
    }

    #[test]
    fn appended_bytes_stay_at_the_end() {
        let mut sample = Sample::relocatable();
        let first = sample.add("first", elf::SHT_PROGBITS, b"short");
        let file = [&sample.finish()[..], b"appended"].concat();
        assert!(with_longer_section(&file.into(), first).ends_with(b"appended"));
    }

    #[test]
    fn a_linked_files_loaded_sections_stay_where_they_are() {
        let mut sample = Sample::linked();
        sample.add("loaded", elf::SHT_PROGBITS, b"unchanged");
        let unloaded = sample.add("unloaded", elf::SHT_STRTAB, b"short");
        let file = sample.finish();
        let edited = with_longer_section(&file, unloaded);
        assert_eq!(
            section_named(&edited, "loaded"),
            section_named(&file, "loaded")
        );
        assert_eq!(content_of(&edited, "loaded"), b"unchanged");
        assert_eq!(content_of(&edited, "unloaded"), LONGER);
    }

    #[test]
    fn sections_that_add_up_to_more_than_the_file_are_malformed() {
        let mut sample = Sample::relocatable();
        let index = sample.add("large", elf::SHT_PROGBITS, &[0; 4096]);
        let twin = sample.layout.sections[index];
        sample.layout.sections.push(twin);
        let file = sample.finish();
        let layout = ElfLayout::read(&file).unwrap();
        let error = sections_of(&file, &layout).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Malformed);
    }
}
