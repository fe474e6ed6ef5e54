use std::io::Write;
use std::path::PathBuf;

use offloadkit_core::format::select::{Address, describe};
use offloadkit_core::target::TargetId;
use offloadkit_core::text::printable;
use offloadkit_tools::extract::extract;

use super::Answer;
use crate::progress::Bar;
use crate::signals;
use crate::terminal::{counted, remark, size};

/// Write each entry that is not empty to a file of its own
#[derive(clap::Args)]
#[command(after_help = "\
Decoding stops at the last byte wanted, and stored hashes are not checked: `verify` does that.

Examples:
  offloadkit extract librocblas.so --target gfx90a -o code
  offloadkit extract kernels.hipfb --entry 0.2 -o code")]
pub struct Arguments {
    file: PathBuf,
    /// A processor, for all its variants, or a full target ID, for what is compatible with it
    #[arg(short, long, value_parser = TargetId::typed, value_delimiter = ',')]
    target: Vec<TargetId>,
    /// An address from `list --entries`
    #[arg(short, long, value_name = "ADDRESS", value_parser = address, value_delimiter = ',')]
    entry: Vec<Address>,
    /// The folder to write to, which is made if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

fn address(text: &str) -> Result<Address, &'static str> {
    Address::parse(text).ok_or("expected an address such as 3.1, as `list --entries` shows")
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    signals::clean_up_on_interrupt();
    let Arguments {
        file,
        target,
        entry,
        output,
    } = arguments;
    let report = extract(file, target, entry, output, &Bar::new())?;
    if !report.files.is_empty() {
        let folder = printable(output.as_os_str().as_encoded_bytes());
        writeln!(
            out,
            "Wrote {} ({}) to {folder}",
            counted(report.files.len(), "file"),
            size(report.bytes)
        )?;
    }
    let found_all = !report.files.is_empty() && report.unmatched.is_empty();
    if !found_all {
        let wanted = if report.unmatched.is_empty() {
            "to extract".into()
        } else {
            format!("for {}", report.unmatched.join(", "))
        };
        remark(printable(format!(
            "offloadkit: nothing {wanted}; {} has {}",
            file.display(),
            describe(&report.present)
        )));
    }
    Ok(found_all)
}
