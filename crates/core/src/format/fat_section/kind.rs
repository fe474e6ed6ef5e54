//! The sections that can be rewritten, and what differs between the vendors.

use crate::format::host_file::WRAPPER_MAGIC;
use crate::format::{fatbin, plain};

/// A section of bundles or fatbins.
pub struct SectionKind {
    /// Its name in an ELF file.
    pub name: &'static str,
    /// What a PE file cuts that to.
    short_name: &'static str,
    /// What the compiler aligns each bundle to, and what tools that walk the section assume.
    pub alignment: u64,
    pub(super) wrappers: Wrappers,
}

/// The records through which a program hands its bundles to a vendor's runtime.
pub(super) struct Wrappers {
    pub section: &'static str,
    pub magic: u32,
    versions: &'static [u32],
}

impl SectionKind {
    /// Where clang stores a HIP program's bundles.
    pub const HIP: Self = Self {
        name: ".hip_fatbin",
        short_name: ".hip_fat",
        alignment: plain::CONTAINER.alignment,
        wrappers: Wrappers {
            section: ".hipFatBinSegment",
            magic: WRAPPER_MAGIC,
            versions: &[1],
        },
    };

    /// Where a CUDA program has the fatbins that its driver loads.
    pub const CUDA: Self = Self {
        name: fatbin::SECTION,
        short_name: ".nv_fatb",
        alignment: fatbin::CONTAINER.alignment,
        wrappers: Wrappers {
            section: ".nvFatBinSegment",
            magic: fatbin::WRAPPER_MAGIC,
            // Version 2 marks a device link. Its second pointer leads to an array that the program
            // fills from the other wrappers when it starts, so that needs no change.
            versions: &[1, 2],
        },
    };

    /// Where it has those from before the device link.
    pub const CUDA_RELOCATABLE: Self = Self {
        name: fatbin::RELOCATABLE_SECTION,
        short_name: "__nv_rel",
        ..Self::CUDA
    };

    /// Every kind.
    pub const ALL: [&'static Self; 3] = [&Self::HIP, &Self::CUDA, &Self::CUDA_RELOCATABLE];

    /// The kind of the section called `name`, if that can be rewritten.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.is_called(name.as_bytes()))
    }

    /// Whether `name` is either of its names.
    pub fn is_called(&self, name: &[u8]) -> bool {
        [self.name, self.short_name]
            .map(str::as_bytes)
            .contains(&name)
    }
}

impl Wrappers {
    /// Whether `record` starts with the magic and a known version.
    pub fn recognise(&self, record: &[u8]) -> bool {
        self.versions.iter().any(|&version| {
            let start = [self.magic, version].map(u32::to_le_bytes);
            record.starts_with(start.as_flattened())
        })
    }
}
