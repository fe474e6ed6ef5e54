//! `offloadkit verify`: finds damaged bundles, and code that is not what its ID says.

use std::io::{self, Write};
use std::path::PathBuf;

use offloadkit_tools::verify::{Verification, verify};

use super::{Answer, report_problems};
use crate::paths;
use crate::progress::Bar;
use crate::terminal::{counted, printable_path};

/// Check every bundle against its size and hash, and every entry against its ID
#[derive(clap::Args)]
#[command(after_help = "Example:\n  offloadkit verify /opt/rocm/lib torch.whl")]
pub struct Arguments {
    /// Files, folders, wheels, conda packages or tar files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    patterns: paths::Patterns,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let report = verify(&arguments.patterns.inputs(&arguments.paths)?, &Bar::new())?;
    for file in &report.files {
        print(file, out)?;
    }
    report_problems(&report.problems, out)?;
    if report.files.is_empty() {
        writeln!(out, "No device code found")?;
    }
    Ok(report.files.iter().all(|file| file.faults.is_empty()))
}

fn print(file: &Verification, out: &mut dyn Write) -> io::Result<()> {
    for fault in &file.faults {
        writeln!(out, "{fault}")?;
    }
    if !file.faults.is_empty() || !file.was_read_whole {
        return Ok(());
    }
    let name = printable_path(&file.path);
    if file.bundles == 0 {
        return writeln!(out, "{name}: no device code");
    }
    let bundles = counted(file.bundles, "bundle");
    let hashed = file.compressed;
    writeln!(out, "{name}: ok, {bundles} ({hashed} with a hash)")
}
