//! An ELF file's three header tables as plain numbers, in either class and byte order, for editing.

use object::{Endian, Endianness, elf};

use crate::reader::{Reader, slice};
use crate::text::until_nul;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Encoding {
    pub wide: bool,
    pub order: Endianness,
}

#[derive(Clone, Copy, Default)]
pub struct Section {
    pub name: u32,
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub alignment: u64,
    pub entry_size: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Segment {
    pub kind: u32,
    pub flags: u32,
    pub offset: u64,
    pub address: u64,
    pub physical_address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub alignment: u64,
}

#[derive(Clone)]
pub struct ElfLayout {
    pub encoding: Encoding,
    pub file_type: u16,
    pub machine: u16,
    pub segments_offset: u64,
    pub sections_offset: u64,
    pub segments: Vec<Segment>,
    pub sections: Vec<Section>,
    /// The index of the section that holds the sections' names.
    pub names_index: usize,
}

impl Encoding {
    pub fn word_size(self) -> usize {
        if self.wide { 8 } else { 4 }
    }

    pub fn header_size(self) -> usize {
        40 + 3 * self.word_size()
    }

    pub fn section_size(self) -> usize {
        16 + 6 * self.word_size()
    }

    pub fn segment_size(self) -> usize {
        8 + 6 * self.word_size()
    }

    pub fn reader(self, bytes: &[u8], position: u64) -> Reader<'_> {
        Reader::with_order(bytes, position, self.order)
    }

    fn word(self, value: u64) -> Vec<u8> {
        if self.wide {
            self.order.write_u64_bytes(value).into()
        } else {
            self.half_word(value as u32)
        }
    }

    fn half_word(self, value: u32) -> Vec<u8> {
        self.order.write_u32_bytes(value).into()
    }
}

impl Section {
    pub fn stored_size(&self) -> u64 {
        if matches!(self.kind, elf::SHT_NOBITS | elf::SHT_NULL) {
            0
        } else {
            self.size
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.flags & u64::from(elf::SHF_ALLOC) != 0
    }

    pub fn content<'a>(&self, file: &'a [u8]) -> Result<&'a [u8]> {
        if self.stored_size() == 0 {
            Ok(&[])
        } else {
            slice(file, self.offset, self.size, "an ELF section")
        }
    }

    fn read(reader: &mut Reader<'_>, wide: bool) -> Result<Self> {
        const FIELD: &str = "the ELF section table";
        Ok(Self {
            name: reader.u32(FIELD)?,
            kind: reader.u32(FIELD)?,
            flags: reader.word(wide, FIELD)?,
            address: reader.word(wide, FIELD)?,
            offset: reader.word(wide, FIELD)?,
            size: reader.word(wide, FIELD)?,
            link: reader.u32(FIELD)?,
            info: reader.u32(FIELD)?,
            alignment: reader.word(wide, FIELD)?,
            entry_size: reader.word(wide, FIELD)?,
        })
    }

    fn write(&self, to: Encoding) -> Vec<u8> {
        let [name, kind, link, info] =
            [self.name, self.kind, self.link, self.info].map(|field| to.half_word(field));
        let [flags, address, offset, size, alignment, entry_size] = [
            self.flags,
            self.address,
            self.offset,
            self.size,
            self.alignment,
            self.entry_size,
        ]
        .map(|field| to.word(field));
        [
            name, kind, flags, address, offset, size, link, info, alignment, entry_size,
        ]
        .concat()
    }
}

impl Segment {
    fn read(reader: &mut Reader<'_>, wide: bool) -> Result<Self> {
        const FIELD: &str = "the ELF program header table";
        // The flags come second in 64-bit files, and next to last in 32-bit ones.
        let kind = reader.u32(FIELD)?;
        let early_flags = wide.then(|| reader.u32(FIELD)).transpose()?;
        Ok(Self {
            kind,
            offset: reader.word(wide, FIELD)?,
            address: reader.word(wide, FIELD)?,
            physical_address: reader.word(wide, FIELD)?,
            file_size: reader.word(wide, FIELD)?,
            memory_size: reader.word(wide, FIELD)?,
            flags: early_flags.map_or_else(|| reader.u32(FIELD), Ok)?,
            alignment: reader.word(wide, FIELD)?,
        })
    }

    fn write(&self, to: Encoding) -> Vec<u8> {
        let words = [
            self.offset,
            self.address,
            self.physical_address,
            self.file_size,
            self.memory_size,
            self.alignment,
        ];
        let mut fields = Vec::from(words.map(|field| to.word(field)));
        fields.insert(if to.wide { 0 } else { 5 }, to.half_word(self.flags));
        fields.insert(0, to.half_word(self.kind));
        fields.concat()
    }
}

impl ElfLayout {
    /// Also checks that every segment and section lies inside the file.
    pub fn read(file: &[u8]) -> Result<Self> {
        const FIELD: &str = "the ELF header";
        let encoding = match *slice(file, 0, 16, FIELD)? {
            [0x7f, b'E', b'L', b'F', class @ 1..=2, order @ 1..=2, ..] => Encoding {
                wide: class == 2,
                order: if order == 2 {
                    Endianness::Big
                } else {
                    Endianness::Little
                },
            },
            _ => {
                return Err(Error::malformed(
                    0,
                    "not an ELF file of a known class and byte order",
                ));
            }
        };
        let wide = encoding.wide;
        let mut header = encoding.reader(file, 16);
        let (file_type, machine) = (header.u16(FIELD)?, header.u16(FIELD)?);
        header.bytes(4 + encoding.word_size() as u64, FIELD)?;
        let (segments_offset, sections_offset) =
            (header.word(wide, FIELD)?, header.word(wide, FIELD)?);
        header.bytes(8, FIELD)?;
        let (segment_count, _, section_count, names_index) = (
            header.u16(FIELD)?,
            header.u16(FIELD)?,
            header.u16(FIELD)?,
            header.u16(FIELD)?,
        );

        let mut table = encoding.reader(file, segments_offset);
        let segments: Vec<Segment> = (0..segment_count)
            .map(|_| Segment::read(&mut table, wide))
            .collect::<Result<_>>()?;
        // Section 0 holds the count and the names' index where the header's 16 bits do not suffice.
        let mut table = encoding.reader(file, sections_offset);
        let first = if sections_offset == 0 {
            Section::default()
        } else {
            Section::read(&mut table.clone(), wide)?
        };
        let count = if section_count == 0 || sections_offset == 0 {
            first.size
        } else {
            section_count.into()
        };
        let sections: Vec<Section> = (0..count)
            .map(|_| Section::read(&mut table, wide))
            .collect::<Result<_>>()?;
        let names_index = if names_index == elf::SHN_XINDEX {
            first.link as usize
        } else {
            names_index.into()
        };

        for segment in segments.iter().filter(|segment| segment.file_size > 0) {
            slice(file, segment.offset, segment.file_size, "an ELF segment")?;
        }
        sections
            .iter()
            .try_for_each(|section| section.content(file).map(drop))?;
        Ok(Self {
            encoding,
            file_type,
            machine,
            segments_offset,
            sections_offset,
            segments,
            sections,
            names_index,
        })
    }

    pub fn name<'a>(&self, file: &'a [u8], section: &Section) -> &'a [u8] {
        let names = self
            .sections
            .get(self.names_index)
            .and_then(|names| names.content(file).ok())
            .unwrap_or_default();
        until_nul(names.get(section.name as usize..).unwrap_or_default())
    }

    /// The header of `file`, restated for this layout's tables.
    pub fn header(&self, file: &[u8]) -> Vec<u8> {
        let Encoding { order, .. } = self.encoding;
        let (word, size) = (self.encoding.word_size(), self.encoding.header_size());
        let mut header = file[..size].to_vec();
        let offsets =
            [self.segments_offset, self.sections_offset].map(|offset| self.encoding.word(offset));
        header[24 + word..24 + 3 * word].copy_from_slice(&offsets.concat());
        let short = |value: usize| {
            u16::try_from(value)
                .ok()
                .filter(|&value| value < elf::SHN_LORESERVE)
        };
        let counts = [
            self.segments.len() as u16,
            self.encoding.section_size() as u16,
            short(self.sections.len()).unwrap_or(0),
            short(self.names_index).unwrap_or(elf::SHN_XINDEX),
        ];
        header[size - 8..]
            .copy_from_slice(&counts.map(|count| order.write_u16_bytes(count)).concat());
        header
    }

    pub fn section_table(&self) -> Vec<u8> {
        let long = |value: usize| {
            if value < elf::SHN_LORESERVE.into() {
                0
            } else {
                value
            }
        };
        let first = Section {
            size: long(self.sections.len()) as u64,
            link: long(self.names_index) as u32,
            ..Section::default()
        };
        [first]
            .iter()
            .chain(self.sections.iter().skip(1))
            .flat_map(|section| section.write(self.encoding))
            .collect()
    }

    pub fn segment_table(&self) -> Vec<u8> {
        self.segments
            .iter()
            .flat_map(|segment| segment.write(self.encoding))
            .collect()
    }
}
