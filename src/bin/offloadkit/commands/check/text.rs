//! The two forms of the report's text: a summary with the failures, and everything.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use offloadkit_core::text::printable;
use offloadkit_tools::check::{Answer, Report, Verdict};

use super::rows::{self, Row};
use crate::terminal::{counted, short_line};

/// Lines up the details of a file with its path.
const DETAIL_INDENT: &str = "         ";
const MOST_FAILURES: usize = 8;
const MOST_DETAILS: usize = 4;

/// A line for each GPU, and then each file that fails, once for all the GPUs on which it does.
pub fn print_failures(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut verdicts: Vec<&Verdict> = report.targets.iter().collect();
    verdicts.sort_by_key(|verdict| verdict.verdict);
    let mut failures = BTreeMap::<(Answer, String), (Row, Vec<&str>)>::new();
    let mut passed = BTreeSet::new();
    for verdict in &verdicts {
        print_headline(verdict, report, out)?;
        for row in rows::of(verdict) {
            if row.answer == Answer::Yes {
                passed.insert(row.path);
            } else {
                let (_, gpus) = failures
                    .entry((row.answer, row.path.clone()))
                    .or_insert((row, Vec::new()));
                gpus.push(&verdict.target);
            }
        }
    }

    for (row, gpus) in failures.values().take(MOST_FAILURES) {
        let heading = match &gpus[..] {
            _ if verdicts.len() == 1 => format!("{}: {}", row.path, row.summary),
            [only] => format!("{}, on {only}: {}", row.path, row.summary),
            _ => format!("{}, on {}; on the first:", row.path, gpus.join(", ")),
        };
        print_row(row.answer.name(), &heading, out)?;
        print_details(&row.details, MOST_DETAILS, out)?;
    }
    for (_, path) in failures.keys() {
        passed.remove(path);
    }
    let counted_paths: BTreeSet<&String> = failures
        .keys()
        .map(|(_, path)| path)
        .chain(&passed)
        .collect();
    let mentions = verdicts
        .iter()
        .flat_map(|verdict| &verdict.not_counted)
        .map(|mention| &mention.path);
    let not_counted: BTreeSet<&String> = mentions
        .filter(|path| !counted_paths.contains(path))
        .collect();
    print_folded(
        failures.len().saturating_sub(MOST_FAILURES),
        passed.len(),
        not_counted.len(),
        out,
    )
}

fn print_folded(
    failed: usize,
    passed: usize,
    not_counted: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let parts = [
        (failed, counted(failed, "more failure")),
        (passed, format!("{passed} passed")),
        (not_counted, format!("{not_counted} not counted")),
    ];
    let parts: Vec<String> = parts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(_, text)| text)
        .collect();
    if parts.is_empty() {
        return Ok(());
    }
    writeln!(out, "  {}; --all shows every file", parts.join(", "))
}

/// Each GPU, with every file.
pub fn print_all(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    for verdict in &report.targets {
        print_headline(verdict, report, out)?;
        for row in rows::of(verdict) {
            print_row(
                row.answer.name(),
                &format!("{}: {}", row.path, row.summary),
                out,
            )?;
            print_details(&row.details, usize::MAX, out)?;
        }
        for mention in &verdict.not_counted {
            print_row(
                "-",
                &format!("{}: not counted: {}", mention.path, mention.reason),
                out,
            )?;
        }
    }
    Ok(())
}

fn print_headline(verdict: &Verdict, report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut headline = format!("{}: {}", verdict.target, verdict.verdict.name());
    let is_empty = verdict.files.is_empty() && verdict.side_folders.is_empty();
    if !report.problems.errors.is_empty() {
        headline += ", and not everything could be read";
    } else if is_empty && verdict.not_counted.is_empty() {
        headline += ", no device code found";
    } else if is_empty {
        headline += ", no code for it found";
    } else if !verdict.only_as.is_empty() {
        headline += &format!(", but only as {}", verdict.only_as.join(" or "));
    }
    if let Some(need) = &verdict.needs {
        headline += &format!("; needs {need}");
    }
    short_line(out, headline)
}

/// A path is never cut, since it may be copied.
fn print_row(answer: &str, text: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "  {answer:<4} {}", printable(text))
}

fn print_details(details: &[String], most: usize, out: &mut dyn Write) -> io::Result<()> {
    for detail in details.iter().take(most) {
        short_line(out, format!("{DETAIL_INDENT}{detail}"))?;
    }
    if details.len() > most {
        writeln!(
            out,
            "{DETAIL_INDENT}and {} more, which --all shows",
            details.len() - most
        )?;
    }
    Ok(())
}
