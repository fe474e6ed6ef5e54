//! What `check` says. The JSON has these very fields.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use offloadkit_core::family::nvidia_driver;
use offloadkit_core::format::kpack;
use offloadkit_core::release::Requirement;
use offloadkit_core::target::Vendor;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Problems;

/// Whether some code runs on a GPU, from the worst to the best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    /// It has no code for the GPU, or that would not load.
    #[default]
    No,
    /// Some of its kernels have none.
    Partly,
    /// Every kernel that the host can launch has code for the GPU.
    Yes,
}

/// The oldest driver or ROCm that loads some code.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Need {
    /// NVIDIA's Linux driver, such as `535`. It is absent for AMD, and for a CUDA newer than we know.
    pub driver: Option<&'static str>,
    /// Such as `CUDA 12.2` or `ROCm 6.4`.
    pub release: String,
    /// What sets it.
    pub cause: String,
    /// All that, for comparing.
    #[serde(skip)]
    pub requirement: Requirement,
}

/// Kernels of one template that have no code for a GPU.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Gap {
    /// Their name, without its arguments.
    pub template: String,
    /// Their whole names, demangled.
    pub kernels: BTreeSet<String>,
    /// The targets that have any of them.
    #[serde(serialize_with = "crate::targets::in_order")]
    pub has: BTreeSet<String>,
    /// Whether it is in the list of known gaps.
    pub accepted: bool,
}

/// The answer for all targets.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// Whether everything runs on every target.
    pub runs: bool,
    /// The answer for each.
    pub targets: Vec<Verdict>,
    /// The targets that the files have.
    #[serde(skip)]
    pub present_targets: BTreeSet<String>,
    /// What could not be read.
    #[serde(flatten)]
    pub problems: Problems,
}

/// The answer for one target.
#[derive(Default, Serialize, JsonSchema)]
pub struct Verdict {
    /// The target, as it was asked for.
    pub target: String,
    /// The worst answer of any file or folder.
    pub verdict: Answer,
    /// Whether that is yes.
    pub runs: bool,
    /// The most that any of them needs.
    pub needs: Option<Need>,
    /// If the target leaves features open and only some of their settings are served: those.
    pub only_as: Vec<String>,
    /// The files that are judged one by one.
    pub files: Vec<FileVerdict>,
    /// The folders of files that are each for one GPU.
    pub side_folders: Vec<FolderVerdict>,
    /// The files that count neither for the target nor against it.
    pub not_counted: Vec<Mention>,
}

/// A file that does not count.
#[derive(Serialize, JsonSchema)]
pub struct Mention {
    /// Its path.
    pub path: String,
    /// Why it does not.
    pub reason: String,
    /// Whether that is because all its code is for another vendor's GPUs.
    #[serde(skip)]
    pub is_foreign: bool,
}

/// The answer for one file.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct FileVerdict {
    /// Its path.
    pub path: String,
    /// Whether its kernels have code for the target.
    pub verdict: Answer,
    /// Whether that is yes.
    pub runs: bool,
    /// What it needs in order to load that code.
    pub needs: Option<Need>,
    /// Whether the driver that was asked about is older than that.
    #[serde(skip)]
    pub is_too_new: bool,
    /// Whether it has sound code for the target, whatever else keeps that from being loaded.
    #[serde(skip)]
    pub has_sound_code: bool,
    /// How many kernels that code has, as far as they can be counted.
    #[serde(skip)]
    pub kernels: usize,
    /// The kernels that have none.
    pub gaps: Vec<Gap>,
    /// If its path names a release of CUDA or ROCm, what it has in common with those for others.
    pub alternatives: Option<String>,
    /// Whether it was found in a folder, and is nothing but one processor's code.
    #[serde(skip)]
    pub is_side_file: bool,
    /// Whether the list of known gaps lets it lack everything, where the rest can do without it.
    pub accepted: bool,
    /// How many bundles it has, apart from other vendors'.
    pub bundles: usize,
    /// Set if its code was moved to kpack archives.
    pub kpack: Option<kpack::Reference>,
    /// The bundles that lack the target.
    pub unserved: Vec<Unserved>,
    /// Why code that is labelled for the target would not load, and what was not read.
    pub faults: Vec<String>,
    /// The versions of the code objects that would be loaded.
    pub code_object_versions: BTreeSet<u8>,
    /// How its bundles serve an NVIDIA GPU, if any does.
    pub nvidia: Option<NvidiaCounts>,
}

/// How many of a file's fatbins or bundles serve an NVIDIA GPU in each way.
#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct NvidiaCounts {
    /// With a cubin.
    pub cubin: usize,
    /// With PTX alone, which the driver must compile when it loads it.
    pub ptx: usize,
    /// Not at all. That is harmless for one with no kernel.
    pub none: usize,
}

/// Bundles that lack the target, and have the same others.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Unserved {
    /// Their indexes in the file.
    pub bundles: Vec<usize>,
    /// The targets that they have.
    #[serde(serialize_with = "crate::targets::in_order")]
    pub has: BTreeSet<String>,
}

/// The answer for a folder of files that are each for one GPU.
#[derive(Default, Serialize, JsonSchema)]
pub struct FolderVerdict {
    /// Its path.
    pub path: String,
    /// Whether it has files for the target, all sound and with none missing.
    pub runs: bool,
    /// The most that any of those needs.
    pub needs: Option<Need>,
    /// Whether the driver that was asked about is older than that.
    #[serde(skip)]
    pub is_too_new: bool,
    /// How many such files it has.
    pub files: usize,
    /// How many of them serve the target.
    pub serving: usize,
    /// The targets that its files have.
    #[serde(serialize_with = "crate::targets::in_order")]
    pub has: BTreeSet<String>,
    /// The files that a Tensile index names for the target, but that are not there to serve it.
    pub missing: Vec<String>,
    /// Why files that are for the target would not load.
    pub faults: Vec<String>,
    /// The versions of the code objects that would be loaded.
    pub code_object_versions: BTreeSet<u8>,
}

impl Answer {
    /// What it is called.
    pub fn name(self) -> &'static str {
        match self {
            Self::No => "no",
            Self::Partly => "partly",
            Self::Yes => "yes",
        }
    }

    /// Yes or no.
    pub fn of(runs: bool) -> Self {
        if runs { Self::Yes } else { Self::No }
    }
}

impl Need {
    /// What `requirement` means for one vendor's GPUs.
    pub fn new(requirement: Requirement, vendor: Option<Vendor>) -> Self {
        let Requirement { release, cause } = requirement;
        let (driver, platform) = match vendor {
            Some(Vendor::Nvidia) => (nvidia_driver::least_for(release), "CUDA"),
            _ => (None, "ROCm"),
        };
        Self {
            driver,
            release: format!("{platform} {release}"),
            cause: cause.to_string(),
            requirement,
        }
    }

    /// The one that asks most.
    pub(crate) fn most<'a>(needs: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        needs
            .into_iter()
            .max_by_key(|need| need.requirement)
            .cloned()
    }

    /// Such as `driver 535`, or `ROCm 6.4`.
    pub fn what(&self) -> String {
        self.driver
            .map_or(self.release.clone(), |driver| format!("driver {driver}"))
    }
}

/// Such as `driver 535, for PTX 8.2`.
impl fmt::Display for Need {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}, for {}", self.what(), self.cause)
    }
}

impl Gap {
    /// The template of whole bundles whose kernels cannot be named.
    pub const UNNAMED: &str = "(unnamed)";
}

impl Verdict {
    /// Sets the answer from those of the files and folders.
    pub(super) fn conclude(&mut self) {
        let of_files = self.files.iter().map(|file| match file.verdict {
            Answer::No if !self.can_do_without(file) => Answer::No,
            Answer::No if file.accepted => Answer::Yes,
            Answer::No => Answer::Partly,
            verdict => verdict,
        });
        let of_folders = self
            .side_folders
            .iter()
            .map(|folder| Answer::of(folder.runs));
        self.verdict = of_files.chain(of_folders).min().unwrap_or(Answer::No);
        self.runs = self.verdict == Answer::Yes;

        let of_files = self
            .likeliest_files()
            .into_iter()
            .flat_map(|file| &file.needs);
        let of_folders = self.side_folders.iter().flat_map(|folder| &folder.needs);
        self.needs = Need::most(of_files.chain(of_folders));
    }

    /// Whether something runs even if `file` does not: a library for another release, or all that
    /// does not load this side file.
    pub fn can_do_without(&self, file: &FileVerdict) -> bool {
        let mut serving = self
            .files
            .iter()
            .filter(|other| other.verdict != Answer::No);
        if file.alternatives.is_some() {
            return serving.any(|other| other.alternatives == file.alternatives);
        }
        let has_other_code =
            serving.next().is_some() || self.side_folders.iter().any(|folder| folder.runs);
        file.is_side_file && file.faults.is_empty() && has_other_code
    }

    /// Its files, but of several alternatives only the one that is nearest to running.
    pub fn likeliest_files(&self) -> Vec<&FileVerdict> {
        let distance = |file: &FileVerdict| {
            let requirement = file.needs.as_ref().map(|need| need.requirement);
            (
                file.verdict == Answer::No,
                !file.has_sound_code,
                requirement,
            )
        };
        let mut nearest = BTreeMap::<&str, &FileVerdict>::new();
        let mut files = Vec::new();
        for file in &self.files {
            match &file.alternatives {
                None => files.push(file),
                Some(pattern) => {
                    let best = nearest.entry(pattern).or_insert(file);
                    *best = std::cmp::min_by_key(*best, file, |file| distance(file));
                }
            }
        }
        files.extend(nearest.into_values());
        files
    }

    pub(super) fn fault_count(&self) -> usize {
        let in_files = self.files.iter().map(FileVerdict::fault_count);
        let in_folders = self.side_folders.iter().map(FolderVerdict::fault_count);
        in_files.chain(in_folders).sum()
    }
}

impl FileVerdict {
    pub(super) fn fault_count(&self) -> usize {
        let unserved: usize = self.unserved.iter().map(|group| group.bundles.len()).sum();
        let gaps = self.gaps.iter().filter(|gap| !gap.accepted);
        unserved + self.faults.len() + gaps.map(|gap| gap.kernels.len()).sum::<usize>()
    }
}

impl FolderVerdict {
    pub(super) fn fault_count(&self) -> usize {
        self.missing.len() + self.faults.len() + usize::from(self.serving == 0)
    }
}
