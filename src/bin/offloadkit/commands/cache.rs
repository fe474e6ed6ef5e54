//! `offloadkit cache`: shows and clears the stored results of forwarded compiles.

use std::io::{self, Write};

use offloadkit_comgr::cache::{self, ServedGpu};
use offloadkit_core::Error;
use offloadkit_core::text::printable;
use offloadkit_tools::targets::TargetList;
use schemars::JsonSchema;
use serde::Serialize;

use super::Answer;
use crate::targets;
use crate::terminal::{json, size};

/// Show or clear the cache of compiled start-up kernels
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  offloadkit cache --require gfx942,gfx950
  offloadkit cache --clear

The folder is OFFLOADKIT_CACHE_DIR, or else ~/.cache/offloadkit. AMD_COMGR_CACHE=0 turns the cache off.")]
pub struct Arguments {
    /// Remove every entry
    #[arg(long)]
    clear: bool,
    /// Exit with 1 unless HIP could start on these GPUs from the cache alone
    #[arg(long, value_name = "GPUS", value_parser = TargetList::parse, conflicts_with = "clear")]
    require: Vec<TargetList>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    folder: String,
    entries: usize,
    bytes: u64,
    max_entries: usize,
    max_bytes: u64,
    removed_entries: usize,
    removed_bytes: u64,
    /// Why compiles would pass this cache by.
    unused_because: Option<String>,
    /// Those on which HIP could start with no compiler.
    gpus: Vec<Gpu>,
    /// Those that were required, and are not among them.
    missing_gpus: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Gpu {
    target: String,
    hip: Option<String>,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let folder = cache::location().ok_or("there is no home folder: set OFFLOADKIT_CACHE_DIR")?;
    let mut removed = cache::Usage::default();
    if arguments.clear {
        removed = cache::clear(&folder).map_err(|error| Error::from(error).in_file(&folder))?;
    }
    let (usage, unused_because) = match cache::usage(&folder) {
        Ok(usage) => (
            usage,
            cache::turned_off_by().map(|variable| format!("{variable} turns it off")),
        ),
        Err(error) => (cache::Usage::default(), Some(error.to_string())),
    };
    // A folder that is not used serves none, and has just given its reason.
    let gpus = cache::served_gpus(&folder).unwrap_or_default();
    let mut missing_gpus = targets::resolve(&arguments.require)?;
    missing_gpus.retain(|required| !gpus.iter().any(|gpu| gpu.is(required)));
    let to_report = |ServedGpu { target, hip }| Gpu { target, hip };

    let report = Report {
        folder: folder.to_string_lossy().into_owned(),
        entries: usage.entries,
        bytes: usage.bytes,
        max_entries: cache::MOST_ENTRIES,
        max_bytes: cache::MOST_BYTES,
        removed_entries: removed.entries,
        removed_bytes: removed.bytes,
        unused_because,
        gpus: gpus.into_iter().map(to_report).collect(),
        missing_gpus: missing_gpus.iter().map(ToString::to_string).collect(),
    };
    if arguments.json {
        json(out, &report)?;
    } else {
        print(&report, arguments.clear, out)?;
    }
    Ok(report.missing_gpus.is_empty())
}

fn print(report: &Report, was_cleared: bool, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "Folder:   {}", printable(&report.folder))?;
    if was_cleared {
        writeln!(
            out,
            "Removed:  {} ({})",
            report.removed_entries,
            size(report.removed_bytes)
        )?;
    }
    writeln!(
        out,
        "Entries:  {} of at most {}",
        report.entries, report.max_entries
    )?;
    writeln!(
        out,
        "Size:     {} of at most {}",
        size(report.bytes),
        size(report.max_bytes)
    )?;
    for gpu in &report.gpus {
        let hip = gpu.hip.as_ref().map(|name| format!(", under {name}"));
        let line = printable(gpu.target.clone() + &hip.unwrap_or_default());
        writeln!(out, "Starts:   {line}")?;
    }
    for target in &report.missing_gpus {
        writeln!(
            out,
            "Missing:  {target}; run a HIP program on that GPU to add it"
        )?;
    }
    if let Some(reason) = &report.unused_because {
        writeln!(out, "Not used: {reason}")?;
    }
    Ok(())
}
