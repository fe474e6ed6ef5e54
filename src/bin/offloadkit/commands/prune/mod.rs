//! `offloadkit prune`: keeps only some GPUs' code in a file, a folder or a wheel.

pub(super) mod install_report;
mod options;
pub(super) mod summary;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::ArgGroup;
use offloadkit_core::text::printable;
use offloadkit_tools::prune::{Choice, Destination, Report, install, prune};
use offloadkit_tools::targets::TargetList;

use super::Answer;
use crate::progress::Bar;
use crate::terminal::{json, ranges, remark};
use crate::{paths, signals, targets};
pub use options::{Options, with_advice};
use summary::{gain, print_effects, print_kept, print_sizes};

const RESULT: &str = "the result";

/// Shrink a folder, wheel, library, archive or bundle: compress its GPU code, or keep only some
#[derive(clap::Args)]
#[command(
    group = at_least_one_of("job", &["keep", "compress", "max_size"]),
    group = at_least_one_of("destination", &["output", "in_place", "dry_run"]),
    after_help = "\
Examples:
  offloadkit prune /opt/rocm/lib --keep gfx90a --dry-run
  offloadkit prune torch-2.9-py3-none-any.whl --keep gfx1100 -o small/
  offloadkit prune librocblas.so --keep gfx90a,gfx1100 --compress -o small/librocblas.so
  offloadkit prune xgboost-3.2.0-py3-none-any.whl --max-size 100MiB --driver 550 -o small/
  offloadkit prune libcuda_kernels.so --keep sm_86 --best-only -o small/libcuda_kernels.so
  offloadkit prune libmine.a --compress --in-place"
)]
pub struct Arguments {
    /// A file, a folder or a Python wheel
    #[arg(value_name = "PATH")]
    file: PathBuf,
    /// The GPUs to keep code for, or `native`; all that runs on them stays, and so do bundles that
    /// hold only another vendor's code [default: all]
    #[arg(short, long, value_name = "TARGET", value_parser = TargetList::parse)]
    keep: Vec<TargetList>,
    #[command(flatten)]
    options: Options,
    /// The file or folder to write. Missing folders are made
    #[arg(short, long, value_name = "OUT", conflicts_with = "in_place")]
    output: Option<PathBuf>,
    /// Replace the input
    #[arg(long)]
    in_place: bool,
    /// Report the saving, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    patterns: paths::Patterns,
}

fn at_least_one_of(group: &'static str, flags: &[&'static str]) -> ArgGroup {
    ArgGroup::new(group)
        .args(flags)
        .required(true)
        .multiple(true)
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    signals::clean_up_on_interrupt();
    let input = arguments
        .patterns
        .apply_to(paths::whole_input(&arguments.file)?);
    let keep = targets::resolve_for_any_process(&arguments.keep)?;
    let options = &arguments.options;
    if keep.is_empty() && (options.best_only || options.drop_ptx) {
        return Err(
            "--best-only and --drop-ptx need --keep, to know which GPUs must still be served"
                .into(),
        );
    }
    let choice = Choice {
        keep: &keep,
        ..options.choice()
    };
    let destination = match &arguments.output {
        _ if arguments.dry_run => Destination::Nowhere,
        Some(path) => Destination::New(paths::output(path)),
        None => Destination::InPlace,
    };
    if install::is_install(&input) {
        let report = install::prune(&input, &choice, &destination, &Bar::new());
        let report = match report {
            Ok(report) => report,
            Err(refusal) => return options.answer_for(refusal, RESULT),
        };
        install_report::warn(&report);
        if arguments.json {
            json(out, &report)?;
        } else {
            install_report::print(&report, arguments.dry_run, out)?;
        }
        return Ok(true);
    }
    let report = prune(&input, &choice, &destination, &Bar::new());
    let report = match report {
        Ok(report) => report,
        Err(refusal) => return options.answer_for(refusal, RESULT),
    };

    for target in &report.unserved {
        let target = printable(target);
        remark(format!(
            "offloadkit: warning: the file has no code for {target}"
        ));
    }
    warn_of_losses(&arguments.file, &report.losses);
    if arguments.json {
        json(out, &report)?;
        return Ok(true);
    }
    print(&report, out)?;
    if arguments.dry_run {
        writeln!(out, "This was a dry run: nothing was written")?;
    }
    Ok(true)
}

/// Says what replacing `file` did not carry over.
pub fn warn_of_losses(file: &Path, losses: &[String]) {
    for loss in losses {
        let text = printable(format!("{}: {loss}", file.display()));
        remark(format_args!("offloadkit: warning: {text}"));
    }
}

fn print(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    print_kept(&report.kept, &report.left_alone, &report.removed, out)?;
    if !report.emptied.is_empty() {
        writeln!(out, "Emptied: bundles {}", ranges(&report.emptied))?;
    }
    let verdict = if report.unchanged {
        "no gain: the new bundles would be larger, so the old ones stay".into()
    } else {
        gain(report.bytes_before, report.bytes_after)
    };
    print_sizes(report.bytes_before, report.bytes_after, &verdict, out)?;
    print_effects(&report.effects, out)
}
