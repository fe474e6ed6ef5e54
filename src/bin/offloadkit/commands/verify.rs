use std::io::Write;
use std::path::PathBuf;

use offloadkit_core::text::printable;
use offloadkit_tools::verify::verify;

use super::Answer;
use crate::progress::Bar;
use crate::terminal::counted;

/// Decompress every bundle, and check its stored size and hash
#[derive(clap::Args)]
#[command(after_help = "Example:\n  offloadkit verify hipblaslt/library/*.co")]
pub struct Arguments {
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let bar = Bar::new();
    let reports: Vec<_> = arguments
        .files
        .iter()
        .map(|file| verify(file, &bar))
        .collect::<Result<_, _>>()?;
    drop(bar);
    for (file, report) in arguments.files.iter().zip(&reports) {
        let name = printable(file.as_os_str().as_encoded_bytes());
        match &report.mismatches[..] {
            [] if report.bundles == 0 => writeln!(out, "{name}: no device code")?,
            [] => writeln!(
                out,
                "{name}: ok, {} ({} with a hash)",
                counted(report.bundles, "bundle"),
                report.compressed
            )?,
            mismatches => mismatches
                .iter()
                .try_for_each(|mismatch| writeln!(out, "{mismatch}"))?,
        }
    }
    Ok(reports.iter().all(|report| report.mismatches.is_empty()))
}
