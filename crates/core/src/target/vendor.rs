//! Whose GPUs some code is for.

use super::{EntryId, TargetId};

/// A maker of GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// AMD.
    Amd,
    /// NVIDIA.
    Nvidia,
    /// Anyone else, such as Intel; also the host, when it is offloaded to.
    Other,
}

impl Vendor {
    /// The vendor that an entry is for, if its stored ID says.
    pub fn of_entry(stored_id: &[u8]) -> Option<Self> {
        let Some(id) = EntryId::parse(stored_id) else {
            // Intel's compiler writes IDs as short as `sycl-spir64`.
            return stored_id.starts_with(b"sycl-").then_some(Self::Other);
        };
        if id.triple.family() == "amdgcn" || id.triple.vendor == "amd" {
            Some(Self::Amd)
        } else if id.is_nvidia() {
            Some(Self::Nvidia)
        } else {
            Some(Self::of_target(&id.target).unwrap_or(Self::Other))
        }
    }

    /// The vendor of a GPU, if its name says.
    pub fn of_target(target: &TargetId) -> Option<Self> {
        match target.processor() {
            name if name.starts_with("gfx") || name == "amdgcnspirv" => Some(Self::Amd),
            name if name.starts_with("sm_") => Some(Self::Nvidia),
            _ => None,
        }
    }

    /// Whether code of `vendor` is known to be no business of `device`.
    pub fn is_foreign(vendor: Option<Self>, device: &TargetId) -> bool {
        match (vendor, Self::of_target(device)) {
            (Some(code), Some(device)) => code != device,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entrys_vendor_is_read_from_its_id() {
        let vendor = |id: &str| Vendor::of_entry(id.as_bytes());
        assert_eq!(
            vendor("hip-spirv64-amd-amdhsa--amdgcnspirv"),
            Some(Vendor::Amd)
        );
        assert_eq!(
            vendor("openmp-nvptx64-nvidia-cuda--sm_70"),
            Some(Vendor::Nvidia)
        );
        assert_eq!(vendor("openmp-x86_64-pc-linux-gnu-"), Some(Vendor::Other));
        assert_eq!(vendor("sycl-spir64_gen"), Some(Vendor::Other));
        assert_eq!(vendor("garbled"), None);
    }
}
