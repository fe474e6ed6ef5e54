//! The report, for a terminal or as Markdown.

use std::io::{self, Write};

use offloadkit_tools::diff::{
    FigureChange, KernelChange, Kind, Report, Status, TargetChange, Value,
};

use crate::markdown::paragraph;
use crate::table::{LongLabels, Table, print_line};
use crate::terminal::{counted, short_kernel_name, size};

/// Prints the targets, the `most` worst kernels and a summary.
pub fn print(
    report: &Report,
    most: usize,
    long_labels: LongLabels,
    out: &mut dyn Write,
) -> io::Result<()> {
    target_table(&report.targets).print(out, long_labels)?;
    writeln!(out)?;

    let (shown, hidden) = report.kernels.split_at(report.kernels.len().min(most));
    for kernel in shown {
        print_kernel(kernel, long_labels, out)?;
    }
    if !hidden.is_empty() {
        writeln!(out, "... and {} more, which --all shows", hidden.len())?;
    }
    if !shown.is_empty() {
        writeln!(out)?;
    }
    writeln!(out, "{}", summary(report))
}

/// The same as Markdown.
pub fn print_markdown(report: &Report, most: usize, out: &mut dyn Write) -> io::Result<()> {
    target_table(&report.targets).print_markdown(out)?;
    if !report.kernels.is_empty() {
        let mut table = Table::new(&[], &["CHANGE", "TARGET", "KERNEL", "DETAILS"]);
        for kernel in report.kernels.iter().take(most) {
            let name = short_kernel_name(&kernel.demangled_name).to_owned();
            table.row([
                verdict(kernel).into(),
                kernel.target.clone(),
                name,
                details(kernel),
            ]);
        }
        table.print_markdown(out)?;
    }
    paragraph(out, &summary(report))
}

fn target_table(targets: &[TargetChange]) -> Table {
    let mut table = Table::new(&["OLD", "NEW", "CHANGE"], &["TARGET"]);
    for row in targets {
        let change = match (row.old_bytes, row.new_bytes) {
            (_, None) => "lost".into(),
            (None, _) => "gained".into(),
            (Some(old), Some(new)) if old == new => "none".into(),
            (Some(old), _) => format!("{:+.1}%", 100.0 * row.growth() as f64 / old as f64),
        };
        let mut label = row.target.clone();
        if !row.lost_in.is_empty() {
            label += &format!(", lost in {}", row.lost_in.join(", "));
        }
        let size_cell = |bytes: Option<u64>| bytes.map_or("-".into(), size);
        table.row([
            size_cell(row.old_bytes),
            size_cell(row.new_bytes),
            change,
            label,
        ]);
    }
    table
}

/// Names and lists of changes are both long, so each gets a line.
fn print_kernel(
    kernel: &KernelChange,
    long_labels: LongLabels,
    out: &mut dyn Write,
) -> io::Result<()> {
    let name = short_kernel_name(&kernel.demangled_name);
    let heading = format!("{:7}  {}  {name}", verdict(kernel), kernel.target);
    print_line(&heading, long_labels, out)?;
    let indented = format!("{:7}  {}", "", details(kernel));
    print_line(&indented, LongLabels::Keep, out)
}

/// What has changed in a kernel, and where it is.
fn details(kernel: &KernelChange) -> String {
    let mut facts = Vec::new();
    if !kernel.changes.is_empty() {
        let changes: Vec<String> = kernel.changes.iter().map(describe).collect();
        facts.push(changes.join(", "));
    }
    if let Some(place) = kernel.new.as_ref().or(kernel.old.as_ref()) {
        facts.push(format!("in {}, entry {}", place.file, place.address));
    }
    facts.join("; ")
}

fn verdict(kernel: &KernelChange) -> &'static str {
    match kernel.status {
        Status::Added => "added",
        Status::Removed => "removed",
        _ if kernel.kinds.is_empty() => "changed",
        _ if has_only_grown(kernel) => "grew",
        _ => "worse",
    }
}

fn has_only_grown(kernel: &KernelChange) -> bool {
    kernel.kinds.first() == Some(&Kind::Size)
}

fn describe(change: &FigureChange) -> String {
    let text = |value| match value {
        Value::Count(count) => count.to_string(),
        Value::Unbounded => "unknown".into(),
        Value::Flag(flag) => flag.to_string(),
    };
    format!(
        "{} {} -> {}",
        change.figure,
        text(change.old),
        text(change.new)
    )
}

fn summary(report: &Report) -> String {
    let in_both = report
        .kernels
        .iter()
        .filter(|row| row.status == Status::Changed);
    let (changed, worse): (Vec<_>, Vec<_>) =
        in_both.partition(|row| row.kinds.is_empty() || has_only_grown(row));
    let mut text = format!(
        "{} in both builds: {} worse, {} otherwise changed; {} removed, {} added",
        counted(report.compared, "kernel"),
        worse.len(),
        changed.len(),
        report.removed,
        report.added,
    );
    let grown = report
        .kernels
        .iter()
        .filter(|row| row.kinds.contains(&Kind::Size))
        .count();
    if grown > 0 {
        text += &format!("; {grown} grew");
    }
    if !report.problems.errors.is_empty() {
        text += "; incomplete, since not everything could be read";
    }
    text
}
