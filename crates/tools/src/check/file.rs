//! What `check` keeps of one file, and how that file is judged.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use offloadkit_core::Result;
use offloadkit_core::format::{Bundle, Contents, FileKind, Unread, kpack};
use offloadkit_core::target::{Fit, TargetId, Vendor};
use rayon::prelude::*;

use super::unit::{Outcome, Unit};
use super::{FileVerdict, NvidiaCounts, Unserved};
use crate::scan::Found;
use crate::{damage, threads};

/// One file's device code, without its bytes.
pub struct File {
    pub found: Found,
    /// Whether it is nothing but device code for one processor, or is named as if it were, or is
    /// a kpack archive.
    pub is_for_one_gpu: bool,
    /// Whether it, or an entry that was read, is of no kind that we know, and not empty either.
    pub is_unrecognised: bool,
    pub unread: BTreeSet<Unread>,
    /// If it is a kpack archive, its path with links resolved.
    pub archive_path: Option<PathBuf>,
    pub kpack: Option<kpack::Reference>,
    /// What keeps any AMD GPU from using it, whatever its entries are.
    damage: Option<String>,
    units: Vec<Unit>,
}

impl File {
    /// Keeps what is needed to judge the file for any of `devices`.
    pub fn new(found: &Found, tree: Contents, devices: &[TargetId]) -> Result<Self> {
        let groups = tree.alternatives();
        let unit_of = |group| Unit::new(&tree, group, devices);
        let is_compressed = tree.bundles.iter().any(Bundle::is_any_compressed);
        // Without decompression, starting threads costs more than the work.
        let units: Vec<Unit> = if is_compressed && groups.len() > 1 {
            threads::start();
            groups.into_par_iter().map(unit_of).collect::<Result<_>>()?
        } else {
            groups.into_iter().map(unit_of).collect::<Result<_>>()?
        };

        let processors: BTreeSet<_> = units.iter().flat_map(|unit| &unit.processors).collect();
        let is_bare = matches!(tree.kind, FileKind::Bundles | FileKind::CodeObject);
        let only_named_as_code = !tree.has_any_sign_of_code() && !tree.has_wrappers;
        let mut damage = damage::of_file(&tree)?;
        let is_unrecognised = only_named_as_code && damage.is_none();
        if is_unrecognised {
            damage = Some(damage::NO_CODE.into());
        }
        let is_archive = tree.kind == FileKind::Kpack;
        // A wheel's member has no other path.
        let real_path = || found.path.canonicalize().unwrap_or(found.path.clone());
        Ok(Self {
            found: found.clone(),
            is_for_one_gpu: only_named_as_code || is_archive || (is_bare && processors.len() == 1),
            is_unrecognised: is_unrecognised || units.iter().any(Unit::has_unknown_payload),
            unread: tree.unread,
            archive_path: is_archive.then(real_path),
            kpack: tree.kpack,
            damage,
            units,
        })
    }

    /// The names of the targets that it has code for.
    pub fn targets(&self) -> impl Iterator<Item = String> {
        self.units.iter().flat_map(|unit| unit.targets.clone())
    }

    /// Whether it has code for the processor of `device`, whatever the features.
    pub fn has_processor(&self, device: &TargetId) -> bool {
        let mut units = self.units.iter();
        units.any(|unit| unit.processors.contains(device.processor()))
    }

    /// Whether it has no entries at all to say which GPU it is for.
    pub fn is_blank(&self) -> bool {
        self.units.is_empty()
    }

    /// The verdict for `device`, or `None` if nothing in the file is for that vendor's GPUs.
    pub fn judge(&self, device: &TargetId) -> Option<FileVerdict> {
        let mut verdict = FileVerdict {
            path: self.found.path.display().to_string(),
            ..FileVerdict::default()
        };
        if !Vendor::is_foreign(Some(Vendor::Amd), device) {
            verdict.kpack = self.kpack.clone();
            verdict.faults.extend(self.damage.clone());
        }
        let unread = self.unread_for(device);
        verdict
            .faults
            .extend(unread.map(|unread| unread.to_string()));

        let mut lacking = BTreeMap::<&BTreeSet<String>, Vec<usize>>::new();
        let mut nvidia = NvidiaCounts::default();
        let mut unserved_fatbins = Vec::new();
        let mut has_functions = false;
        for unit in &self.units {
            match unit.outcome(device) {
                Outcome::Foreign => continue,
                Outcome::Served {
                    fit,
                    version,
                    is_stub,
                } => {
                    has_functions |= !is_stub;
                    verdict.code_object_versions.extend(version);
                    nvidia.cubin += usize::from(matches!(fit, Fit::Cubin(_)));
                    nvidia.ptx += usize::from(matches!(fit, Fit::Ptx(_)));
                }
                Outcome::Lacking if unit.is_fatbin => unserved_fatbins.push(unit),
                Outcome::Flawed(reason) => verdict.faults.push(reason),
                Outcome::Lacking => {
                    let bundles = lacking.entry(&unit.targets).or_default();
                    bundles.extend(unit.bundles.clone());
                }
            }
            verdict.bundles += unit.bundles.len();
        }
        nvidia.none = unserved_fatbins.len();
        let is_served = has_functions || unserved_fatbins.is_empty();
        if is_served && nvidia.cubin + nvidia.ptx > 0 {
            verdict.nvidia = Some(nvidia);
        } else {
            // Some fatbins may be for other GPUs alone, but not all that have functions.
            for unit in unserved_fatbins {
                let bundles = lacking.entry(&unit.targets).or_default();
                bundles.extend(unit.bundles.clone());
            }
        }
        for (has, bundles) in lacking {
            let has = has.clone();
            verdict.unserved.push(Unserved { bundles, has });
        }

        if let Some(reference) = &verdict.kpack
            && (!reference.has_code() || !verdict.unserved.is_empty())
        {
            verdict.faults.extend(reference.explain_miss(device));
        }

        verdict.runs = verdict.fault_count() == 0;
        let is_concerned = verdict.bundles > 0 || !verdict.runs;
        is_concerned.then_some(verdict)
    }

    /// The containers that were not read, and may hold code for `device`.
    pub fn unread_for(&self, device: &TargetId) -> impl Iterator<Item = Unread> {
        let unread = self.unread.iter().copied();
        unread.filter(|unread| !Vendor::is_foreign(unread.vendor(), device))
    }
}
