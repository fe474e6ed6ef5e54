//! `offloadkit replace`: puts other code in one entry of a file.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::ArgGroup;
use offloadkit_core::format::select::Address;
use offloadkit_core::text::printable;
use offloadkit_tools::prune::Destination;
use offloadkit_tools::replace::{Report, Request, replace};

use super::Answer;
use super::extract::address;
use super::prune::{warn_of_losses, with_advice};
use crate::terminal::{counted, json, remark, size};
use crate::{paths, signals};

/// Put other code in one entry of a library, archive, object or bundle, also in a folder or a wheel
#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("destination").args(["output", "in_place"]).required(true),
    after_help = "\
Examples:
  offloadkit replace libmine.so --entry 0.2 --with patched.co -o new/libmine.so
  offloadkit replace kernels.fatbin --entry 0.1 --with tuned.cubin --in-place
  offloadkit replace mine-1.0-py3-none-any.whl --file libmine.so --entry 0.2 --with patched.co -o new/"
)]
pub struct Arguments {
    /// A file, a folder or a Python wheel
    path: PathBuf,
    /// In a folder or a wheel, the end of that file's path [default: the only one with device code]
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// An address from `list --entries`
    #[arg(short, long, value_name = "ADDRESS", value_parser = address)]
    entry: Address,
    /// The new code, or `-` for standard input. It must run on every GPU that the entry is for
    #[arg(short, long, value_name = "CODE")]
    with: PathBuf,
    /// The file to write. Missing folders are made
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace the input
    #[arg(long)]
    in_place: bool,
    /// Change a signed DLL, which removes its signature
    #[arg(long)]
    drop_signature: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    signals::clean_up_on_interrupt();
    let input = paths::whole_input(&arguments.path)?;
    let code = paths::whole_input(&arguments.with)?;
    let destination = match &arguments.output {
        Some(path) => Destination::New(paths::output(path)),
        None => Destination::InPlace,
    };
    let request = Request {
        address: arguments.entry,
        code: &code,
        drops_signature: arguments.drop_signature,
    };
    // Reports name a member by the path of its wheel or folder too.
    let member = arguments
        .file
        .as_ref()
        .map(|file| file.strip_prefix(&arguments.path).unwrap_or(file));
    let report = replace(&input, member, &request, &destination).map_err(with_advice)?;

    if let Some(first) = report.lost_kernels.first() {
        let kernels = counted(report.lost_kernels.len(), "kernel");
        remark(format_args!(
            "offloadkit: warning: the new code lacks {kernels} of the old, starting with {first}"
        ));
    }
    warn_of_losses(&arguments.path, &report.losses);
    if arguments.json {
        json(out, &report)?;
    } else {
        print(&report, out)?;
    }
    Ok(true)
}

fn print(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let change = |before, after| format!("{} before, {} after", size(before), size(after));
    let target = printable(&report.target);
    writeln!(out, "Replaced entry {}, for {target}", report.address)?;
    let code = change(report.entry_bytes_before, report.entry_bytes_after);
    writeln!(out, "Code:  {code}")?;
    let file = change(report.bytes_before, report.bytes_after);
    writeln!(out, "File:  {file}")
}
