//! Which images a GPU's driver may be given.
//!
//! Where code runs is decided by [`offloadkit_core::target`]. This module adds what a driver
//! needs: the code is compiled and linked, and it is whole, since a driver is told no length.

use offloadkit_core::code_object::Elf;
use offloadkit_core::format::nvidia_images;
use offloadkit_core::target::nvidia::{Sm, Suffix};
use offloadkit_core::target::{EntryId, Fit, TargetId};

use super::amd_symbols;
use crate::{Error, Result};

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

/// What a GPU is, as far as that decides which code it runs.
pub enum Architecture {
    Nvidia {
        /// Ten times the major version, plus the minor.
        sm: u32,
    },
    Amd(TargetId),
}

impl Architecture {
    /// Its name as a target, such as `sm_86` or `gfx90a:sramecc+:xnack-`.
    pub fn target(&self) -> TargetId {
        match self {
            Self::Nvidia { sm } => TargetId::new(nvidia_device(*sm).to_string()),
            Self::Amd(target) => target.clone(),
        }
    }

    /// How well a container's entry suits the GPU, going by its ID. Greater is better.
    ///
    /// [`Self::check`] has the last word, since an ID may be wrong and does not say what is PTX.
    pub fn rank(&self, entry: &EntryId) -> Option<u32> {
        let fit = match self {
            Self::Nvidia { sm } => entry.fit(&TargetId::new(nvidia_device(*sm).to_string())),
            Self::Amd(device) => amd_fit(entry, device),
        };
        fit.map(as_number)
    }

    /// Fails unless `image` is whole and runs on the GPU.
    pub fn check(&self, image: &[u8]) -> Result<()> {
        if image.starts_with(BITCODE_MAGIC) {
            let cause = "the image is LLVM bitcode, which must be compiled first";
            return Err(Error::invalid_binary(cause));
        }
        match self {
            Self::Nvidia { sm } => check_nvidia(image, nvidia_device(*sm)),
            Self::Amd(device) => check_amd(image, device),
        }
    }
}

/// A number that sorts one GPU's fits as [`Fit`] does: by variant, and then by its detail.
fn as_number(fit: Fit) -> u32 {
    const SUFFIXES: usize = 3;
    let nearness = |target: Sm| target.number as usize * SUFFIXES + target.suffix as usize;
    let (variant, detail) = match fit {
        Fit::SpirV => (0, 0),
        Fit::Generic { features } => (1, features),
        Fit::Specific { features } => (2, features),
        Fit::Ptx(target) => (3, nearness(target)),
        Fit::Cubin(target) => (4, nearness(target)),
    };
    let detail = u16::try_from(detail).unwrap_or(u16::MAX);
    (variant << u16::BITS) | u32::from(detail)
}

fn nvidia_device(number: u32) -> Sm {
    let suffix = Suffix::None;
    Sm { number, suffix }
}

/// The driver loads machine code only, so SPIR-V does not count here.
fn amd_fit(entry: &EntryId, device: &TargetId) -> Option<Fit> {
    if entry.triple.family() != "amdgcn" {
        return None;
    }
    entry.fit(device).filter(|&fit| fit != Fit::SpirV)
}

fn check_nvidia(image: &[u8], device: Sm) -> Result<()> {
    let images = nvidia_images(image)?;
    if images.iter().any(|image| image.fit(device).is_some()) {
        return Ok(());
    }
    if images.is_empty() {
        return Err(no_code_for(&device.to_string(), "no cubin or PTX"));
    }
    let targets = images.iter().map(|image| image.target.to_string());
    let present = targets.collect::<Vec<_>>().join(", ");
    Err(no_code_for(&device.to_string(), &present))
}

fn check_amd(image: &[u8], device: &TargetId) -> Result<()> {
    let elf = Elf::parse(image)?;
    elf.check_extent()?;
    if !elf.is_amdgpu() || !elf.is_shared_object() {
        let cause = "the image is not a linked AMDGPU code object";
        return Err(Error::invalid_binary(cause));
    }
    let id = EntryId::of_kind("hip", &elf.isa_name()?);
    if id.is_some_and(|id| amd_fit(&id, device).is_some()) {
        return amd_symbols::check_loadable(&elf);
    }
    Err(no_code_for(device.as_str(), elf.target()?.as_str()))
}

fn no_code_for(device: &str, present: &str) -> Error {
    let cause = format!("there is no code for {device}; the image has {present}");
    Error::invalid_binary(cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SM_100: Architecture = Architecture::Nvidia { sm: 100 };

    fn ptx(target: &str) -> Vec<u8> {
        format!(".version 8.8\n.target {target}\n").into_bytes()
    }

    fn rank(target: &str) -> Option<u32> {
        let id = EntryId::of_kind("openmp", &format!("nvptx64-nvidia-cuda--{target}"));
        SM_100.rank(&id.unwrap())
    }

    #[test]
    fn ptx_for_an_older_gpu_is_accepted() {
        SM_100.check(&ptx("sm_90")).unwrap();
    }

    #[test]
    fn ptx_for_one_older_architecture_is_refused_by_its_full_name() {
        let error = SM_100.check(&ptx("sm_90a")).unwrap_err();
        let expected = "there is no code for sm_100; the image has sm_90a";
        assert_eq!(error.to_string(), expected);
    }

    #[test]
    fn nearer_entries_rank_higher() {
        let from_worst_to_best = ["sm_103", "", "sm_70", "sm_90", "sm_100", "sm_100a"];
        let ranks = from_worst_to_best.map(rank);
        assert_eq!(ranks[0], None);
        assert!(ranks.is_sorted_by(|worse, better| worse < better));
    }
}
