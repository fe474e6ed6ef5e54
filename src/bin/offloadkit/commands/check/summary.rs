//! The short form of the report: a line for each GPU, and each failing file once.

use std::collections::{BTreeMap, BTreeSet};

use offloadkit_tools::check::{Answer, Report, Verdict};

use super::rows::{self, Row};

/// A file that fails in one way, with all the GPUs on which it does. The row is for the first.
pub struct Failure<'a> {
    pub row: Row,
    pub gpus: Vec<&'a str>,
}

/// The worst comes first in each list.
pub struct Summary<'a> {
    pub verdicts: Vec<&'a Verdict>,
    pub failures: Vec<Failure<'a>>,
    /// How many files fail on no GPU.
    pub passed: usize,
    /// How many files count for no GPU.
    pub not_counted: usize,
}

impl<'a> Summary<'a> {
    pub fn of(report: &'a Report) -> Self {
        let mut verdicts: Vec<&Verdict> = report.targets.iter().collect();
        verdicts.sort_by_key(|verdict| verdict.verdict);

        let mut failures = BTreeMap::<(Answer, String), Failure>::new();
        let mut counted = BTreeSet::new();
        for verdict in &verdicts {
            for row in rows::of(verdict) {
                counted.insert(row.path.clone());
                if row.answer != Answer::Yes {
                    let key = (row.answer, row.path.clone());
                    let gpus = Vec::new();
                    let failure = failures.entry(key).or_insert(Failure { row, gpus });
                    failure.gpus.push(&verdict.target);
                }
            }
        }

        let failed: BTreeSet<&String> = failures.keys().map(|(_, path)| path).collect();
        let mentions = verdicts.iter().flat_map(|verdict| &verdict.not_counted);
        let mut not_counted: BTreeSet<&String> = mentions.map(|mention| &mention.path).collect();
        not_counted.retain(|path| !counted.contains(*path));
        Self {
            passed: counted.len() - failed.len(),
            not_counted: not_counted.len(),
            failures: failures.into_values().collect(),
            verdicts,
        }
    }
}

/// One GPU's answer, such as `yes; needs driver 580, for cubins from CUDA 13.5`.
pub fn answer_in_words(verdict: &Verdict, report: &Report) -> String {
    let mut words = verdict.verdict.name().to_owned();
    let is_empty = verdict.files.is_empty() && verdict.side_folders.is_empty();
    if !report.problems.errors.is_empty() {
        words += ", and not everything could be read";
    } else if is_empty && verdict.not_counted.is_empty() {
        words += ", no device code found";
    } else if is_empty {
        words += ", no code for it found";
    } else if !verdict.only_as.is_empty() {
        words += &format!(", but only as {}", verdict.only_as.join(" or "));
    }
    if let Some(need) = &verdict.needs {
        words += &format!("; needs {need}");
    }
    words
}
