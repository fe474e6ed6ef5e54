//! `offloadkit list`: shows which GPUs have code in some files.

use std::io::{self, Write};
use std::path::PathBuf;

use offloadkit_core::text::printable;
use offloadkit_tools::inventory::{self, Cost, Inventory, Versions};

use super::{Answer, report_problems};
use crate::paths;
use crate::table::{LongLabels, Table};
use crate::terminal::{code_object_versions, counted, json, remark, size};

/// Show which GPUs have code in some files, and what each costs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  offloadkit list librocblas.so
  offloadkit list /opt/rocm/lib torch.whl
  offloadkit list --entries kernels.hipfb")]
pub struct Arguments {
    /// Files, folders, wheels, conda packages or tar files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show every entry, with the address that `extract --entry` takes
    #[arg(long)]
    entries: bool,
    /// Print the targets and every entry as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    patterns: paths::Patterns,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let versions = if arguments.json || arguments.entries {
        Versions::All
    } else {
        Versions::AtHand
    };
    let inventory = inventory::take(&arguments.patterns.inputs(&arguments.paths)?, versions)?;
    if arguments.json {
        json(out, &inventory)?;
    } else if arguments.entries {
        print(&inventory, &entry_table(&inventory), out)?;
    } else {
        print(&inventory, &target_table(&inventory), out)?;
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
            writeln!(out, "{}: {}", printable(&file.path), printable(sentence))?;
        }
        for unread in &file.unread {
            writeln!(out, "{}: {unread}", printable(&file.path))?;
        }
    }
    Ok(())
}

fn bundle_count(inventory: &Inventory) -> usize {
    inventory.files.iter().map(|file| file.bundles.len()).sum()
}

fn target_table(inventory: &Inventory) -> Table {
    let mut table = Table::new(&["SHARE", "SIZE", "STORED", "ENTRIES"], &["TARGET"]);
    let mut add_row = |cost: Cost, label: String| {
        let percent = 100.0 * cost.bytes as f64 / inventory.total.bytes.max(1) as f64;
        table.row([
            format!("{percent:.1}%"),
            size(cost.bytes),
            size(cost.stored_bytes),
            cost.entries.to_string(),
            label,
        ]);
    };
    for row in &inventory.targets {
        add_row(row.cost, row.target.clone());
    }
    let bundles = counted(bundle_count(inventory), "bundle");
    let files = counted(inventory.files.len(), "file");
    let mut label = format!("total, in {bundles} of {files}");
    if let Some(versions) = code_object_versions(&inventory.code_object_versions) {
        label += &format!("; {versions}");
    }
    add_row(inventory.total, label);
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
