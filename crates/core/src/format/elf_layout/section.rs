//! One section header, to and from its on-disk forms.

use std::ops::Range;

use object::elf::{self, SectionHeader32, SectionHeader64};
use object::read::elf::SectionHeader;
use object::{Endianness, U32, U64, pod};

use super::encoding::Encoding;
use crate::Result;
use crate::reader::slice;

/// A section header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Section {
    /// Where its name is in the table of section names.
    pub name: u32,
    /// An `SHT_` constant.
    pub kind: u32,
    /// `SHF_` bits.
    pub flags: u64,
    /// Where it is in memory, if it is loaded.
    pub address: u64,
    /// Where it is in the file.
    pub offset: u64,
    /// Its size in bytes. See also [`Self::stored_size`].
    pub size: u64,
    /// The index of a section that it depends on.
    pub link: u32,
    /// A number whose meaning depends on the kind.
    pub info: u32,
    /// What its address is a multiple of. 0 means 1.
    pub alignment: u64,
    /// The size of one record, if it is a table.
    pub entry_size: u64,
}

impl Section {
    /// How much of the file it takes. A section such as `.bss` has a size only in memory.
    pub fn stored_size(&self) -> u64 {
        match self.kind {
            elf::SHT_NOBITS | elf::SHT_NULL => 0,
            _ => self.size,
        }
    }

    /// The file offset just after it.
    pub fn end(&self) -> u64 {
        self.offset + self.size
    }

    /// The file offsets of its content.
    pub fn stored_range(&self) -> Range<u64> {
        self.offset..self.offset + self.stored_size()
    }

    /// Whether it is in memory when the file runs.
    pub fn is_loaded(&self) -> bool {
        self.flags & u64::from(elf::SHF_ALLOC) != 0
    }

    /// Its bytes in `file`.
    pub fn content<'a>(&self, file: &'a [u8]) -> Result<&'a [u8]> {
        if self.stored_size() == 0 {
            return Ok(&[]);
        }
        slice(file, self.offset, self.size, "an ELF section")
    }

    pub(super) fn read<H: SectionHeader>(header: &H, order: H::Endian) -> Self {
        Self {
            name: header.sh_name(order),
            kind: header.sh_type(order),
            flags: header.sh_flags(order).into(),
            address: header.sh_addr(order).into(),
            offset: header.sh_offset(order).into(),
            size: header.sh_size(order).into(),
            link: header.sh_link(order),
            info: header.sh_info(order),
            alignment: header.sh_addralign(order).into(),
            entry_size: header.sh_entsize(order).into(),
        }
    }

    /// Appends this header to a section table.
    pub(super) fn write(&self, encoding: Encoding, table: &mut Vec<u8>) {
        if encoding.wide {
            table.extend(pod::bytes_of(&self.to_wide(encoding.order)));
        } else {
            table.extend(pod::bytes_of(&self.to_narrow(encoding.order)));
        }
    }

    fn to_wide(self, order: Endianness) -> SectionHeader64<Endianness> {
        SectionHeader64 {
            sh_name: U32::new(order, self.name),
            sh_type: U32::new(order, self.kind),
            sh_flags: U64::new(order, self.flags),
            sh_addr: U64::new(order, self.address),
            sh_offset: U64::new(order, self.offset),
            sh_size: U64::new(order, self.size),
            sh_link: U32::new(order, self.link),
            sh_info: U32::new(order, self.info),
            sh_addralign: U64::new(order, self.alignment),
            sh_entsize: U64::new(order, self.entry_size),
        }
    }

    fn to_narrow(self, order: Endianness) -> SectionHeader32<Endianness> {
        SectionHeader32 {
            sh_name: U32::new(order, self.name),
            sh_type: U32::new(order, self.kind),
            sh_flags: U32::new(order, self.flags as u32),
            sh_addr: U32::new(order, self.address as u32),
            sh_offset: U32::new(order, self.offset as u32),
            sh_size: U32::new(order, self.size as u32),
            sh_link: U32::new(order, self.link),
            sh_info: U32::new(order, self.info),
            sh_addralign: U32::new(order, self.alignment as u32),
            sh_entsize: U32::new(order, self.entry_size as u32),
        }
    }
}
