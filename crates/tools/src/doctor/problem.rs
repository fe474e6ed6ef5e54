//! Putting one failure into words: its cause, the error that a user sees, and what to do.

use std::collections::BTreeSet;

use offloadkit_core::format::select::describe;
use offloadkit_core::release::Cause;
use offloadkit_core::target::{TargetId, Vendor, order};
use schemars::JsonSchema;
use serde::Serialize;

use super::packages::file_name;
use crate::check::{FileVerdict, FolderVerdict, Need};

const NO_KERNEL_IMAGE: &str = "no kernel image is available for execution on the device";

/// What is wrong, from the worst on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// There is no code for the GPU.
    NoCode,
    /// There is, but the driver is too old for it.
    OldDriver,
    /// There is, but it is damaged or incomplete.
    Damaged,
    /// All the code is for another vendor's GPUs.
    OtherVendor,
    /// A file that may hold code cannot be read.
    Unreadable,
}

/// One reason why some packages cannot run.
#[derive(Serialize, JsonSchema)]
pub struct Problem {
    /// What is wrong.
    pub kind: Kind,
    /// Each with its version, where that is known. There are none if the machine is at fault.
    pub packages: Vec<String>,
    /// The GPU, unless it is the same for all.
    pub target: Option<String>,
    /// What is wrong with the first package.
    pub cause: String,
    /// What its user is likely to see.
    pub error: String,
    /// What to do.
    pub advice: String,
}

impl Problem {
    /// That of a file whose verdict is no.
    pub fn of_file(file: &FileVerdict, gpu: &TargetId) -> Self {
        let name = file_name(file.path.as_ref());
        match (&file.needs, file.faults.first()) {
            (Some(need), _) if file.is_too_new => Self::old_driver(&name, need, gpu),
            (_, Some(fault)) => Self::damaged(format!("{name}: {fault}"), gpu),
            _ => {
                let in_bundles = file.unserved.iter().flat_map(|group| &group.has);
                let has = in_bundles.chain(file.gaps.iter().flat_map(|gap| &gap.has));
                Self::no_code(&name, &has.cloned().collect(), gpu)
            }
        }
    }

    /// That of a folder that does not run.
    pub fn of_folder(folder: &FolderVerdict, gpu: &TargetId) -> Self {
        let name = file_name(folder.path.as_ref()) + "/";
        match (&folder.needs, folder.faults.first(), folder.missing.first()) {
            (Some(need), ..) if folder.is_too_new => Self::old_driver(&name, need, gpu),
            (_, Some(fault), _) => Self::damaged(format!("{name}{fault}"), gpu),
            (_, _, Some(file)) if folder.serving > 0 => {
                Self::damaged(format!("{name}{file} is missing"), gpu)
            }
            _ => Self::no_code(&name, &folder.has, gpu),
        }
    }

    /// That of a machine whose driver is older than its GPU. It is no package's.
    pub fn unknown_gpu(gpu: &TargetId, least_driver: &str) -> Self {
        Self::new(
            Kind::OldDriver,
            Some(gpu),
            format!("{gpu} itself needs driver {least_driver}"),
            "\"no CUDA-capable device is detected\"",
            format!("update to driver {least_driver} or later"),
        )
    }

    /// That of a package with code, but for none of the GPUs.
    pub fn other_vendor(gpu: &TargetId) -> Self {
        let (cause, error, advice) = match gpu.vendor() {
            Some(Vendor::Nvidia) => (
                "it has no code for NVIDIA's GPUs, only another vendor's",
                "no GPU is found",
                "install its CUDA build",
            ),
            _ => (
                "it has no code for AMD's GPUs, only another vendor's",
                "no GPU or no NVIDIA driver is found",
                "install its ROCm build",
            ),
        };
        Self::new(Kind::OtherVendor, None, cause.into(), error, advice.into())
    }

    /// That of a file that `check` went on without.
    pub fn unreadable(cause: String) -> Self {
        let error = "the file fails to load, if it is damaged";
        Self::new(
            Kind::Unreadable,
            None,
            cause,
            error,
            "check its rights, or install the package again".into(),
        )
    }

    fn no_code(name: &str, has: &BTreeSet<String>, gpu: &TargetId) -> Self {
        let processor = gpu.processor();
        let cause = format!(
            "{name} has no code for {processor}; it has {}",
            describe(has)
        );
        let mut advice = format!("install a build for {processor}");
        if let Some(version) = version_of_near_relative(has, gpu) {
            advice += &format!(
                ", or try HSA_OVERRIDE_GFX_VERSION={version}, which may hang or give wrong results"
            );
        }
        let error = match gpu.vendor() {
            Some(Vendor::Nvidia) => format!("\"{NO_KERNEL_IMAGE}\""),
            _ => "\"invalid device function\", or an abort".into(),
        };
        Self::new(Kind::NoCode, Some(gpu), cause, &error, advice)
    }

    fn old_driver(name: &str, need: &Need, gpu: &TargetId) -> Self {
        let error = match need.requirement.cause {
            Cause::Ptx(_) => "the provided PTX was compiled with an unsupported toolchain",
            Cause::Zstd | Cause::Group => "device kernel image is invalid",
            Cause::Tegra => NO_KERNEL_IMAGE,
            _ => "CUDA driver version is insufficient for CUDA runtime version",
        };
        let other_build = match need.requirement.cause {
            Cause::Tegra => format!("a build for {}", gpu.processor()),
            _ => "a build for an older CUDA".into(),
        };
        let advice = format!(
            "update to {} or later, or install {other_build}",
            need.what()
        );
        Self::new(
            Kind::OldDriver,
            Some(gpu),
            format!("{name} needs {need}"),
            &format!("\"{error}\""),
            advice,
        )
    }

    fn damaged(cause: String, gpu: &TargetId) -> Self {
        let advice =
            "install the package again; if that does not help, tell its maintainers".into();
        Self::new(
            Kind::Damaged,
            Some(gpu),
            cause,
            "a failure or a crash when its code is loaded",
            advice,
        )
    }

    fn new(kind: Kind, gpu: Option<&TargetId>, cause: String, error: &str, advice: String) -> Self {
        Self {
            kind,
            packages: Vec::new(),
            target: gpu.map(TargetId::to_string),
            cause,
            error: error.into(),
            advice,
        }
    }
}

/// The version of an earlier processor of the GPU's own family, whose instructions it mostly has.
fn version_of_near_relative(has: &BTreeSet<String>, gpu: &TargetId) -> Option<String> {
    let family = gpu.known_processor()?.generic?;
    let is_relative = |other: &TargetId| {
        other
            .known_processor()
            .is_some_and(|known| known.generic == Some(family))
            && order::sort_key(other.processor()) < order::sort_key(gpu.processor())
    };
    let relatives = order::sorted(has)
        .into_iter()
        .map(TargetId::new)
        .filter(is_relative);
    let versions: Vec<[u32; 3]> = relatives
        .filter_map(|relative| relative.amd_version())
        .collect();
    // The first of the same minor version has the fewest registers and instructions of its own.
    let [_, own_minor, _] = gpu.amd_version()?;
    let [major, minor, stepping] = versions
        .iter()
        .find(|version| version[1] == own_minor)
        .or(versions.first())?;
    Some(format!("{major}.{minor}.{stepping}"))
}
