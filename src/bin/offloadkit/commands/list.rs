//! `offloadkit list`: shows which GPUs have code in some files.

use std::io::{self, Write};
use std::path::PathBuf;

use console::truncate_str;
use offloadkit_core::text::printable;
use offloadkit_tools::inventory::{self, Aspect, Cost, Inventory, Row, Versions};

use super::{Answer, report_problems};
use crate::markdown::paragraph;
use crate::paths;
use crate::table::{LongLabels, Table};
use crate::terminal::{code_object_versions, counted, json, remark, short_kernel_name, size};

const MOST_ROWS: usize = 40;

/// Show which GPUs have code in some files, and what each costs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  offloadkit list librocblas.so
  offloadkit list /opt/rocm/lib torch.whl
  offloadkit list torch.whl --by file,target
  offloadkit list libmine.so --by kernel
  offloadkit list --entries kernels.hipfb")]
pub struct Arguments {
    /// Files, folders, wheels, conda packages or tar files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// What to break the size down by
    #[arg(
        long,
        value_name = "ASPECTS",
        default_value = "target",
        value_delimiter = ',',
        conflicts_with = "entries"
    )]
    by: Vec<By>,
    /// Show every row, and not only the 40 largest
    #[arg(long)]
    all: bool,
    /// Show every entry, with the address that `extract --entry` takes
    #[arg(long)]
    entries: bool,
    /// Print the targets and every entry as JSON
    #[arg(long)]
    json: bool,
    /// Print the report as Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    patterns: paths::Patterns,
}

/// The values of `--by`.
#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    File,
    Target,
    Kernel,
}

impl By {
    fn aspect_and_title(self) -> (Aspect, &'static str) {
        match self {
            Self::File => (Aspect::File, "FILE"),
            Self::Target => (Aspect::Target, "TARGET"),
            Self::Kernel => (Aspect::Kernel, "KERNEL"),
        }
    }
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let versions = if arguments.json || arguments.entries {
        Versions::All
    } else {
        Versions::AtHand
    };
    let (aspects, titles): (Vec<_>, Vec<_>) =
        arguments.by.iter().map(|by| by.aspect_and_title()).unzip();
    let inventory = inventory::take(
        &arguments.patterns.inputs(&arguments.paths)?,
        versions,
        &aspects,
    )?;
    if arguments.json {
        json(out, &inventory)?;
    } else {
        let most_rows = if arguments.all { usize::MAX } else { MOST_ROWS };
        let table = if arguments.entries {
            entry_table(&inventory)
        } else {
            size_table(&inventory, &titles, most_rows)
        };
        if arguments.markdown {
            print_markdown(&inventory, &table, out)?;
        } else {
            print(&inventory, &table, out)?;
        }
    }
    report_problems(&inventory.problems, out)?;
    if inventory.files.is_empty() {
        remark("offloadkit: no device code found");
        return Ok(false);
    }
    Ok(true)
}

fn print(inventory: &Inventory, table: &Table, out: &mut dyn Write) -> io::Result<()> {
    if bundle_count(inventory) > 0 {
        table.print(out, LongLabels::Keep)?;
    }
    for (path, note) in notes(inventory) {
        writeln!(out, "{}: {}", printable(path), printable(note))?;
    }
    Ok(())
}

fn print_markdown(inventory: &Inventory, table: &Table, out: &mut dyn Write) -> io::Result<()> {
    if bundle_count(inventory) > 0 {
        table.print_markdown(out)?;
    }
    for (path, note) in notes(inventory) {
        paragraph(out, &format!("Note on {path}: {note}"))?;
    }
    Ok(())
}

/// What a table cannot show of a file, with its path.
fn notes(inventory: &Inventory) -> Vec<(&str, String)> {
    let mut notes = Vec::new();
    for file in &inventory.files {
        if let Some(reference) = &file.kpack {
            let mut sentence = reference.to_string();
            if reference.has_code() {
                sentence += &format!(
                    "; found in {}",
                    counted(reference.archives.len(), "archive")
                );
            }
            for fault in &reference.faults {
                sentence += &format!("; {fault}");
            }
            notes.push((file.path.as_str(), sentence));
        }
        for unread in &file.unread {
            notes.push((file.path.as_str(), unread.to_string()));
        }
    }
    notes
}

fn bundle_count(inventory: &Inventory) -> usize {
    inventory.files.iter().map(|file| file.bundles.len()).sum()
}

fn size_table(inventory: &Inventory, titles: &[&str], most_rows: usize) -> Table {
    const LONGEST_LABEL: usize = 200;
    let sum_of = |rows: &[Row]| {
        rows.iter()
            .fold(Cost::default(), |sum, row| sum.plus(row.cost))
    };
    let whole = Cost {
        entries: inventory.total.entries,
        ..sum_of(&inventory.breakdown)
    };
    let mut table = Table::new(&["SHARE", "SIZE", "STORED", "ENTRIES"], titles);
    let mut add_row = |cost: Cost, labels: &[String]| {
        let percent = 100.0 * cost.stored_bytes as f64 / whole.stored_bytes.max(1) as f64;
        let numbers = [
            format!("{percent:.1}%"),
            size(cost.bytes),
            size(cost.stored_bytes),
            cost.entries.to_string(),
        ];
        let blanks = vec![String::new(); titles.len() - labels.len()];
        let labels = labels.iter().map(|label| {
            truncate_str(&printable(short_kernel_name(label)), LONGEST_LABEL, "…").into_owned()
        });
        table.row(numbers.into_iter().chain(blanks).chain(labels));
    };
    let (shown, folded) = inventory
        .breakdown
        .split_at(inventory.breakdown.len().min(most_rows));
    for row in shown {
        add_row(row.cost, &row.labels);
    }
    if !folded.is_empty() {
        add_row(
            sum_of(folded),
            &[format!("({} more, which --all shows)", folded.len())],
        );
    }
    let bundles = counted(bundle_count(inventory), "bundle");
    let files = counted(inventory.files.len(), "file");
    let mut label = format!("total, in {bundles} of {files}");
    if let Some(versions) = code_object_versions(&inventory.code_object_versions) {
        label += &format!("; {versions}");
    }
    add_row(whole, &[label]);
    table
}

fn entry_table(inventory: &Inventory) -> Table {
    let mut table = Table::new(&["ADDRESS", "BYTES", "VERSION"], &["FORMAT", "ID", "FILE"]);
    for file in &inventory.files {
        for bundle in &file.bundles {
            let format = match &bundle.compression {
                Some(compression) => format!("{} v{}", compression.method, compression.version),
                None => bundle.format.into(),
            };
            let place = match bundle.kpack_key.as_ref().or(bundle.member.as_ref()) {
                Some(part) => format!("{}({part})", file.path),
                None => file.path.clone(),
            };
            for entry in &bundle.entries {
                let format = match entry.compression {
                    Some(method) if bundle.compression.is_none() => format!("{format}, {method}"),
                    _ => format.clone(),
                };
                table.row([
                    entry.address.clone(),
                    entry.bytes.to_string(),
                    entry
                        .code_object_version
                        .map_or("-".into(), |number| number.to_string()),
                    format,
                    entry.id.clone(),
                    place.clone(),
                ]);
            }
        }
    }
    table
}
