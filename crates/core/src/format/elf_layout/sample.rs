//! Small x86-64 ELF files for the unit tests of whatever edits them.

use object::elf::{self, FileHeader64, Rela64, Sym64};
use object::{Endianness, I64, LittleEndian as LE, U16, U32, U64, pod};

use super::{ElfLayout, Section, Segment};
use crate::storage::Bytes;

/// In a linked sample, each address is this much more than its file offset.
pub const BASE: u64 = 0x40_0000;
const PAGE: u64 = 4096;

/// A file of `capi-tests/fixtures`.
pub fn fixture(name: &str) -> Bytes {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../capi-tests/fixtures");
    std::fs::read(format!("{folder}/{name}")).unwrap().into()
}

/// A file being built, section by section.
pub struct Sample {
    pub layout: ElfLayout,
    bytes: Vec<u8>,
    names: Vec<u8>,
}

impl Sample {
    /// An object file.
    pub fn relocatable() -> Self {
        // Any x86-64 object's header will do, since the tables' fields are restated.
        let mut bytes = fixture("tiny.o").to_vec();
        let mut layout = ElfLayout::read(&bytes).unwrap();
        layout.sections.truncate(1);
        bytes.truncate(layout.encoding.header_size() as usize);
        Self {
            layout,
            bytes,
            names: vec![0],
        }
    }

    /// A library with two segments: one for the program headers, and one that loads every section.
    pub fn linked() -> Self {
        let mut sample = Self::relocatable();
        let segment_size = sample.layout.encoding.segment_size();
        let (header, _) = pod::from_bytes_mut::<FileHeader64<LE>>(&mut sample.bytes).unwrap();
        header.e_type.set(LE, elf::ET_DYN);
        header.e_phentsize.set(LE, segment_size as u16);

        let table_offset = sample.bytes.len() as u64;
        let program_headers = Segment {
            kind: elf::PT_PHDR,
            offset: table_offset,
            address: BASE + table_offset,
            file_size: 2 * segment_size,
            memory_size: 2 * segment_size,
            ..Segment::default()
        };
        let everything = Segment {
            kind: elf::PT_LOAD,
            address: BASE,
            alignment: PAGE,
            ..Segment::default()
        };
        sample.layout.segments_offset = table_offset;
        sample.layout.segments = vec![program_headers, everything];
        sample.bytes.resize(program_headers.end() as usize, 0);
        sample
    }

    /// Appends a section, aligned to 8 bytes, and gives its index.
    pub fn add(&mut self, name: &str, kind: u32, content: &[u8]) -> usize {
        self.add_aligned(name, kind, content, 8)
    }

    /// Appends a section, and gives its index.
    pub fn add_aligned(&mut self, name: &str, kind: u32, content: &[u8], alignment: u64) -> usize {
        let offset = (self.bytes.len() as u64).next_multiple_of(alignment);
        self.bytes.resize(offset as usize, 0);
        self.bytes.extend(content);
        let mut section = Section {
            name: self.names.len() as u32,
            kind,
            offset,
            size: content.len() as u64,
            alignment,
            ..Section::default()
        };
        self.names.extend(name.bytes().chain([0]));

        let is_for_tools = matches!(kind, elf::SHT_SYMTAB | elf::SHT_STRTAB);
        if !is_for_tools && let Some(segment) = self.layout.segments.last_mut() {
            section.flags = elf::SHF_ALLOC.into();
            section.address = BASE + offset;
            segment.file_size = section.end();
            segment.memory_size = section.end();
        }
        self.layout.sections.push(section);
        self.layout.sections.len() - 1
    }

    /// The address of a section that has been added.
    pub fn address(&self, index: usize) -> u64 {
        self.layout.sections[index].address
    }

    /// Adds the table of names and the section table.
    pub fn finish(mut self) -> Bytes {
        let names = self.names.clone();
        self.layout.names_index = self.add("", elf::SHT_STRTAB, &names);
        // Its own name is not in the table.
        self.layout.sections[self.layout.names_index].name = 0;
        self.layout.sections_offset = self.bytes.len() as u64;
        self.bytes.extend(self.layout.section_table());

        let mut start = self.layout.header(&self.bytes).unwrap();
        start.extend(self.layout.segment_table());
        self.bytes[..start.len()].copy_from_slice(&start);
        self.bytes.into()
    }
}

/// The header of the section called `name`.
pub fn section_named(file: &[u8], name: &str) -> Section {
    let layout = ElfLayout::read(file).unwrap();
    assert_eq!(layout.encoding.order, Endianness::Little);
    let is_wanted = |section: &&Section| layout.name(file, section) == name.as_bytes();
    *layout.sections.iter().find(is_wanted).unwrap()
}

/// The bytes of the section called `name`.
pub fn content_of<'a>(file: &'a [u8], name: &str) -> &'a [u8] {
    section_named(file, name).content(file).unwrap()
}

/// The record of a nameless symbol of an `STT_` kind.
pub fn symbol(kind: u8, section: usize, value: u64, size: u64) -> Vec<u8> {
    let symbol = Sym64 {
        st_name: U32::new(LE, 0),
        st_info: kind,
        st_other: 0,
        st_shndx: U16::new(LE, section as u16),
        st_value: U64::new(LE, value),
        st_size: U64::new(LE, size),
    };
    pod::bytes_of(&symbol).to_vec()
}

/// The record of a relocation at address 0.
pub fn relocation(kind: u32, symbol: u32, addend: u64) -> Vec<u8> {
    let is_mips = false;
    let relocation = Rela64 {
        r_offset: U64::new(LE, 0),
        r_info: Rela64::r_info(LE, is_mips, symbol, kind),
        r_addend: I64::new(LE, addend as i64),
    };
    pod::bytes_of(&relocation).to_vec()
}

/// 64-bit words, as a file stores them.
pub fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|word| word.to_le_bytes()).collect()
}
