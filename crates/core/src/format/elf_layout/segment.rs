//! One program header, to and from its on-disk forms.

use std::ops::Range;

use object::elf::{self, ProgramHeader32, ProgramHeader64};
use object::read::elf::ProgramHeader;
use object::{Endianness, U32, U64, pod};

use super::encoding::Encoding;

/// A program header, which describes a segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Segment {
    /// A `PT_` constant.
    pub kind: u32,
    /// `PF_` bits.
    pub flags: u32,
    /// Where it is in the file.
    pub offset: u64,
    /// Where it is in memory.
    pub address: u64,
    /// Loaders ignore this; linkers make it the same as the address.
    pub physical_address: u64,
    /// How many of its bytes the file holds.
    pub file_size: u64,
    /// Its size in memory, where zeros follow the file's bytes.
    pub memory_size: u64,
    /// Its offset and its address leave the same remainder when divided by this.
    pub alignment: u64,
}

impl Segment {
    /// Whether the loader maps it. The other kinds of segment point at parts of these.
    pub fn is_loadable(&self) -> bool {
        self.kind == elf::PT_LOAD
    }

    /// The file offset just after it.
    pub fn end(&self) -> u64 {
        self.offset + self.file_size
    }

    /// The file offsets of its content.
    pub fn stored_range(&self) -> Range<u64> {
        self.offset..self.end()
    }

    /// The address of the byte at a file offset that lies in this segment.
    pub fn address_of(&self, offset: u64) -> u64 {
        self.address + (offset - self.offset)
    }

    pub(super) fn read<H: ProgramHeader>(header: &H, order: H::Endian) -> Self {
        Self {
            kind: header.p_type(order),
            flags: header.p_flags(order),
            offset: header.p_offset(order).into(),
            address: header.p_vaddr(order).into(),
            physical_address: header.p_paddr(order).into(),
            file_size: header.p_filesz(order).into(),
            memory_size: header.p_memsz(order).into(),
            alignment: header.p_align(order).into(),
        }
    }

    /// Appends this header to a program header table.
    pub(super) fn write(&self, encoding: Encoding, table: &mut Vec<u8>) {
        if encoding.wide {
            table.extend(pod::bytes_of(&self.to_wide(encoding.order)));
        } else {
            table.extend(pod::bytes_of(&self.to_narrow(encoding.order)));
        }
    }

    fn to_wide(self, order: Endianness) -> ProgramHeader64<Endianness> {
        ProgramHeader64 {
            p_type: U32::new(order, self.kind),
            p_flags: U32::new(order, self.flags),
            p_offset: U64::new(order, self.offset),
            p_vaddr: U64::new(order, self.address),
            p_paddr: U64::new(order, self.physical_address),
            p_filesz: U64::new(order, self.file_size),
            p_memsz: U64::new(order, self.memory_size),
            p_align: U64::new(order, self.alignment),
        }
    }

    fn to_narrow(self, order: Endianness) -> ProgramHeader32<Endianness> {
        ProgramHeader32 {
            p_type: U32::new(order, self.kind),
            p_offset: U32::new(order, self.offset as u32),
            p_vaddr: U32::new(order, self.address as u32),
            p_paddr: U32::new(order, self.physical_address as u32),
            p_filesz: U32::new(order, self.file_size as u32),
            p_memsz: U32::new(order, self.memory_size as u32),
            p_flags: U32::new(order, self.flags),
            p_align: U32::new(order, self.alignment as u32),
        }
    }
}
