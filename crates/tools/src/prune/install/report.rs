//! What pruning an install did, or would do. The JSON has these very fields.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::decision::{Decision, Outcome};
use super::{Item, names};
use crate::layout;
use crate::prune::{Effects, SIGNED};

/// The report on a folder or a wheel.
#[derive(Default, Serialize, JsonSchema)]
pub struct Report {
    /// The size of a folder's files together, or of the wheel.
    pub bytes_before: u64,
    /// The same for the result.
    pub bytes_after: u64,
    /// The targets that the result has code for.
    #[serde(serialize_with = "crate::targets::in_order")]
    pub kept: BTreeSet<String>,
    /// The targets that the input has code for, and the result has none.
    #[serde(serialize_with = "crate::targets::in_order")]
    pub removed: BTreeSet<String>,
    /// Those of the kept targets that stay because none of their vendor's GPUs was named.
    #[serde(serialize_with = "crate::targets::in_order")]
    pub left_alone: BTreeSet<String>,
    /// The targets asked for that nothing in the input serves.
    pub unserved: Vec<String>,
    /// The files that change or go, with the largest saving first.
    pub changes: Vec<Change>,
    /// The files that stay although they may be for other GPUs, with the largest first.
    pub not_pruned: Vec<NotPruned>,
    /// How many more bytes would go if libraries could be left with no code.
    pub allow_empty_saves: u64,
    /// The least driver, and what more could be saved.
    #[serde(flatten)]
    pub effects: Effects,
    /// What could not be carried over.
    pub warnings: Vec<String>,
}

/// What is done to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// It loses other GPUs' code, and may be compressed too.
    Pruned,
    /// It keeps all its code.
    Compressed,
    /// It goes.
    Removed,
    /// One of its entries gets other code.
    Replaced,
}

/// One file that changes or goes. The sizes of a wheel's member are those once it is installed.
#[derive(Serialize, JsonSchema)]
pub struct Change {
    /// Its path from the top of the folder or wheel.
    pub path: String,
    /// What is done to it.
    pub action: Action,
    /// Its size in the input.
    pub bytes_before: u64,
    /// Its size in the result.
    pub bytes_after: u64,
    /// Why that is done.
    pub reason: String,
}

/// One file that stays as it is.
#[derive(Serialize, JsonSchema)]
pub struct NotPruned {
    /// Its path from the top of the folder or wheel.
    pub path: String,
    /// Its size.
    pub bytes: u64,
    /// Why it stays.
    pub reason: String,
}

impl Change {
    /// How many bytes smaller the file gets.
    pub fn saving(&self) -> u64 {
        self.bytes_before.saturating_sub(self.bytes_after)
    }
}

impl Report {
    pub(super) fn new(items: &[Item], outcomes: &[Outcome], unserved: Vec<String>) -> Self {
        let mut report = Self {
            unserved,
            ..Self::default()
        };
        for (item, outcome) in items.iter().zip(outcomes) {
            report.add(item, outcome);
        }
        let pattern_of = |item: &Item| {
            layout::release_pattern(&names::as_found(&item.path)).unwrap_or(item.path.clone())
        };
        let with_code = items
            .iter()
            .zip(outcomes)
            .filter(|(_, outcome)| !outcome.kept.is_empty());
        report.effects = Effects::together(
            with_code.map(|(item, outcome)| (pattern_of(item), &outcome.effects)),
        );
        report.removed = &report.removed - &report.kept;
        report
            .changes
            .sort_by_key(|change| Reverse(change.saving()));
        report.not_pruned.sort_by_key(|file| Reverse(file.bytes));
        report
    }

    /// Whether any file stays as it is because it is signed.
    pub fn has_signed_files(&self) -> bool {
        self.not_pruned.iter().any(|file| file.reason == SIGNED)
    }

    fn add(&mut self, item: &Item, outcome: &Outcome) {
        let path = item.path.display().to_string();
        let bytes_after = outcome.decision.size_after(item);
        self.bytes_before += item.size;
        self.bytes_after += bytes_after;
        self.allow_empty_saves += outcome.saving_if_emptied;
        self.kept.extend(outcome.kept.iter().cloned());
        self.removed.extend(outcome.removed.iter().cloned());
        self.left_alone.extend(outcome.left_alone.iter().cloned());

        let (action, reason) = match &outcome.decision {
            Decision::NoCode | Decision::Keep | Decision::UpdatedRecord(_) => return,
            Decision::Skip(reason) => {
                self.not_pruned.push(NotPruned {
                    path,
                    bytes: item.size,
                    reason: reason.clone(),
                });
                return;
            }
            Decision::Remove(reason) => (Action::Removed, reason),
            Decision::Rewrite { action, reason, .. } => (*action, reason),
        };
        self.changes.push(Change {
            path,
            action,
            bytes_before: item.size,
            bytes_after,
            reason: reason.clone(),
        });
    }
}
