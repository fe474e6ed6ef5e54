//! Judging bundles of which a runtime loads one entry, by the bytes of the entry that it would load.

use std::collections::BTreeSet;
use std::ops::Range;

use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Bundle, Contents, Entry, FileKind, Flaw, Format, Inspection, kpack};
use offloadkit_core::target::{EntryId, Fit, TargetId, Vendor};
use offloadkit_core::{ErrorKind, Result};
use rayon::prelude::*;

/// A group of bundles from [`Contents::alternatives`], without their bytes.
pub struct Unit {
    pub bundles: Range<usize>,
    /// The names of the targets that it has code for.
    pub targets: BTreeSet<String>,
    /// The processors of those.
    pub processors: BTreeSet<String>,
    /// Whether it is one of NVIDIA's fatbins. A library may have some that are for other GPUs alone.
    pub is_fatbin: bool,
    /// Whose code each device entry is.
    vendors: Vec<Option<Vendor>>,
    /// The entries that suit, by their IDs, any of the GPUs being asked about.
    candidates: Vec<Candidate>,
}

struct Candidate {
    address: Address,
    id: EntryId,
    kpack: Option<Box<kpack::Placement>>,
    inspection: Result<Inspection, Flaw>,
}

/// What a runtime would make of a unit on one GPU.
pub enum Outcome {
    /// It would load code.
    Served {
        /// How well that suits.
        fit: Fit,
        /// Its code object version, if it has one.
        version: Option<u8>,
        /// Whether it has no function.
        is_stub: bool,
    },
    /// All the code is for other vendors' GPUs.
    Foreign,
    /// No entry is for the GPU.
    Lacking,
    /// It would choose an entry and fail to load it, for this reason.
    Flawed(String),
}

impl Unit {
    /// Reads the entries that any of `devices` could be given.
    pub fn new(tree: &Contents, bundles: Range<usize>, devices: &[TargetId]) -> Result<Self> {
        let mut unit = Self {
            bundles: bundles.clone(),
            targets: select::targets(&tree.bundles[bundles.clone()]),
            processors: BTreeSet::new(),
            is_fatbin: tree.bundles[bundles.start].format == Format::Fatbin,
            vendors: Vec::new(),
            candidates: Vec::new(),
        };
        if unit.is_fatbin {
            // Even an empty one is NVIDIA's.
            unit.vendors.push(Some(Vendor::Nvidia));
        }
        if tree.bundles[bundles.start].format == Format::Kpack {
            // A wrapper whose archives are missing is still AMD's.
            unit.vendors.push(Some(Vendor::Amd));
        }
        for index in bundles {
            unit.add_bundle(tree, index, devices)?;
        }
        Ok(unit)
    }

    fn add_bundle(&mut self, tree: &Contents, index: usize, devices: &[TargetId]) -> Result<()> {
        let bundle = &tree.bundles[index];
        let mut suiting = Vec::new();
        for (address, entry) in select::entries_of(index, bundle) {
            if !bundle.offers_code(entry) {
                continue;
            }
            self.vendors.push(Vendor::of_entry(&entry.id));
            let Some(id) = &entry.parsed else {
                continue;
            };
            self.processors.insert(id.target.processor().into());
            if devices.iter().any(|device| id.fit(device).is_some()) {
                suiting.push((address, id.clone()));
            }
        }

        let entry_at = |(address, _): &(Address, EntryId)| &bundle.entries[address.entry];
        let entries: Vec<&Entry> = suiting.iter().map(entry_at).collect();
        let inspections = inspect_all(bundle, &entries, tree.kind == FileKind::Linked)?;
        for ((address, id), inspection) in suiting.into_iter().zip(inspections) {
            self.candidates.push(Candidate {
                address,
                id,
                kpack: bundle.entries[address.entry].kpack.clone(),
                inspection,
            });
        }
        Ok(())
    }

    /// Whether any entry that was read is of no known kind.
    pub fn has_unknown_payload(&self) -> bool {
        let mut inspections = self
            .candidates
            .iter()
            .map(|candidate| &candidate.inspection);
        inspections.any(|inspection| matches!(inspection, Err(Flaw::NotCode)))
    }

    pub fn outcome(&self, device: &TargetId) -> Outcome {
        let Some((chosen, fit)) = self.chosen(device) else {
            let is_foreign = |vendor: &Option<Vendor>| Vendor::is_foreign(*vendor, device);
            if !self.vendors.is_empty() && self.vendors.iter().all(is_foreign) {
                return Outcome::Foreign;
            }
            return Outcome::Lacking;
        };
        let flaw = match &chosen.inspection {
            Ok(inspection) => match inspection.check_runs_on(device) {
                Ok(()) => {
                    return Outcome::Served {
                        fit,
                        version: inspection.version,
                        is_stub: inspection.is_stub,
                    };
                }
                Err(flaw) => flaw,
            },
            Err(flaw) => flaw.clone(),
        };
        let label = chosen.id.target_name();
        Outcome::Flawed(format!(
            "entry {}, labelled {label}, {flaw}",
            chosen.address
        ))
    }

    /// The first of the entries that fit best. A runtime does not try another if that one fails.
    fn chosen(&self, device: &TargetId) -> Option<(&Candidate, Fit)> {
        let mut chosen = None;
        let mut best_fit: Option<Fit> = None;
        for candidate in &self.candidates {
            if let Some(placement) = &candidate.kpack
                && !placement.is_found_on(device)
            {
                continue;
            }
            let fit = match &candidate.inspection {
                Ok(inspection) if !self.is_fatbin => {
                    candidate.id.fit_with(device, &inspection.nvidia_images)
                }
                _ => candidate.id.fit(device),
            };
            if fit > best_fit {
                chosen = Some(candidate);
                best_fit = fit;
            }
        }
        chosen.zip(best_fit)
    }
}

/// Why the first entry that one of `targets` would choose and then fail to load does so.
pub fn first_flaw(tree: &Contents, targets: &[TargetId]) -> Result<Option<String>> {
    let devices: Vec<TargetId> = targets.iter().flat_map(TargetId::variants).collect();
    let flaw_in = |group| -> Result<Option<String>> {
        let unit = Unit::new(tree, group, &devices)?;
        Ok(devices
            .iter()
            .find_map(|device| match unit.outcome(device) {
                Outcome::Flawed(reason) => Some(reason),
                _ => None,
            }))
    };
    let flaws = tree.alternatives().into_par_iter().map(flaw_in);
    flaws.find_map_first(Result::transpose).transpose()
}

/// Inspects some entries of one bundle. A stream that cannot be decoded is a flaw of them all.
fn inspect_all(
    bundle: &Bundle,
    entries: &[&Entry],
    is_linked: bool,
) -> Result<Vec<Result<Inspection, Flaw>>> {
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let contents = match bundle.read_briefly(entries) {
        Ok(contents) => contents,
        Err(error) if matches!(error.kind(), ErrorKind::Malformed | ErrorKind::Cut) => {
            return Ok(vec![Err(Flaw::Damaged(error)); entries.len()]);
        }
        Err(error) => return Err(error),
    };
    let inspect =
        |(entry, content): (&&Entry, _)| bundle.inspect(entry, AsRef::as_ref(content), is_linked);
    Ok(entries.iter().zip(&contents).map(inspect).collect())
}
