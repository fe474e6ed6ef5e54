//! Judging a folder of files that are each for one GPU, from which a library picks by name.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use offloadkit_core::format::select::describe;
use offloadkit_core::target::{TargetId, Vendor};

use super::file::File;
use super::{FolderVerdict, Need};
use crate::layout::GpuName;
use crate::layout::tensile::{self, Index};
use crate::scan::Names;

/// Files that are judged together. Their GPUs' own folders, if they have such, lie in one folder.
#[derive(Default)]
pub struct SideFolder<'a> {
    pub files: Vec<SideFile<'a>>,
    pub tensile_folders: Vec<TensileFolder>,
    /// Whether any of those has one GPU's mapping.
    pub has_mappings: bool,
}

pub struct SideFile<'a> {
    pub file: &'a File,
    /// The processors that its path names.
    pub named_for: Vec<GpuName>,
}

pub struct TensileFolder {
    pub path: PathBuf,
    /// The processor whose folder it is or lies in, unless it is for all.
    pub gpu: Option<String>,
}

/// Looks up the files of a whole scan, under any of their names.
pub struct Catalogue<'a> {
    pub names: &'a Names,
    pub files: HashMap<&'a Path, &'a File>,
    pub indexes: HashMap<&'a Path, &'a Index>,
    pub empty_files: HashSet<&'a Path>,
}

impl SideFolder<'_> {
    /// The verdict for `device`, or `None` if nothing here is for that vendor's GPUs.
    pub fn judge(
        &self,
        path: &Path,
        device: &TargetId,
        catalogue: &Catalogue,
    ) -> Option<FolderVerdict> {
        let mut verdict = FolderVerdict {
            path: path.display().to_string(),
            ..FolderVerdict::default()
        };
        for side_file in &self.files {
            side_file.add_to(&mut verdict, path, device);
        }
        let is_amd = device.vendor() == Some(Vendor::Amd);
        if verdict.files == 0 && (self.tensile_folders.is_empty() || !is_amd) {
            return None;
        }
        for folder in self.tensile_folders_for(device) {
            let listed = Listed {
                path: &folder.path,
                catalogue,
                has_mappings: self.has_mappings,
            };
            match tensile::missing_files(&listed, device) {
                Ok(missing) => verdict.missing.extend(missing),
                Err(error) => verdict
                    .faults
                    .push(format!("the index is damaged: {error}")),
            }
        }
        verdict.runs = verdict.fault_count() == 0;
        Some(verdict)
    }

    /// How many of the files serve any of `devices`.
    pub fn count_serving(&self, devices: &[TargetId]) -> usize {
        let serves_any = |side: &&SideFile| devices.iter().any(|device| side.file.serves(device));
        self.files.iter().filter(serves_any).count()
    }

    /// rocBLAS uses a subfolder that is named after the GPU in place of the folder for all.
    fn tensile_folders_for(&self, device: &TargetId) -> Vec<&TensileFolder> {
        let named = |gpu: Option<&str>| -> Vec<&TensileFolder> {
            let folders = self.tensile_folders.iter();
            folders
                .filter(|folder| folder.gpu.as_deref() == gpu)
                .collect()
        };
        let own = named(Some(device.processor()));
        if own.is_empty() { named(None) } else { own }
    }
}

impl SideFile<'_> {
    fn add_to(&self, verdict: &mut FolderVerdict, folder: &Path, device: &TargetId) {
        let Some(own) = self.file.verdict(device) else {
            return;
        };
        verdict.files += 1;
        verdict.has.extend(self.file.targets.iter().cloned());
        let is_named_for_device = self.named_for.iter().any(|gpu| gpu.may_serve(device));
        verdict.needs = Need::most(verdict.needs.iter().chain(&own.needs));
        verdict.is_too_new |= own.is_too_new;
        if self.file.serves(device) {
            verdict.serving += 1;
            verdict
                .code_object_versions
                .extend(&own.code_object_versions);
            return;
        }

        let mut faults = own.faults.clone();
        if self.file.is_blank && !is_named_for_device {
            faults.clear();
        }
        // Another setting of the features is no fault: the file's twin is for this one.
        if let [only] = &self.named_for[..]
            && only.is(device.processor())
            && faults.is_empty()
            && !self
                .file
                .processors
                .iter()
                .any(|processor| only.is(processor))
        {
            let name = device.processor();
            faults.push(format!(
                "its path names {name}, but it has {}",
                describe(&self.file.targets)
            ));
        }
        let path = &self.file.found.path;
        let name = path.strip_prefix(folder).unwrap_or(path).display();
        let with_name = |fault| format!("{name}: {fault}");
        verdict.faults.extend(faults.into_iter().map(with_name));
    }
}

/// One folder, as the scan saw it. Nothing is opened by a name that an index gives.
struct Listed<'a> {
    path: &'a Path,
    catalogue: &'a Catalogue<'a>,
    has_mappings: bool,
}

impl Listed<'_> {
    /// The name under which the scan looked into the file.
    fn first_name(&self, name: &str) -> Option<&Path> {
        let path = self.path.join(name);
        Some(self.catalogue.names.get(&path)?)
    }
}

impl tensile::Folder for Listed<'_> {
    fn has_data(&self, name: &str) -> bool {
        let path = self.first_name(name);
        path.is_some_and(|path| !self.catalogue.empty_files.contains(path))
    }

    fn has_code(&self, name: &str, device: &TargetId) -> bool {
        let path = self.first_name(name);
        let file = path.and_then(|path| self.catalogue.files.get(path));
        file.is_some_and(|file| file.serves(device))
    }

    fn has_mappings(&self) -> bool {
        self.has_mappings
    }

    fn index(&self, name: &str) -> Option<&Index> {
        self.catalogue.indexes.get(self.first_name(name)?).copied()
    }
}
