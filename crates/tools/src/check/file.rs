//! Judging one file, and what `check` keeps of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use offloadkit_core::Result;
use offloadkit_core::choose::{Coverage, Outcome};
use offloadkit_core::family::Fit;
use offloadkit_core::format::{Contents, FileKind, Role, Unit, Unread, kpack, select};
use offloadkit_core::machine::Machine;
use offloadkit_core::target::{TargetId, Vendor};

use super::evidence::Evidence;
use super::{FileVerdict, NvidiaCounts, Unserved};
use crate::damage;
use crate::scan::Found;

/// One file's device code, without its bytes.
pub struct File {
    pub found: Found,
    /// Whether it is nothing but device code, or is named as if it were.
    pub is_only_code: bool,
    /// Whether it can only ever have been for one GPU. A bundle may have lost the others.
    pub is_for_one_gpu: bool,
    /// Whether it, or an entry that was read, is of no kind that we know, and not empty either.
    pub is_unrecognised: bool,
    /// Whether it has no entries at all to say which GPU it is for.
    pub is_blank: bool,
    pub unread: BTreeSet<Unread>,
    /// If it is a kpack archive, its path with links resolved.
    pub archive_path: Option<PathBuf>,
    pub kpack: Option<kpack::Reference>,
    /// The names of the targets that it has code for.
    pub targets: BTreeSet<String>,
    /// The processors of those.
    pub processors: BTreeSet<String>,
    /// For each GPU that was asked about, unless nothing in the file is for that vendor's.
    verdicts: Vec<(TargetId, FileVerdict)>,
}

impl File {
    /// Judges the file for each of `machines`.
    pub fn new(found: &Found, tree: Contents, machines: &[Machine]) -> Result<Self> {
        let evidence = Evidence::gather(&tree, machines)?;
        let only_named_as_code = !tree.has_any_sign_of_code() && !tree.has_wrappers;
        let mut damage = damage::of_file(&tree)?;
        let is_unrecognised = only_named_as_code && damage.is_none();
        if is_unrecognised {
            damage = Some(damage::NO_CODE.into());
        }

        let mut verdicts = Vec::new();
        for (machine, coverage) in machines.iter().zip(&evidence.coverages) {
            let gpu = &machine.target;
            let mut verdict = FileVerdict {
                path: found.path.display().to_string(),
                ..FileVerdict::default()
            };
            if gpu.vendor() != Some(Vendor::Nvidia) {
                verdict.kpack = tree.kpack.clone();
            }
            if gpu
                .vendor()
                .is_none_or(|vendor| vendor == damage::vendor_harmed(found))
            {
                verdict.faults.extend(damage.clone());
            }
            verdict
                .faults
                .extend(tree.unread.iter().map(Unread::to_string));
            verdict.add_units(&evidence, coverage, gpu);
            verdict.runs = verdict.fault_count() == 0;
            if verdict.bundles > 0 || !verdict.runs {
                verdicts.push((gpu.clone(), verdict));
            }
        }

        let processors = processors_of(&tree);
        let is_bare = tree.kind == FileKind::Bundles;
        let is_unrecognised = is_unrecognised || evidence.has_unknown_payload();
        let is_other_data = is_bare && is_unrecognised && processors.len() == 1;
        let is_archive = tree.is_kpack_archive();
        // A wheel's member has no other path.
        let real_path = || found.path.canonicalize().unwrap_or(found.path.clone());
        Ok(Self {
            found: found.clone(),
            is_only_code: only_named_as_code || is_bare,
            is_for_one_gpu: only_named_as_code
                || is_archive
                || tree.is_bare_code()
                || is_other_data,
            is_unrecognised,
            is_blank: tree.bundles.is_empty(),
            archive_path: is_archive.then(real_path),
            targets: select::targets(&tree.bundles),
            processors,
            unread: tree.unread,
            kpack: tree.kpack,
            verdicts,
        })
    }

    /// The verdict for `gpu`, or `None` if nothing in the file is for that vendor's GPUs.
    pub fn verdict(&self, gpu: &TargetId) -> Option<&FileVerdict> {
        let found = self.verdicts.iter().find(|(judged, _)| judged == gpu);
        found.map(|(_, verdict)| verdict)
    }

    pub fn serves(&self, gpu: &TargetId) -> bool {
        self.verdict(gpu).is_some_and(|verdict| verdict.runs)
    }
}

fn processors_of(tree: &Contents) -> BTreeSet<String> {
    let mut processors = BTreeSet::new();
    for bundle in &tree.bundles {
        let offered = bundle
            .entries
            .iter()
            .filter(|entry| bundle.offers_code(entry));
        processors.extend(offered.filter_map(|entry| Some(entry.target()?.processor())));
    }
    processors.into_iter().map(String::from).collect()
}

impl FileVerdict {
    fn add_units(&mut self, evidence: &Evidence<'_>, coverage: &Coverage, gpu: &TargetId) {
        let bundles = &evidence.tree.bundles;
        let mut lacking = Vec::new();
        let mut nvidia = NvidiaCounts::default();
        for (unit, outcome) in evidence.units.iter().zip(&coverage.outcomes) {
            match outcome {
                Outcome::Foreign => continue,
                Outcome::Unneeded => {}
                Outcome::Lacking => lacking.push(unit),
                Outcome::Chosen(choice) => {
                    nvidia.cubin += usize::from(matches!(choice.fit, Fit::Cubin(_)));
                    nvidia.ptx += usize::from(matches!(choice.fit, Fit::Ptx(_)));
                }
            }
            self.bundles += unit.bundles.len();
        }
        for address in coverage.entries() {
            match evidence.of(address, gpu) {
                Ok(seen) => self.code_object_versions.extend(seen.version),
                Err(reason) => self.faults.push(reason),
            }
        }
        if coverage.choices().next().is_some() {
            // The host chooses among the code in its data.
            lacking.retain(|unit| bundles[unit.bundles.start].role != Role::Embedded);
        }
        if nvidia.cubin + nvidia.ptx > 0 {
            // Some of a library's fatbins may be for other GPUs alone.
            let is_fatbin =
                |unit: &mut &Unit| bundles[unit.bundles.start].container.is_loaded_whole;
            nvidia.none = lacking.extract_if(.., is_fatbin).count();
            self.nvidia = Some(nvidia);
        }

        let mut by_targets = BTreeMap::<BTreeSet<String>, Vec<usize>>::new();
        for unit in lacking {
            let has = select::targets(&bundles[unit.bundles.clone()]);
            by_targets
                .entry(has)
                .or_default()
                .extend(unit.bundles.clone());
        }
        let groups = by_targets.into_iter();
        self.unserved = groups
            .map(|(has, bundles)| Unserved { bundles, has })
            .collect();
        if let Some(reference) = &self.kpack
            && (!reference.has_code() || !self.unserved.is_empty())
        {
            self.faults.extend(reference.explain_miss(gpu));
        }
    }
}
