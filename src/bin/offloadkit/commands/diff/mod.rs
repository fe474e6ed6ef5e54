//! `offloadkit diff`: shows how the device code of two builds differs.

mod text;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use offloadkit_tools::diff::{Kind, Report, Threshold, compare};
use offloadkit_tools::targets::TargetList;

use super::{Answer, report_problems};
use crate::table::LongLabels;
use crate::terminal::{counted, json, printable_path, remark};
use crate::{paths, targets};

/// The kernels that are shown without `--all`.
const MOST_KERNELS: usize = 20;

/// Compare two builds' targets, sizes and kernels
#[derive(clap::Args)]
#[command(after_help = "\
For --fail-on, lost and gained are about targets, and size is a target's growth. Removed and added
are about kernels. Spills, occupancy, scratch, lds and registers count only when they get worse.

Examples:
  offloadkit diff old/libmine.so new/libmine.so
  offloadkit diff mine-1.0.whl mine-1.1.whl --target gfx942 --all
  offloadkit diff old/lib new/lib --fail-on lost,spills,occupancy
  offloadkit diff old/lib new/lib --fail-on size --size-threshold 2%")]
pub struct Arguments {
    /// The earlier build: a file, a folder or a Python wheel
    old: PathBuf,
    /// The later one
    new: PathBuf,
    /// The GPUs whose code is compared, or `native`; a bare processor gives all its variants
    #[arg(short, long, value_parser = TargetList::parse)]
    target: Vec<TargetList>,
    /// Exit 1 if there is a change of one of these kinds
    #[arg(long, value_name = "KINDS", value_parser = kind_parser(), value_delimiter = ',')]
    fail_on: Vec<Kind>,
    /// How much a target may grow before that counts for --fail-on size, such as 2% or 64KiB
    #[arg(long, value_name = "GROWTH", default_value = "0", value_parser = parse_threshold)]
    size_threshold: Threshold,
    /// Show every kernel that differs, not only the 20 worst
    #[arg(long)]
    all: bool,
    /// Do not cut names to the terminal's width
    #[arg(long)]
    wide: bool,
    /// Print the whole report as JSON
    #[arg(long)]
    json: bool,
    /// Print the report as Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    patterns: paths::Patterns,
}

fn kind_parser() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::ALL.map(Kind::name)).try_map(|name| {
        let kind = Kind::ALL.into_iter().find(|kind| kind.name() == name);
        kind.ok_or("not a kind of change")
    })
}

fn parse_threshold(text: &str) -> Result<Threshold, String> {
    let Some(number) = text.trim().strip_suffix('%') else {
        return text
            .parse()
            .map(|size: ByteSize| Threshold::Bytes(size.as_u64()));
    };
    let percent = number.trim().parse().ok().filter(|percent| *percent >= 0.0);
    percent
        .map(Threshold::Percent)
        .ok_or_else(|| "expected a share such as 2%".into())
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let targets = targets::resolve(&arguments.target)?;
    let unwanted: BTreeSet<Kind> = arguments.fail_on.iter().copied().collect();
    let old = arguments.patterns.input(&arguments.old)?;
    let new = arguments.patterns.input(&arguments.new)?;
    let report = compare(&old, &new, &targets, &unwanted, arguments.size_threshold)?;

    if arguments.json {
        json(out, &report)?;
    } else if !report.targets.is_empty() {
        let most = if arguments.all {
            usize::MAX
        } else {
            MOST_KERNELS
        };
        if arguments.markdown {
            text::print_markdown(&report, most, out)?;
        } else {
            text::print(&report, most, LongLabels::kept_if(arguments.wide), out)?;
        }
    }
    report_problems(&report.problems, out)?;
    remark_on_verdict(&report, arguments);
    Ok(report.passes)
}

fn remark_on_verdict(report: &Report, arguments: &Arguments) {
    let code = if arguments.target.is_empty() {
        "device code"
    } else {
        "code for the targets chosen"
    };
    for (has_code, path) in [
        (report.old_has_code(), &arguments.old),
        (report.new_has_code(), &arguments.new),
    ] {
        if !has_code {
            remark(format!(
                "offloadkit: {} has no {code}",
                printable_path(path)
            ));
        }
    }
    for (kind, &count) in &report.unjudged {
        let name = kind.name();
        if count == report.compared {
            remark(format!(
                "offloadkit: cannot judge {name}: no kernel has the figure in both builds"
            ));
        } else if count > 0 {
            let kernels = counted(count, "kernel");
            remark(format!(
                "offloadkit: warning: {name} not judged for {kernels} without the figure"
            ));
        }
    }
    if !report.failed_on.is_empty() {
        let names: Vec<&str> = report.failed_on.iter().map(|kind| kind.name()).collect();
        remark(format!("offloadkit: failed on {}", names.join(", ")));
    }
}
