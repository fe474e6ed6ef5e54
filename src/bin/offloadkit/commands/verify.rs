//! `offloadkit verify`: checks every bundle against its stored size and hash.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use offloadkit_tools::verify::{Verification, verify};

use super::Answer;
use crate::paths;
use crate::progress::Bar;
use crate::terminal::{counted, printable_path};

/// Decompress every bundle, and check its stored size and hash
#[derive(clap::Args)]
#[command(after_help = "Example:\n  offloadkit verify hipblaslt/library/*.co")]
pub struct Arguments {
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let bar = Bar::new();
    let mut reports = Vec::new();
    for input in paths::inputs(&arguments.files)? {
        reports.push(verify(&input, &bar)?);
    }
    drop(bar);

    for (file, report) in arguments.files.iter().zip(&reports) {
        print(file, report, out)?;
    }
    Ok(reports.iter().all(|report| report.mismatches.is_empty()))
}

fn print(file: &Path, report: &Verification, out: &mut dyn Write) -> io::Result<()> {
    let name = printable_path(file);
    if report.bundles == 0 {
        writeln!(out, "{name}: no device code")?;
    } else if report.mismatches.is_empty() {
        let bundles = counted(report.bundles, "bundle");
        let hashed = report.compressed;
        writeln!(out, "{name}: ok, {bundles} ({hashed} with a hash)")?;
    }
    for mismatch in &report.mismatches {
        writeln!(out, "{mismatch}")?;
    }
    Ok(())
}
