//! The target that an AMDGPU code object was built for.
//!
//! Version 2 has it in a note. Later versions have it in the header's `e_flags`: the processor in
//! the low byte, and the features above that.

use super::elf::{ABI_OF_VERSION_2, ABI_OF_VERSION_4, Elf, OS_ABI_HSA};
use crate::reader::Reader;
use crate::target::{Processor, TargetId};
use crate::{Error, ErrorKind, Result};

const OS_ABI_PAL: u8 = 65;
const OS_ABI_MESA: u8 = 66;

/// Where the ELF header has `e_machine`.
const MACHINE_OFFSET: u64 = 18;

// ROCm 6 had these two processors. Later releases dropped them, so our table lacks them too.
const MACHINE_GFX940: u8 = 0x40;
const MACHINE_GFX941: u8 = 0x4b;

/// The note with the ISA version of a version 2 code object.
const NT_AMD_HSA_ISA_VERSION: u32 = 3;
/// Where that note has the version, after the lengths of two names.
const ISA_VERSION_OFFSET: u64 = 4;

/// Where `e_flags` has the setting of one feature.
struct FeatureBits {
    name: &'static str,
    /// Version 3 has one bit, which is set for on.
    version_3_bit: u32,
    /// Later versions have a field of two bits at this position.
    field_shift: u32,
}

const FEATURES: [FeatureBits; 2] = [
    FeatureBits {
        name: "sramecc",
        version_3_bit: 0x200,
        field_shift: 10,
    },
    FeatureBits {
        name: "xnack",
        version_3_bit: 0x100,
        field_shift: 8,
    },
];

// The field's other two values mean that the processor lacks the feature, and that either will do.
const FIELD_MASK: u32 = 0b11;
const FIELD_OFF: u32 = 2;
const FIELD_ON: u32 = 3;

impl Elf<'_> {
    /// COMGR's name for the target: `amdgcn-amd-OS--TARGET`.
    pub fn isa_name(&self) -> Result<String> {
        let os = match self.os_abi() {
            OS_ABI_HSA => "amdhsa",
            OS_ABI_PAL => "amdpal",
            OS_ABI_MESA => "mesa3d",
            _ => "unknown",
        };
        Ok(format!("amdgcn-amd-{os}--{}", self.target()?))
    }

    /// The processor and its features. A processor that we do not know is named by its number.
    pub fn target(&self) -> Result<TargetId> {
        if !self.is_amdgpu() {
            return Err(Error::unsupported("not an AMDGPU code object").at(MACHINE_OFFSET));
        }
        if self.os_abi() == OS_ABI_HSA && self.abi_version() == ABI_OF_VERSION_2 {
            return self.version_2_target();
        }
        let [machine, ..] = self.flags().to_le_bytes();
        let processor = Processor::with_machine(machine);
        let mut target = match (processor, machine) {
            (Some(processor), _) => TargetId::new(processor.name()),
            (None, MACHINE_GFX940) => TargetId::new("gfx940"),
            (None, MACHINE_GFX941) => TargetId::new("gfx941"),
            (None, _) => TargetId::new(format!("gfx_machine_{machine:#04x}")),
        };
        for feature in &FEATURES {
            if let Some(is_on) = self.setting(feature, processor) {
                target = target.with(feature.name, is_on);
            }
        }
        Ok(target)
    }

    fn setting(&self, feature: &FeatureBits, processor: Option<&Processor>) -> Option<bool> {
        if self.abi_version() >= ABI_OF_VERSION_4 {
            return match (self.flags() >> feature.field_shift) & FIELD_MASK {
                FIELD_OFF => Some(false),
                FIELD_ON => Some(true),
                _ => None,
            };
        }
        // A clear bit means off only if the processor has the feature at all.
        if !processor?.features.contains(&feature.name) {
            return None;
        }
        Some(self.flags() & feature.version_3_bit != 0)
    }

    fn version_2_target(&self) -> Result<TargetId> {
        let mut notes = self.segment_notes()?.chain(self.section_notes()?);
        let note = notes.find(|note| note.owner == b"AMD" && note.kind == NT_AMD_HSA_ISA_VERSION);
        let Some(note) = note else {
            let cause = "a version 2 code object has no ISA note";
            return Err(Error::new(ErrorKind::Malformed, cause));
        };
        let mut fields = Reader::with_order(note.content, ISA_VERSION_OFFSET, self.order);
        let major = fields.u32("the ISA note")?;
        let minor = fields.u32("the ISA note")?;
        let stepping = fields.u32("the ISA note")?;
        Ok(target_of_isa_version(major, minor, stepping))
    }
}

/// An ISA version also implies the features: on gfx9, an odd stepping is the one before with XNACK.
fn target_of_isa_version(major: u32, minor: u32, stepping: u32) -> TargetId {
    let name = match (major, minor, stepping) {
        (6, 0, 0..=2) | (7, 0, 0..=5) | (8, 0, 2 | 3 | 5) => format!("gfx{major}0{stepping}"),
        (8, 0, 0) => "gfx802".into(),
        (8, 0, 4) => "gfx803".into(),
        (8, 0, 1) | (8, 1, 0) => format!("gfx8{minor}{stepping}:xnack+"),
        (9, 0, 0 | 2 | 4 | 12) => format!("gfx90{stepping:x}:xnack-"),
        (9, 0, 1 | 3 | 5) => format!("gfx90{}:xnack+", stepping - 1),
        (9, 0, 6) => "gfx906:sramecc-:xnack-".into(),
        (9, 0, 7) => "gfx906:sramecc-:xnack+".into(),
        _ => format!("gfx_version_{major}.{minor}.{stepping}"),
    };
    TargetId::new(name)
}

#[cfg(test)]
mod tests {
    use object::elf::{EM_AMDGPU, SHT_NOTE};

    use super::*;
    use crate::code_object::test_files::{ElfFile, note};

    const ABI_OF_VERSION_3: u8 = 1;

    fn target_of(abi_version: u8, flags: u32, notes: &[u8]) -> String {
        let file = ElfFile {
            machine: EM_AMDGPU,
            os_abi: OS_ABI_HSA,
            abi_version,
            flags,
            section_type: SHT_NOTE,
            section: notes,
        };
        let bytes = file.to_bytes();
        Elf::parse(&bytes).unwrap().target().unwrap().to_string()
    }

    #[test]
    fn version_4_can_leave_a_feature_open() {
        let target = |flags| target_of(ABI_OF_VERSION_4, flags, &[]);
        assert_eq!(target(0x53f), "gfx90a");
        assert_eq!(target(0xe3f), "gfx90a:sramecc+:xnack-");
    }

    #[test]
    fn version_3_sets_every_feature_that_the_processor_has() {
        let target = |flags| target_of(ABI_OF_VERSION_3, flags, &[]);
        assert_eq!(target(0x12f), "gfx906:sramecc-:xnack+");
        assert_eq!(target(0x02c), "gfx900:xnack-");
    }

    #[test]
    fn version_2_has_its_target_in_a_note() {
        let content = [0u32, 9, 0, 3].map(u32::to_le_bytes).concat();
        let notes = note("AMD", NT_AMD_HSA_ISA_VERSION, &content);
        assert_eq!(target_of(ABI_OF_VERSION_2, 0, &notes), "gfx902:xnack+");
    }

    #[test]
    fn an_unknown_processor_is_named_by_its_number() {
        assert_eq!(target_of(ABI_OF_VERSION_4, 0xfe, &[]), "gfx_machine_0xfe");
    }
}
