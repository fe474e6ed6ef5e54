//! The headers, notes and segments of a 64-bit ELF file.

use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{
    FileHeader, Note, NoteIterator, ProgramHeader, SectionHeader, SectionTable,
};
use object::{Endianness, FileKind};

use crate::reader::slice;
use crate::{Error, Result};

pub(super) type Header = FileHeader64<Endianness>;

pub(super) const OS_HSA: u8 = 64;

#[derive(Clone, Copy)]
pub struct Elf<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) header: &'a Header,
    pub(super) order: Endianness,
}

/// Where a loaded address lies in the file.
pub struct FileRange {
    pub offset: u64,
    /// The bytes from there to the end of the segment's stored or zero-filled part.
    pub size: u64,
    pub zero_filled: bool,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if FileKind::parse(bytes) != Ok(FileKind::Elf64) {
            return Err(Error::malformed(0, "not a 64-bit ELF file"));
        }
        let header = Header::parse(bytes)?;
        Ok(Self {
            bytes,
            header,
            order: header.endian()?,
        })
    }

    pub fn machine(&self) -> u16 {
        self.header.e_machine(self.order)
    }

    pub fn flags(&self) -> u32 {
        self.header.e_flags(self.order)
    }

    pub fn abi_version(&self) -> u8 {
        self.header.e_ident.abi_version
    }

    pub fn is_amdgpu(&self) -> bool {
        self.machine() == elf::EM_AMDGPU
    }

    pub fn is_shared_object(&self) -> bool {
        self.header.e_type(self.order) == elf::ET_DYN
    }

    /// Whether it is a linked HSA code object of version 4 or later.
    pub fn is_hsa_executable(&self) -> bool {
        self.is_amdgpu()
            && self.is_shared_object()
            && self.header.e_ident.os_abi == OS_HSA
            && self.abi_version() >= 2
    }

    pub(super) fn sections(&self) -> Result<SectionTable<'a, Header>> {
        Ok(self.header.sections(self.order, self.bytes)?)
    }

    fn segments(&self) -> Result<&'a [ProgramHeader64<Endianness>]> {
        Ok(self.header.program_headers(self.order, self.bytes)?)
    }

    /// Fails unless everything that the headers describe lies inside the bytes.
    pub fn check_extent(&self) -> Result<()> {
        let (header, order) = (self.header, self.order);
        let table_size = u64::from(header.e_shnum(order)) * u64::from(header.e_shentsize(order));
        slice(
            self.bytes,
            header.e_shoff(order),
            table_size,
            "the ELF section table",
        )?;
        let segments = self
            .segments()?
            .iter()
            .map(|segment| (segment.file_range(order), "an ELF segment"));
        let sections = self.sections()?;
        let sections = sections
            .iter()
            .filter_map(|section| Some((section.file_range(order)?, "an ELF section")));
        for ((offset, size), what) in segments.chain(sections).filter(|((_, size), _)| *size > 0) {
            slice(self.bytes, offset, size, what)?;
        }
        Ok(())
    }

    pub(super) fn segment_notes(&self) -> Result<impl Iterator<Item = Note<'a, Header>>> {
        let Self { bytes, order, .. } = *self;
        Ok(self
            .segments()?
            .iter()
            .filter_map(move |segment| segment.notes(order, bytes).ok()?)
            .flat_map(whole_notes))
    }

    pub(super) fn section_notes(&self) -> Result<impl Iterator<Item = Note<'a, Header>>> {
        let Self { bytes, order, .. } = *self;
        Ok(self
            .sections()?
            .iter()
            .filter_map(move |section| section.notes(order, bytes).ok()?)
            .flat_map(whole_notes))
    }

    pub fn locate(&self, address: u64) -> Result<Option<FileRange>> {
        let order = self.order;
        Ok(self
            .segments()?
            .iter()
            .filter(|segment| segment.p_type(order) == elf::PT_LOAD)
            .find_map(|segment| {
                let distance = address
                    .checked_sub(segment.p_vaddr(order))
                    .filter(|&d| d < segment.p_memsz(order))?;
                let zero_filled = distance >= segment.p_filesz(order);
                let end = if zero_filled {
                    segment.p_memsz(order)
                } else {
                    segment.p_filesz(order)
                };
                Some(FileRange {
                    offset: segment.p_offset(order).checked_add(distance)?,
                    size: end - distance,
                    zero_filled,
                })
            }))
    }
}

fn whole_notes(mut notes: NoteIterator<'_, Header>) -> impl Iterator<Item = Note<'_, Header>> {
    std::iter::from_fn(move || notes.next().ok()?)
}
