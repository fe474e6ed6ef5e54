//! The AMDGPU processors that we know, in the order of `amd_comgr_get_isa_name`.

use std::ffi::CStr;

pub const ISA_PREFIX: &str = "amdgcn-amd-amdhsa--";

pub struct Processor {
    pub isa_name: &'static CStr,
    /// The low byte of a code object's `e_flags`.
    pub machine: u8,
    /// The features that its target ID may carry.
    pub features: &'static [&'static str],
    /// The generic target whose code also runs on it.
    pub generic: Option<&'static str>,
    /// The values of [`LIMIT_NAMES`].
    pub limits: &'static Limits,
}

impl Processor {
    pub fn name(&self) -> &'static str {
        str::from_utf8(self.name_bytes()).unwrap_or_default()
    }

    fn name_bytes(&self) -> &'static [u8] {
        &self.isa_name.to_bytes()[ISA_PREFIX.len()..]
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PROCESSORS
            .iter()
            .find(|processor| processor.name_bytes() == name.as_bytes())
    }

    pub fn with_machine(machine: u8) -> Option<&'static Self> {
        PROCESSORS
            .iter()
            .find(|processor| processor.machine == machine)
    }
}

type Limits = [u32; LIMIT_NAMES.len()];

pub const LIMIT_NAMES: [&str; 13] = [
    "LocalMemorySize",
    "LDSBankCount",
    "EUsPerCU",
    "MaxWavesPerCU",
    "MaxFlatWorkGroupSize",
    "SGPRAllocGranule",
    "TotalNumSGPRs",
    "AddressableNumSGPRs",
    "VGPRAllocGranule",
    "TotalNumVGPRs",
    "AddressableNumVGPRs",
    "TrapHandlerEnabled",
    "ImageSupport",
];

// These are the values of COMGR 7.2.4. HIP 7 works out occupancy from them.
const LIKE_GFX600: Limits = [65536, 32, 4, 40, 1024, 8, 512, 104, 4, 256, 256, 1, 1];
const LIKE_GFX702: Limits = [65536, 16, 4, 40, 1024, 8, 512, 104, 4, 256, 256, 1, 1];
const LIKE_GFX801: Limits = [65536, 32, 4, 40, 1024, 16, 800, 102, 4, 256, 256, 1, 1];
const LIKE_GFX802: Limits = [65536, 32, 4, 40, 1024, 16, 800, 96, 4, 256, 256, 1, 1];
const LIKE_GFX810: Limits = [65536, 16, 4, 40, 1024, 16, 800, 102, 4, 256, 256, 1, 1];
const LIKE_GFX90A: Limits = [65536, 32, 4, 40, 1024, 16, 800, 102, 8, 512, 512, 1, 1];
const LIKE_GFX942: Limits = [65536, 32, 4, 40, 1024, 16, 800, 102, 8, 512, 512, 1, 0];
const LIKE_GFX1010: Limits = [65536, 32, 4, 40, 1024, 106, 800, 106, 8, 1024, 256, 1, 1];
const LIKE_GFX1100: Limits = [65536, 32, 4, 40, 1024, 106, 800, 106, 24, 1536, 256, 1, 1];
const LIKE_GFX1102: Limits = [65536, 32, 4, 40, 1024, 106, 800, 106, 16, 1024, 256, 1, 1];
const LIKE_GFX1250: Limits = [327680, 64, 4, 40, 1024, 106, 800, 106, 16, 1024, 1024, 1, 0];

const NONE: &[&str] = &[];
const XNACK: &[&str] = &["xnack"];
const BOTH: &[&str] = &["sramecc", "xnack"];

const fn row(
    isa_name: &'static CStr,
    machine: u8,
    features: &'static [&'static str],
    generic: Option<&'static str>,
    limits: &'static Limits,
) -> Processor {
    Processor {
        isa_name,
        machine,
        features,
        generic,
        limits,
    }
}

pub static PROCESSORS: &[Processor] = &[
    row(c"amdgcn-amd-amdhsa--gfx600", 0x20, NONE, None, &LIKE_GFX600),
    row(c"amdgcn-amd-amdhsa--gfx601", 0x21, NONE, None, &LIKE_GFX600),
    row(c"amdgcn-amd-amdhsa--gfx602", 0x3a, NONE, None, &LIKE_GFX600),
    row(c"amdgcn-amd-amdhsa--gfx700", 0x22, NONE, None, &LIKE_GFX600),
    row(c"amdgcn-amd-amdhsa--gfx701", 0x23, NONE, None, &LIKE_GFX600),
    row(c"amdgcn-amd-amdhsa--gfx702", 0x24, NONE, None, &LIKE_GFX702),
    row(c"amdgcn-amd-amdhsa--gfx703", 0x25, NONE, None, &LIKE_GFX702),
    row(c"amdgcn-amd-amdhsa--gfx704", 0x26, NONE, None, &LIKE_GFX702),
    row(c"amdgcn-amd-amdhsa--gfx705", 0x3b, NONE, None, &LIKE_GFX702),
    row(
        c"amdgcn-amd-amdhsa--gfx801",
        0x28,
        XNACK,
        None,
        &LIKE_GFX801,
    ),
    row(c"amdgcn-amd-amdhsa--gfx802", 0x29, NONE, None, &LIKE_GFX802),
    row(c"amdgcn-amd-amdhsa--gfx803", 0x2a, NONE, None, &LIKE_GFX801),
    row(c"amdgcn-amd-amdhsa--gfx805", 0x3c, NONE, None, &LIKE_GFX802),
    row(
        c"amdgcn-amd-amdhsa--gfx810",
        0x2b,
        XNACK,
        None,
        &LIKE_GFX810,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx900",
        0x2c,
        XNACK,
        Some("gfx9-generic"),
        &LIKE_GFX801,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx902",
        0x2d,
        XNACK,
        Some("gfx9-generic"),
        &LIKE_GFX801,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx904",
        0x2e,
        XNACK,
        Some("gfx9-generic"),
        &LIKE_GFX801,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx906",
        0x2f,
        BOTH,
        Some("gfx9-generic"),
        &LIKE_GFX801,
    ),
    row(c"amdgcn-amd-amdhsa--gfx908", 0x30, BOTH, None, &LIKE_GFX801),
    row(
        c"amdgcn-amd-amdhsa--gfx909",
        0x31,
        XNACK,
        Some("gfx9-generic"),
        &LIKE_GFX801,
    ),
    row(c"amdgcn-amd-amdhsa--gfx90a", 0x3f, BOTH, None, &LIKE_GFX90A),
    row(
        c"amdgcn-amd-amdhsa--gfx90c",
        0x32,
        XNACK,
        Some("gfx9-generic"),
        &LIKE_GFX801,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx942",
        0x4c,
        BOTH,
        Some("gfx9-4-generic"),
        &LIKE_GFX942,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx950",
        0x4f,
        BOTH,
        Some("gfx9-4-generic"),
        &LIKE_GFX942,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1010",
        0x33,
        XNACK,
        Some("gfx10-1-generic"),
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1011",
        0x34,
        XNACK,
        Some("gfx10-1-generic"),
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1012",
        0x35,
        XNACK,
        Some("gfx10-1-generic"),
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1013",
        0x42,
        XNACK,
        Some("gfx10-1-generic"),
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1030",
        0x36,
        NONE,
        Some("gfx10-3-generic"),
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1031",
        0x37,
        NONE,
        Some("gfx10-3-generic"),
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1032",
        0x38,
        NONE,
        Some("gfx10-3-generic"),
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1033",
        0x39,
        NONE,
        Some("gfx10-3-generic"),
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1034",
        0x3e,
        NONE,
        Some("gfx10-3-generic"),
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1035",
        0x3d,
        NONE,
        Some("gfx10-3-generic"),
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1036",
        0x45,
        NONE,
        Some("gfx10-3-generic"),
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1100",
        0x41,
        NONE,
        Some("gfx11-generic"),
        &LIKE_GFX1100,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1101",
        0x46,
        NONE,
        Some("gfx11-generic"),
        &LIKE_GFX1100,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1102",
        0x47,
        NONE,
        Some("gfx11-generic"),
        &LIKE_GFX1102,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1103",
        0x44,
        NONE,
        Some("gfx11-generic"),
        &LIKE_GFX1102,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1150",
        0x43,
        NONE,
        Some("gfx11-generic"),
        &LIKE_GFX1102,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1151",
        0x4a,
        NONE,
        Some("gfx11-generic"),
        &LIKE_GFX1100,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1152",
        0x55,
        NONE,
        Some("gfx11-generic"),
        &LIKE_GFX1102,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1153",
        0x58,
        NONE,
        Some("gfx11-generic"),
        &LIKE_GFX1102,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1200",
        0x48,
        NONE,
        Some("gfx12-generic"),
        &LIKE_GFX1100,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1201",
        0x4e,
        NONE,
        Some("gfx12-generic"),
        &LIKE_GFX1100,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx9-generic",
        0x51,
        XNACK,
        None,
        &LIKE_GFX801,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx9-4-generic",
        0x5f,
        BOTH,
        None,
        &LIKE_GFX942,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx10-1-generic",
        0x52,
        XNACK,
        None,
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx10-3-generic",
        0x53,
        NONE,
        None,
        &LIKE_GFX1010,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx11-generic",
        0x54,
        NONE,
        None,
        &LIKE_GFX1102,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx12-generic",
        0x59,
        NONE,
        None,
        &LIKE_GFX1100,
    ),
    // Newer than ROCm 7.0.2. Numbers and features are LLVM 23's; limits that it does not show follow the nearest relative.
    row(
        c"amdgcn-amd-amdhsa--gfx1154",
        0x57,
        NONE,
        Some("gfx11-generic"),
        &LIKE_GFX1102,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1170",
        0x5d,
        NONE,
        Some("gfx11-7-generic"),
        &LIKE_GFX1102,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1171",
        0x5e,
        NONE,
        Some("gfx11-7-generic"),
        &LIKE_GFX1102,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1172",
        0x5c,
        NONE,
        Some("gfx11-7-generic"),
        &LIKE_GFX1102,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx11-7-generic",
        0x62,
        NONE,
        None,
        &LIKE_GFX1102,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1250",
        0x49,
        BOTH,
        Some("gfx12-5-generic"),
        &LIKE_GFX1250,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1251",
        0x5a,
        BOTH,
        Some("gfx12-5-generic"),
        &LIKE_GFX1250,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx12-5-generic",
        0x5b,
        BOTH,
        None,
        &LIKE_GFX1250,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx1310",
        0x50,
        NONE,
        Some("gfx13-generic"),
        &LIKE_GFX1100,
    ),
    row(
        c"amdgcn-amd-amdhsa--gfx13-generic",
        0x63,
        NONE,
        None,
        &LIKE_GFX1100,
    ),
];
