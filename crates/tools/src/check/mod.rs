//! `check`: whether the device code in some files will run on a GPU.
//!
//! A library must serve the GPU with every bundle. A side file holds one GPU's code and nothing
//! else, so those are judged by folder: some file there must be for the GPU.

mod file;
mod report;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use offloadkit_core::Result;
use offloadkit_core::target::TargetId;

use crate::Input;
use crate::output::folder_of;
use crate::scan::scan;
use file::File;
pub use report::{FileVerdict, FolderVerdict, Report, Unserved, Verdict};

/// Judges files, folders and wheels for each of `targets`.
pub fn check(inputs: &[Input], targets: &[TargetId]) -> Result<Report> {
    let mut install = Install::default();
    for file in scan(inputs, File::new)? {
        if file.is_side_file {
            let folder = side_folder(&file.path).into();
            install.side_folders.entry(folder).or_default().push(file);
        } else {
            install.libraries.push(file);
        }
    }
    let verdicts: Vec<Verdict> = targets.iter().map(|target| install.judge(target)).collect();
    Ok(Report {
        runs: verdicts.iter().all(|verdict| verdict.runs),
        targets: verdicts,
    })
}

/// Where side files lie in a folder for each GPU, those folders are judged together.
fn side_folder(file: &Path) -> &Path {
    let folder = folder_of(file);
    let name = folder.file_name().unwrap_or_default();
    if name.as_encoded_bytes().starts_with(b"gfx") {
        folder_of(folder)
    } else {
        folder
    }
}

/// Everything that was found.
#[derive(Default)]
struct Install {
    libraries: Vec<File>,
    side_folders: BTreeMap<PathBuf, Vec<File>>,
}

impl Install {
    /// A real GPU has each feature on or off, so every way to complete `target` is tried.
    fn judge(&self, target: &TargetId) -> Verdict {
        let devices = target.variants();
        let mut working = Vec::new();
        for device in &devices {
            if self.fault_count(device) == 0 {
                working.push(device.canonical());
            }
        }
        let is_empty = self.libraries.is_empty() && self.side_folders.is_empty();
        let runs = !working.is_empty() && !is_empty;
        if working.len() == devices.len() {
            working.clear();
        }

        // The details are those of the setting that comes nearest to running.
        let best = devices.iter().min_by_key(|device| self.fault_count(device));
        let best = best.unwrap_or(target);
        let mut side_folders = Vec::new();
        for (path, files) in &self.side_folders {
            let serves_any = |file: &&File| devices.iter().any(|device| file.serves(device));
            side_folders.push(FolderVerdict {
                path: path.display().to_string(),
                runs: any_serves(files, best),
                files: files.len(),
                serving: files.iter().filter(serves_any).count(),
                has: files.iter().flat_map(File::targets).collect(),
            });
        }
        Verdict {
            target: target.to_string(),
            runs,
            only_as: working,
            files: self
                .libraries
                .iter()
                .map(|file| file.verdict(best))
                .collect(),
            side_folders,
        }
    }

    fn fault_count(&self, device: &TargetId) -> usize {
        let in_libraries = self.libraries.iter().map(|file| file.fault_count(device));
        let folders = self.side_folders.values();
        let unserved_folders = folders.filter(|files| !any_serves(files, device));
        in_libraries.sum::<usize>() + unserved_folders.count()
    }
}

fn any_serves(files: &[File], device: &TargetId) -> bool {
    files.iter().any(|file| file.serves(device))
}
