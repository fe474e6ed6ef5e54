//! `offloadkit kernels`: shows what each kernel takes of the GPU.

mod details;
mod tables;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use offloadkit_core::format::select::describe;
use offloadkit_core::{Error, Result};
use offloadkit_tools::kernels::{Baseline, Kernel, Order, Query, Report, survey};
use offloadkit_tools::targets::TargetList;

use super::{Answer, report_problems};
use crate::table::LongLabels;
use crate::terminal::{counted, json, remark};
use crate::{paths, targets};
use tables::Places;

/// Show each kernel's registers, spills, memory and occupancy
#[derive(clap::Args)]
#[command(after_help = "\
For AMD, SPILLS is vector/scalar registers. For NVIDIA, it is the instructions that spill or reload,
or - if the compiler did not record them. LDS, SCRATCH, SHARED and STACK are in bytes, and a + after
SCRATCH marks a dynamic stack. OCCUPANCY is waves per SIMD, out of the processor's most.

Examples:
  offloadkit kernels librocblas.so --target gfx90a --spilling --sort spills
  offloadkit kernels libmine.so --target sm_89 --sort registers
  offloadkit kernels libmine.so --name gemm --details
  offloadkit kernels libmine.so --json > baseline.json
  offloadkit kernels libmine.so --baseline baseline.json")]
pub struct Arguments {
    /// Files, folders, wheels, conda packages or tar files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The GPUs whose code is wanted, or `native`; a bare processor gives all its variants
    #[arg(short, long, value_parser = TargetList::parse)]
    target: Vec<TargetList>,
    /// Only kernels whose mangled or demangled name contains this
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// Only kernels that spill registers
    #[arg(long)]
    spilling: bool,
    /// Names and occupancy sort upwards, and other numbers downwards; the last three are NVIDIA's
    #[arg(long, value_name = "KEY", default_value = "name")]
    sort: SortKey,
    /// Earlier output of --json: show the new and larger spills, and exit 1 if there are any
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Print all that is known of each kernel, with its arguments
    #[arg(long, conflicts_with = "baseline")]
    details: bool,
    /// Do not cut names to the terminal's width
    #[arg(long)]
    wide: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    patterns: paths::Patterns,
}

/// The values of `--sort`.
#[derive(Clone, Copy, clap::ValueEnum)]
enum SortKey {
    Name,
    #[value(alias = "code_bytes", alias = "code-bytes", alias = "code")]
    Size,
    Vgprs,
    Sgprs,
    Spills,
    Lds,
    Scratch,
    Occupancy,
    Registers,
    Shared,
    Stack,
}

impl From<SortKey> for Order {
    fn from(key: SortKey) -> Self {
        match key {
            SortKey::Name => Self::Name,
            SortKey::Size => Self::Size,
            SortKey::Vgprs => Self::Vgprs,
            SortKey::Sgprs => Self::Sgprs,
            SortKey::Spills => Self::Spills,
            SortKey::Lds => Self::Lds,
            SortKey::Scratch => Self::Scratch,
            SortKey::Occupancy => Self::Occupancy,
            SortKey::Registers => Self::Registers,
            SortKey::Shared => Self::Shared,
            SortKey::Stack => Self::Stack,
        }
    }
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let targets = targets::resolve(&arguments.target)?;
    let baseline = match &arguments.baseline {
        Some(path) => Some(read_baseline(path)?),
        None => None,
    };
    let query = Query {
        targets: &targets,
        name: arguments.name.as_deref(),
        only_spilling: arguments.spilling,
        with_arguments: arguments.details,
        order: arguments.sort.into(),
        baseline: baseline.as_ref(),
    };
    let report = survey(&arguments.patterns.inputs(&arguments.files)?, &query)?;

    if arguments.json {
        json(out, &report)?;
    }
    if report.unfiltered_count == 0 {
        report_problems(&report.problems, out)?;
        let present = describe(&report.present_targets);
        remark(format!(
            "offloadkit: no compiled kernels found; the input has {present}"
        ));
        return Ok(false);
    }
    if !arguments.json {
        print(&report, arguments, out)?;
    }
    report_problems(&report.problems, out)?;
    if report.unjudged_count > 0 {
        remark_on_unjudged(&report);
    }
    if report.compared == Some(0) {
        remark(
            "offloadkit: nothing was compared: the baseline has figures for none of the kernels chosen",
        );
        return Ok(false);
    }
    Ok(match &report.regressions {
        Some(regressions) => regressions.is_empty(),
        None => !report.kernels.is_empty(),
    })
}

/// Says how many kernels `--spilling` or `--baseline` could say nothing about.
fn remark_on_unjudged(report: &Report) {
    let kernels = counted(report.unjudged_count, "NVIDIA kernel");
    let lack = match report.compared {
        Some(_) => "no spill figures, here or in the baseline",
        None => "no spill figures",
    };
    remark(format!(
        "offloadkit: warning: passed over {kernels} with {lack}; CUDA records them from 12.9 on"
    ));
}

fn read_baseline(path: &Path) -> Result<Baseline> {
    let json = paths::whole_input(path)?.read()?;
    Baseline::from_json(&json).map_err(|error| {
        let cause = format!("not the UTF-8 output of `kernels --json`: {error}");
        Error::invalid_argument(cause)
            .caused_by(error)
            .in_file(path)
    })
}

fn print(report: &Report, arguments: &Arguments, out: &mut dyn Write) -> io::Result<()> {
    let long_names = LongLabels::kept_if(arguments.wide);
    match report.regressions.as_deref() {
        Some([]) if report.compared == Some(0) || !report.problems.errors.is_empty() => Ok(()),
        Some([]) => {
            let kernels = counted(report.judged_count, "kernel");
            writeln!(out, "No new or larger spills in {kernels}")
        }
        Some(regressions) => tables::of_regressions(regressions).print(out, long_names),
        None if report.kernels.is_empty() => {
            let kernels = counted(report.unfiltered_count, "kernel");
            remark(format!("offloadkit: none of {kernels} matches"));
            Ok(())
        }
        None if arguments.details => details::print(&report.kernels, out),
        None => {
            let places = places_for(&arguments.files, &report.kernels);
            let shows_size = matches!(arguments.sort, SortKey::Size);
            tables::print(&report.kernels, places, shows_size, long_names, out)
        }
    }
}

/// Rows say where they are from, unless that can only be the one file that was named.
fn places_for(inputs: &[PathBuf], kernels: &[Kernel]) -> Places {
    let [input] = inputs else {
        return Places::Shown;
    };
    let name = input.to_string_lossy();
    if kernels.iter().all(|kernel| kernel.file == name) {
        Places::Hidden
    } else {
        Places::Shown
    }
}
