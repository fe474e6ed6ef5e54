//! Sorting the files of a scan by how they are judged, and giving the verdict on them all.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use offloadkit_core::format::kpack::Reference;
use offloadkit_core::format::select::describe;
use offloadkit_core::target::TargetId;

use super::file::File;
use super::folder::{Catalogue, SideFile, SideFolder, TensileFolder, gpus_in_name};
use super::gpu_names::gpu_folder;
use super::{Mention, Verdict};
use crate::output::folder_of;
use crate::scan::Found;

/// Everything that was found.
pub struct Install<'a> {
    catalogue: Catalogue<'a>,
    /// The files that must each serve the GPU.
    libraries: Vec<&'a File>,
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
            side_folders: BTreeMap::new(),
            loose_files: Vec::new(),
        };
        let mut tensile_folders = BTreeSet::new();
        for found in tensile_data {
            if tensile_folders.insert(found.path.parent()) {
                install.add_tensile_folder(found);
            }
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
            let is_in_tensile_folder = tensile_folders.contains(&file.found.path.parent());
            install.add_file(file, is_in_tensile_folder);
        }
        install
    }

    fn add_tensile_folder(&mut self, data_file: &Found) {
        let folder = TensileFolder {
            path: data_file.path.parent().unwrap_or(Path::new("")).into(),
            gpu: gpu_folder(data_file).map(|folder| folder.gpu.into()),
        };
        self.side_folder_of(data_file).tensile_folders.push(folder);
    }

    fn add_file(&mut self, file: &'a File, is_in_tensile_folder: bool) {
        if !file.is_for_one_gpu {
            self.libraries.push(file);
            return;
        }
        let found = &file.found;
        let mut named_for = gpus_in_name(&found.path);
        // Tensile puts the GPU in a file's own name, if the file is for one.
        if named_for.is_empty() && !is_in_tensile_folder {
            named_for.extend(gpu_folder(found).map(|folder| folder.gpu.into()));
        }
        if !named_for.is_empty() {
            let side_file = SideFile { file, named_for };
            self.side_folder_of(found).files.push(side_file);
        } else if found.is_named() {
            self.libraries.push(file);
        } else {
            self.loose_files.push(file);
        }
    }

    /// Where each GPU has a folder of its own, those folders are judged together.
    fn side_folder_of(&mut self, found: &Found) -> &mut SideFolder<'a> {
        let path = match gpu_folder(found) {
            Some(folder) => folder_of(folder.path),
            None => folder_of(&found.path),
        };
        self.side_folders.entry(path.into()).or_default()
    }

    /// A real GPU has each feature on or off, so every way to complete `target` is tried.
    ///
    /// The details are those of the setting that comes nearest to running.
    pub fn judge(&self, target: &TargetId) -> Verdict {
        let devices = target.variants();
        let mut verdicts = Vec::new();
        let mut working = Vec::new();
        for device in &devices {
            let verdict = self.judge_device(device, &devices);
            if verdict.runs {
                working.push(device.canonical());
            }
            verdicts.push(verdict);
        }
        if working.len() == devices.len() {
            working.clear();
        }
        let nearness = |verdict: &Verdict| (!verdict.runs, verdict.fault_count());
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
        for file in &self.libraries {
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
        let has_code = !verdict.files.is_empty() || !verdict.side_folders.is_empty();
        verdict.runs = has_code && verdict.fault_count() == 0;
        verdict
    }
}

fn as_foreign(file: &File) -> Option<Mention> {
    let reason = format!("it is for another vendor: {}", describe(&file.targets));
    (!file.targets.is_empty()).then(|| mention(file, reason))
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
    Mention { path, reason }
}
