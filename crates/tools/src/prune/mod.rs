//! `prune`: keeps the code for some GPUs, and perhaps compresses it.
//!
//! The job plans its edits, rewrites the file's tree, reads the result back and compares it with
//! the plan. Only then does the result get its name.

mod audit;
pub mod install;
mod placement;
mod plan;
mod schedule;

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use offloadkit_core::format::{self, Bundle, Contents, Edits, Scope, select};
use offloadkit_core::storage::{Bytes, total_size};
use offloadkit_core::target::TargetId;
use offloadkit_core::{Error, Result};
use serde::Serialize;

use crate::output::folder_of;
use crate::targets::check_safe_to_keep;
use crate::{Input, Progress, threads};
pub(crate) use audit::{bundles_pointed_at, is_copied_stream};
pub use placement::Destination;
pub(crate) use placement::Placement;
use plan::Plan;
use schedule::InParallel;

/// What to keep, and in what form.
pub struct Choice<'a> {
    /// The GPUs that must still be served. None at all keeps every target, and one vendor's alone
    /// leave the other's bundles as they are.
    pub keep: &'a [TargetId],
    /// Whether to compress clang's bundles that are not compressed yet. Fatbins never are.
    pub compress: bool,
    /// The zstd level. If one is given, bundles that are compressed already get it too.
    pub level: Option<i32>,
    /// Whether one of clang's bundles, or all the fatbins together, may be left with no code.
    pub allows_empty: bool,
    /// Asked once before AMD code is newly compressed, with the input's own COMGR if it has one.
    /// An error stops the job.
    pub check_comgr: &'a (dyn Fn(Option<&Path>) -> Result<()> + Sync),
}

/// What pruning did, or would do.
#[derive(Serialize)]
pub struct Report {
    /// The input's size.
    pub bytes_before: u64,
    /// The result's size.
    pub bytes_after: u64,
    /// How many bundles the file has.
    pub bundles: usize,
    /// How many of those are NVIDIA's fatbins.
    pub fatbins: usize,
    /// The targets whose code stays.
    #[serde(serialize_with = "crate::targets::in_order")]
    pub kept: BTreeSet<String>,
    /// The targets whose code goes.
    #[serde(serialize_with = "crate::targets::in_order")]
    pub removed: BTreeSet<String>,
    /// Those of the kept targets that stay because none of their vendor's GPUs was named.
    #[serde(serialize_with = "crate::targets::in_order")]
    pub left_alone: BTreeSet<String>,
    /// The targets asked for that nothing in the file serves.
    pub unserved: Vec<String>,
    /// The bundles left without device code.
    pub emptied: Vec<usize>,
    /// Set if the new bundles would not fit where the old ones are. The result is then a copy.
    pub unchanged: bool,
    /// What the replaced file had and the new one has not, each as a clause.
    #[serde(skip)]
    pub losses: Vec<String>,
}

/// Why nothing was written. A caller may know how its user can get past the first two.
#[derive(Debug)]
pub enum Refusal {
    /// The output is the input, but the destination is not [`Destination::InPlace`].
    OutputIsInput(Error),
    /// Too little device code would be left, without [`Choice::allows_empty`].
    WouldEmpty(Error),
    /// Anything else.
    Failed(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::OutputIsInput(error) | Self::WouldEmpty(error) | Self::Failed(error)) = self;
        error.fmt(out)
    }
}

impl std::error::Error for Refusal {}

/// Prunes one file.
pub fn prune(
    input: &Input,
    choice: &Choice<'_>,
    destination: &Destination,
    progress: &dyn Progress,
) -> Result<Report, Refusal> {
    let locate = |error| input.locate(error);
    if !input.filter().is_empty() {
        let cause = "patterns choose among the files of a folder or a wheel, and this is one file";
        return Err(locate(Error::invalid_argument(cause)).into());
    }
    let placement = Placement::new(input, destination)?;
    let tree = input.walk(Scope::EVERYTHING)?;
    let mut plan = Plan::new(&tree, choice);
    plan.check_prunable().map_err(locate)?;
    check_safe_to_keep(choice.keep, &select::targets(&tree.bundles)).map_err(locate)?;
    threads::start();
    if !choice.allows_empty {
        let check = plan.check_enough_is_left(choice.keep);
        check.map_err(|error| Refusal::WouldEmpty(locate(error)))?;
    }

    if plan.newly_compresses_amd_code() {
        let own_comgr = input.is_on_disk().then(|| comgr_beside(input.path()));
        (choice.check_comgr)(own_comgr.flatten().as_deref())?;
    }

    progress.begin("Pruning", work(&tree));
    let schedule = InParallel::new(placement.path(), input.files(), progress);
    let rewritten = format::rewrite(&tree, &plan.edits, &schedule).map_err(locate)?;
    let unchanged = rewritten.is_none();
    if unchanged {
        plan.edits = Edits {
            exempt: plan.edits.exempt,
            ..Edits::NONE
        };
    }
    let pieces = rewritten.unwrap_or_else(|| vec![tree.root.bytes.clone()]);

    let losses = placement.write(&pieces, |written| {
        read_back(input, &plan, written, &pieces, progress)
    })?;
    let is_fatbin = |bundle: &&Bundle| bundle.container.is_loaded_whole;
    Ok(Report {
        bytes_before: tree.root.bytes.len() as u64,
        bytes_after: total_size(&pieces) as u64,
        bundles: tree.bundles.len(),
        fatbins: tree.bundles.iter().filter(is_fatbin).count(),
        kept: plan.kept_targets(),
        removed: &plan.removed_targets() - &plan.kept_targets(),
        left_alone: plan.targets_left_alone(),
        unserved: plan.unserved(choice.keep),
        emptied: plan.emptied_bundles(),
        unchanged,
        losses,
    })
}

fn is_named_as_comgr(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("libamd_comgr") && name.contains(".so")
}

/// The COMGR in the folder that holds `input`. It will be run, so a stranger's does not count.
fn comgr_beside(input: &Path) -> Option<PathBuf> {
    const ROOT: u32 = 0;
    let input = input.canonicalize().ok()?;
    let owners = [ROOT, input.metadata().ok()?.uid()];
    let is_trusted = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|status| owners.contains(&status.uid()))
    };
    let neighbours = folder_of(&input)
        .read_dir()
        .ok()?
        .flatten()
        .map(|entry| entry.path());
    neighbours
        .filter(|path| is_named_as_comgr(path))
        .filter(is_trusted)
        .max()
}

/// The bytes that each stage goes through.
fn work(tree: &Contents) -> u64 {
    tree.bundles.iter().map(Bundle::content_size).sum()
}

/// Checks that the file now on disk has just what the plan keeps.
fn read_back(
    input: &Input,
    plan: &Plan<'_>,
    written: &File,
    pieces: &[Bytes],
    progress: &dyn Progress,
) -> Result<()> {
    progress.begin("Checking", work(plan.tree));
    let copy = input.files().read_range(written, 0, total_size(pieces));
    let compared = copy.and_then(|copy| audit::compare(plan, &copy, progress));
    compared.map_err(|error| {
        let context = "the pruned file did not read back right, so nothing was written";
        input.locate(error.within(context))
    })
}
