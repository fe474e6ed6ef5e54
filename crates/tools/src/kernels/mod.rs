//! `kernels`: what each kernel takes of the GPU, and whether it has begun to spill.

mod amd;
mod arguments;
mod baseline;
mod findings;
mod nvidia;
mod occupancy;
mod read;
mod resources;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use offloadkit_core::choose;
use offloadkit_core::format::Contents;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::target::TargetId;
use offloadkit_core::target::order::sort_key;
use offloadkit_core::{Error, Result};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::scan::{Found, Problems, code_out_of_reach, scan_with};
use crate::targets::check_meaningful;
use crate::{Input, damage, threads};
pub use arguments::Argument;
pub use baseline::{Baseline, Regression};
use findings::Findings;
pub use occupancy::{Limit, Occupancy};
pub use resources::{AmdResources, NvidiaResources, Resources, SpilledRegisters, Spills};

/// Which kernels to report, and how.
pub struct Query<'a> {
    /// The targets wanted. None at all means every one.
    pub targets: &'a [TargetId],
    /// Text that the mangled or the demangled name must contain.
    pub name: Option<&'a str>,
    /// Whether to leave out the kernels that are not known to spill.
    pub only_spilling: bool,
    /// Whether to read AMD kernels' arguments.
    pub with_arguments: bool,
    /// What to sort by.
    pub order: Order,
    /// An earlier report to compare with.
    pub baseline: Option<&'a Baseline>,
}

/// What kernels are sorted by. Names and occupancy sort upwards, and other numbers downwards.
///
/// Kernels that lack the figure, as NVIDIA's lack scalar registers, come last.
#[derive(Clone, Copy)]
pub enum Order {
    /// The demangled name.
    Name,
    /// Vector registers.
    Vgprs,
    /// Scalar registers.
    Sgprs,
    /// Spilled registers of both kinds, or instructions that spill and reload.
    Spills,
    /// Local data share.
    Lds,
    /// Scratch memory.
    Scratch,
    /// Waves for each SIMD.
    Occupancy,
    /// An NVIDIA kernel's registers.
    Registers,
    /// Its shared memory.
    Shared,
    /// Its stack. One of unknown size comes first.
    Stack,
    /// The size of the instructions, for both vendors.
    Size,
}

/// The kernels that a [`Query`] found.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// Those that passed its filters, in its order.
    pub kernels: Vec<Kernel>,
    /// Those that spill more than in the baseline, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regressions: Option<Vec<Regression>>,
    /// How many kernels were compared with that baseline. With none, it has shown nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared: Option<usize>,
    /// The targets that the files have.
    #[serde(skip)]
    pub present_targets: BTreeSet<String>,
    /// How many kernels the wanted targets have, whatever their names and spills.
    #[serde(skip)]
    pub unfiltered_count: usize,
    /// How many of those with the wanted name have the spill figures that the query needs.
    #[serde(skip)]
    pub judged_count: usize,
    /// How many lack them, and so could not be filtered by their spills, or compared.
    #[serde(skip)]
    pub unjudged_count: usize,
    /// What could not be read.
    #[serde(flatten)]
    pub problems: Problems,
}

/// One kernel, as compiled for one target.
#[derive(Serialize, JsonSchema)]
pub struct Kernel {
    /// Its mangled name.
    pub name: String,
    /// Its name as the source has it.
    pub demangled_name: String,
    /// The target that it was compiled for.
    pub target: String,
    /// The file that has it.
    pub file: String,
    /// The entry of that file that has it.
    pub address: String,
    /// The size of its own instructions.
    pub code_bytes: u64,
    /// What it takes of the GPU.
    #[serde(flatten)]
    pub resources: Resources,
}

impl Query<'_> {
    /// Every kernel.
    pub const ALL: Self = Self {
        targets: &[],
        name: None,
        only_spilling: false,
        with_arguments: false,
        order: Order::Name,
        baseline: None,
    };

    fn admits_name(&self, kernel: &Kernel) -> bool {
        match self.name {
            Some(text) => kernel.name.contains(text) || kernel.demangled_name.contains(text),
            None => true,
        }
    }
}

impl Order {
    /// Kernels with equal numbers stay in the order of their names.
    fn sort(self, kernels: &mut [Kernel]) {
        kernels.sort_by(|a, b| {
            let by_name = a.demangled_name.cmp(&b.demangled_name);
            by_name.then_with(|| sort_key(&a.target).cmp(&sort_key(&b.target)))
        });
        kernels.sort_by_key(|kernel| Reverse(self.figure_in(kernel)));
    }

    /// The larger this is, the earlier the kernel comes.
    fn figure_in(self, kernel: &Kernel) -> Option<u64> {
        let resources = &kernel.resources;
        match (self, resources) {
            (Self::Size, _) => Some(kernel.code_bytes),
            (Self::Spills, _) => resources.spills().map(Spills::total),
            (Self::Vgprs, Resources::Amd(amd)) => Some(amd.vgprs),
            (Self::Sgprs, Resources::Amd(amd)) => Some(amd.sgprs),
            (Self::Lds, Resources::Amd(amd)) => Some(amd.lds_bytes),
            (Self::Scratch, Resources::Amd(amd)) => Some(amd.scratch_bytes),
            (Self::Occupancy, Resources::Amd(amd)) => {
                let occupancy = amd.occupancy.as_ref()?;
                Some(u64::MAX - occupancy.waves)
            }
            (Self::Registers, Resources::Nvidia(nvidia)) => nvidia.registers,
            (Self::Shared, Resources::Nvidia(nvidia)) => Some(nvidia.shared_bytes),
            (Self::Stack, Resources::Nvidia(nvidia)) => {
                Some(nvidia.stack_bytes.unwrap_or(u64::MAX))
            }
            _ => None,
        }
    }
}

/// What one file has.
pub(crate) struct FileSurvey {
    pub targets: BTreeSet<String>,
    pub kernels: Vec<Kernel>,
    pub problems: Problems,
}

/// Finds the kernels in files, folders and wheels.
pub fn survey(inputs: &[Input], query: &Query<'_>) -> Result<Report> {
    threads::start();
    let survey_one = |found: &Found, tree| survey_file(found, &tree, query);
    let scan = scan_with(inputs, |found, _| found.is_named_as_code(), survey_one)?;

    let mut present_targets = BTreeSet::new();
    let mut kernels = Vec::new();
    let mut problems = scan.problems;
    for file in scan.summaries {
        problems.append(file.problems);
        present_targets.extend(file.targets);
        kernels.extend(file.kernels);
    }
    check_meaningful(query.targets, &present_targets)?;
    let unfiltered_count = kernels.len();
    kernels.retain(|kernel| query.admits_name(kernel));
    query.order.sort(&mut kernels);
    // A kernel that spills nothing has passed the comparison, even if it is not to be shown.
    let comparison = query.baseline.map(|baseline| baseline.compare(&kernels));
    let lacks_figures = |kernel: &&Kernel| kernel.resources.spills().is_none();
    let unjudged_count = match &comparison {
        Some(comparison) => comparison.unjudged,
        None if query.only_spilling => kernels.iter().filter(lacks_figures).count(),
        None => 0,
    };
    let judged_count = kernels.len() - unjudged_count;
    if query.only_spilling {
        kernels.retain(|kernel| kernel.resources.is_known_to_spill());
    }
    Ok(Report {
        kernels,
        compared: comparison.as_ref().map(|comparison| comparison.compared),
        regressions: comparison.map(|comparison| comparison.regressions),
        present_targets,
        unfiltered_count,
        judged_count,
        unjudged_count,
        problems,
    })
}

/// The kernels for the query's targets, whatever their names and spills.
pub(crate) fn survey_file(found: &Found, tree: &Contents, query: &Query<'_>) -> Result<FileSurvey> {
    let targets = query.targets;
    let path = &found.path;
    if tree.unread.is_empty() {
        // The file may only be named as code.
        if let Some(damage) = damage::of_content(&tree.root.bytes) {
            return Err(Error::malformed(0, damage));
        }
        tree.check_recognised()?;
    }
    let picked = choose::picked(tree, targets);
    // The inputs of a device link have the same kernels again, with figures that are not final.
    let superseded = tree.units().into_iter().filter(|unit| unit.is_superseded);
    let superseded: BTreeSet<usize> = superseded.flat_map(|unit| unit.bundles).collect();
    let is_wanted = |address: Address| {
        let is_picked = targets.is_empty() || picked.contains(&address);
        is_picked && !superseded.contains(&address.bundle)
    };
    let numbered = tree.bundles.par_iter().enumerate();
    let in_bundles: Vec<Findings> = numbered
        .map(|(index, bundle)| read::read_bundle(path, index, bundle, query, is_wanted))
        .collect::<Result<_>>()?;
    let findings = Findings::from_iter(in_bundles);

    let mut survey = FileSurvey {
        targets: select::targets(&tree.bundles),
        kernels: findings.kernels,
        problems: Problems::default(),
    };
    survey.problems.errors = findings.damage;
    for gap in findings.gaps {
        let warning = Error::unsupported(gap).in_file(path);
        survey.problems.warnings.push(warning);
    }

    survey
        .problems
        .errors
        .extend(code_out_of_reach(found, tree));
    Ok(survey)
}
