//! `diff`: how the device code of two builds differs.

mod build;
mod changes;
mod figures;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use offloadkit_core::Result;
use offloadkit_core::target::TargetId;
use offloadkit_core::target::order::sort_key;
use schemars::JsonSchema;
use serde::Serialize;

use crate::pairing::Pairing;
use crate::scan::Problems;
use crate::targets::check_meaningful;
use crate::{Input, threads};
use build::{Build, Instance};
pub use changes::{KernelChange, Location, Status, TargetChange};
pub use figures::{FigureChange, Value};

/// A kind of change that a caller may want to fail on. The worst is first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A target is gone, from the build or from one of its files.
    Lost,
    /// A kernel spills more, or is new and spills.
    Spills,
    /// A kernel's occupancy is lower.
    Occupancy,
    /// A kernel takes more scratch memory or stack.
    Scratch,
    /// A kernel takes more LDS or shared memory.
    Lds,
    /// A kernel takes more registers of some kind.
    Registers,
    /// A kernel is gone.
    Removed,
    /// A kernel is new.
    Added,
    /// A target's code is larger. A kernel's may be too, but that alone fails nothing.
    Size,
    /// A target is new.
    Gained,
    /// Any difference at all, even for the better.
    Any,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 11] = [
        Self::Lost,
        Self::Spills,
        Self::Occupancy,
        Self::Scratch,
        Self::Lds,
        Self::Registers,
        Self::Removed,
        Self::Added,
        Self::Size,
        Self::Gained,
        Self::Any,
    ];

    /// What people and the JSON call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Spills => "spills",
            Self::Occupancy => "occupancy",
            Self::Scratch => "scratch",
            Self::Lds => "lds",
            Self::Registers => "registers",
            Self::Removed => "removed",
            Self::Added => "added",
            Self::Size => "size",
            Self::Gained => "gained",
            Self::Any => "any",
        }
    }

    fn needs_figures(self) -> bool {
        matches!(
            self,
            Self::Spills | Self::Occupancy | Self::Scratch | Self::Lds | Self::Registers
        )
    }
}

/// How much a target may grow before that counts as [`Kind::Size`].
#[derive(Clone, Copy)]
pub enum Threshold {
    /// So many bytes.
    Bytes(u64),
    /// So much of its old size.
    Percent(f64),
}

impl Threshold {
    fn is_passed(self, old: u64, new: u64) -> bool {
        let growth = new.saturating_sub(old);
        match self {
            Self::Bytes(most) => growth > most,
            Self::Percent(most) => growth as f64 * 100.0 > most * old as f64,
        }
    }
}

/// How two builds differ.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// Whether both builds have code, all of it was read, and the unwanted changes were ruled out.
    pub passes: bool,
    /// The unwanted kinds of change that were found.
    pub failed_on: Vec<Kind>,
    /// For each unwanted kind, how many of the compared kernels lack its figures in either build.
    pub unjudged: BTreeMap<Kind, usize>,
    /// How many kernels both builds have.
    pub compared: usize,
    /// How many only the old one has, with those of lost targets.
    pub removed: usize,
    /// How many only the new one has, with those of gained targets.
    pub added: usize,
    /// Every target of either build.
    pub targets: Vec<TargetChange>,
    /// The kernels that differ: those with an unwanted change first, and then the worst first.
    pub kernels: Vec<KernelChange>,
    /// What could not be read.
    #[serde(flatten)]
    pub problems: Problems,
}

impl Report {
    /// Whether no target and no kernel differs.
    pub fn is_same(&self) -> bool {
        let is_same = |change: &TargetChange| change.status == Status::Same;
        let has_same_kernels = self.kernels.is_empty() && self.added == 0 && self.removed == 0;
        has_same_kernels && self.targets.iter().all(is_same)
    }

    /// Whether the old build has any of the code that was asked about.
    pub fn old_has_code(&self) -> bool {
        self.targets.iter().any(|row| row.old_bytes.is_some())
    }

    /// Whether the new one has.
    pub fn new_has_code(&self) -> bool {
        self.targets.iter().any(|row| row.new_bytes.is_some())
    }

    /// The unwanted kinds for which not one kernel could be compared.
    pub fn never_judged(&self) -> impl Iterator<Item = Kind> {
        let counts = self.unjudged.iter();
        counts.filter_map(|(&kind, &count)| (count == self.compared).then_some(kind))
    }

    fn has(&self, kind: Kind) -> bool {
        match kind {
            Kind::Any => !self.is_same(),
            Kind::Removed => self.removed > 0,
            Kind::Added => self.added > 0,
            Kind::Lost | Kind::Gained | Kind::Size => {
                self.targets.iter().any(|row| row.kinds.contains(&kind))
            }
            _ => self.kernels.iter().any(|row| row.kinds.contains(&kind)),
        }
    }
}

/// Compares the code for `targets`, or all of it if there are none.
pub fn compare(
    old: &Input,
    new: &Input,
    targets: &[TargetId],
    unwanted: &BTreeSet<Kind>,
    threshold: Threshold,
) -> Result<Report> {
    threads::start();
    let old = Build::read(old, targets)?;
    let new = Build::read(new, targets)?;
    check_meaningful(targets, &(&old.present_targets | &new.present_targets))?;

    let pairing = Pairing::of(&old.instances, &new.instances);
    let mut kernels = kernel_changes(&pairing, &old, &new);
    kernels.sort_by(|a, b| {
        (&a.demangled_name, sort_key(&a.target)).cmp(&(&b.demangled_name, sort_key(&b.target)))
    });
    kernels.sort_by_cached_key(|change| {
        let is_unwanted = !change.kinds.is_disjoint(unwanted);
        Reverse((is_unwanted, change.severity()))
    });

    let mut report = Report {
        passes: false,
        failed_on: Vec::new(),
        unjudged: count_unjudged(&pairing, unwanted),
        compared: pairing.pairs.len(),
        removed: pairing.removed.len(),
        added: pairing.added.len(),
        targets: TargetChange::all(&old, &new, threshold),
        kernels,
        problems: old.problems,
    };
    report.problems.append(new.problems);
    let found = unwanted.iter().filter(|&&kind| report.has(kind));
    report.failed_on = found.copied().collect();
    report.passes = report.failed_on.is_empty()
        && report.problems.errors.is_empty()
        && report.old_has_code()
        && report.new_has_code()
        && report.never_judged().next().is_none();
    Ok(report)
}

/// A target that comes or goes takes all its kernels along. Those are left out, unless they spill.
fn kernel_changes(pairing: &Pairing<'_, Instance>, old: &Build, new: &Build) -> Vec<KernelChange> {
    let pairs = pairing.pairs.iter();
    let changed = pairs.filter_map(|(before, after)| KernelChange::between(before, after));
    let mut changes: Vec<KernelChange> = changed.collect();
    for gone in &pairing.removed {
        if new.has_target_of(gone) {
            changes.push(KernelChange::removed(gone));
        }
    }
    for arrival in &pairing.added {
        let change = KernelChange::added(arrival);
        if old.has_target_of(arrival) || change.kinds.contains(&Kind::Spills) {
            changes.push(change);
        }
    }
    changes
}

fn count_unjudged(
    pairing: &Pairing<'_, Instance>,
    unwanted: &BTreeSet<Kind>,
) -> BTreeMap<Kind, usize> {
    let mut counts = BTreeMap::new();
    for &kind in unwanted.iter().filter(|kind| kind.needs_figures()) {
        let has_figure =
            |one: &Instance| one.figures.iter().any(|figure| figure.kind == Some(kind));
        let pairs = pairing.pairs.iter();
        let lacking = pairs.filter(|(old, new)| !has_figure(old) || !has_figure(new));
        counts.insert(kind, lacking.count());
    }
    counts
}
