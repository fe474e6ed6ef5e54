use std::io::Write;
use std::path::PathBuf;

use offloadkit_core::text::printable;
use offloadkit_tools::inventory::{self, Cost, Inventory};

use super::Answer;
use crate::table::Table;
use crate::terminal::{counted, json, remark, size};

/// Show which GPUs have code in some files, and what each costs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  offloadkit list librocblas.so
  offloadkit list /opt/rocm/lib torch.whl
  offloadkit list --entries kernels.hipfb")]
pub struct Arguments {
    /// Files, folders or Python wheels
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show every entry, with the address that `extract --entry` takes
    #[arg(long)]
    entries: bool,
    /// Print the targets and every entry as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let inventory = inventory::take(&arguments.paths)?;
    if arguments.json {
        json(out, &inventory)?;
    } else {
        if inventory.files.iter().any(|file| !file.bundles.is_empty()) {
            if arguments.entries {
                entries(&inventory)
            } else {
                targets(&inventory)
            }
            .print(out, false)?;
        }
        for (path, reference) in inventory
            .files
            .iter()
            .filter_map(|file| Some((&file.path, file.kpack.as_ref()?)))
        {
            writeln!(out, "{}: {reference}", printable(path))?;
        }
    }
    if inventory.files.is_empty() {
        remark("offloadkit: no device code found");
    }
    Ok(!inventory.files.is_empty())
}

fn targets(inventory: &Inventory) -> Table {
    let mut table = Table::new(&["SHARE", "SIZE", "STORED", "ENTRIES"], &["TARGET"]);
    let bundles = counted(
        inventory.files.iter().map(|file| file.bundles.len()).sum(),
        "bundle",
    );
    let total = format!(
        "total, in {bundles} of {}",
        counted(inventory.files.len(), "file")
    );
    let rows = inventory
        .targets
        .iter()
        .map(|row| (row.cost, row.target.clone()))
        .chain([(inventory.total, total)]);
    for (
        Cost {
            entries,
            bytes,
            stored_bytes,
        },
        label,
    ) in rows
    {
        let share = 100.0 * bytes as f64 / inventory.total.bytes.max(1) as f64;
        table.row([
            format!("{share:.1}%"),
            size(bytes),
            size(stored_bytes),
            entries.to_string(),
            label,
        ]);
    }
    table
}

fn entries(inventory: &Inventory) -> Table {
    let mut table = Table::new(&["ADDRESS", "BYTES"], &["FORMAT", "ID", "FILE"]);
    for (file, bundle) in inventory
        .files
        .iter()
        .flat_map(|file| file.bundles.iter().map(move |bundle| (file, bundle)))
    {
        let format = bundle
            .compression
            .as_ref()
            .map_or(bundle.format.into(), |it| {
                format!("{} v{}", it.method, it.version)
            });
        let place = bundle.member.as_ref().map_or(file.path.clone(), |member| {
            format!("{}({member})", file.path)
        });
        for entry in &bundle.entries {
            table.row([
                entry.address.clone(),
                entry.bytes.to_string(),
                format.clone(),
                entry.id.clone(),
                place.clone(),
            ]);
        }
    }
    table
}
