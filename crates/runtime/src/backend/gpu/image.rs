//! Which images a GPU runs. A driver is given no length, so each is first checked against its own.

use object::elf::EM_CUDA;

use crate::{Code, Result};
use offloadkit_core::code_object::Elf;
use offloadkit_core::format::fatbin::{self, Image};
use offloadkit_core::target::{EntryId, Fit, TargetId};

pub enum Architecture {
    /// Ten times the major version, plus the minor.
    Nvidia {
        sm: u32,
    },
    Amd(TargetId),
}

impl Architecture {
    pub fn rank(&self, entry: &EntryId) -> Option<u32> {
        match (self, entry.triple.family()) {
            // Whether an older one runs depends on its being PTX, which `check` finds out.
            (Self::Nvidia { sm }, "nvptx64") => {
                Some(sm_of(entry.target.as_str()).unwrap_or(0)).filter(|built| built <= sm)
            }
            (Self::Amd(device), "amdgcn") => match entry.fit(device)? {
                Fit::SpirV => None,
                Fit::Generic { features } => Some(features as u32),
                Fit::Specific { features } => Some(u32::from(u16::MAX) + features as u32),
            },
            _ => None,
        }
    }

    pub fn check(&self, image: &[u8]) -> Result<()> {
        Code::InvalidBinary.unless(
            !image.starts_with(b"BC\xc0\xde"),
            "the image is LLVM bitcode, which must be compiled first",
        )?;
        let (runs, built, device) = match self {
            Self::Nvidia { sm } => {
                let images = nvidia_images(image)?;
                let runs = |it: &Image| it.sm <= *sm && (it.is_ptx || it.sm / 10 == sm / 10);
                let built: Vec<String> = images.iter().map(|it| format!("sm_{}", it.sm)).collect();
                (
                    images.iter().any(runs),
                    built.join(", "),
                    format!("sm_{sm}"),
                )
            }
            Self::Amd(device) => {
                let elf = Elf::parse(image)?;
                elf.check_extent()?;
                Code::InvalidBinary.unless(
                    elf.is_amdgpu() && elf.is_shared_object(),
                    "the image is not a linked AMDGPU code object",
                )?;
                let id = EntryId::of_kind("hip", &elf.isa_name()?);
                (
                    id.is_some_and(|id| self.rank(&id).is_some()),
                    elf.target()?.to_string(),
                    device.to_string(),
                )
            }
        };
        if runs {
            Ok(())
        } else {
            Err(Code::InvalidBinary.because(format!(
                "there is no code for {device}; the image has {built}"
            )))
        }
    }
}

fn nvidia_images(image: &[u8]) -> Result<Vec<Image>> {
    if image.starts_with(fatbin::MAGIC) {
        return Ok(fatbin::read(image)?);
    }
    if let Ok(elf) = Elf::parse(image) {
        Code::InvalidBinary.unless(
            elf.machine() == EM_CUDA,
            "the image is not for an NVIDIA GPU",
        )?;
        elf.check_extent()?;
        // The number moved up a byte with version 8 of the ABI.
        return Ok(vec![Image {
            is_ptx: false,
            sm: elf.flags() >> if elf.abi_version() >= 8 { 8 } else { 0 } & 0xff,
        }]);
    }
    let text = String::from_utf8_lossy(offloadkit_core::text::until_nul(image));
    let directive = |name: &str| {
        text.lines()
            .find_map(|line| line.trim_start().strip_prefix(name))
    };
    let sm = directive(".version")
        .and(directive(".target"))
        .and_then(|target| sm_of(target.trim_start()));
    Ok(vec![Image {
        is_ptx: true,
        sm: sm.ok_or_else(|| {
            Code::InvalidBinary.because("the image is not a cubin, a fatbin or PTX")
        })?,
    }])
}

fn sm_of(name: &str) -> Option<u32> {
    name.strip_prefix("sm_")?
        .split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}
