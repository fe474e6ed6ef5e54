//! Which images a GPU's driver may be given.
//!
//! Where code runs is decided by [`offloadkit_core::family`]. This module adds what a driver
//! needs: the code is compiled and linked, and it is whole, since a driver is told no length.

use offloadkit_core::code_object::Elf;
use offloadkit_core::family::{amd, form_of, nvidia};
use offloadkit_core::machine::{Machine, Stage};
use offloadkit_core::target::nvidia::{Sm, Suffix};
use offloadkit_core::target::{Form, TargetId};

use super::amd_symbols;
use crate::{Error, Result};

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

    /// The GPU, under a driver that is given one image.
    pub fn machine(&self) -> Machine {
        Machine::new(self.target()).starting_at(Stage::Driver)
    }

    /// Fails unless `image` is whole and runs on the GPU.
    pub fn check(&self, image: &[u8]) -> Result<()> {
        if form_of(image) == Form::Bitcode {
            let cause = "the image is LLVM bitcode, which must be compiled first";
            return Err(Error::invalid_binary(cause));
        }
        match self {
            Self::Nvidia { sm } => check_nvidia(image, nvidia_device(*sm)),
            Self::Amd(device) => check_amd(image, device),
        }
    }
}

fn nvidia_device(number: u32) -> Sm {
    let suffix = Suffix::None;
    Sm { number, suffix }
}

fn check_nvidia(image: &[u8], device: Sm) -> Result<()> {
    let images = nvidia::images(image)?;
    if images.iter().any(|image| image.runs_on(device)) {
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
    let target = elf.target()?;
    if amd::target_fit(&target, device).is_some() {
        return amd_symbols::check_loadable(&elf);
    }
    Err(no_code_for(device.as_str(), target.as_str()))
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
}
