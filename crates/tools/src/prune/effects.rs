//! What a result asks of NVIDIA's driver, and what more could be saved.

use std::collections::{BTreeMap, BTreeSet};

use offloadkit_core::Result;
use offloadkit_core::choose::Coverage;
use offloadkit_core::family::nvidia_driver::FOR_ZSTD;
use offloadkit_core::format::ccob::Method;
use offloadkit_core::format::{Contents, Edit, select};
use offloadkit_core::machine::Machine;
use offloadkit_core::target::{Form, TargetId, Vendor};
use schemars::JsonSchema;
use serde::Serialize;

use super::plan::Plan;
use crate::check::{Evidence, Need};
use crate::inventory::stored_sizes;

/// The part of a report that is the same for a file and for an install.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Effects {
    /// For the kept GPUs, or else for those that have cubins. It is absent if none is NVIDIA's.
    pub least_driver: Option<LeastDriver>,
    /// About how many more bytes would go if every fatbin could have zstd.
    pub zstd_would_save: u64,
    /// About what each target takes in the result, before any zip file's own compression.
    #[serde(skip)]
    pub costs: BTreeMap<String, u64>,
}

/// The oldest driver that loads the code.
#[derive(Clone, Serialize, JsonSchema)]
pub struct LeastDriver {
    /// That of the input.
    pub before: Need,
    /// That of the result.
    pub after: Need,
}

impl Effects {
    /// Those of a plan that has been carried out, to a file of `size` bytes.
    pub(super) fn of(plan: &Plan<'_>, keep: &[TargetId], size: u64) -> Result<Self> {
        Ok(Self {
            least_driver: least_driver(plan, keep)?,
            zstd_would_save: 0,
            costs: costs(plan, size),
        })
    }

    /// Those of several files. Where a pattern says that some are alternatives, the least driver counts.
    pub(super) fn together<'a, P: Ord>(parts: impl Iterator<Item = (P, &'a Self)>) -> Self {
        let mut whole = Self::default();
        let mut by_pattern = BTreeMap::<P, &LeastDriver>::new();
        for (pattern, part) in parts {
            whole.zstd_would_save += part.zstd_would_save;
            for (target, cost) in &part.costs {
                *whole.costs.entry(target.clone()).or_default() += cost;
            }
            if let Some(own) = &part.least_driver {
                let least = by_pattern.entry(pattern).or_insert(own);
                *least = std::cmp::min_by_key(*least, own, |driver| {
                    (driver.before.requirement, driver.after.requirement)
                });
            }
        }
        let before = Need::most(by_pattern.values().map(|driver| &driver.before));
        let after = Need::most(by_pattern.values().map(|driver| &driver.after));
        whole.least_driver = before
            .zip(after)
            .map(|(before, after)| LeastDriver { before, after });
        whole
    }
}

fn least_driver(plan: &Plan<'_>, keep: &[TargetId]) -> Result<Option<LeastDriver>> {
    let mut gpus = if keep.is_empty() {
        own_gpus(plan.tree)
    } else {
        keep.to_vec()
    };
    gpus.retain(|gpu| gpu.vendor() == Some(Vendor::Nvidia));
    let evidence = Evidence::gather(plan.tree, &Machine::all_meant_by(&gpus))?;
    let (mut before, mut after) = (None, None);
    for address in evidence.coverages.iter().flat_map(Coverage::entries) {
        let reading = evidence.reading(address).filter(|reading| !reading.is_stub);
        let Some(requirement) = reading.map(|reading| reading.requirement) else {
            continue;
        };
        let gets_zstd =
            matches!(plan.edits.of(address), Edit::Repack(new) if new.method == Method::Zstd);
        before = before.max(requirement);
        after = after.max(requirement).max(gets_zstd.then_some(FOR_ZSTD));
    }
    let need = |requirement| Need::new(requirement, Some(Vendor::Nvidia));
    Ok(before.zip(after).map(|(before, after)| LeastDriver {
        before: need(before),
        after: need(after),
    }))
}

/// The GPUs that the file has machine code for or, if there are none, anything for.
fn own_gpus(tree: &Contents) -> Vec<TargetId> {
    let entries = || select::entries(&tree.bundles).map(|(_, entry)| entry);
    let has_cubins = entries().any(|entry| entry.form == Form::MachineCode);
    let counted = entries().filter(|entry| entry.form == Form::MachineCode || !has_cubins);
    let names: BTreeSet<&str> = counted
        .filter_map(|entry| Some(entry.target()?.as_str()))
        .collect();
    names.into_iter().map(TargetId::new).collect()
}

fn costs(plan: &Plan<'_>, file_size: u64) -> BTreeMap<String, u64> {
    let mut costs = BTreeMap::<String, u64>::new();
    let old_sizes = plan.tree.bundles.iter().flat_map(stored_sizes);
    let entries = select::entries(&plan.tree.bundles).zip(old_sizes);
    for ((address, entry), old_size) in entries.filter(|((_, entry), _)| entry.is_device_code()) {
        let cost = match plan.edits.of(address) {
            Edit::Drop => continue,
            Edit::Repack(new) => new.stored.len() as u64,
            _ => old_size,
        };
        *costs.entry(entry.label()).or_default() += cost;
    }
    // Bundles that are compressed anew take less than that, by a share that we do not know.
    let scale = (file_size as f64 / costs.values().sum::<u64>().max(1) as f64).min(1.0);
    costs
        .values_mut()
        .for_each(|cost| *cost = (*cost as f64 * scale) as u64);
    costs
}
