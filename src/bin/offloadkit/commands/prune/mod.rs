//! `offloadkit prune`: keeps only some GPUs' code in a file, a folder or a wheel.

mod install_report;
mod summary;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::ArgGroup;
use offloadkit_core::Error;
use offloadkit_core::text::printable;
use offloadkit_tools::prune::{Choice, Destination, Refusal, Report, install, prune};
use offloadkit_tools::targets::TargetList;

use super::Answer;
use crate::comgr_trial::{self, AFFECTED_RELEASE, Trial};
use crate::progress::Bar;
use crate::terminal::{json, ranges, remark};
use crate::{paths, signals, targets};
use summary::{gain, print_kept, print_sizes};

const HIGHEST_ZSTD_LEVEL: i64 = 22;

/// Keep only some GPUs' code in a folder, wheel, library, executable, archive, object or bundle
#[derive(clap::Args)]
#[command(
    group = at_least_one_of("job", &["keep", "compress"]),
    group = at_least_one_of("destination", &["output", "in_place", "dry_run"]),
    after_help = "\
Examples:
  offloadkit prune /opt/rocm/lib --keep gfx90a --dry-run
  offloadkit prune torch-2.9-py3-none-any.whl --keep gfx1100 -o small/
  offloadkit prune librocblas.so --keep gfx90a,gfx1100 --compress -o small/librocblas.so
  offloadkit prune libcuda_kernels.so --keep sm_86 -o small/libcuda_kernels.so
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
    /// Compress the bundles, which then need HIP 6.2 or later. Compressed ones stay so in any case.
    /// In a Tensile folder, bare code files are too. NVIDIA's fatbins are not affected
    #[arg(long)]
    compress: bool,
    /// The result is for another machine, or for `offloadkit run`, so do not try the COMGR here
    #[arg(long)]
    for_other_comgr: bool,
    /// zstd's level. If given, compressed bundles are compressed again [default: 3]
    #[arg(long)]
    #[arg(value_parser = clap::value_parser!(i32).range(1..=HIGHEST_ZSTD_LEVEL))]
    level: Option<i32>,
    /// The file or folder to write. Missing folders are made
    #[arg(short, long, value_name = "OUT", conflicts_with = "in_place")]
    output: Option<PathBuf>,
    /// Replace the input
    #[arg(long)]
    in_place: bool,
    /// Report the saving, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on even if a bundle, or every fatbin, is left with no code; those kernels will then fail
    /// to launch
    #[arg(long)]
    allow_empty: bool,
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
    let check_comgr = |library: Option<&Path>| {
        if arguments.for_other_comgr {
            return Ok(());
        }
        check_comgr(library)
    };
    let choice = Choice {
        keep: &keep,
        compress: arguments.compress,
        level: arguments.level,
        allows_empty: arguments.allow_empty,
        check_comgr: &check_comgr,
    };
    let destination = match &arguments.output {
        _ if arguments.dry_run => Destination::Nowhere,
        Some(path) => Destination::New(paths::output(path)),
        None => Destination::InPlace,
    };
    if install::is_install(&input) {
        let report = install::prune(&input, &choice, &destination, &Bar::new());
        let report = report.map_err(with_advice)?;
        install_report::warn(&report);
        if arguments.json {
            json(out, &report)?;
        } else {
            install_report::print(&report, arguments.dry_run, out)?;
        }
        return Ok(true);
    }
    let report = prune(&input, &choice, &destination, &Bar::new()).map_err(with_advice)?;

    for target in &report.unserved {
        let target = printable(target);
        remark(format!(
            "offloadkit: warning: the file has no code for {target}"
        ));
    }
    if report.fatbins > 0 && (arguments.compress || arguments.level.is_some()) {
        remark("offloadkit: warning: --compress and --level do not apply to NVIDIA's fatbins");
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

/// Fails if the COMGR that would read newly compressed bundles would mix them up.
fn check_comgr(library: Option<&Path>) -> Result<(), Error> {
    match comgr_trial::run(library) {
        Trial::Passed => Ok(()),
        Trial::Confused(path) => Err(Error::unsupported(format_args!(
            "{path} gives one compressed bundle another's code, as {AFFECTED_RELEASE} does, so nothing was \
             written. Leave out --compress, or use COMGR 7.2 or later. If the result is for another \
             machine, or for programs under `offloadkit run`, add --for-other-comgr"
        ))),
        Trial::NotRun(reason) => {
            remark(format_args!(
                "offloadkit: warning: {AFFECTED_RELEASE} mixes up compressed bundles, and no COMGR could be \
                 tried here: {reason}"
            ));
            Ok(())
        }
    }
}

/// Says what replacing `file` did not carry over.
pub fn warn_of_losses(file: &Path, losses: &[String]) {
    for loss in losses {
        let text = printable(format!("{}: {loss}", file.display()));
        remark(format_args!("offloadkit: warning: {text}"));
    }
}

/// Names the flag that overrides a refusal.
pub fn with_advice(refusal: Refusal) -> String {
    match refusal {
        Refusal::OutputIsInput(error) => format!("{error}; use --in-place to replace it"),
        Refusal::WouldEmpty(error) => format!("{error}. Use --allow-empty to go on regardless"),
        Refusal::Failed(error) => error.to_string(),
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
    print_sizes(report.bytes_before, report.bytes_after, &verdict, out)
}
