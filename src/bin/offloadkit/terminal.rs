//! Small pieces of presentation that several commands share.

use std::fmt::Display;
use std::io::{self, Write};

/// A line on stderr. Unlike `eprintln!`, it does not panic when stderr is closed.
pub fn remark(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn json(out: &mut dyn Write, report: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, report)?;
    writeln!(out)
}

pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Ascending numbers, with runs folded: `0-3, 7`.
pub fn ranges(numbers: &[usize]) -> String {
    let run = |run: &[usize]| {
        if let [first, .., last] = run {
            format!("{first}-{last}")
        } else {
            run[0].to_string()
        }
    };
    numbers
        .chunk_by(|a, b| a + 1 == *b)
        .map(run)
        .collect::<Vec<_>>()
        .join(", ")
}
