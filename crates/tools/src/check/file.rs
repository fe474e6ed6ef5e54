//! What `check` keeps of one file, and how that file is judged.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use offloadkit_core::Result;
use offloadkit_core::format::{Bundle, Contents, FileKind, kpack};
use offloadkit_core::target::nvidia::Image;
use offloadkit_core::target::{EntryId, TargetId};

use super::{FileVerdict, Unserved};

/// One file's device code, without its bytes.
pub struct File {
    pub path: PathBuf,
    /// Whether it is nothing but device code for one processor. A library picks such files by name.
    pub is_side_file: bool,
    kpack: Option<kpack::Reference>,
    units: Vec<Unit>,
}

/// Bundles of which a runtime must be able to load one entry.
struct Unit {
    bundles: Range<usize>,
    code: Vec<Code>,
}

/// All that decides where one entry runs.
struct Code {
    id: EntryId,
    nvidia_images: Vec<Image>,
}

impl File {
    pub fn new(path: &Path, contents: Contents) -> Result<Self> {
        let mut units = Vec::new();
        for group in contents.alternatives() {
            units.push(Unit::new(&contents.bundles, group)?);
        }
        let code = units.iter().flat_map(|unit| &unit.code);
        let processors: BTreeSet<&str> = code.map(|code| code.id.target.processor()).collect();
        let is_bare = matches!(contents.kind, FileKind::Bundles | FileKind::CodeObject);
        Ok(Self {
            path: path.into(),
            is_side_file: is_bare && processors.len() == 1,
            kpack: contents.kpack,
            units,
        })
    }

    /// How many things keep it from running on `device`.
    pub fn fault_count(&self, device: &TargetId) -> usize {
        self.unserved(device).count() + usize::from(self.kpack.is_some())
    }

    pub fn serves(&self, device: &TargetId) -> bool {
        self.fault_count(device) == 0
    }

    /// The names of the targets that it has code for.
    pub fn targets(&self) -> impl Iterator<Item = String> {
        self.units.iter().flat_map(Unit::targets)
    }

    pub fn verdict(&self, device: &TargetId) -> FileVerdict {
        let mut bundles_by_targets = BTreeMap::<BTreeSet<String>, Vec<usize>>::new();
        for unit in self.unserved(device) {
            let bundles = bundles_by_targets.entry(unit.targets().collect());
            bundles.or_default().extend(unit.bundles.clone());
        }
        let mut unserved = Vec::new();
        for (has, bundles) in bundles_by_targets {
            unserved.push(Unserved { bundles, has });
        }
        FileVerdict {
            path: self.path.display().to_string(),
            runs: self.serves(device),
            bundles: self.units.iter().map(|unit| unit.bundles.len()).sum(),
            kpack: self.kpack.clone(),
            unserved,
        }
    }

    fn unserved(&self, device: &TargetId) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(|unit| !unit.serves(device))
    }
}

impl Unit {
    fn new(all_bundles: &[Bundle], bundles: Range<usize>) -> Result<Self> {
        let mut code = Vec::new();
        for bundle in &all_bundles[bundles.clone()] {
            for entry in bundle.entries.iter().filter(|entry| entry.is_device_code()) {
                if let Some(id) = entry.parsed.clone() {
                    let nvidia_images = bundle.nvidia_images(entry)?;
                    code.push(Code { id, nvidia_images });
                }
            }
        }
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
