//! The AMD processors that we know. To add one, append a row to [`PROCESSORS`].

use std::ffi::CStr;

use super::hardware_limits::*;

/// What comes before the target ID in a COMGR ISA name.
pub const ISA_PREFIX: &str = "amdgcn-amd-amdhsa--";

/// An AMD processor, or a generic target that stands for several.
pub struct Processor {
    /// [`ISA_PREFIX`] and the name. It ends in a NUL because COMGR hands it out for good.
    pub isa_name: &'static CStr,
    /// The low byte of a code object's `e_flags`.
    pub machine: u8,
    /// The features that its target ID may set.
    pub features: &'static [&'static str],
    /// What its hardware allows.
    pub limits: &'static Limits,
    /// The generic target whose code also runs on it.
    pub generic: Option<&'static str>,
}

impl Processor {
    /// The processor with a name such as `gfx90a`.
    pub fn named(name: &str) -> Option<&'static Self> {
        PROCESSORS
            .iter()
            .find(|processor| processor.name_bytes() == name.as_bytes())
    }

    /// The processor that a code object's machine number stands for.
    pub fn with_machine(machine: u8) -> Option<&'static Self> {
        PROCESSORS
            .iter()
            .find(|processor| processor.machine == machine)
    }

    /// Its name, such as `gfx90a`.
    pub fn name(&self) -> &'static str {
        str::from_utf8(self.name_bytes()).unwrap_or_default()
    }

    fn name_bytes(&self) -> &'static [u8] {
        &self.isa_name.to_bytes()[ISA_PREFIX.len()..]
    }
}

// The sets of features that processors have.
const NONE: &[&str] = &[];
const XNACK: &[&str] = &["xnack"];
const BOTH: &[&str] = &["sramecc", "xnack"];

const fn row(
    isa_name: &'static CStr,
    machine: u8,
    features: &'static [&'static str],
    limits: &'static Limits,
    generic: Option<&'static str>,
) -> Processor {
    Processor {
        isa_name,
        machine,
        features,
        limits,
        generic,
    }
}

/// Every processor, in the order of `amd_comgr_get_isa_name`.
#[rustfmt::skip]
pub static PROCESSORS: &[Processor] = &[
    row(c"amdgcn-amd-amdhsa--gfx600",          0x20, NONE,  &LIKE_GFX600,  None),
    row(c"amdgcn-amd-amdhsa--gfx601",          0x21, NONE,  &LIKE_GFX600,  None),
    row(c"amdgcn-amd-amdhsa--gfx602",          0x3a, NONE,  &LIKE_GFX600,  None),
    row(c"amdgcn-amd-amdhsa--gfx700",          0x22, NONE,  &LIKE_GFX600,  None),
    row(c"amdgcn-amd-amdhsa--gfx701",          0x23, NONE,  &LIKE_GFX600,  None),
    row(c"amdgcn-amd-amdhsa--gfx702",          0x24, NONE,  &LIKE_GFX702,  None),
    row(c"amdgcn-amd-amdhsa--gfx703",          0x25, NONE,  &LIKE_GFX702,  None),
    row(c"amdgcn-amd-amdhsa--gfx704",          0x26, NONE,  &LIKE_GFX702,  None),
    row(c"amdgcn-amd-amdhsa--gfx705",          0x3b, NONE,  &LIKE_GFX702,  None),
    row(c"amdgcn-amd-amdhsa--gfx801",          0x28, XNACK, &LIKE_GFX801,  None),
    row(c"amdgcn-amd-amdhsa--gfx802",          0x29, NONE,  &LIKE_GFX802,  None),
    row(c"amdgcn-amd-amdhsa--gfx803",          0x2a, NONE,  &LIKE_GFX801,  None),
    row(c"amdgcn-amd-amdhsa--gfx805",          0x3c, NONE,  &LIKE_GFX802,  None),
    row(c"amdgcn-amd-amdhsa--gfx810",          0x2b, XNACK, &LIKE_GFX810,  None),
    row(c"amdgcn-amd-amdhsa--gfx900",          0x2c, XNACK, &LIKE_GFX801,  Some("gfx9-generic")),
    row(c"amdgcn-amd-amdhsa--gfx902",          0x2d, XNACK, &LIKE_GFX801,  Some("gfx9-generic")),
    row(c"amdgcn-amd-amdhsa--gfx904",          0x2e, XNACK, &LIKE_GFX801,  Some("gfx9-generic")),
    row(c"amdgcn-amd-amdhsa--gfx906",          0x2f, BOTH,  &LIKE_GFX801,  Some("gfx9-generic")),
    row(c"amdgcn-amd-amdhsa--gfx908",          0x30, BOTH,  &LIKE_GFX801,  None),
    row(c"amdgcn-amd-amdhsa--gfx909",          0x31, XNACK, &LIKE_GFX801,  Some("gfx9-generic")),
    row(c"amdgcn-amd-amdhsa--gfx90a",          0x3f, BOTH,  &LIKE_GFX90A,  None),
    row(c"amdgcn-amd-amdhsa--gfx90c",          0x32, XNACK, &LIKE_GFX801,  Some("gfx9-generic")),
    row(c"amdgcn-amd-amdhsa--gfx942",          0x4c, BOTH,  &LIKE_GFX942,  Some("gfx9-4-generic")),
    row(c"amdgcn-amd-amdhsa--gfx950",          0x4f, BOTH,  &LIKE_GFX942,  Some("gfx9-4-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1010",         0x33, XNACK, &LIKE_GFX1010, Some("gfx10-1-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1011",         0x34, XNACK, &LIKE_GFX1010, Some("gfx10-1-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1012",         0x35, XNACK, &LIKE_GFX1010, Some("gfx10-1-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1013",         0x42, XNACK, &LIKE_GFX1010, Some("gfx10-1-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1030",         0x36, NONE,  &LIKE_GFX1010, Some("gfx10-3-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1031",         0x37, NONE,  &LIKE_GFX1010, Some("gfx10-3-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1032",         0x38, NONE,  &LIKE_GFX1010, Some("gfx10-3-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1033",         0x39, NONE,  &LIKE_GFX1010, Some("gfx10-3-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1034",         0x3e, NONE,  &LIKE_GFX1010, Some("gfx10-3-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1035",         0x3d, NONE,  &LIKE_GFX1010, Some("gfx10-3-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1036",         0x45, NONE,  &LIKE_GFX1010, Some("gfx10-3-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1100",         0x41, NONE,  &LIKE_GFX1100, Some("gfx11-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1101",         0x46, NONE,  &LIKE_GFX1100, Some("gfx11-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1102",         0x47, NONE,  &LIKE_GFX1102, Some("gfx11-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1103",         0x44, NONE,  &LIKE_GFX1102, Some("gfx11-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1150",         0x43, NONE,  &LIKE_GFX1102, Some("gfx11-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1151",         0x4a, NONE,  &LIKE_GFX1100, Some("gfx11-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1152",         0x55, NONE,  &LIKE_GFX1102, Some("gfx11-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1153",         0x58, NONE,  &LIKE_GFX1102, Some("gfx11-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1200",         0x48, NONE,  &LIKE_GFX1100, Some("gfx12-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1201",         0x4e, NONE,  &LIKE_GFX1100, Some("gfx12-generic")),
    row(c"amdgcn-amd-amdhsa--gfx9-generic",    0x51, XNACK, &LIKE_GFX801,  None),
    row(c"amdgcn-amd-amdhsa--gfx9-4-generic",  0x5f, BOTH,  &LIKE_GFX942,  None),
    row(c"amdgcn-amd-amdhsa--gfx10-1-generic", 0x52, XNACK, &LIKE_GFX1010, None),
    row(c"amdgcn-amd-amdhsa--gfx10-3-generic", 0x53, NONE,  &LIKE_GFX1010, None),
    row(c"amdgcn-amd-amdhsa--gfx11-generic",   0x54, NONE,  &LIKE_GFX1102, None),
    row(c"amdgcn-amd-amdhsa--gfx12-generic",   0x59, NONE,  &LIKE_GFX1100, None),

    // These are newer than ROCm 7.0.2. Their numbers and features are LLVM 23's. Limits that LLVM
    // does not show are those of the nearest relative.
    row(c"amdgcn-amd-amdhsa--gfx1154",         0x57, NONE,  &LIKE_GFX1102, Some("gfx11-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1170",         0x5d, NONE,  &LIKE_GFX1102, Some("gfx11-7-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1171",         0x5e, NONE,  &LIKE_GFX1102, Some("gfx11-7-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1172",         0x5c, NONE,  &LIKE_GFX1102, Some("gfx11-7-generic")),
    row(c"amdgcn-amd-amdhsa--gfx11-7-generic", 0x62, NONE,  &LIKE_GFX1102, None),
    row(c"amdgcn-amd-amdhsa--gfx1250",         0x49, BOTH,  &LIKE_GFX1250, Some("gfx12-5-generic")),
    row(c"amdgcn-amd-amdhsa--gfx1251",         0x5a, BOTH,  &LIKE_GFX1250, Some("gfx12-5-generic")),
    row(c"amdgcn-amd-amdhsa--gfx12-5-generic", 0x5b, BOTH,  &LIKE_GFX1250, None),
    row(c"amdgcn-amd-amdhsa--gfx1310",         0x50, NONE,  &LIKE_GFX1100, Some("gfx13-generic")),
    row(c"amdgcn-amd-amdhsa--gfx13-generic",   0x63, NONE,  &LIKE_GFX1100, None),

    // This is newer than LLVM 23.
    row(c"amdgcn-amd-amdhsa--gfx1250-strict",  0xeb, BOTH,  &LIKE_GFX1250, None),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_processor_is_found_by_its_name_and_by_its_number() {
        for processor in PROCESSORS {
            let by_name = Processor::named(processor.name()).unwrap();
            let by_machine = Processor::with_machine(processor.machine).unwrap();
            assert_eq!(by_name.machine, processor.machine);
            assert_eq!(by_machine.name(), processor.name());
        }
    }

    #[test]
    fn each_generic_target_has_a_row_of_its_own() {
        for generic in PROCESSORS.iter().filter_map(|processor| processor.generic) {
            assert!(Processor::named(generic).is_some(), "{generic}");
        }
    }
}
