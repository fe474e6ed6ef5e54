//! What is particular to a cubin: its target, and its kinds of section.

use object::elf::EM_CUDA;
use object::read::elf::SectionHeader;

use super::Elf;
use crate::reader::Reader;
use crate::target::nvidia::{Sm, Suffix};
use crate::{Error, Result};

/// From this ABI version on, the SM number is in the second byte of `e_flags`, not the first.
const NEW_ABI_VERSION: u8 = 8;
/// The bit of `e_flags` that stands for the suffix `a`, in each ABI.
const OLD_FLAG_SUFFIX_A: u32 = 0x800;
const NEW_FLAG_SUFFIX_A: u32 = 0x8;

/// The type of `.nv.compat`. Its records are a format byte, an attribute byte and a 16-bit value.
const SHT_CUDA_COMPAT: u32 = 0x7000_0086;
/// The format whose value is the length of data that follows the record.
const FORMAT_WITH_DATA: u8 = 4;
/// CUDA 13 sets this attribute to 1 for the suffix `a`, and leaves the bit of `e_flags` clear.
const ATTRIBUTE_SUFFIX_A: u8 = 9;

/// The types that a relocatable cubin has where a linked one has `SHT_NOBITS`: uninitialised
/// global, local, shared and reserved shared memory.
const UNSTORED_TYPES: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];

impl Elf<'_> {
    /// Whether this is a cubin, in which sections of that type have a size but no bytes.
    pub(super) fn is_unstored_in_cubin(&self, section_type: u32) -> bool {
        self.machine() == EM_CUDA && UNSTORED_TYPES.contains(&section_type)
    }

    /// What a cubin was compiled for. It does not record the suffix `f`, which changes nothing
    /// about where a cubin runs.
    pub fn cubin_target(&self) -> Result<Sm> {
        if self.machine() != EM_CUDA {
            return Err(Error::unsupported("the image is not for an NVIDIA GPU"));
        }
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

    fn has_attribute_suffix_a(&self) -> Result<bool> {
        for section in self.sections()?.iter() {
            if section.sh_type(self.order) == SHT_CUDA_COMPAT {
                let records = section.data(self.order, self.bytes)?;
                let start = section.sh_offset(self.order);
                return records_set_suffix_a(records).map_err(|error| error.shifted(start));
            }
        }
        Ok(false)
    }
}

fn records_set_suffix_a(records: &[u8]) -> Result<bool> {
    let mut reader = Reader::little_endian(records, 0);
    while reader.position() < records.len() as u64 {
        let [format, attribute] = reader.array("a cubin attribute")?;
        let value = reader.u16("a cubin attribute's value")?;
        if format == FORMAT_WITH_DATA {
            reader.bytes(value.into(), "a cubin attribute's data")?;
        } else if attribute == ATTRIBUTE_SUFFIX_A {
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
