//! `prune` for a whole install: a folder, or a wheel.
//!
//! Each file is judged by its content, and rewritten if need be. The result is put together out of
//! sight and checked for every kept GPU. Only then does it replace anything.

mod commit;
mod decision;
mod folder;
mod listing;
mod mirror;
mod names;
mod per_gpu_libraries;
mod records;
mod replacing;
mod report;
mod service;
mod tensile_data;
pub(crate) mod wheel;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use offloadkit_core::Result;
use offloadkit_core::format::Contents;
use offloadkit_core::format::wheel::MAGIC;
use offloadkit_core::storage::{Bytes, FileReader};
use rayon::prelude::*;

use super::{Choice, Destination, Refusal};
use crate::{Input, Progress, tar_stream, threads};
use decision::{Decision, Judge, Outcome};
pub(crate) use replacing::replace;
pub use report::{Action, Change, NotPruned, Report};
use service::Service;

/// One regular file of an install. Paths are from the install's top.
struct Item {
    path: PathBuf,
    /// Its other hard links in the install.
    hard_links: Vec<PathBuf>,
    /// The symbolic links in the install that lead to it.
    symbolic_links: Vec<PathBuf>,
    size: u64,
}

impl Item {
    fn new(path: PathBuf, size: u64) -> Self {
        Self {
            path,
            hard_links: Vec::new(),
            symbolic_links: Vec::new(),
            size,
        }
    }

    /// Every path by which a program may open it.
    fn names(&self) -> impl Iterator<Item = &Path> {
        let links = self.hard_links.iter().chain(&self.symbolic_links);
        [&self.path].into_iter().chain(links).map(PathBuf::as_path)
    }
}

/// Where an install's files come from, and where the changed ones wait. Files go by their indexes.
trait Store: Sync {
    fn items(&self) -> &[Item];

    fn files(&self) -> FileReader;

    /// A path in the folder that has room for work in progress. `None` in a dry run.
    fn workplace(&self) -> Option<&Path>;

    /// The file's tree. It may be `None` if the file is plainly no container.
    fn walk(&self, index: usize) -> Result<Option<Contents>>;

    /// All of the file.
    fn read(&self, index: usize) -> Result<Bytes>;

    /// Writes the file's new content, and reads that back. `None` if nothing was written.
    fn stage(&self, index: usize, pieces: &[Bytes]) -> Result<Option<Bytes>>;

    /// Whether its files are deflated.
    fn deflates(&self) -> bool;

    /// Whether records that are not among the items may list them.
    fn has_outside_records(&self) -> bool;

    /// The COMGR among the items, as a file that lasts as long as the result is held.
    fn own_comgr(&self) -> Result<Option<Box<dyn AsRef<Path>>>>;
}

/// The index of the COMGR among `items`.
fn find_comgr(items: &[Item]) -> Option<usize> {
    let is_comgr = |index: &usize| super::is_named_as_comgr(&items[*index].path);
    // A stand-in, or a link that a wheel has turned into text, is small.
    (0..items.len())
        .filter(is_comgr)
        .max_by_key(|&index| items[index].size)
}

/// Whether `input` is for [`prune`], and not for [`super::prune`].
pub fn is_install(input: &Input) -> bool {
    if !input.is_on_disk() {
        return false;
    }
    // A pipe can be read only once.
    let is_package = || {
        input
            .read()
            .is_ok_and(|bytes| bytes.starts_with(MAGIC) || tar_stream::may_be(&bytes))
    };
    input.path().is_dir() || (input.path().is_file() && is_package())
}

/// Prunes a folder or a wheel.
pub fn prune(
    input: &Input,
    choice: &Choice<'_>,
    destination: &Destination,
    progress: &dyn Progress,
) -> Result<Report, Refusal> {
    let decide = |store: &dyn Store, choice: &Choice<'_>| judge_all(input, store, choice, progress);
    change(input, choice, destination, progress, &decide)
}

/// Says what becomes of each file, and stages those that change.
type Decide<'a> = &'a dyn Fn(&dyn Store, &Choice<'_>) -> Result<Vec<Outcome>, Refusal>;

fn change(
    input: &Input,
    choice: &Choice<'_>,
    destination: &Destination,
    progress: &dyn Progress,
    decide: Decide<'_>,
) -> Result<Report, Refusal> {
    threads::start();
    if input.path().is_dir() {
        folder::change(input, choice, destination, progress, decide)
    } else {
        wheel::change(input, choice, destination, decide)
    }
}

/// The [`Decide`] of `prune`.
fn judge_all(
    input: &Input,
    store: &dyn Store,
    choice: &Choice<'_>,
    progress: &dyn Progress,
) -> Result<Vec<Outcome>, Refusal> {
    let items = store.items();
    progress.begin("Pruning", items.iter().map(|item| item.size).sum());
    let judge = Judge::new(store, choice, progress);
    let unneeded_libraries = per_gpu_libraries::unneeded(store, choice);
    let is_taken = |item: &Item| {
        let depth_of = |path: &Path| path.components().count();
        item.names().all(|path| {
            !input
                .filter()
                .excludes(&input.path().join(path), depth_of(path))
        }) && item.names().any(|path| {
            input
                .filter()
                .takes(&input.path().join(path), depth_of(path))
        })
    };
    let judge_one = |index: usize| {
        let outcome = match unneeded_libraries.get(&index) {
            _ if !is_taken(&items[index]) => Decision::Keep.into(),
            Some(outcome) => outcome.clone(),
            None => judge.file(index)?,
        };
        progress.advance(items[index].size);
        Ok((index, outcome))
    };

    // With the largest files first, no core is left alone with one at the end.
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by_key(|&index| Reverse(items[index].size));
    let judged = order.into_iter().par_bridge().map(judge_one);
    let mut judged: Vec<(usize, Outcome)> = judged.collect::<Result<_>>()?;
    judged.sort_by_key(|(index, _)| *index);

    let mut outcomes: Vec<Outcome> = judged.into_iter().map(|(_, outcome)| outcome).collect();
    tensile_data::remove_unneeded(store, choice.keep, &mut outcomes);
    for (item, outcome) in items.iter().zip(&mut outcomes) {
        if matches!(outcome.decision, Decision::NoCode)
            && let Some(gpu) = names::other_gpu_named(&item.path, choice.keep)
        {
            let reason = format!("only its name says that it is for {gpu}");
            outcome.decision = Decision::Skip(reason);
        }
    }
    Ok(outcomes)
}
