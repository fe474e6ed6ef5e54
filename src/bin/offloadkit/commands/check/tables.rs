//! The report as Markdown: a table of the GPUs, and one of the files that fail.

use std::io::{self, Write};

use offloadkit_tools::check::Report;

use super::summary::{Summary, answer_in_words};
use crate::markdown::paragraph;
use crate::table::Table;
use crate::terminal::{counted, first_few};

const MOST_FAILURES: usize = 20;
const MOST_DETAILS: usize = 4;

pub fn print(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let summary = Summary::of(report);
    let mut answers = Table::new(&[], &["GPU", "ANSWER"]);
    for verdict in &summary.verdicts {
        answers.row([verdict.target.clone(), answer_in_words(verdict, report)]);
    }
    answers.print_markdown(out)?;
    if summary.failures.is_empty() {
        return Ok(());
    }

    let mut failures = Table::new(&[], &["ANSWER", "GPUS", "FILE", "WHY, ON THE FIRST GPU"]);
    for failure in summary.failures.iter().take(MOST_FAILURES) {
        let row = &failure.row;
        let mut cause = row.summary.clone();
        if !row.details.is_empty() {
            cause += &format!("; {}", first_few(&row.details, MOST_DETAILS));
        }
        let answer = row.answer.name().to_owned();
        failures.row([answer, failure.gpus.join(", "), row.path.clone(), cause]);
    }
    failures.print_markdown(out)?;
    let hidden = summary.failures.len().saturating_sub(MOST_FAILURES);
    if hidden > 0 {
        paragraph(out, &format!("And {}.", counted(hidden, "more failure")))?;
    }
    Ok(())
}
