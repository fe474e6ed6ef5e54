//! What has become of each target and each kernel, and which of that is worst.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use offloadkit_core::target::order::sort_key;
use schemars::JsonSchema;
use serde::Serialize;

use super::build::{Build, Instance};
use super::figures::{Figure, FigureChange, Value};
use super::{Kind, Threshold};
use crate::kernels::Kernel;

/// What has become of a target or a kernel.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Only the old build has it.
    Removed,
    /// Only the new build has it.
    Added,
    /// Both have it, and it differs.
    Changed,
    /// Both have it, and it does not.
    Same,
}

/// One target of either build.
#[derive(Serialize, JsonSchema)]
pub struct TargetChange {
    /// Its name.
    pub target: String,
    /// What has become of it.
    pub status: Status,
    /// The size of its code after decompression, if the old build has any.
    pub old_bytes: Option<u64>,
    /// The same for the new build.
    pub new_bytes: Option<u64>,
    /// The files that both builds have, and that have lost it while others keep it.
    pub lost_in: Vec<String>,
    /// What it counts as.
    pub kinds: BTreeSet<Kind>,
}

impl TargetChange {
    /// Every target, the lost ones first and then by growth.
    pub(super) fn all(old: &Build, new: &Build, threshold: Threshold) -> Vec<Self> {
        let names: BTreeSet<&String> = old.sizes.keys().chain(new.sizes.keys()).collect();
        let mut all: Vec<Self> = names
            .iter()
            .map(|name| Self::of(name, old, new, threshold))
            .collect();
        all.sort_by(|a, b| sort_key(&a.target).cmp(&sort_key(&b.target)));
        all.sort_by_key(|change| {
            let is_lost = change.kinds.contains(&Kind::Lost);
            Reverse((is_lost, change.growth()))
        });
        all
    }

    fn of(target: &str, old: &Build, new: &Build, threshold: Threshold) -> Self {
        let old_bytes = old.sizes.get(target).copied();
        let new_bytes = new.sizes.get(target).copied();
        let mut lost_in = Vec::new();
        for (file, targets) in &old.files {
            if new_bytes.is_some() && targets.contains(target) && new.file_lacks(file, target) {
                lost_in.push(file.to_string());
            }
        }
        let (status, kind) = match (old_bytes, new_bytes) {
            (_, None) => (Status::Removed, Some(Kind::Lost)),
            (None, _) => (Status::Added, Some(Kind::Gained)),
            (Some(old), Some(new)) if threshold.is_passed(old, new) => {
                (Status::Changed, Some(Kind::Size))
            }
            _ if new_bytes == old_bytes && lost_in.is_empty() => (Status::Same, None),
            _ => (Status::Changed, None),
        };
        let partial_loss = (!lost_in.is_empty()).then_some(Kind::Lost);
        Self {
            target: target.into(),
            status,
            old_bytes,
            new_bytes,
            lost_in,
            kinds: kind.into_iter().chain(partial_loss).collect(),
        }
    }

    /// The bytes that it has gained.
    pub fn growth(&self) -> i128 {
        i128::from(self.new_bytes.unwrap_or(0)) - i128::from(self.old_bytes.unwrap_or(0))
    }
}

/// Where a build has a kernel.
#[derive(Serialize, JsonSchema)]
pub struct Location {
    /// The file.
    pub file: String,
    /// The entry of that file.
    pub address: String,
}

impl Location {
    fn of(kernel: &Kernel) -> Self {
        Self {
            file: kernel.file.clone(),
            address: kernel.address.clone(),
        }
    }
}

/// A kernel that has come, gone or changed.
#[derive(Serialize, JsonSchema)]
pub struct KernelChange {
    /// Its mangled name, in the new build if that has it.
    pub name: String,
    /// Its name as the source has it.
    pub demangled_name: String,
    /// The target that it was compiled for.
    pub target: String,
    /// What has become of it.
    pub status: Status,
    /// Where it was.
    pub old: Option<Location>,
    /// Where it is.
    pub new: Option<Location>,
    /// The figures that differ. An added kernel has its spills here, as if they had been 0.
    pub changes: Vec<FigureChange>,
    /// What it counts as. A kernel that has only got better has none.
    pub kinds: BTreeSet<Kind>,
}

impl KernelChange {
    fn new(kernel: &Kernel, status: Status, changes: Vec<FigureChange>) -> Self {
        let regressions = changes.iter().filter_map(|change| change.regression);
        Self {
            name: kernel.name.clone(),
            demangled_name: kernel.demangled_name.clone(),
            target: kernel.target.clone(),
            status,
            old: None,
            new: None,
            kinds: regressions.collect(),
            changes,
        }
    }

    /// `None` if every figure that both have is the same.
    pub(super) fn between(old: &Instance, new: &Instance) -> Option<Self> {
        let compare = |after: &Figure| {
            let before = old
                .figures
                .iter()
                .find(|figure| figure.name == after.name)?;
            FigureChange::between(*before, *after)
        };
        let changes: Vec<FigureChange> = new.figures.iter().filter_map(compare).collect();
        if changes.is_empty() {
            return None;
        }
        Some(Self {
            old: Some(Location::of(&old.kernel)),
            new: Some(Location::of(&new.kernel)),
            ..Self::new(&new.kernel, Status::Changed, changes)
        })
    }

    pub(super) fn removed(old: &Instance) -> Self {
        Self {
            old: Some(Location::of(&old.kernel)),
            kinds: [Kind::Removed].into(),
            ..Self::new(&old.kernel, Status::Removed, Vec::new())
        }
    }

    pub(super) fn added(new: &Instance) -> Self {
        let from_zero = |figure: &Figure| {
            let value = Value::Count(0);
            FigureChange::between(Figure { value, ..*figure }, *figure)
        };
        let is_spill = |figure: &&Figure| figure.kind == Some(Kind::Spills);
        let spills = new.figures.iter().filter(is_spill).filter_map(from_zero);
        let mut change = Self::new(&new.kernel, Status::Added, spills.collect());
        change.new = Some(Location::of(&new.kernel));
        change.kinds.insert(Kind::Added);
        change
    }

    /// Its worst kind, and how much worse it has got in that way. The greater, the worse.
    pub(super) fn severity(&self) -> Option<(Reverse<Kind>, u64)> {
        let worst = *self.kinds.first()?;
        let of_that_kind = self
            .changes
            .iter()
            .filter(|change| change.regression == Some(worst));
        let extent = of_that_kind.map(FigureChange::extent).max();
        Some((Reverse(worst), extent.unwrap_or(0)))
    }
}
