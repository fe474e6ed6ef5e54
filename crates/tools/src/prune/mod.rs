//! `prune`: keeps the code for some GPUs, and perhaps compresses it.
//!
//! The job plans its edits, rewrites the file's tree, reads the result back and compares it with
//! the plan. Only then does the result get its name.

mod audit;
pub mod install;
mod plan;
mod schedule;

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use offloadkit_core::format::{self, Bundle, Contents, Edits, Format, Scope, select};
use offloadkit_core::storage::{Bytes, total_size};
use offloadkit_core::target::TargetId;
use offloadkit_core::{Error, Result};
use serde::Serialize;

use crate::output::{Outputs, Rights, Succession, behind_links, folder_of};
use crate::targets::check_meaningful;
use crate::{Input, Output, Progress, threads};
pub(crate) use audit::{bundles_pointed_at, is_copied_stream};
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
}

/// Where the pruned file goes.
pub enum Destination {
    /// Nowhere: only the report is wanted.
    Nowhere,
    /// A regular file or, for a folder, a new folder. It is not the input.
    New(Output),
    /// Over the input.
    InPlace,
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
    pub kept: BTreeSet<String>,
    /// The targets whose code goes.
    pub removed: BTreeSet<String>,
    /// Those of the kept targets that stay because none of their vendor's GPUs was named.
    pub left_alone: BTreeSet<String>,
    /// The targets asked for that nothing in the file serves.
    pub unserved: Vec<String>,
    /// The bundles left without device code.
    pub emptied: Vec<usize>,
    /// Set if the new bundles would not fit where the old ones are. The result is then a copy.
    pub unchanged: bool,
    /// How many other names the replaced file has. They still lead to its old bytes.
    #[serde(skip)]
    pub other_hard_links: u64,
    /// What the replaced file had and the new one could not be given, such as "its owner, 0".
    #[serde(skip)]
    pub lost_rights: Vec<String>,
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
    let output = output_path(input, destination)?;
    let tree = input.walk(Scope::EVERYTHING)?;
    let mut plan = Plan::new(&tree, choice);
    plan.check_prunable().map_err(locate)?;
    check_meaningful(choice.keep, &select::targets(&tree.bundles)).map_err(locate)?;
    if !choice.allows_empty {
        let check = plan.check_enough_is_left(choice.keep);
        check.map_err(|error| Refusal::WouldEmpty(locate(error)))?;
    }

    threads::start();
    progress.begin("Pruning", work(&tree));
    let schedule = InParallel::new(output.as_deref(), input.files(), progress);
    let rewritten = format::rewrite(&tree, &plan.edits, &schedule).map_err(locate)?;
    let unchanged = rewritten.is_none();
    if unchanged {
        plan.edits = Edits {
            exempt: plan.edits.exempt,
            ..Edits::NONE
        };
    }
    let pieces = rewritten.unwrap_or_else(|| vec![tree.root.bytes.clone()]);

    let mut other_hard_links = 0;
    let mut lost_rights = Vec::new();
    if let Some(output) = &output {
        let mut outputs = Outputs::default();
        outputs.create_folder(folder_of(output))?;
        let rights = rights_of(input, destination).map_err(locate)?;
        let staged = outputs.stage_with(output, &pieces, rights)?;
        read_back(input, &plan, &staged.file, &pieces, progress)?;
        if matches!(destination, Destination::InPlace) {
            let names = output.metadata().map_or(1, |status| status.nlink());
            other_hard_links = names.saturating_sub(1);
        }
        lost_rights = staged.lost_rights;
        outputs.commit()?;
    }
    let is_fatbin = |bundle: &&Bundle| bundle.format == Format::Fatbin;
    Ok(Report {
        bytes_before: tree.root.bytes.len() as u64,
        bytes_after: total_size(&pieces) as u64,
        bundles: tree.bundles.len(),
        fatbins: tree.bundles.iter().filter(is_fatbin).count(),
        kept: plan.kept_targets(),
        removed: plan.removed_targets(),
        left_alone: plan.targets_left_alone(),
        unserved: plan.unserved(choice.keep),
        emptied: plan.emptied_bundles(),
        unchanged,
        other_hard_links,
        lost_rights,
    })
}

/// The bytes that each stage goes through.
fn work(tree: &Contents) -> u64 {
    tree.bundles.iter().map(Bundle::content_size).sum()
}

/// The regular file to write, behind any links.
pub(crate) fn output_path(
    input: &Input,
    destination: &Destination,
) -> Result<Option<PathBuf>, Refusal> {
    let over_input = Output::Path(input.path().into());
    let output = match destination {
        Destination::Nowhere => return Ok(None),
        Destination::New(output) => output,
        Destination::InPlace => &over_input,
    };
    let refusal = |cause| Error::invalid_argument(cause).in_file(output.name());

    let is_in_place = matches!(destination, Destination::InPlace);
    let has_a_place = input.is_on_disk() || !is_in_place;
    let Some(path) = output.regular_file()?.filter(|_| has_a_place) else {
        let cause = "the output must be a regular file, since it is read back and checked";
        return Err(refusal(cause).into());
    };
    if !is_in_place && behind_links(input.path()).is_ok_and(|input| input == path) {
        return Err(Refusal::OutputIsInput(refusal("the output is the input")));
    }
    Ok(Some(path))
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

/// What the new file takes over from the input, if that is a regular file.
pub(crate) fn rights_of(input: &Input, destination: &Destination) -> Result<Option<Rights>> {
    if !input.is_on_disk() || !input.path().is_file() {
        return Ok(None);
    }
    let succession = match destination {
        Destination::InPlace => Succession::Revision,
        _ => Succession::Copy,
    };
    Ok(Some(Rights::of(input.path(), succession)?))
}
