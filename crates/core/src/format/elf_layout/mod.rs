//! An ELF file's header, section table and program header table as plain numbers, for editing.
//!
//! [`ElfLayout::read`] takes either class and byte order. Change its fields, and then
//! [`ElfLayout::header`], [`ElfLayout::section_table`] and [`ElfLayout::segment_table`] give the
//! new bytes. The on-disk structs are `object`'s, but the bounds are checked here, so that an error
//! can say where a file is cut.

mod encoding;
#[cfg(test)]
pub(crate) mod sample;
mod section;
mod segment;

use std::ops::Range;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::FileHeader;
use object::{Endianness, Pod, pod};

use crate::reader::slice;
use crate::text::until_nul;
use crate::{Error, Result};
pub use encoding::Encoding;
pub use section::Section;
pub use segment::Segment;

const HEADER: &str = "the ELF header";
const SECTION_TABLE: &str = "the ELF section table";
const SEGMENT_TABLE: &str = "the ELF program header table";

/// Where everything in an ELF file is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ElfLayout {
    /// The class and byte order.
    pub encoding: Encoding,
    /// An `ET_` constant.
    pub file_type: u16,
    /// An `EM_` constant.
    pub machine: u16,
    /// The file offset of the program header table.
    pub segments_offset: u64,
    /// The file offset of the section table.
    pub sections_offset: u64,
    /// The program headers. An object file has none.
    pub segments: Vec<Segment>,
    /// The section headers, starting with the null section's.
    pub sections: Vec<Section>,
    /// The index of the section that holds the sections' names.
    pub names_index: usize,
}

/// A section count or index as the file stores it.
///
/// The header has 16 bits for each. A larger number goes into the null section's header instead.
struct StoredNumber {
    in_header: u16,
    in_null_section: u32,
}

impl StoredNumber {
    /// `escape` is what the header holds when the number is too large for it.
    fn new(number: usize, escape: u16) -> Self {
        if number < usize::from(elf::SHN_LORESERVE) {
            return Self {
                in_header: number as u16,
                in_null_section: 0,
            };
        }
        Self {
            in_header: escape,
            in_null_section: number as u32,
        }
    }
}

impl ElfLayout {
    /// Reads the tables, and checks that every segment and section lies inside the file.
    pub fn read(file: &[u8]) -> Result<Self> {
        let encoding = Encoding::read(file)?;
        let layout = if encoding.wide {
            Self::read_as::<FileHeader64<Endianness>>(file, encoding)?
        } else {
            Self::read_as::<FileHeader32<Endianness>>(file, encoding)?
        };
        for segment in &layout.segments {
            if segment.file_size > 0 {
                slice(file, segment.offset, segment.file_size, "an ELF segment")?;
            }
        }
        for section in &layout.sections {
            section.content(file)?;
        }
        Ok(layout)
    }

    fn read_as<H: FileHeader<Endian = Endianness>>(
        file: &[u8],
        encoding: Encoding,
    ) -> Result<Self> {
        let order = encoding.order;
        let header: &H = &records(file, 0, 1, HEADER)?[0];

        let segments_offset = header.e_phoff(order).into();
        let segment_count = header.e_phnum(order).into();
        let segments: &[H::ProgramHeader] =
            records(file, segments_offset, segment_count, SEGMENT_TABLE)?;

        let sections_offset = header.e_shoff(order).into();
        let mut section_count = 0;
        let mut null_section = Section::default();
        if sections_offset != 0 {
            let first: &H::SectionHeader = &records(file, sections_offset, 1, SECTION_TABLE)?[0];
            null_section = Section::read(first, order);
            section_count = match header.e_shnum(order) {
                0 => null_section.size,
                count => count.into(),
            };
        }
        let sections: &[H::SectionHeader] =
            records(file, sections_offset, section_count, SECTION_TABLE)?;
        let names_index = match header.e_shstrndx(order) {
            elf::SHN_XINDEX => null_section.link as usize,
            index => index.into(),
        };

        let segments = segments.iter().map(|raw| Segment::read(raw, order));
        let sections = sections.iter().map(|raw| Section::read(raw, order));
        Ok(Self {
            encoding,
            file_type: header.e_type(order),
            machine: header.e_machine(order),
            segments_offset,
            sections_offset,
            segments: segments.collect(),
            sections: sections.collect(),
            names_index,
        })
    }

    /// A section's name. It is empty if the file has none for it.
    pub fn name<'a>(&self, file: &'a [u8], section: &Section) -> &'a [u8] {
        let Some(table) = self.sections.get(self.names_index) else {
            return &[];
        };
        let names = table.content(file).unwrap_or_default();
        let name_and_rest = names.get(section.name as usize..).unwrap_or_default();
        until_nul(name_and_rest)
    }

    /// The first section of an `SHT_` kind.
    pub fn first_of_kind(&self, kind: u32) -> Option<&Section> {
        self.sections.iter().find(|section| section.kind == kind)
    }

    /// The segments that the loader maps.
    pub fn loadable_segments(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| segment.is_loadable())
    }

    /// Where the file holds the byte that is loaded at `address`, if it does.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        for segment in self.loadable_segments() {
            if let Some(distance) = address.checked_sub(segment.address)
                && distance < segment.file_size
            {
                return Some(segment.offset + distance);
            }
        }
        None
    }

    /// The file offsets of the section table.
    pub fn section_table_range(&self) -> Range<u64> {
        let size = self.sections.len() as u64 * self.encoding.section_size();
        self.sections_offset..self.sections_offset + size
    }

    /// The file offset just after the program header table.
    pub fn segment_table_end(&self) -> u64 {
        self.segments_offset + self.segments.len() as u64 * self.encoding.segment_size()
    }

    /// The header of `file`, restated for this layout's tables.
    pub fn header(&self, file: &[u8]) -> Result<Vec<u8>> {
        let order = self.encoding.order;
        let segment_count = self.segments.len() as u16;
        let section_size = self.encoding.section_size() as u16;
        let section_count = self.section_count().in_header;
        let names_index = self.stored_names_index().in_header;
        if self.encoding.wide {
            let mut header: FileHeader64<Endianness> = records(file, 0, 1, HEADER)?[0];
            header.e_phoff.set(order, self.segments_offset);
            header.e_shoff.set(order, self.sections_offset);
            header.e_phnum.set(order, segment_count);
            header.e_shentsize.set(order, section_size);
            header.e_shnum.set(order, section_count);
            header.e_shstrndx.set(order, names_index);
            Ok(pod::bytes_of(&header).to_vec())
        } else {
            let mut header: FileHeader32<Endianness> = records(file, 0, 1, HEADER)?[0];
            header.e_phoff.set(order, self.segments_offset as u32);
            header.e_shoff.set(order, self.sections_offset as u32);
            header.e_phnum.set(order, segment_count);
            header.e_shentsize.set(order, section_size);
            header.e_shnum.set(order, section_count);
            header.e_shstrndx.set(order, names_index);
            Ok(pod::bytes_of(&header).to_vec())
        }
    }

    /// The bytes of the section table.
    pub fn section_table(&self) -> Vec<u8> {
        let null_section = Section {
            size: self.section_count().in_null_section.into(),
            link: self.stored_names_index().in_null_section,
            ..Section::default()
        };
        let mut table = Vec::new();
        null_section.write(self.encoding, &mut table);
        for section in self.sections.iter().skip(1) {
            section.write(self.encoding, &mut table);
        }
        table
    }

    /// The bytes of the program header table.
    pub fn segment_table(&self) -> Vec<u8> {
        let mut table = Vec::new();
        for segment in &self.segments {
            segment.write(self.encoding, &mut table);
        }
        table
    }

    fn section_count(&self) -> StoredNumber {
        StoredNumber::new(self.sections.len(), 0)
    }

    fn stored_names_index(&self) -> StoredNumber {
        StoredNumber::new(self.names_index, elf::SHN_XINDEX)
    }
}

/// The `count` on-disk structs at `offset`. The offset of an empty table may be anything.
fn records<'a, T: Pod>(file: &'a [u8], offset: u64, count: u64, field: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    let size = count.saturating_mul(size_of::<T>() as u64);
    let bytes = slice(file, offset, size, field)?;
    // With `object`'s feature "unaligned", its structs can lie at any address.
    pod::slice_from_all_bytes(bytes).map_err(|()| Error::internal("an ELF struct needs alignment"))
}

#[cfg(test)]
mod tests {
    use super::sample::fixture;
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn unchanged_tables_are_written_as_they_were_read() {
        for name in ["tiny.o", "32-bit.o", "big-endian.o", "gfx1100.co"] {
            let file = fixture(name);
            let layout = ElfLayout::read(&file).unwrap();
            let from = |offset: u64| &file[offset as usize..];
            assert!(file.starts_with(&layout.header(&file).unwrap()), "{name}");
            let sections = layout.section_table();
            assert!(
                from(layout.sections_offset).starts_with(&sections),
                "{name}"
            );
            let segments = layout.segment_table();
            assert!(
                from(layout.segments_offset).starts_with(&segments),
                "{name}"
            );
        }
    }

    #[test]
    fn a_32_bit_program_header_reads_back() {
        let mut file = fixture("32-bit.o").to_vec();
        let mut layout = ElfLayout::read(&file).unwrap();
        layout.segments_offset = file.len() as u64;
        layout.segments.push(Segment {
            kind: 1,
            flags: 2,
            offset: 3,
            address: 4,
            physical_address: 5,
            file_size: 6,
            memory_size: 7,
            alignment: 8,
        });
        file.extend(layout.segment_table());
        let header = layout.header(&file).unwrap();
        file[..header.len()].copy_from_slice(&header);
        assert_eq!(ElfLayout::read(&file).unwrap(), layout);
    }

    #[test]
    fn a_cut_section_table_is_reported_at_its_offset() {
        let file = fixture("tiny.o");
        let table = ElfLayout::read(&file).unwrap().section_table_range();
        let error = ElfLayout::read(&file[..table.end as usize - 1]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cut);
        assert_eq!(error.offset(), Some(table.start));
    }

    #[test]
    fn a_section_that_ends_outside_the_file_is_refused() {
        let file = fixture("tiny.o");
        let mut layout = ElfLayout::read(&file).unwrap();
        layout.sections[1].size = u64::MAX;
        let before_table = &file[..layout.sections_offset as usize];
        let damaged = [before_table, &layout.section_table()].concat();
        let error = ElfLayout::read(&damaged).unwrap_err();
        assert_eq!(error.offset(), Some(layout.sections[1].offset));
    }

    #[test]
    fn an_unknown_class_is_malformed() {
        let mut file = fixture("tiny.o").to_vec();
        file[elf::ELFMAG.len()] = 3;
        let error = ElfLayout::read(&file).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Malformed);
    }

    #[test]
    fn numbers_too_large_for_the_header_read_back() {
        const COUNT: usize = 70_000;
        let mut file = fixture("32-bit.o").to_vec();
        let mut layout = ElfLayout::read(&file).unwrap();
        layout.sections.resize(COUNT, Section::default());
        layout.names_index = COUNT - 1;
        layout.sections_offset = file.len() as u64;
        file.extend(layout.section_table());
        let header = layout.header(&file).unwrap();
        file[..header.len()].copy_from_slice(&header);

        let read_back = ElfLayout::read(&file).unwrap();
        assert_eq!(read_back.sections.len(), COUNT);
        assert_eq!(read_back.names_index, COUNT - 1);
    }
}
