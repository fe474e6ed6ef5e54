//! NVIDIA's GPUs. The driver loads the nearest cubin that runs, else the nearest PTX.
//!
//! A fatbin says which of the two an entry is. In LLVM's containers only the bytes tell, and it
//! matters: `sm_80` PTX runs on an SM 90 GPU, and an `sm_80` cubin does not.

use super::{Family, Fit, Flaw, Inspection, form_of, nvidia_driver};
use crate::code_object::{
    Elf, is_nvidia_stub, is_whole_ptx, ptx_kernel_names, ptx_target, ptx_version,
};
use crate::format::ccob::Method;
use crate::format::{Bundle, Entry, fatbin};
use crate::machine::Machine;
use crate::release::{Release, Requirement};
use crate::target::nvidia::{Image, Sm, Suffix};
use crate::target::{Form, TargetId};
use crate::{Error, Result};

/// The SM numbers that LLVM 22 or CUDA 13.5 compiles for.
const SM_NUMBERS: [u32; 28] = [
    20, 21, 30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101,
    103, 107, 110, 120, 121,
];
/// Each suffix, and the first number that has it.
const SUFFIXES: [(Suffix, u32); 3] = [
    (Suffix::None, 0),
    (Suffix::Architecture, 90),
    (Suffix::Family, 100),
];

/// The GPUs of Jetson boards, which NVIDIA promises only their own cubins.
const TEGRA_NUMBERS: [u32; 4] = [53, 62, 72, 87];

pub(super) struct Nvidia;

impl Family for Nvidia {
    fn known_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for number in SM_NUMBERS {
            for (suffix, first) in SUFFIXES {
                if number >= first {
                    names.push(Sm { number, suffix }.to_string());
                }
            }
        }
        names
    }

    fn fit(&self, bundle: &Bundle, entry: &Entry, machine: &Machine) -> Option<Fit> {
        let Some(gpu) = Sm::parse(machine.target.processor()) else {
            return Fit::by_name(entry.target()?, &machine.target);
        };
        let label = Sm::parse(entry.target()?.processor());
        let fit_as = |form| {
            let target = label?;
            image_fit(Image { form, target }, gpu, machine)
        };
        let by_label = match entry.form {
            Form::MachineCode | Form::Ptx => return fit_as(entry.form),
            Form::Opaque(_) => return None,
            _ if label.is_none() => Fit::Ptx(Sm::UNSTATED),
            _ => fit_as(Form::MachineCode).or(fit_as(Form::Ptx))?,
        };
        // Nothing is discarded on a guess, and whoever reads the entry gets the error.
        let Ok(content) = bundle.read_one(entry) else {
            return Some(by_label);
        };
        match images(&content) {
            Ok(images) => images
                .iter()
                .filter_map(|&image| image_fit(image, gpu, machine))
                .max(),
            // Anything else, such as bitcode, is judged as the cubin that it would become.
            Err(_) => fit_as(Form::MachineCode),
        }
    }

    fn is_stub(&self, bundle: &Bundle, entry: &Entry) -> bool {
        bundle
            .read_one(entry)
            .is_ok_and(|code| is_nvidia_stub(&code))
    }

    fn inspect(&self, entry: &Entry, content: &[u8], _: bool) -> Result<Inspection, Flaw> {
        let form = form_of(content);
        let is_stated = matches!(entry.form, Form::MachineCode | Form::Ptx);
        if is_stated && form != Form::Unknown && form != entry.form {
            return Err(Flaw::NotAsStated(entry.form));
        }
        if form == Form::Ptx && !is_whole_ptx(content) {
            return Err(Flaw::CutPtx);
        }
        let nvidia_images = match (images(content), form) {
            (Ok(images), _) => images,
            (Err(_), Form::Bitcode) => Vec::new(),
            (Err(error), Form::MachineCode) => return Err(Flaw::Damaged(error)),
            (Err(_), _) => return Err(Flaw::NotCode),
        };
        Ok(Inspection {
            nvidia_images,
            ..Inspection::default()
        })
    }

    fn check_runs_on(&self, seen: &Inspection, target: &TargetId) -> Result<(), Flaw> {
        let images = &seen.nvidia_images;
        if let (Some(first), Some(gpu)) = (images.first(), Sm::parse(target.processor()))
            && !images.iter().any(|image| image.runs_on(gpu))
        {
            return Err(Flaw::OtherTarget(TargetId::new(first.target.to_string())));
        }
        Ok(())
    }

    fn requirement(&self, bundle: &Bundle, entry: &Entry, code: &[u8]) -> Option<Requirement> {
        let of_code = match Elf::parse(code) {
            Ok(cubin) => cubin.cubin_toolkit().map(nvidia_driver::for_cubin),
            Err(_) => ptx_version(code)
                .map(|(major, minor)| nvidia_driver::for_ptx(Release(major, minor))),
        };
        // The driver expands only a fatbin itself.
        if !bundle.container.is_loaded_whole {
            return of_code;
        }
        let is_zstd = bundle.method_of(entry) == Some(Method::Zstd);
        let of_zstd = is_zstd.then_some(nvidia_driver::FOR_ZSTD);
        let of_group = entry.shares_stream().then_some(nvidia_driver::FOR_GROUPS);
        of_code.max(of_zstd).max(of_group)
    }

    fn kernel_names<'a>(&self, code: &'a [u8]) -> Result<Vec<&'a [u8]>> {
        match form_of(code) {
            Form::Ptx => Ok(ptx_kernel_names(code)),
            _ => Elf::parse(code)?.cubin_kernel_names(),
        }
    }
}

fn image_fit(image: Image, gpu: Sm, machine: &Machine) -> Option<Fit> {
    let is_new_driver = machine.driver >= Some(nvidia_driver::FOR_TEGRA.release);
    let fit = match image.form {
        Form::Ptx => Fit::Ptx(image.target),
        _ if is_borrowed_by_tegra(image.target, gpu) && !is_new_driver => {
            Fit::UnpromisedCubin(image.target)
        }
        _ => Fit::Cubin(image.target),
    };
    image.runs_on(gpu).then_some(fit)
}

/// Whether `gpu` is a Tegra part, and a cubin for `target` is another GPU's.
pub fn is_borrowed_by_tegra(target: Sm, gpu: Sm) -> bool {
    TEGRA_NUMBERS.contains(&gpu.number) && target.number != gpu.number
}

/// What a cubin, a fatbin or PTX text holds. Fails for anything else, and for one that is cut.
pub fn images(content: &[u8]) -> Result<Vec<Image>> {
    if content.starts_with(fatbin::MAGIC) {
        return fatbin::images(content);
    }
    if let Ok(elf) = Elf::parse(content) {
        let target = elf.cubin_target()?;
        elf.check_extent()?;
        return Ok(vec![Image::cubin(target)]);
    }
    match ptx_target(content) {
        Some(target) => Ok(vec![Image::ptx(target)]),
        None => Err(Error::unsupported(
            "the image is not a cubin, a fatbin or PTX",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sm(name: &str) -> Sm {
        Sm::parse(name).unwrap()
    }

    #[test]
    fn a_suffix_is_known_only_from_its_first_gpu_on() {
        let known = Nvidia.known_names();
        for name in ["sm_86", "sm_90a", "sm_100f"] {
            assert!(known.contains(&name.into()), "{name}");
        }
        for name in ["sm_68", "sm_80a", "sm_90f", "sm_900"] {
            assert!(!known.contains(&name.into()), "{name}");
        }
    }

    #[test]
    fn any_cubin_is_preferred_to_ptx_and_then_the_nearest() {
        let from_worst_to_best = [
            Image::ptx(sm("sm_80")),
            Image::ptx(sm("sm_103a")),
            Image::cubin(sm("sm_100")),
            Image::cubin(sm("sm_100f")),
            Image::cubin(sm("sm_103")),
            Image::cubin(sm("sm_103a")),
        ];
        let machine = Machine::new(TargetId::new("sm_103"));
        let fits =
            from_worst_to_best.map(|image| image_fit(image, sm("sm_103"), &machine).unwrap());
        assert!(fits.is_sorted_by(|worse, better| worse < better));
    }
}
