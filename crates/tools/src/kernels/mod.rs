//! `kernels`: what each kernel takes of the GPU, and whether it has begun to spill.

mod baseline;
mod read;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use offloadkit_core::format::{Contents, Unread, select};
use offloadkit_core::target::{TargetId, Vendor};
use offloadkit_core::{Error, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::scan::{Found, Problems, code_out_of_reach, scan_with};
use crate::targets::check_meaningful;
use crate::{Input, threads};
pub use baseline::{Baseline, Regression};

/// Which kernels to report, and how.
pub struct Query<'a> {
    /// The targets wanted. None at all means every one.
    pub targets: &'a [TargetId],
    /// Text that the mangled or the demangled name must contain.
    pub name: Option<&'a str>,
    /// Whether to leave out the kernels that spill nothing.
    pub only_spilling: bool,
    /// What to sort by.
    pub order: Order,
    /// An earlier report to compare with.
    pub baseline: Option<&'a Baseline>,
}

/// What kernels are sorted by. Names sort upwards, and numbers downwards.
#[derive(Clone, Copy)]
pub enum Order {
    /// The demangled name.
    Name,
    /// Vector registers.
    Vgprs,
    /// Scalar registers.
    Sgprs,
    /// Spilled registers of both kinds.
    Spills,
    /// Local data share.
    Lds,
    /// Scratch memory.
    Scratch,
}

/// The kernels that a [`Query`] found.
#[derive(Serialize)]
pub struct Report {
    /// Those that passed its filters, in its order.
    pub kernels: Vec<Kernel>,
    /// Those that spill more than in the baseline, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regressions: Option<Vec<Regression>>,
    /// How many kernels were found in that baseline. With none, it has shown nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared: Option<usize>,
    /// The targets that the files have.
    #[serde(skip)]
    pub present_targets: BTreeSet<String>,
    /// How many kernels the wanted targets have, whatever their names and spills.
    #[serde(skip)]
    pub unfiltered_count: usize,
    /// What could not be read.
    #[serde(flatten)]
    pub problems: Problems,
}

/// One kernel, as compiled for one target.
#[derive(Serialize)]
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
    /// Vector registers for each work-item.
    pub vgprs: u64,
    /// Accumulation registers for each work-item.
    pub agprs: u64,
    /// Scalar registers for each wavefront.
    pub sgprs: u64,
    /// The registers that did not fit.
    #[serde(flatten)]
    pub spills: Spills,
    /// Static local data share for each work-group.
    pub lds_bytes: u64,
    /// Scratch memory for each work-item.
    pub scratch_bytes: u64,
    /// Work-items in a wavefront.
    pub wavefront_size: u64,
}

/// How many registers the compiler had to keep elsewhere.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Spills {
    /// Vector registers.
    pub vgpr_spills: u64,
    /// Scalar registers.
    pub sgpr_spills: u64,
}

impl Spills {
    fn total(self) -> u64 {
        self.vgpr_spills.saturating_add(self.sgpr_spills)
    }
}

impl Query<'_> {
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
            by_name.then_with(|| a.target.cmp(&b.target))
        });
        let number_of: fn(&Kernel) -> u64 = match self {
            Self::Name => return,
            Self::Vgprs => |kernel| kernel.vgprs,
            Self::Sgprs => |kernel| kernel.sgprs,
            Self::Spills => |kernel| kernel.spills.total(),
            Self::Lds => |kernel| kernel.lds_bytes,
            Self::Scratch => |kernel| kernel.scratch_bytes,
        };
        kernels.sort_by_key(|kernel| Reverse(number_of(kernel)));
    }
}

/// What one file has.
#[derive(Default)]
struct FileSurvey {
    targets: BTreeSet<String>,
    kernels: Vec<Kernel>,
    problems: Problems,
}

/// Finds the kernels in files, folders and wheels.
pub fn survey(inputs: &[Input], query: &Query<'_>) -> Result<Report> {
    threads::start();
    let survey_one = |found: &Found, tree| survey_file(found, &tree, query.targets);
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
    // A kernel that spills nothing has passed the comparison, even if it is not to be shown.
    let compared = query
        .baseline
        .map(|baseline| baseline.count_known(&kernels));
    if query.only_spilling {
        kernels.retain(|kernel| kernel.spills.total() > 0);
    }
    query.order.sort(&mut kernels);

    let regressions = query
        .baseline
        .map(|baseline| baseline.regressions(&kernels));
    Ok(Report {
        kernels,
        regressions,
        compared,
        present_targets,
        unfiltered_count,
        problems,
    })
}

fn survey_file(found: &Found, tree: &Contents, targets: &[TargetId]) -> Result<FileSurvey> {
    let path = &found.path;
    if tree.unread.is_empty() {
        // The file is only named as code.
        tree.check_recognised()?;
    }
    let picked: BTreeSet<_> = targets
        .iter()
        .flat_map(|target| select::picked(tree, target))
        .collect();
    let is_wanted = |address| targets.is_empty() || picked.contains(&address);
    let numbered = tree.bundles.par_iter().enumerate();
    let findings: Vec<read::Findings> = numbered
        .map(|(index, bundle)| read::read_bundle(path, index, bundle, is_wanted))
        .collect::<Result<_>>()?;

    let mut survey = FileSurvey {
        targets: select::targets(&tree.bundles),
        ..FileSurvey::default()
    };
    let mut uncompiled = BTreeSet::new();
    for in_bundle in findings {
        survey.kernels.extend(in_bundle.kernels);
        survey.problems.errors.extend(in_bundle.damage);
        uncompiled.extend(in_bundle.uncompiled);
    }
    for kind in uncompiled {
        let cause =
            format!("some code is {kind}, which has no register figures until it is compiled");
        survey
            .problems
            .warnings
            .push(Error::unsupported(cause).in_file(path));
    }

    let out_of_reach = code_out_of_reach(found, tree);
    let is_nvidias = |unread: &Unread| unread.vendor() == Some(Vendor::Nvidia);
    if tree.kpack.is_none() && tree.unread.iter().all(is_nvidias) {
        survey.problems.warnings.extend(out_of_reach);
    } else {
        survey.problems.errors.extend(out_of_reach);
    }
    Ok(survey)
}
