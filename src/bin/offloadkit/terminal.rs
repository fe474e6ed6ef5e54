//! Small pieces of presentation that several commands share.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use offloadkit_core::text::printable;

/// Prints a line on stderr. Unlike `eprintln!`, it does not panic when stderr is closed.
pub fn remark(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Prints a report as indented JSON.
pub fn json(out: &mut dyn Write, report: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, report)?;
    writeln!(out)
}

/// A path that cannot steer a terminal.
pub fn printable_path(path: &Path) -> String {
    printable(path.as_os_str().as_encoded_bytes())
}

/// A demangled kernel name without its `void`, which every kernel returns.
pub fn short_kernel_name(name: &str) -> &str {
    name.strip_prefix("void ").unwrap_or(name)
}

/// Such as `1.50 MiB`.
pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

/// Such as `1 file` or `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// Such as `code object version 6`, or `code object versions 4, 6`. `None` if there are none.
pub fn code_object_versions(versions: &BTreeSet<u8>) -> Option<String> {
    let numbers: Vec<String> = versions.iter().map(u8::to_string).collect();
    match &numbers[..] {
        [] => None,
        [only] => Some(format!("code object version {only}")),
        _ => Some(format!("code object versions {}", numbers.join(", "))),
    }
}

/// Ascending numbers with their runs folded, such as `0-3, 7`.
pub fn ranges(numbers: &[usize]) -> String {
    let mut parts = Vec::new();
    for run in numbers.chunk_by(|a, b| a + 1 == *b) {
        parts.push(match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
    }
    parts.join(", ")
}

/// Prints a line that may hold text from an input. However long a name is, it stays readable.
pub fn short_line(out: &mut dyn Write, text: impl AsRef<[u8]>) -> io::Result<()> {
    const LONGEST: usize = 300;
    writeln!(
        out,
        "{}",
        console::truncate_str(&printable(text), LONGEST, "…")
    )
}

/// The first `most` of some names, and how many more there are.
pub fn first_few<'a>(names: impl IntoIterator<Item = &'a String>, most: usize) -> String {
    let names: Vec<&str> = names.into_iter().map(String::as_str).collect();
    match names.split_at_checked(most) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
