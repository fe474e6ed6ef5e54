//! What is particular to a cubin: its target, its kinds of section, and its kernels.

mod attributes;
mod kernels;

use object::Endianness;
use object::elf::{EM_CUDA, SectionHeader64};
use object::read::elf::SectionHeader;

use super::Elf;
use crate::reader::Reader;
use crate::release::Release;
use crate::target::nvidia::{Sm, Suffix};
use crate::{Error, Result};
use attributes::{Attributes, Value};
pub use kernels::CubinKernel;

/// From this ABI version on, the SM number is in the second byte of `e_flags`, not the first.
const NEW_ABI_VERSION: u8 = 8;
/// The bit of `e_flags` that stands for the suffix `a`, in each ABI.
const OLD_FLAG_SUFFIX_A: u32 = 0x800;
const NEW_FLAG_SUFFIX_A: u32 = 0x8;

/// The note that has a version, an SM number and, from version 2 on, the toolkit.
const NOTE_CUDA_INFO: u32 = 1000;
const NOTE_VERSION_WITH_TOOLKIT: u16 = 2;
/// The first toolkit to write the new ABI. It does not state its release.
const FIRST_WITH_NEW_ABI: Release = Release(12, 8);

/// The type of `.nv.compat`.
const SHT_CUDA_COMPAT: u32 = 0x7000_0086;
/// CUDA 13 sets this attribute to 1 for the suffix `a`, and leaves the bit of `e_flags` clear.
const ATTRIBUTE_SUFFIX_A: u8 = 9;

/// The types that a relocatable cubin has where a linked one has `SHT_NOBITS`: uninitialised
/// global, local, shared and reserved shared memory.
const UNSTORED_TYPES: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];

impl<'a> Elf<'a> {
    /// Whether it is code for an NVIDIA GPU.
    pub fn is_cubin(&self) -> bool {
        self.machine() == EM_CUDA
    }

    fn check_is_cubin(&self) -> Result<()> {
        if !self.is_cubin() {
            return Err(Error::unsupported("the image is not for an NVIDIA GPU"));
        }
        Ok(())
    }

    /// Whether this is a cubin, in which sections of that type have a size but no bytes.
    pub(super) fn is_unstored_in_cubin(&self, section_type: u32) -> bool {
        self.is_cubin() && UNSTORED_TYPES.contains(&section_type)
    }

    /// What a cubin was compiled for. It does not record the suffix `f`, which changes nothing
    /// about where a cubin runs.
    pub fn cubin_target(&self) -> Result<Sm> {
        self.check_is_cubin()?;
        let flags = self.flags();
        let [first_byte, second_byte, ..] = flags.to_le_bytes();
        let (number, flag_suffix_a) = if self.abi_version() >= NEW_ABI_VERSION {
            (second_byte, NEW_FLAG_SUFFIX_A)
        } else {
            (first_byte, OLD_FLAG_SUFFIX_A)
        };
        let suffix = if flags & flag_suffix_a != 0 || self.has_attribute_suffix_a()? {
            Suffix::Architecture
        } else {
            Suffix::None
        };
        let number = number.into();
        Ok(Sm { number, suffix })
    }

    /// The release of CUDA that made a cubin, if it says.
    pub fn cubin_toolkit(&self) -> Option<Release> {
        // Ten times the major number, plus the minor.
        let release_of = |number: u32| Release((number / 10) as u16, (number % 10) as u16);
        if self.abi_version() < NEW_ABI_VERSION {
            return Some(release_of(self.version())).filter(|release| release.0 > 0);
        }
        Some(self.noted_toolkit().map_or(FIRST_WITH_NEW_ABI, release_of))
    }

    fn noted_toolkit(&self) -> Option<u32> {
        const WHAT: &str = "a cubin's note";
        let note = self
            .section_notes()
            .ok()?
            .find(|note| note.kind == NOTE_CUDA_INFO)?;
        let mut fields = Reader::little_endian(note.content, 0);
        let version = fields.u16(WHAT).ok()?;
        let _sm_number = fields.u16(WHAT).ok()?;
        fields
            .u32(WHAT)
            .ok()
            .filter(|_| version >= NOTE_VERSION_WITH_TOOLKIT)
    }

    /// The records of a cubin's `.nv.compat`, if it has any.
    pub(crate) fn cubin_compatibility(&self) -> Result<&'a [u8]> {
        let mut sections = self.sections()?.iter();
        match sections.find(|section| section.sh_type(self.order) == SHT_CUDA_COMPAT) {
            Some(section) => Ok(section.data(self.order, self.bytes)?),
            None => Ok(&[]),
        }
    }

    fn has_attribute_suffix_a(&self) -> Result<bool> {
        for section in self.sections()?.iter() {
            if section.sh_type(self.order) == SHT_CUDA_COMPAT {
                return sets_suffix_a(self.attributes(section)?);
            }
        }
        Ok(false)
    }

    fn attributes(&self, section: &SectionHeader64<Endianness>) -> Result<Attributes<'a>> {
        let records = section.data(self.order, self.bytes)?;
        Ok(Attributes::new(records, section.sh_offset(self.order)))
    }
}

fn sets_suffix_a(mut attributes: Attributes<'_>) -> Result<bool> {
    while let Some(attribute) = attributes.read()? {
        if let (ATTRIBUTE_SUFFIX_A, Value::Small(value)) = (attribute.number, attribute.value) {
            return Ok(value == 1);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code_object::test_files::ElfFile;

    fn target_of(abi_version: u8, flags: u32, records: &[u8]) -> String {
        let file = ElfFile {
            machine: EM_CUDA,
            abi_version,
            flags,
            section_type: SHT_CUDA_COMPAT,
            section: records,
            ..ElfFile::default()
        };
        let bytes = file.to_bytes();
        let target = Elf::parse(&bytes).unwrap().cubin_target().unwrap();
        target.to_string()
    }

    #[test]
    fn an_old_cubin_has_its_number_in_the_first_byte_of_its_flags() {
        assert_eq!(target_of(7, 0x0056_0556, &[]), "sm_86");
        assert_eq!(target_of(7, 0x005a_0d5a, &[]), "sm_90a");
    }

    #[test]
    fn a_new_cubin_has_its_number_in_the_second_byte() {
        assert_eq!(target_of(8, 0x0600_7802, &[]), "sm_120");
        assert_eq!(target_of(8, 0x0600_640a, &[]), "sm_100a");
    }

    #[test]
    fn cuda_13_has_the_suffix_in_an_attribute() {
        let set_after_data = [4, 11, 4, 0, 2, 9, 0, 0, 2, 9, 1, 0];
        assert_eq!(target_of(8, 0x0600_6402, &set_after_data), "sm_100a");
        assert_eq!(target_of(8, 0x0600_6402, &[2, 9, 0, 0]), "sm_100");
    }

    /// Whether a file is taken to be whole, if its one section is larger than the file.
    fn may_outgrow_the_file(machine: u16, section_type: u32) -> bool {
        /// `sh_size` of the last section, counted from the end of the file.
        const SIZE_FIELD: usize = 32;
        let file = ElfFile {
            machine,
            section_type,
            ..ElfFile::default()
        };
        let mut bytes = file.to_bytes();
        let field = bytes.len() - SIZE_FIELD;
        bytes[field..][..4].copy_from_slice(&3_000_000u32.to_le_bytes());
        Elf::parse(&bytes).unwrap().check_extent().is_ok()
    }

    #[test]
    fn only_the_uninitialised_data_of_a_cubin_may_outgrow_the_file() {
        const GLOBAL: u32 = 0x7000_0007;
        const INITIALISED_GLOBAL: u32 = 0x7000_0008;
        const SHARED: u32 = 0x7000_000a;
        assert!(may_outgrow_the_file(EM_CUDA, GLOBAL));
        assert!(may_outgrow_the_file(EM_CUDA, SHARED));
        assert!(!may_outgrow_the_file(EM_CUDA, INITIALISED_GLOBAL));
        assert!(!may_outgrow_the_file(object::elf::EM_AMDGPU, GLOBAL));
    }
}
