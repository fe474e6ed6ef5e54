//! The two forms of the report's text: a summary with the failures, and everything.

use std::io::{self, Write};

use offloadkit_core::text::printable;
use offloadkit_tools::check::{Report, Verdict};

use super::rows;
use super::summary::{Failure, Summary, answer_in_words};
use crate::terminal::{counted, short_line};

/// Lines up the details of a file with its path.
const DETAIL_INDENT: &str = "         ";
const MOST_FAILURES: usize = 8;
const MOST_DETAILS: usize = 4;

/// A line for each GPU, and then each file that fails, once for all the GPUs on which it does.
pub fn print_failures(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let summary = Summary::of(report);
    for verdict in &summary.verdicts {
        print_headline(verdict, report, out)?;
    }
    for Failure { row, gpus } in summary.failures.iter().take(MOST_FAILURES) {
        let heading = match &gpus[..] {
            _ if summary.verdicts.len() == 1 => format!("{}: {}", row.path, row.summary),
            [only] => format!("{}, on {only}: {}", row.path, row.summary),
            _ => format!("{}, on {}; on the first:", row.path, gpus.join(", ")),
        };
        print_row(row.answer.name(), &heading, out)?;
        print_details(&row.details, MOST_DETAILS, out)?;
    }
    let hidden = summary.failures.len().saturating_sub(MOST_FAILURES);
    print_folded(hidden, summary.passed, summary.not_counted, out)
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
    let answer = answer_in_words(verdict, report);
    short_line(out, format!("{}: {answer}", verdict.target))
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
