//! Entry IDs: `KIND-ARCH-VENDOR-OS-ENV-TARGETID`, and the shorter forms of older compilers.

use std::fmt;

use super::{TargetId, Triple};

#[derive(Clone, Debug)]
pub struct EntryId {
    pub kind: String,
    pub triple: Triple,
    pub target: TargetId,
}

impl EntryId {
    /// `None` if the text lacks a kind and at least three fields of a triple.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (kind, rest) = str::from_utf8(text).ok()?.split_once('-')?;
        Self::of_kind(kind, rest)
    }

    /// From an ID without its kind, which is the form of a COMGR ISA name.
    pub fn of_kind(kind: &str, text: &str) -> Option<Self> {
        // Old IDs have no environment, so the fourth field may already be the processor.
        let old = text.split('-').nth(3).is_some_and(names_a_gpu);
        let triple_fields = if old { 3 } else { 4 };
        let mut fields: Vec<&str> = text.splitn(triple_fields + 1, '-').collect();
        let target = if fields.len() > triple_fields {
            fields.pop()?
        } else {
            ""
        };
        let target = if kind == "host" {
            ""
        } else {
            target.trim_start_matches('-')
        };
        (fields.len() >= 3).then(|| Self {
            kind: kind.into(),
            triple: Triple::from_fields(&fields),
            target: TargetId::new(target),
        })
    }

    pub fn is_host(&self) -> bool {
        self.kind == "host"
    }

    pub fn is_hip(&self) -> bool {
        matches!(self.kind.as_str(), "hip" | "hipv4")
    }

    /// Whether it is code for NVIDIA's GPUs.
    pub fn is_nvidia(&self) -> bool {
        self.triple.family() == "nvptx64"
    }

    /// What people call the entry: `host`, its target ID, or its triple if it names no processor.
    pub fn target_name(&self) -> String {
        match self.target.as_str() {
            _ if self.is_host() => "host".into(),
            "" => self.triple.to_string().trim_end_matches('-').into(),
            _ => self.target.canonical(),
        }
    }
}

fn names_a_gpu(field: &str) -> bool {
    ["gfx", "sm_", "amdgcnspirv"]
        .iter()
        .any(|prefix| field.starts_with(prefix))
}

/// The spelling that LLVM 22 stores.
impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.kind, self.triple, self.target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_has_its_stored_form() {
        for (given, stored) in [
            (
                "host-x86_64-unknown-linux-gnu",
                "host-x86_64-unknown-linux-gnu-",
            ),
            (
                "host-x86_64-unknown-linux",
                "host-x86_64-unknown-linux-unknown-",
            ),
            (
                "host-x86_64-unknown-linux--",
                "host-x86_64-unknown-linux-unknown-",
            ),
            ("host-x86_64-w64-mingw32-", "host-x86_64-w64-windows-gnu-"),
            ("host-x86_64-pc-win32-", "host-x86_64-pc-windows-msvc-"),
            (
                "openmp-x86_64-linux-gnu-",
                "openmp-x86_64-unknown-linux-gnu-",
            ),
            (
                "openmp-nvptx64-nvidia-cuda--sm_70",
                "openmp-nvptx64-nvidia-cuda-unknown-sm_70",
            ),
            (
                "openmp-nvptx64-nvidia-cuda-sm_70",
                "openmp-nvptx64-nvidia-cuda-unknown-sm_70",
            ),
            (
                "hip-amdgcn-amd-amdhsa-unknown-gfx906",
                "hip-amdgcn-amd-amdhsa--gfx906",
            ),
            (
                "hip-amdgcn-amd-amdhsa-gfx906:xnack-",
                "hip-amdgcn-amd-amdhsa--gfx906:xnack-",
            ),
            (
                "hip-amdgcn-amd-amdhsa-gfx9-4-generic",
                "hip-amdgcn-amd-amdhsa--gfx9-4-generic",
            ),
            (
                "hip-amdgcn-amd-amdhsa--gfx940",
                "hip-amdgcn-amd-amdhsa--gfx940",
            ),
            (
                "hip-amdgcn-amd-amdhsa--gfx90a:xnack+:sramecc-",
                "hip-amdgcn-amd-amdhsa--gfx90a:xnack+:sramecc-",
            ),
        ] {
            assert_eq!(
                EntryId::parse(given.as_bytes()).unwrap().to_string(),
                stored
            );
        }
        for malformed in ["", "gfx900", "hip-amdgcn-amd"] {
            assert!(EntryId::parse(malformed.as_bytes()).is_none());
        }
    }
}
