//! Compressing a fatbin's entries again, each by itself and on any core.

use std::cmp::Reverse;
use std::ops::Range;

use offloadkit_core::Result;
use offloadkit_core::family::nvidia_driver::FOR_ZSTD;
use offloadkit_core::format::ccob::Method;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Bundle, Edit, Entry, Packing, Repacked, fatbin};
use rayon::prelude::*;

use super::Choice;
use super::plan::Plan;
use super::schedule::Workshop;
use crate::deflate;
use crate::shelf::Shelf;

/// Beyond this, both methods take far longer for little more.
pub const DEFAULT_LEVEL: i32 = 9;
/// One in this many of the entries that get LZ4 is also tried with zstd.
const SAMPLE_STEP: usize = 12;

struct Task<'a> {
    address: Address,
    bundle: &'a Bundle,
    entry: &'a Entry,
    method: Method,
}

/// What became of a [`Task`].
struct Done {
    /// `None` if the entry would not get smaller.
    shelved: Option<Range<usize>>,
    stored_size: u64,
    /// For a sample, how many more bytes zstd would take off the result.
    zstd_saving: Option<u64>,
}

/// Adds an edit to `plan` for each entry that gets smaller. Gives about how much more zstd would save.
pub fn run(plan: &mut Plan<'_>, choice: &Choice<'_>, workshop: &Workshop<'_>) -> Result<u64> {
    let mut tasks = tasks_of(plan, choice);
    if tasks.is_empty() {
        return Ok(0);
    }
    // With the largest first, no core is left alone with one at the end.
    tasks.sort_by_key(|task| Reverse(task.entry.payload.len()));
    workshop.progress.extend(
        tasks
            .iter()
            .map(|task| task.entry.payload.len() as u64)
            .sum(),
    );
    let shelf = Shelf::near(workshop.place, workshop.files)?;
    let level = choice.level.unwrap_or(DEFAULT_LEVEL);
    let run_one = |(number, task): (usize, &Task<'_>)| {
        let is_sample = task.method == Method::Lz4 && number % SAMPLE_STEP == 0;
        Ok((number, task.run(level, is_sample, &shelf, workshop)?))
    };
    let done: Vec<(usize, Done)> = tasks
        .iter()
        .enumerate()
        .par_bridge()
        .map(run_one)
        .collect::<Result<_>>()?;

    let shelved = shelf.into_bytes()?;
    let (mut in_lz4, mut sampled, mut saved_on_samples) = (0, 0, 0);
    for (number, done) in done {
        let Task {
            address,
            entry,
            method,
            ..
        } = tasks[number];
        if let Some(range) = done.shelved {
            let (stored, size) = (shelved.slice(range), entry.payload.len());
            plan.edits.entries.insert(
                address,
                Edit::Repack(Repacked {
                    method,
                    stored,
                    size,
                }),
            );
        }
        in_lz4 += if method == Method::Lz4 {
            done.stored_size
        } else {
            0
        };
        if let Some(saving) = done.zstd_saving {
            sampled += done.stored_size;
            saved_on_samples += saving;
        }
    }
    Ok((saved_on_samples as f64 * in_lz4 as f64 / sampled.max(1) as f64) as u64)
}

fn tasks_of<'a>(plan: &Plan<'a>, choice: &Choice<'_>) -> Vec<Task<'a>> {
    let bundles = plan.tree.bundles.par_iter().enumerate();
    let fatbins = bundles.filter(|(index, bundle)| plan.recompresses(*index, bundle));
    let in_fatbins = fatbins.flat_map_iter(|(index, bundle)| {
        let entries = select::entries_of(index, bundle);
        let kept: Vec<(Address, &Entry)> = entries
            .filter(|(address, entry)| {
                plan.keeps(*address) && entry.is_device_code() && !entry.is_opaque()
            })
            .collect();
        let allows_zstd = choice.driver >= Some(FOR_ZSTD.release)
            || kept
                .iter()
                .all(|(_, entry)| needs_zstds_driver(bundle, entry));
        let can_repack = |entry: &Entry| {
            !entry.shares_stream()
                && entry
                    .stream()
                    .is_none_or(|stream| stream.packing() != Packing::Unknown)
        };
        kept.into_iter()
            .filter(move |(_, entry)| can_repack(entry))
            .map(move |(address, entry)| {
                let is_zstd = allows_zstd || bundle.method_of(entry) == Some(Method::Zstd);
                let method = if is_zstd { Method::Zstd } else { Method::Lz4 };
                Task {
                    address,
                    bundle,
                    entry,
                    method,
                }
            })
    });
    in_fatbins.collect()
}

/// Whether only a driver that reads zstd could load the entry as it is.
fn needs_zstds_driver(bundle: &Bundle, entry: &Entry) -> bool {
    let requirement = || {
        entry
            .inspector()?
            .requirement(bundle, entry, &bundle.read_one(entry).ok()?)
    };
    bundle.method_of(entry) == Some(Method::Zstd)
        || requirement().is_some_and(|needed| needed.release >= FOR_ZSTD.release)
}

impl Task<'_> {
    fn run(
        &self,
        level: i32,
        is_sample: bool,
        shelf: &Shelf,
        workshop: &Workshop<'_>,
    ) -> Result<Done> {
        let code = self.bundle.read_one(self.entry)?;
        let old = self.entry.stream().map_or(&code, |stream| stream.stored());
        let new = fatbin::compress(&code, self.method, level)?;
        let padded = |size: usize| (size as u64).next_multiple_of(self.bundle.container.alignment);
        let is_smaller = padded(new.len()) < padded(old.len());
        let stored = if is_smaller { &new } else { old };

        let mut zstd_saving = None;
        if is_sample {
            let in_result = if workshop.deflates {
                deflate::size_of(stored)
            } else {
                stored.len() as u64
            };
            let with_zstd = fatbin::compress(&code, Method::Zstd, DEFAULT_LEVEL)?;
            zstd_saving = Some(in_result.saturating_sub(with_zstd.len() as u64));
        }
        workshop.progress.advance(code.len() as u64);
        Ok(Done {
            shelved: is_smaller.then(|| shelf.put(&new)).transpose()?,
            stored_size: stored.len() as u64,
            zstd_saving,
        })
    }
}
