//! `offloadkit extract`: writes entries to files of their own.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use offloadkit_core::format::select::{Address, describe};
use offloadkit_core::text::printable;
use offloadkit_tools::extract::{Selection, extract, extract_one};
use offloadkit_tools::targets::TargetList;

use super::{Answer, report_problems};
use crate::progress::Bar;
use crate::terminal::{counted, printable_path, remark, size};
use crate::{paths, signals, targets};

/// Write each entry that is not empty to a file of its own
#[derive(clap::Args)]
#[command(after_help = "\
Decoding stops at the last byte wanted, and stored hashes are not checked: `verify` does that.

Examples:
  offloadkit extract librocblas.so --target gfx90a -o code
  offloadkit extract kernels.hipfb --entry 0.2 -o code
  offloadkit extract torch.whl/torch/lib/libtorch_hip.so --entry 7.1 -o - > kernels.co")]
pub struct Arguments {
    /// A file, a folder, a Python wheel, or WHEEL/MEMBER
    #[arg(value_name = "PATH")]
    file: PathBuf,
    /// The GPUs whose code is wanted, or `native`; a bare processor gives all its variants
    #[arg(short, long, value_parser = TargetList::parse)]
    target: Vec<TargetList>,
    /// An address from `list --entries`
    #[arg(short, long, value_name = "ADDRESS", value_parser = address, value_delimiter = ',')]
    entry: Vec<Address>,
    /// The folder to write to, which is made if need be; - writes a single entry to stdout
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    patterns: paths::Patterns,
}

pub fn address(text: &str) -> Result<Address, &'static str> {
    Address::parse(text).ok_or("expected an address such as 3.1, as `list --entries` shows")
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let targets = targets::resolve(&arguments.target)?;
    let is_for_stdout = paths::is_standard_stream(&arguments.output);
    if is_for_stdout && io::stdout().is_terminal() {
        return Err(
            "an entry is not written to a terminal; redirect stdout, or give -o a folder".into(),
        );
    }
    signals::clean_up_on_interrupt();
    let input = arguments.patterns.input(&arguments.file)?;
    let selection = Selection {
        targets: &targets,
        addresses: &arguments.entry,
    };
    let report = if is_for_stdout {
        let (report, content) = extract_one(&input, &selection)?;
        out.write_all(&content.unwrap_or_default())?;
        report
    } else {
        extract(&input, &selection, &arguments.output, &Bar::new())?
    };

    if report.files > 0 && !is_for_stdout {
        let files = counted(report.files, "file");
        let folder = printable_path(&arguments.output);
        writeln!(out, "Wrote {files} ({}) to {folder}", size(report.bytes))?;
    }
    report_problems(&report.problems, out)?;
    let complaint = if !report.unmatched.is_empty() {
        format!("nothing for {}", printable(report.unmatched.join(", ")))
    } else if report.files == 0 {
        "nothing to extract".into()
    } else {
        return Ok(true);
    };
    let file = printable_path(&arguments.file);
    let present = describe(&report.present);
    remark(format!("offloadkit: {complaint}; {file} has {present}"));
    Ok(false)
}
