//! The class and byte order of an ELF file, and the sizes that follow from them.

use object::Endianness;
use object::elf::{self, FileHeader32, FileHeader64, Ident};
use object::elf::{ProgramHeader32, ProgramHeader64, SectionHeader32, SectionHeader64};

use crate::reader::slice;
use crate::{Error, Result};

/// How an ELF file stores its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// Whether addresses and offsets have 64 bits, rather than 32.
    pub wide: bool,
    /// The byte order.
    pub order: Endianness,
}

impl Encoding {
    /// Reads the identification at the start of an ELF file.
    pub(super) fn read(file: &[u8]) -> Result<Self> {
        let unknown = || Error::malformed(0, "not an ELF file of a known class and byte order");
        let identification = slice(file, 0, size_of::<Ident>() as u64, "the ELF header")?;
        let Some(&[class, order, ..]) = identification.strip_prefix(&elf::ELFMAG) else {
            return Err(unknown());
        };
        let wide = match class {
            elf::ELFCLASS32 => false,
            elf::ELFCLASS64 => true,
            _ => return Err(unknown()),
        };
        let order = match order {
            elf::ELFDATA2LSB => Endianness::Little,
            elf::ELFDATA2MSB => Endianness::Big,
            _ => return Err(unknown()),
        };
        Ok(Self { wide, order })
    }

    /// The size of an address or an offset.
    pub fn word_size(self) -> u64 {
        self.size_of::<u32, u64>()
    }

    /// The size of the file's header.
    pub fn header_size(self) -> u64 {
        self.size_of::<FileHeader32<Endianness>, FileHeader64<Endianness>>()
    }

    /// The size of one section header.
    pub fn section_size(self) -> u64 {
        self.size_of::<SectionHeader32<Endianness>, SectionHeader64<Endianness>>()
    }

    /// The size of one program header.
    pub fn segment_size(self) -> u64 {
        self.size_of::<ProgramHeader32<Endianness>, ProgramHeader64<Endianness>>()
    }

    fn size_of<Narrow, Wide>(self) -> u64 {
        if self.wide {
            size_of::<Wide>() as u64
        } else {
            size_of::<Narrow>() as u64
        }
    }
}
