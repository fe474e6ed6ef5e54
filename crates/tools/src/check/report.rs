//! What `check` says. The JSON has these very fields.

use std::collections::BTreeSet;

use offloadkit_core::format::kpack;
use serde::Serialize;

use crate::Problems;

/// The answer for all targets.
#[derive(Serialize)]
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
#[derive(Default, Serialize)]
pub struct Verdict {
    /// The target, as it was asked for.
    pub target: String,
    /// Whether everything runs on it.
    pub runs: bool,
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
#[derive(Serialize)]
pub struct Mention {
    /// Its path.
    pub path: String,
    /// Why it does not.
    pub reason: String,
}

/// The answer for one file.
#[derive(Clone, Default, Serialize)]
pub struct FileVerdict {
    /// Its path.
    pub path: String,
    /// Whether all of its bundles serve the target.
    pub runs: bool,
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
#[derive(Clone, Copy, Default, Serialize)]
pub struct NvidiaCounts {
    /// With a cubin.
    pub cubin: usize,
    /// With PTX alone, which the driver must compile when it loads it.
    pub ptx: usize,
    /// Not at all. That is normal for some of a library's fatbins.
    pub none: usize,
}

/// Bundles that lack the target, and have the same others.
#[derive(Clone, Serialize)]
pub struct Unserved {
    /// Their indexes in the file.
    pub bundles: Vec<usize>,
    /// The targets that they have.
    #[serde(serialize_with = "crate::targets::in_order")]
    pub has: BTreeSet<String>,
}

/// The answer for a folder of files that are each for one GPU.
#[derive(Default, Serialize)]
pub struct FolderVerdict {
    /// Its path.
    pub path: String,
    /// Whether it has files for the target, all sound and with none missing.
    pub runs: bool,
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

impl Verdict {
    pub(super) fn fault_count(&self) -> usize {
        let in_files = self.files.iter().map(FileVerdict::fault_count);
        let in_folders = self.side_folders.iter().map(FolderVerdict::fault_count);
        in_files.chain(in_folders).sum()
    }
}

impl FileVerdict {
    pub(super) fn fault_count(&self) -> usize {
        let unserved: usize = self.unserved.iter().map(|group| group.bundles.len()).sum();
        unserved + self.faults.len()
    }
}

impl FolderVerdict {
    pub(super) fn fault_count(&self) -> usize {
        self.missing.len() + self.faults.len() + usize::from(self.serving == 0)
    }
}
