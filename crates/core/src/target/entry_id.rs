//! Entry IDs: `KIND-ARCH-VENDOR-OS-ENV-TARGETID`, and the shorter forms of older compilers.

use std::fmt;

use super::{AMD_SPIRV, DeviceKind, TargetId, Triple, Vendor};

const HOST_KIND: &str = "host";

/// A triple is an architecture, a vendor, a system and an environment.
const TRIPLE_FIELDS: usize = 4;
/// Older compilers leave out the environment.
const OLD_TRIPLE_FIELDS: usize = 3;

/// The name under which a bundle stores an entry, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
#[derive(Clone, Debug)]
pub struct EntryId {
    /// The offload kind, such as `host`, `hip`, `hipv4` or `openmp`.
    pub kind: String,
    /// The triple that follows the kind.
    pub triple: Triple,
    /// The processor and its features. It is empty for the host, and may be for others.
    pub target: TargetId,
}

impl EntryId {
    /// `None` if the text lacks a kind and at least three fields of a triple.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        let (kind, rest) = text.split_once('-')?;
        Self::of_kind(kind, rest)
    }

    /// Reads an ID that lacks its kind, which is the form of a COMGR ISA name.
    pub fn of_kind(kind: &str, text: &str) -> Option<Self> {
        // Only its name tells a processor in an old ID from an environment in a new one.
        let triple_fields = match text.split('-').nth(OLD_TRIPLE_FIELDS) {
            Some(field) if Vendor::of_name(field).is_some() => OLD_TRIPLE_FIELDS,
            _ => TRIPLE_FIELDS,
        };
        // The target ID is all that follows the triple. It may have dashes of its own.
        let mut fields: Vec<&str> = text.splitn(triple_fields + 1, '-').collect();
        if fields.len() < OLD_TRIPLE_FIELDS {
            return None;
        }
        let target = match fields.get(triple_fields) {
            Some(rest) if kind != HOST_KIND => rest.trim_start_matches('-'),
            _ => "",
        };
        fields.truncate(triple_fields);
        Some(Self {
            kind: kind.into(),
            triple: Triple::from_fields(&fields),
            target: TargetId::new(target),
        })
    }

    /// Whether it is the host's entry.
    pub fn is_host(&self) -> bool {
        self.kind == HOST_KIND
    }

    /// Whether it is of either of HIP's kinds.
    pub fn is_hip(&self) -> bool {
        matches!(self.kind.as_str(), "hip" | "hipv4")
    }

    /// What sort of processor it names.
    pub fn device_kind(&self) -> DeviceKind {
        if self.is_host() {
            return DeviceKind::Host;
        }
        let vendor = Vendor::of_triple(&self.triple).or(self.target.vendor());
        vendor.map_or(DeviceKind::Other, DeviceKind::Gpu)
    }

    /// Whether it names SPIR-V, in place of a processor.
    pub fn is_for_spirv(&self) -> bool {
        self.triple.family() == "spirv64" || self.target.as_str() == AMD_SPIRV
    }

    /// What people call the entry: `host`, its target ID, or its triple if it names no processor.
    pub fn target_name(&self) -> String {
        if self.is_host() {
            HOST_KIND.into()
        } else if self.target.as_str().is_empty() {
            self.triple.to_string().trim_end_matches('-').into()
        } else {
            self.target.canonical()
        }
    }
}

/// The spelling that LLVM 22 stores.
impl fmt::Display for EntryId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}-{}", self.kind, self.triple, self.target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(text: &str) -> EntryId {
        EntryId::parse(text.as_bytes()).unwrap()
    }

    #[track_caller]
    fn assert_stored_as(given: &str, stored: &str) {
        assert_eq!(id(given).to_string(), stored);
    }

    #[test]
    fn a_host_id_is_completed_and_ends_in_a_dash() {
        let stored = "host-x86_64-unknown-linux-gnu-";
        assert_stored_as("host-x86_64-unknown-linux-gnu", stored);
        let stored = "host-x86_64-unknown-linux-unknown-";
        assert_stored_as("host-x86_64-unknown-linux", stored);
        assert_stored_as("host-x86_64-unknown-linux--", stored);
    }

    #[test]
    fn the_triple_is_stored_in_its_normal_form() {
        assert_stored_as("host-x86_64-w64-mingw32-", "host-x86_64-w64-windows-gnu-");
        assert_stored_as("host-x86_64-pc-win32-", "host-x86_64-pc-windows-msvc-");
        let stored = "openmp-x86_64-unknown-linux-gnu-";
        assert_stored_as("openmp-x86_64-linux-gnu-", stored);
    }

    #[test]
    fn an_empty_environment_is_stored_as_unknown_except_on_amdhsa() {
        let stored = "openmp-nvptx64-nvidia-cuda-unknown-sm_70";
        assert_stored_as("openmp-nvptx64-nvidia-cuda--sm_70", stored);
        let stored = "hip-amdgcn-amd-amdhsa--gfx906";
        assert_stored_as("hip-amdgcn-amd-amdhsa-unknown-gfx906", stored);
    }

    #[test]
    fn an_old_id_has_its_processor_where_the_environment_would_be() {
        let stored = "openmp-nvptx64-nvidia-cuda-unknown-sm_70";
        assert_stored_as("openmp-nvptx64-nvidia-cuda-sm_70", stored);
        for target in ["gfx906:xnack-", "gfx9-4-generic"] {
            let stored = format!("hip-amdgcn-amd-amdhsa--{target}");
            assert_stored_as(&format!("hip-amdgcn-amd-amdhsa-{target}"), &stored);
        }
    }

    #[test]
    fn a_target_id_is_stored_as_it_is_spelt() {
        for target in ["gfx940", "gfx90a:xnack+:sramecc-"] {
            let text = format!("hip-amdgcn-amd-amdhsa--{target}");
            assert_stored_as(&text, &text);
        }
    }

    #[test]
    fn text_without_a_kind_and_three_fields_is_no_id() {
        for text in ["", "gfx900", "hip-amdgcn-amd"] {
            assert!(EntryId::parse(text.as_bytes()).is_none(), "{text}");
        }
    }

    #[test]
    fn an_entry_is_called_by_its_target_or_else_its_triple() {
        let name = |text| id(text).target_name();
        assert_eq!(name("host-x86_64-unknown-linux-gnu"), "host");
        assert_eq!(name("hip-amdgcn-amd-amdhsa--gfx906"), "gfx906");
        assert_eq!(name("hip-amdgcn-amd-amdhsa--"), "amdgcn-amd-amdhsa");
    }
}
