//! `prune`: keeps the code for some GPUs, and perhaps compresses it.
//!
//! The job plans its edits, rewrites the file's tree, reads the result back and compares it with
//! the plan. Only then does the result get its name.

mod audit;
mod effects;
mod fit;
pub mod install;
mod placement;
mod plan;
mod recompress;
mod schedule;

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use offloadkit_core::format::{Bundle, Contents, Scope, select};
use offloadkit_core::release::Release;
use offloadkit_core::storage::{Bytes, total_size};
use offloadkit_core::target::TargetId;
use offloadkit_core::{Error, Result};
use schemars::JsonSchema;
use serde::Serialize;

use crate::output::folder_of;
use crate::targets::check_safe_to_keep;
use crate::{Input, Progress, threads};
pub(crate) use audit::{bundles_pointed_at, is_copied_stream};
pub use effects::{Effects, LeastDriver};
pub use fit::TooLarge;
pub use placement::Destination;
pub(crate) use placement::Placement;
use plan::Plan;
use schedule::Workshop;

/// What to keep, and in what form.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    /// The GPUs that must still be served. None at all keeps every target, and one vendor's alone
    /// leave the other's bundles as they are.
    pub keep: &'a [TargetId],
    /// Whether to keep only what a runtime would choose for them, and not all that runs on them.
    pub best_only: bool,
    /// Whether to drop the PTX that none of them would load.
    pub drops_ptx: bool,
    /// Whether to compress clang's bundles that are not compressed yet, and fatbins again.
    pub compress: bool,
    /// The level of zstd or LZ4. If one is given, all that is compressed already gets it too.
    pub level: Option<i32>,
    /// The release of CUDA that the oldest driver of the result's users supports.
    pub driver: Option<Release>,
    /// The most bytes that the result may have. Compression is then added as it is needed.
    pub max_size: Option<u64>,
    /// Whether a signed file may change, and so lose its signature.
    pub drops_signature: bool,
    /// Whether one of clang's bundles, or all the fatbins together, may be left with no code.
    pub allows_empty: bool,
    /// Asked once before AMD code is newly compressed, with the input's own COMGR if it has one.
    /// An error stops the job.
    pub check_comgr: &'a (dyn Fn(Option<&Path>) -> Result<()> + Sync),
}

impl Choice<'_> {
    /// Changes nothing.
    pub const KEEP_ALL: Self = Self {
        keep: &[],
        best_only: false,
        drops_ptx: false,
        compress: false,
        level: None,
        driver: None,
        max_size: None,
        drops_signature: false,
        allows_empty: false,
        check_comgr: &|_| Ok(()),
    };
}

/// What pruning did, or would do.
#[derive(Serialize, JsonSchema)]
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
    /// The least driver, and what more could be saved.
    #[serde(flatten)]
    pub effects: Effects,
    /// What the replaced file had and the new one has not, each as a clause.
    #[serde(skip)]
    pub losses: Vec<String>,
}

/// Why nothing was written. A caller may know how its user can get past all but the last.
pub enum Refusal {
    /// The output is the input, but the destination is not [`Destination::InPlace`].
    OutputIsInput(Error),
    /// Too little device code would be left, without [`Choice::allows_empty`].
    WouldEmpty(Error),
    /// The file is signed, without [`Choice::drops_signature`].
    Signed(Error),
    /// The result is over [`Choice::max_size`].
    TooLarge(Box<TooLarge>),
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
        match self {
            Self::TooLarge(miss) => write!(out, "the result would have {} bytes", miss.size),
            Self::OutputIsInput(error)
            | Self::WouldEmpty(error)
            | Self::Signed(error)
            | Self::Failed(error) => error.fmt(out),
        }
    }
}

impl fmt::Debug for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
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
    threads::start();
    choice.until_it_fits(|choice| prune_tree(input, &tree, choice, &placement, progress))
}

/// What is said of a file that may not lose its signature.
pub(crate) const SIGNED: &str = "it has an Authenticode signature, which no change can keep";

fn prune_tree(
    input: &Input,
    tree: &Contents,
    choice: &Choice<'_>,
    placement: &Placement<'_>,
    progress: &dyn Progress,
) -> Result<Report, Refusal> {
    let locate = |error| input.locate(error);
    let mut plan = Plan::new(tree, choice);
    plan.check_prunable().map_err(locate)?;
    check_safe_to_keep(choice.keep, &select::targets(&tree.bundles)).map_err(locate)?;
    if plan.loses_signature(choice) {
        return Err(Refusal::Signed(locate(Error::unsupported(SIGNED))));
    }
    if !choice.allows_empty {
        let check = plan.check_enough_is_left(choice.keep);
        check.map_err(|error| Refusal::WouldEmpty(locate(error)))?;
    }
    if plan.newly_compresses_amd_code() {
        let own_comgr = input.is_on_disk().then(|| comgr_beside(input.path()));
        (choice.check_comgr)(own_comgr.flatten().as_deref())?;
    }

    progress.begin("Pruning", 0);
    let workshop = Workshop {
        place: placement.path(),
        files: input.files(),
        progress,
        deflates: false,
    };
    let (rewritten, zstd_would_save) = plan.carry_out(choice, &workshop).map_err(locate)?;
    let unchanged = rewritten.is_none();
    if unchanged {
        plan.forget_edits();
    }
    let pieces = rewritten.unwrap_or_else(|| vec![tree.root.bytes.clone()]);
    let bytes_after = total_size(&pieces) as u64;
    let effects = Effects {
        zstd_would_save,
        ..Effects::of(&plan, choice.keep, bytes_after).map_err(locate)?
    };
    choice.check_fits(bytes_after, &effects)?;

    let losses = placement.write(&pieces, |written| {
        read_back(input, &plan, written, &pieces, progress)
    })?;
    let is_fatbin = |bundle: &&Bundle| bundle.container.is_loaded_whole;
    Ok(Report {
        bytes_before: tree.root.bytes.len() as u64,
        bytes_after,
        bundles: tree.bundles.len(),
        fatbins: tree.bundles.iter().filter(is_fatbin).count(),
        kept: plan.kept_targets(),
        removed: &plan.removed_targets() - &plan.kept_targets(),
        left_alone: plan.targets_left_alone(),
        unserved: plan.unserved(choice.keep),
        emptied: plan.emptied_bundles(),
        unchanged,
        effects,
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
