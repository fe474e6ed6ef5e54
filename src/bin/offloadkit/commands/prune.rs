use std::io::{self, Write};
use std::path::PathBuf;

use offloadkit_core::format::ccob;
use offloadkit_core::format::select::describe;
use offloadkit_core::target::TargetId;
use offloadkit_core::text::printable;
use offloadkit_tools::prune::{Choice, Destination, Report, prune};

use super::Answer;
use crate::progress::Bar;
use crate::signals;
use crate::terminal::{json, ranges, remark, size};

/// Keep only some GPUs' code in a library, executable, archive, object or bundle
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("job").args(["keep", "compress"]).required(true).multiple(true),
    group = clap::ArgGroup::new("destination").args(["output", "in_place", "dry_run"]).required(true).multiple(true),
    after_help = "\
Examples:
  offloadkit prune librocblas.so --keep gfx90a --dry-run
  offloadkit prune librocblas.so --keep gfx90a,gfx1100 --compress -o small/librocblas.so
  offloadkit prune libmine.a --compress --in-place"
)]
pub struct Arguments {
    file: PathBuf,
    /// The GPUs to keep code for; their generic targets and SPIR-V stay too [default: all]
    #[arg(short, long, value_name = "TARGET", value_parser = TargetId::typed, value_delimiter = ',')]
    keep: Vec<TargetId>,
    /// Compress the bundles, which then need HIP 6.2 or later. Compressed ones stay so in any case
    #[arg(long)]
    compress: bool,
    /// zstd's level
    #[arg(long, default_value_t = ccob::DEFAULT_LEVEL, value_parser = clap::value_parser!(i32).range(1..=22))]
    level: i32,
    /// The file to write
    #[arg(short, long, value_name = "OUT", conflicts_with = "in_place")]
    output: Option<PathBuf>,
    /// Replace the input
    #[arg(long)]
    in_place: bool,
    /// Report the saving, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on even if a bundle is left with no device code; its kernels will then fail to launch
    #[arg(long)]
    allow_empty: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    signals::clean_up_on_interrupt();
    let choice = Choice {
        keep: &arguments.keep,
        compress: arguments.compress,
        level: arguments.level,
        allows_empty: arguments.allow_empty,
    };
    let destination = match &arguments.output {
        _ if arguments.dry_run => Destination::Nowhere,
        Some(path) => Destination::File(path),
        None => Destination::InPlace,
    };
    let report = prune(&arguments.file, &choice, destination, &Bar::new())?;
    for target in &report.unserved {
        remark(format_args!(
            "offloadkit: warning: the file has no code for {}",
            printable(target)
        ));
    }
    if arguments.json {
        json(out, &report)
    } else {
        print(&report, arguments.dry_run, out)
    }?;
    Ok(true)
}

fn print(report: &Report, is_dry_run: bool, out: &mut dyn Write) -> io::Result<()> {
    let (before, after) = (report.bytes_before, report.bytes_after);
    writeln!(out, "Kept:    {}", describe(&report.kept))?;
    if !report.removed.is_empty() {
        writeln!(out, "Removed: {}", describe(&report.removed))?;
    }
    if !report.emptied.is_empty() {
        writeln!(out, "Emptied: bundles {}", ranges(&report.emptied))?;
    }
    let gain = match before.saturating_sub(after) {
        _ if report.unchanged => {
            "no gain: the new bundles would be larger, so the old ones stay".into()
        }
        0 => "no gain".into(),
        saved => format!(
            "saves {}, {:.1}%",
            size(saved),
            100.0 * saved as f64 / before as f64
        ),
    };
    writeln!(
        out,
        "Before:  {} ({before} bytes)\nAfter:   {} ({after} bytes); {gain}",
        size(before),
        size(after)
    )?;
    if is_dry_run {
        writeln!(out, "This was a dry run: nothing was written")
    } else {
        Ok(())
    }
}
