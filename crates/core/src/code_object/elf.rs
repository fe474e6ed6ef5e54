//! The headers, notes and segments of a 64-bit ELF file.

use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader, SectionTable};
use object::{Endianness, FileKind};

use crate::reader::slice;
use crate::{Error, Result};

type Header = FileHeader64<Endianness>;

/// The OS ABI of code for AMD's compute runtime, HSA.
pub(super) const OS_ABI_HSA: u8 = 64;
/// The header's ABI version in a code object of version 2.
pub(super) const ABI_OF_VERSION_2: u8 = 0;
/// The header's ABI version in a code object of version 4.
pub(super) const ABI_OF_VERSION_4: u8 = 2;

/// A 64-bit ELF file of any machine, of which only the header has been checked.
#[derive(Clone, Copy)]
pub struct Elf<'a> {
    pub(super) bytes: &'a [u8],
    header: &'a Header,
    pub(super) order: Endianness,
}

/// Where a loaded address lies in the file.
pub struct FileRange {
    /// From the start of the file.
    pub offset: u64,
    /// The bytes from there to the end of the segment's stored or zero-filled part.
    pub size: u64,
    /// Whether the address is in the part that the loader fills with zeros, which is not stored.
    pub zero_filled: bool,
}

/// One ELF note.
pub(super) struct Note<'a> {
    /// Who defines the note, such as `AMDGPU`.
    pub owner: &'a [u8],
    /// What it holds, in its owner's numbering.
    pub kind: u32,
    pub content: &'a [u8],
}

impl<'a> Elf<'a> {
    /// Reads the file header.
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

    /// The header's `e_machine`.
    pub fn machine(&self) -> u16 {
        self.header.e_machine(self.order)
    }

    /// The header's `e_flags`.
    pub fn flags(&self) -> u32 {
        self.header.e_flags(self.order)
    }

    /// The header's `e_version`.
    pub(super) fn version(&self) -> u32 {
        self.header.e_version(self.order)
    }

    /// The header's `EI_OSABI`.
    pub(super) fn os_abi(&self) -> u8 {
        self.header.e_ident.os_abi
    }

    /// The header's `EI_ABIVERSION`.
    pub fn abi_version(&self) -> u8 {
        self.header.e_ident.abi_version
    }

    /// Whether it is code for an AMD GPU.
    pub fn is_amdgpu(&self) -> bool {
        self.machine() == elf::EM_AMDGPU
    }

    /// Whether it is a shared object, as every linked AMDGPU code object is.
    pub fn is_shared_object(&self) -> bool {
        self.header.e_type(self.order) == elf::ET_DYN
    }

    /// Whether it has yet to be linked.
    pub fn is_relocatable(&self) -> bool {
        self.header.e_type(self.order) == elf::ET_REL
    }

    /// Whether it is a linked HSA code object of version 4 or later.
    pub fn is_hsa_executable(&self) -> bool {
        self.is_amdgpu()
            && self.is_shared_object()
            && self.os_abi() == OS_ABI_HSA
            && self.abi_version() >= ABI_OF_VERSION_4
    }

    /// Where the later of its two tables ends. In a cubin that is the end of the file.
    pub fn end_of_tables(&self) -> u64 {
        let Self { header, order, .. } = *self;
        let sections = u64::from(header.e_shnum(order)) * u64::from(header.e_shentsize(order));
        let segments = u64::from(header.e_phnum(order)) * u64::from(header.e_phentsize(order));
        let sections_end = header.e_shoff(order).saturating_add(sections);
        let segments_end = header.e_phoff(order).saturating_add(segments);
        sections_end.max(segments_end)
    }

    /// Whether it has the linker's symbol table, which `strip` removes.
    pub fn has_symbol_table(&self) -> Result<bool> {
        let mut sections = self.sections()?.iter();
        Ok(sections.any(|section| section.sh_type(self.order) == elf::SHT_SYMTAB))
    }

    pub(super) fn sections(&self) -> Result<SectionTable<'a, Header>> {
        Ok(self.header.sections(self.order, self.bytes)?)
    }

    /// The string table that each section's `sh_name` is an offset into.
    pub(super) fn section_names(&self) -> Result<&'a [u8]> {
        let sections = self.sections()?;
        if sections.is_empty() {
            return Ok(&[]);
        }
        let index = self.header.section_strings_index(self.order, self.bytes)?;
        Ok(sections.section(index)?.data(self.order, self.bytes)?)
    }

    fn segments(&self) -> Result<&'a [ProgramHeader64<Endianness>]> {
        Ok(self.header.program_headers(self.order, self.bytes)?)
    }

    /// Fails unless everything that the headers describe lies inside the bytes.
    pub fn check_extent(&self) -> Result<()> {
        self.extent().map(drop)
    }

    /// Where the last of those things ends. It fails as [`Self::check_extent`] does.
    pub fn extent(&self) -> Result<usize> {
        // The section table is usually last, so this names the fault in most files that are cut.
        let table_offset = self.header.e_shoff(self.order);
        let section_count = u64::from(self.header.e_shnum(self.order));
        let table_size = section_count * u64::from(self.header.e_shentsize(self.order));
        slice(
            self.bytes,
            table_offset,
            table_size,
            "the ELF section table",
        )?;

        let segments = self.segments()?;
        let sections = self.sections()?;
        let mut end = self.end_of_tables().max(size_of::<Header>() as u64);
        for segment in segments {
            let (offset, size) = segment.file_range(self.order);
            end = end.max(self.end_of_range(offset, size, "an ELF segment")?);
        }
        for section in sections.iter() {
            if self.is_unstored_in_cubin(section.sh_type(self.order)) {
                continue;
            }
            if let Some((offset, size)) = section.file_range(self.order) {
                end = end.max(self.end_of_range(offset, size, "an ELF section")?);
            }
        }
        Ok(self.bytes.len().min(end as usize))
    }

    /// An empty range may have any offset.
    fn end_of_range(&self, offset: u64, size: u64, what: &str) -> Result<u64> {
        if size == 0 {
            return Ok(0);
        }
        slice(self.bytes, offset, size, what)?;
        Ok(offset + size)
    }

    /// The notes that the program headers lead to. Segments that cannot be read are passed over.
    pub(super) fn segment_notes(&self) -> Result<impl Iterator<Item = Note<'a>>> {
        let Self { bytes, order, .. } = *self;
        let segments = self.segments()?.iter();
        let runs = segments.filter_map(move |segment| segment.notes(order, bytes).ok().flatten());
        Ok(runs.flat_map(move |run| notes_before_any_damage(run, order)))
    }

    /// The notes that the section headers lead to. Sections that cannot be read are passed over.
    pub(super) fn section_notes(&self) -> Result<impl Iterator<Item = Note<'a>>> {
        let Self { bytes, order, .. } = *self;
        let sections = self.sections()?.iter();
        let runs = sections.filter_map(move |section| section.notes(order, bytes).ok().flatten());
        Ok(runs.flat_map(move |run| notes_before_any_damage(run, order)))
    }

    /// Where the byte at a loaded `address` comes from. `None` if no segment is loaded there.
    pub fn locate(&self, address: u64) -> Result<Option<FileRange>> {
        let mut segments = self.segments()?.iter();
        Ok(segments.find_map(|segment| self.locate_in(segment, address)))
    }

    fn locate_in(&self, segment: &ProgramHeader64<Endianness>, address: u64) -> Option<FileRange> {
        if segment.p_type(self.order) != elf::PT_LOAD {
            return None;
        }
        let stored_size = segment.p_filesz(self.order);
        let loaded_size = segment.p_memsz(self.order);
        let distance = address.checked_sub(segment.p_vaddr(self.order))?;
        if distance >= loaded_size {
            return None;
        }
        let zero_filled = distance >= stored_size;
        let end = if zero_filled {
            loaded_size
        } else {
            stored_size
        };
        Some(FileRange {
            offset: segment.p_offset(self.order).checked_add(distance)?,
            size: end - distance,
            zero_filled,
        })
    }
}

/// The version of the HSA code object that begins with `start`, if one does. 64 bytes are enough.
pub fn code_object_version(start: &[u8]) -> Option<u8> {
    const FIRST_VERSION: u8 = 2;
    let elf = Elf::parse(start).ok()?;
    if !elf.is_amdgpu() || elf.os_abi() != OS_ABI_HSA {
        return None;
    }
    elf.abi_version().checked_add(FIRST_VERSION)
}

fn notes_before_any_damage(
    mut run: NoteIterator<'_, Header>,
    order: Endianness,
) -> impl Iterator<Item = Note<'_>> {
    std::iter::from_fn(move || {
        let Ok(Some(note)) = run.next() else {
            return None;
        };
        Some(Note {
            owner: note.name(),
            kind: note.n_type(order),
            content: note.desc(),
        })
    })
}
