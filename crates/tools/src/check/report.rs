//! What `check` says. The JSON has these very fields.

use std::collections::BTreeSet;

use offloadkit_core::format::kpack;
use serde::Serialize;

/// The answer for all targets.
#[derive(Serialize)]
pub struct Report {
    /// Whether everything runs on every target.
    pub runs: bool,
    /// The answer for each.
    pub targets: Vec<Verdict>,
}

/// The answer for one target.
#[derive(Serialize)]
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
}

/// The answer for one file.
#[derive(Serialize)]
pub struct FileVerdict {
    /// Its path.
    pub path: String,
    /// Whether all of its bundles serve the target.
    pub runs: bool,
    /// How many bundles it has.
    pub bundles: usize,
    /// If set, the code is elsewhere, so the file does not count as running.
    pub kpack: Option<kpack::Reference>,
    /// The bundles that lack the target.
    pub unserved: Vec<Unserved>,
}

/// Bundles that lack the target, and have the same others.
#[derive(Serialize)]
pub struct Unserved {
    /// Their indexes in the file.
    pub bundles: Vec<usize>,
    /// The targets that they have.
    pub has: BTreeSet<String>,
}

/// The answer for a folder of files that are each for one GPU.
#[derive(Serialize)]
pub struct FolderVerdict {
    /// Its path.
    pub path: String,
    /// Whether any of its files is for the target.
    pub runs: bool,
    /// How many such files it has.
    pub files: usize,
    /// How many of them serve the target.
    pub serving: usize,
    /// The targets that its files have.
    pub has: BTreeSet<String>,
}
