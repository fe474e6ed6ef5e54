//! Sorting the files of a scan by how they are judged, and giving the verdict on them all.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use offloadkit_core::format::kpack::Reference;
use offloadkit_core::format::select::describe;
use offloadkit_core::target::TargetId;

use super::file::File;
use super::folder::{Catalogue, SideFile, SideFolder, TensileFolder};
use super::{Answer, Mention, Verdict};
use crate::layout::{self, Group, Membership, tensile};
use crate::scan::Found;

/// Everything that was found.
pub struct Install<'a> {
    catalogue: Catalogue<'a>,
    /// The files that must each serve the GPU.
    libraries: Vec<&'a File>,
    /// Libraries of which one is opened on each GPU, by the pattern of their paths.
    per_gpu_libraries: BTreeMap<PathBuf, Vec<SideFile<'a>>>,
    side_folders: BTreeMap<PathBuf, SideFolder<'a>>,
    /// Files for one GPU whose paths name none. There is no telling who loads them.
    loose_files: Vec<&'a File>,
}

impl<'a> Install<'a> {
    /// `tensile_data` is where the data files of Tensile folders were found.
    pub fn new(files: &[&'a File], tensile_data: &[&Found], catalogue: Catalogue<'a>) -> Self {
        let mut install = Self {
            catalogue,
            libraries: Vec::new(),
            per_gpu_libraries: BTreeMap::new(),
            side_folders: BTreeMap::new(),
            loose_files: Vec::new(),
        };
        for found in tensile_data {
            install.add_tensile_data(found);
        }
        let references = files.iter().filter_map(|file| file.kpack.as_ref());
        let claimed: HashSet<&Path> = references.flat_map(Reference::archives_tried).collect();
        for file in files {
            // Such an archive is judged through the libraries that use it.
            if file
                .archive_path
                .as_deref()
                .is_some_and(|path| claimed.contains(path))
            {
                continue;
            }
            install.add_file(file);
        }
        install
    }

    fn add_tensile_data(&mut self, found: &Found) {
        let Some(Group::Tensile(shared)) = layout::of(found).map(|member| member.group) else {
            return;
        };
        let side_folder = self.side_folders.entry(shared).or_default();
        side_folder.has_mappings |= tensile::processor_of_mapping(&found.file_name()).is_some();
        let path = found.path.parent().unwrap_or(Path::new(""));
        if !side_folder
            .tensile_folders
            .iter()
            .any(|known| known.path == path)
        {
            side_folder.tensile_folders.push(TensileFolder {
                path: path.into(),
                gpu: layout::gpu_of_folder(found).map(|gpu| gpu.processor),
            });
        }
    }

    fn add_file(&mut self, file: &'a File) {
        let is_named = file.found.is_named();
        let is_side_file = file.is_only_code && (!is_named || file.processors.len() <= 1);
        let side_file = |named_for| SideFile { file, named_for };
        match layout::of(&file.found) {
            Some(Membership {
                group: Group::Libraries(pattern),
                gpus,
            }) => {
                let group = self.per_gpu_libraries.entry(pattern).or_default();
                group.push(side_file(gpus));
            }
            Some(Membership {
                group: Group::Folder(path),
                gpus,
            }) if is_side_file => {
                self.side_folders
                    .entry(path)
                    .or_default()
                    .files
                    .push(side_file(gpus));
            }
            _ if file.is_for_one_gpu && !is_named => self.loose_files.push(file),
            _ => self.libraries.push(file),
        }
    }

    /// A real GPU has each feature on or off, so every way to complete `target` is tried.
    ///
    /// The details are those of the setting that comes nearest to running.
    pub fn judge(&self, target: &TargetId) -> Verdict {
        let devices = target.variants();
        let judge = |device| self.judge_device(device, &devices);
        let verdicts: Vec<Verdict> = devices.iter().map(judge).collect();
        let best_answer = verdicts.iter().map(|verdict| verdict.verdict).max();
        let are_best = devices
            .iter()
            .zip(&verdicts)
            .filter(|(_, verdict)| Some(verdict.verdict) == best_answer);
        let mut working: Vec<String> = are_best.map(|(device, _)| device.canonical()).collect();
        if working.len() == devices.len() || best_answer == Some(Answer::No) {
            working.clear();
        }
        let nearness = |verdict: &Verdict| (Reverse(verdict.verdict), verdict.fault_count());
        let best = verdicts.into_iter().min_by_key(nearness);
        Verdict {
            target: target.to_string(),
            only_as: working,
            ..best.unwrap_or_default()
        }
    }

    /// `variants` are the other settings of the same target, and `device` itself.
    fn judge_device(&self, device: &TargetId, variants: &[TargetId]) -> Verdict {
        let mut verdict = Verdict::default();
        let mut libraries = self.libraries.clone();
        for group in self.per_gpu_libraries.values() {
            let opened = opened_on(group, device);
            for SideFile { file, .. } in group {
                if opened.is_empty() || opened.iter().any(|other| std::ptr::eq(*other, *file)) {
                    libraries.push(file);
                } else {
                    let reason =
                        format!("{} is opened in its place", opened[0].found.path.display());
                    verdict.not_counted.push(mention(file, reason));
                }
            }
        }
        for file in libraries {
            match file.verdict(device) {
                Some(own) => verdict.files.push(own.clone()),
                None => verdict.not_counted.extend(as_foreign(file)),
            }
        }
        for (path, folder) in &self.side_folders {
            if let Some(mut own) = folder.judge(path, device, &self.catalogue) {
                own.serving = folder.count_serving(variants);
                verdict.side_folders.push(own);
            }
        }
        for file in &self.loose_files {
            match file.verdict(device) {
                None => verdict.not_counted.extend(as_foreign(file)),
                Some(own) if own.unserved.is_empty() && !file.is_unrecognised => {
                    verdict.files.push(own.clone())
                }
                Some(_) => verdict.not_counted.push(as_loose(file)),
            }
        }
        verdict.conclude();
        verdict
    }
}

/// Those of a group that are named for `device`, or else those that serve it.
fn opened_on<'a>(group: &[SideFile<'a>], device: &TargetId) -> Vec<&'a File> {
    let those_that = |is_opened: &dyn Fn(&SideFile<'_>) -> bool| -> Vec<&File> {
        let opened = group.iter().filter(|side| is_opened(side));
        opened.map(|side| side.file).collect()
    };
    let own = those_that(&|side| side.named_for.iter().any(|gpu| gpu.covers(device)));
    if own.is_empty() {
        return those_that(&|side| side.file.serves(device));
    }
    own
}

fn as_foreign(file: &File) -> Option<Mention> {
    let reason = format!("it is for another vendor: {}", describe(&file.targets));
    let foreign = Mention {
        is_foreign: true,
        ..mention(file, reason)
    };
    (!file.targets.is_empty()).then_some(foreign)
}

fn as_loose(file: &File) -> Mention {
    let mut targets = describe(&file.targets);
    if file.is_unrecognised {
        targets = "no code of any known kind".into();
    }
    mention(file, format!("it has {targets}, and its path names no GPU"))
}

fn mention(file: &File, reason: String) -> Mention {
    let path = file.found.path.display().to_string();
    Mention {
        path,
        reason,
        is_foreign: false,
    }
}
