//! `kernels`: what each kernel takes of the GPU, and whether it has begun to spill.

mod baseline;
mod read;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use offloadkit_core::code_object::DEMANGLING_THREAD_STACK;
use offloadkit_core::format::{Contents, select};
use offloadkit_core::target::TargetId;
use offloadkit_core::{Error, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::scan::{Found, Problems, scan};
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
    fn admits(&self, kernel: &Kernel) -> bool {
        if self.only_spilling && kernel.spills.total() == 0 {
            return false;
        }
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
struct FileSurvey {
    targets: BTreeSet<String>,
    kernels_by_bundle: Vec<Vec<Kernel>>,
    unread: Vec<Error>,
}

/// Finds the kernels in files, folders and wheels.
pub fn survey(inputs: &[Input], query: &Query<'_>) -> Result<Report> {
    threads::start_with_stacks(DEMANGLING_THREAD_STACK);
    let survey_one = |found: &Found, contents| survey_file(&found.path, contents, query.targets);
    let scan = scan(inputs, survey_one)?;

    let mut present_targets = BTreeSet::new();
    let mut kernels = Vec::new();
    let mut problems = scan.problems;
    for file in scan.summaries {
        problems.warnings.extend(file.unread);
        present_targets.extend(file.targets);
        kernels.extend(file.kernels_by_bundle.into_iter().flatten());
    }
    let unfiltered_count = kernels.len();
    kernels.retain(|kernel| query.admits(kernel));
    query.order.sort(&mut kernels);

    let regressions = query
        .baseline
        .map(|baseline| baseline.regressions(&kernels));
    Ok(Report {
        kernels,
        regressions,
        present_targets,
        unfiltered_count,
        problems,
    })
}

fn survey_file(path: &Path, contents: Contents, targets: &[TargetId]) -> Result<FileSurvey> {
    let as_warning = |unread| Error::unsupported(unread).in_file(path);
    let unread = contents.unread.iter().map(as_warning).collect();
    let bundles = match contents.kpack {
        Some(_) => contents.into_bundles()?,
        None => contents.bundles,
    };
    let kernels_by_bundle = bundles
        .par_iter()
        .enumerate()
        .map(|(index, bundle)| read::kernels_in_bundle(path, index, bundle, targets))
        .collect::<Result<_>>()?;
    Ok(FileSurvey {
        targets: select::targets(&bundles),
        kernels_by_bundle,
        unread,
    })
}
