//! How `offloadkit prune` reports on a folder or a wheel.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use offloadkit_core::text::printable;
use offloadkit_tools::prune::install::{Action, Change, NotPruned, Report};

use super::summary::{gain, print_effects, print_kept, print_sizes};
use crate::table::{LongLabels, Table};
use crate::terminal::{counted, remark, size};

/// How many rows of each table a summary shows.
const MOST_ROWS: usize = 10;
/// A further saving is worth a line if it is more than one part in this many of the result.
const NOTABLE_SHARE: u64 = 20;

/// One file, or several in one folder that have the same done to them.
struct Saving {
    bytes: u64,
    action: Action,
    place: String,
}

pub fn warn(report: &Report) {
    for target in &report.unserved {
        let target = printable(target);
        remark(format!(
            "offloadkit: warning: nothing in the input serves {target}"
        ));
    }
    if report.has_signed_files() {
        remark(
            "offloadkit: warning: signed files were left as they are; --drop-signature changes them too",
        );
    }
    for warning in &report.warnings {
        remark(format!("offloadkit: warning: {}", printable(warning)));
    }
}

/// A dry run lists every file with its reason. A real one sums them up.
pub fn print(report: &Report, is_dry_run: bool, out: &mut dyn Write) -> io::Result<()> {
    if is_dry_run {
        print_savings(
            report.changes.iter().map(with_reason).collect(),
            usize::MAX,
            out,
        )?;
        print_not_pruned(&report.not_pruned, usize::MAX, out)?;
    } else {
        print_savings(by_folder(&report.changes), MOST_ROWS, out)?;
        print_not_pruned(&report.not_pruned, MOST_ROWS, out)?;
    }
    print_kept(&report.kept, &report.left_alone, &report.removed, out)?;
    let (before, after) = (report.bytes_before, report.bytes_after);
    print_sizes(before, after, &gain(before, after), out)?;
    print_effects(&report.effects, out)?;
    if report.allow_empty_saves > after / NOTABLE_SHARE {
        let saving = size(report.allow_empty_saves);
        writeln!(
            out,
            "--allow-empty would save {saving} more, unpacked, from libraries that lack a kept GPU's code"
        )?;
    }
    if is_dry_run {
        writeln!(out, "This was a dry run: nothing was written")?;
    }
    Ok(())
}

fn with_reason(change: &Change) -> Saving {
    Saving {
        bytes: change.saving(),
        action: change.action,
        place: format!("{}: {}", change.path, change.reason),
    }
}

/// A pruned library keeps a row of its own.
fn by_folder(changes: &[Change]) -> Vec<Saving> {
    let mut groups = BTreeMap::<_, Vec<&Change>>::new();
    for change in changes {
        let path = Path::new(&change.path);
        let place = match change.action {
            Action::Pruned | Action::Replaced => path,
            Action::Compressed | Action::Removed => path.parent().unwrap_or(path),
        };
        groups
            .entry((place, change.action))
            .or_default()
            .push(change);
    }

    let mut savings = Vec::new();
    for ((folder, action), changes) in groups {
        let place = match changes[..] {
            [only] => only.path.clone(),
            _ if folder.as_os_str().is_empty() => counted(changes.len(), "file"),
            _ => format!("{} files in {}/", changes.len(), folder.display()),
        };
        let bytes = changes.iter().map(|change| change.saving()).sum();
        savings.push(Saving {
            bytes,
            action,
            place,
        });
    }
    savings.sort_by_key(|saving| Reverse(saving.bytes));
    savings
}

fn print_savings(savings: Vec<Saving>, most_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    let mut rows = Vec::new();
    for saving in savings {
        let action = match saving.action {
            Action::Pruned => "pruned",
            Action::Compressed => "compressed",
            Action::Removed => "removed",
            Action::Replaced => "replaced",
        };
        rows.push((saving.bytes, [action.into(), saving.place]));
    }
    print_table(
        Table::new(&["SAVES"], &["ACTION", "FILE"]),
        rows,
        most_rows,
        out,
    )
}

fn print_not_pruned(files: &[NotPruned], most_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    let row = |file: &NotPruned| (file.bytes, [format!("{}: {}", file.path, file.reason)]);
    let rows = files.iter().map(row).collect();
    print_table(
        Table::new(&["SIZE"], &["KEPT AS IT IS"]),
        rows,
        most_rows,
        out,
    )
}

/// Each row is a size and some labels. Those past `most_rows` are folded into one.
fn print_table<const LABELS: usize>(
    mut table: Table,
    mut rows: Vec<(u64, [String; LABELS])>,
    most_rows: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let rest = rows.split_off(most_rows.min(rows.len()));
    if !rest.is_empty() {
        let mut labels = [const { String::new() }; LABELS];
        labels[LABELS - 1] = format!("and {} more, which --json lists", rest.len());
        rows.push((rest.iter().map(|(bytes, _)| bytes).sum(), labels));
    }
    for (bytes, labels) in rows {
        table.row([size(bytes)].into_iter().chain(labels));
    }
    table.print(out, LongLabels::Keep)?;
    writeln!(out)
}
