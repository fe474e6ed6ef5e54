//! The target that an AMDGPU code object was built for.

use super::elf::{Elf, OS_HSA};
use crate::reader::Reader;
use crate::target::{Processor, TargetId};
use crate::{Error, Result};

const OS_PAL: u8 = 65;
const OS_MESA: u8 = 66;
const FLAGS_OFFSET: u64 = 48;
const NOTE_ISA_VERSION: u32 = 3;

impl Elf<'_> {
    /// `amdgcn-amd-OS--TARGET`. A processor that we do not know gets an opaque name.
    pub fn isa_name(&self) -> Result<String> {
        let os = match self.header.e_ident.os_abi {
            OS_HSA => "amdhsa",
            OS_PAL => "amdpal",
            OS_MESA => "mesa3d",
            _ => "unknown",
        };
        Ok(format!("amdgcn-amd-{os}--{}", self.target()?))
    }

    pub fn target(&self) -> Result<TargetId> {
        if !self.is_amdgpu() {
            return Err(Error::malformed(18, "not an AMDGPU code object"));
        }
        let is_hsa = self.header.e_ident.os_abi == OS_HSA;
        if is_hsa && self.abi_version() == 0 {
            return self.version_2_target();
        }
        let (flags, machine) = (self.flags(), self.flags() as u8);
        let known = Processor::with_machine(machine);
        let mut target = TargetId::new(match (known, machine) {
            (Some(processor), _) => processor.name().into(),
            // ROCm 6 had these two; later releases dropped them.
            (None, 0x40) => "gfx940".into(),
            (None, 0x4b) => "gfx941".into(),
            (None, _) => format!("gfx_machine_{machine:#04x}"),
        });
        for (feature, version_3_bit, shift) in [("sramecc", 0x200, 10), ("xnack", 0x100, 8)] {
            let setting = if self.abi_version() < 2 {
                known
                    .filter(|processor| processor.features.contains(&feature))
                    .map(|_| flags & version_3_bit != 0)
            } else {
                [None, None, Some(false), Some(true)][(flags >> shift & 3) as usize]
            };
            if let Some(on) = setting {
                target = target.with(feature, on);
            }
        }
        Ok(target)
    }

    /// Version 2 has no machine number: a note holds an ISA version, which also implies the features.
    fn version_2_target(&self) -> Result<TargetId> {
        let note = (self.segment_notes()?.chain(self.section_notes()?))
            .find(|note| note.name() == b"AMD" && note.n_type(self.order) == NOTE_ISA_VERSION)
            .ok_or_else(|| {
                Error::malformed(FLAGS_OFFSET, "a version 2 code object has no ISA note")
            })?;
        let mut reader = Reader::with_order(note.desc(), 4, self.order);
        let mut field = || reader.u32("the ISA note");
        let (major, minor, stepping) = (field()?, field()?, field()?);
        Ok(TargetId::new(match (major, minor, stepping) {
            (6, 0, 0..=2) | (7, 0, 0..=5) | (8, 0, 2 | 3 | 5) => format!("gfx{major}0{stepping}"),
            (8, 0, 0) => "gfx802".into(),
            (8, 0, 4) => "gfx803".into(),
            (8, 0, 1) | (8, 1, 0) => format!("gfx8{minor}{stepping}:xnack+"),
            (9, 0, 0 | 2 | 4 | 12) => format!("gfx90{stepping:x}:xnack-"),
            (9, 0, 1 | 3 | 5) => format!("gfx90{}:xnack+", stepping - 1),
            (9, 0, 6) => "gfx906:sramecc-:xnack-".into(),
            (9, 0, 7) => "gfx906:sramecc-:xnack+".into(),
            _ => format!("gfx_version_{major}.{minor}.{stepping}"),
        }))
    }
}
