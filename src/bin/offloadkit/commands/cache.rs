//! `offloadkit cache`: shows and clears the stored results of forwarded compiles.

use std::io::{self, Write};

use offloadkit_comgr::cache;
use offloadkit_core::Error;
use offloadkit_core::text::printable;

use super::Answer;
use crate::terminal::{json, size};

/// Show or clear the cache of compiled start-up kernels
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  offloadkit cache --clear

The folder is OFFLOADKIT_CACHE_DIR, or else ~/.cache/offloadkit. AMD_COMGR_CACHE=0 turns the cache off.")]
pub struct Arguments {
    /// Remove every entry
    #[arg(long)]
    clear: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Report {
    folder: String,
    entries: usize,
    bytes: u64,
    max_entries: usize,
    max_bytes: u64,
    removed_entries: usize,
    removed_bytes: u64,
    /// Why compiles would pass this cache by.
    unused_because: Option<String>,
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
    let report = Report {
        folder: folder.to_string_lossy().into_owned(),
        entries: usage.entries,
        bytes: usage.bytes,
        max_entries: cache::MOST_ENTRIES,
        max_bytes: cache::MOST_BYTES,
        removed_entries: removed.entries,
        removed_bytes: removed.bytes,
        unused_because,
    };
    if arguments.json {
        json(out, &report)?;
    } else {
        print(&report, arguments.clear, out)?;
    }
    Ok(true)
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
    if let Some(reason) = &report.unused_because {
        writeln!(out, "Not used: {reason}")?;
    }
    Ok(())
}
