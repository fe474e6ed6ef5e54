//! `check`: whether the device code in some files will run on a GPU.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::output::folder_of;
use super::scan::scan;
use offloadkit_core::Result;
use offloadkit_core::format::{Bundle, Contents, FileKind, kpack};
use offloadkit_core::target::nvidia::Image;
use offloadkit_core::target::{EntryId, TargetId};

#[derive(Serialize)]
pub struct Report {
    /// Whether everything runs on every target.
    pub runs: bool,
    pub targets: Vec<Verdict>,
}

#[derive(Serialize)]
pub struct Verdict {
    pub target: String,
    pub runs: bool,
    /// If the target leaves features open and only some of their settings are served: those.
    pub only_as: Vec<String>,
    pub files: Vec<FileVerdict>,
    pub side_folders: Vec<FolderVerdict>,
}

#[derive(Serialize)]
pub struct FileVerdict {
    pub path: String,
    pub runs: bool,
    pub bundles: usize,
    /// If set, the code is elsewhere, so the file does not count as running.
    pub kpack: Option<kpack::Reference>,
    pub unserved: Vec<Unserved>,
}

/// Bundles that lack the target, and have the same others.
#[derive(Serialize)]
pub struct Unserved {
    pub bundles: Vec<usize>,
    pub has: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct FolderVerdict {
    pub path: String,
    /// Whether any of its files is for the target.
    pub runs: bool,
    pub files: usize,
    pub serving: usize,
    pub has: BTreeSet<String>,
}

struct File {
    path: PathBuf,
    kpack: Option<kpack::Reference>,
    /// A file of nothing but device code, all for one processor: a library picks such files by name.
    is_side_file: bool,
    units: Vec<Unit>,
}

/// Code of which a runtime must be able to load one entry.
struct Unit {
    bundles: Vec<usize>,
    code: Vec<Code>,
}

/// All that decides where one entry runs.
struct Code {
    id: EntryId,
    nvidia_images: Vec<Image>,
}

pub fn check(paths: &[PathBuf], targets: &[TargetId]) -> Result<Report> {
    let files = scan(paths, File::new)?;
    let (side_files, libraries): (Vec<&File>, Vec<&File>) =
        files.iter().partition(|file| file.is_side_file);
    let mut folders = BTreeMap::<&Path, Vec<&File>>::new();
    for file in side_files {
        folders.entry(file.side_folder()).or_default().push(file);
    }
    let targets: Vec<Verdict> = targets
        .iter()
        .map(|target| judge(target, &libraries, &folders))
        .collect();
    Ok(Report {
        runs: targets.iter().all(|verdict| verdict.runs),
        targets,
    })
}

/// A real GPU has each feature on or off, so each way to complete the target is tried, and the best reported.
fn judge(target: &TargetId, libraries: &[&File], folders: &BTreeMap<&Path, Vec<&File>>) -> Verdict {
    let devices = target.variants();
    let faults = |device: &TargetId| {
        let in_libraries = libraries.iter().map(|file| {
            file.units
                .iter()
                .filter(|unit| !unit.serves(device))
                .count()
                + usize::from(file.kpack.is_some())
        });
        in_libraries.sum::<usize>()
            + folders
                .values()
                .filter(|files| !files.iter().any(|file| file.serves(device)))
                .count()
    };
    let working: Vec<&TargetId> = devices
        .iter()
        .filter(|device| faults(device) == 0)
        .collect();
    let best = devices
        .iter()
        .min_by_key(|device| faults(device))
        .unwrap_or(target);
    let side_folder = |(path, files): (&&Path, &Vec<&File>)| FolderVerdict {
        path: path.display().to_string(),
        runs: files.iter().any(|file| file.serves(best)),
        files: files.len(),
        serving: files
            .iter()
            .filter(|file| devices.iter().any(|device| file.serves(device)))
            .count(),
        has: files
            .iter()
            .flat_map(|file| &file.units)
            .flat_map(Unit::targets)
            .collect(),
    };
    Verdict {
        target: target.to_string(),
        runs: !working.is_empty() && libraries.len() + folders.len() > 0,
        only_as: working
            .iter()
            .filter(|_| working.len() < devices.len())
            .map(|device| device.canonical())
            .collect(),
        files: libraries.iter().map(|file| file.verdict(best)).collect(),
        side_folders: folders.iter().map(side_folder).collect(),
    }
}

impl File {
    fn new(path: &Path, contents: Contents) -> Result<Self> {
        // An offload binary or a bare code object holds one target, and its neighbours hold the others.
        let are_alternatives = |(_, a): &(usize, &Bundle), (_, b): &(usize, &Bundle)| {
            let same_member = a.member.as_ref().map(std::sync::Arc::as_ptr)
                == b.member.as_ref().map(std::sync::Arc::as_ptr);
            a.format == b.format
                && !a.format.is_clang_bundle()
                && (same_member || a.section.is_none())
        };
        let numbered: Vec<(usize, &Bundle)> = contents.bundles.iter().enumerate().collect();
        let units: Vec<Unit> = (numbered.chunk_by(are_alternatives))
            .map(Unit::new)
            .collect::<Result<_>>()?;
        let processors: BTreeSet<&str> = units
            .iter()
            .flat_map(|unit| &unit.code)
            .map(|code| code.id.target.processor())
            .collect();
        let is_side_file = matches!(contents.kind, FileKind::Bundles | FileKind::CodeObject)
            && processors.len() == 1;
        Ok(Self {
            path: path.into(),
            kpack: contents.kpack,
            is_side_file,
            units,
        })
    }

    /// Where side files lie in a folder for each GPU, those folders are judged together.
    fn side_folder(&self) -> &Path {
        let folder = folder_of(&self.path);
        let is_per_gpu = folder
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"gfx"));
        if is_per_gpu {
            folder_of(folder)
        } else {
            folder
        }
    }

    fn serves(&self, device: &TargetId) -> bool {
        self.kpack.is_none() && self.units.iter().all(|unit| unit.serves(device))
    }

    fn verdict(&self, device: &TargetId) -> FileVerdict {
        let mut unserved = BTreeMap::<BTreeSet<String>, Vec<usize>>::new();
        for unit in self.units.iter().filter(|unit| !unit.serves(device)) {
            unserved
                .entry(unit.targets().collect())
                .or_default()
                .extend(&unit.bundles);
        }
        FileVerdict {
            path: self.path.display().to_string(),
            runs: self.serves(device),
            bundles: self.units.iter().map(|unit| unit.bundles.len()).sum(),
            kpack: self.kpack.clone(),
            unserved: unserved
                .into_iter()
                .map(|(has, bundles)| Unserved { bundles, has })
                .collect(),
        }
    }
}

impl Unit {
    fn new(group: &[(usize, &Bundle)]) -> Result<Self> {
        let mut code = Vec::new();
        for (_, bundle) in group {
            for entry in bundle.entries.iter().filter(|entry| entry.is_device_code()) {
                if let Some(id) = entry.parsed.clone() {
                    let nvidia_images = bundle.nvidia_images(entry)?;
                    code.push(Code { id, nvidia_images });
                }
            }
        }
        let bundles = group.iter().map(|(index, _)| *index).collect();
        Ok(Self { bundles, code })
    }

    fn serves(&self, device: &TargetId) -> bool {
        let fits = |code: &Code| code.id.fit_with(device, &code.nvidia_images).is_some();
        self.code.iter().any(fits)
    }

    fn targets(&self) -> impl Iterator<Item = String> {
        self.code.iter().map(|code| code.id.target_name())
    }
}
