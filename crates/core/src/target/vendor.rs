//! Whose GPUs some code is for. This is the only place that learns it from a name.

use super::{TargetId, Triple};

/// The target ID of SPIR-V that HIP compiles for whichever AMD GPU it finds.
pub const AMD_SPIRV: &str = "amdgcnspirv";

/// How the target ID of every GPU begins, and who makes that GPU.
const NAME_PREFIXES: [(&str, Vendor); 3] = [
    ("gfx", Vendor::Amd),
    ("sm_", Vendor::Nvidia),
    (AMD_SPIRV, Vendor::Amd),
];

/// A maker of GPUs. What is particular to each is in [`crate::family`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vendor {
    /// AMD.
    Amd,
    /// NVIDIA.
    Nvidia,
}

/// What sort of processor some code is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// The host, in the entry that has the program's own half.
    Host,
    /// One vendor's GPUs.
    Gpu(Vendor),
    /// Anything else, such as Intel's GPUs; also the host, when it is offloaded to.
    Other,
    /// Nothing says.
    Unknown,
}

impl Vendor {
    /// Every vendor.
    pub const ALL: [Self; 2] = [Self::Amd, Self::Nvidia];

    /// The vendor of the GPU whose name starts `text`.
    pub fn of_name(text: &str) -> Option<Self> {
        let mut prefixes = NAME_PREFIXES.into_iter();
        prefixes.find_map(|(prefix, vendor)| text.starts_with(prefix).then_some(vendor))
    }

    pub(super) fn of_triple(triple: &Triple) -> Option<Self> {
        match triple.family() {
            "amdgcn" => Some(Self::Amd),
            _ if triple.vendor == "amd" => Some(Self::Amd),
            "nvptx64" => Some(Self::Nvidia),
            _ => None,
        }
    }
}

impl DeviceKind {
    /// The kind that a stored ID names although it has too few fields to be parsed.
    pub fn of_short_id(id: &[u8]) -> Self {
        // Intel's compiler writes IDs as short as `sycl-spir64`.
        if id.starts_with(b"sycl-") {
            Self::Other
        } else {
            Self::Unknown
        }
    }

    /// Whether such code is known to be no business of `gpu`.
    pub fn is_foreign_to(self, gpu: &TargetId) -> bool {
        let is_another = |vendor| self != Self::Gpu(vendor);
        self != Self::Unknown && gpu.vendor().is_some_and(is_another)
    }
}
