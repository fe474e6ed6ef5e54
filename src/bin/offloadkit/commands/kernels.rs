//! `offloadkit kernels`: shows what each kernel takes of the GPU.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use offloadkit_core::format::select::describe;
use offloadkit_core::{Error, Result};
use offloadkit_tools::kernels::{
    Baseline, Kernel, Order, Query, Regression, Report, Spills, survey,
};
use offloadkit_tools::targets::TargetList;

use super::{Answer, report_problems};
use crate::table::{LongLabels, Table};
use crate::terminal::{counted, json, remark};
use crate::{paths, targets};

/// Show each kernel's registers, spills, LDS and scratch memory
#[derive(clap::Args)]
#[command(after_help = "\
SPILLS is vector/scalar registers. LDS and SCRATCH are in bytes.

Examples:
  offloadkit kernels librocblas.so --target gfx90a --spilling --sort spills
  offloadkit kernels libmine.so --json > baseline.json
  offloadkit kernels libmine.so --baseline baseline.json")]
pub struct Arguments {
    /// Files, folders or Python wheels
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
    /// Names sort upwards, and numbers downwards
    #[arg(long, value_name = "KEY", default_value = "name")]
    sort: SortKey,
    /// Earlier output of --json: show the new and larger spills, and exit 1 if there are any
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Do not cut names to the terminal's width
    #[arg(long)]
    wide: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

/// The values of `--sort`.
#[derive(Clone, Copy, clap::ValueEnum)]
enum SortKey {
    Name,
    Vgprs,
    Sgprs,
    Spills,
    Lds,
    Scratch,
}

impl From<SortKey> for Order {
    fn from(key: SortKey) -> Self {
        match key {
            SortKey::Name => Self::Name,
            SortKey::Vgprs => Self::Vgprs,
            SortKey::Sgprs => Self::Sgprs,
            SortKey::Spills => Self::Spills,
            SortKey::Lds => Self::Lds,
            SortKey::Scratch => Self::Scratch,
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
        order: arguments.sort.into(),
        baseline: baseline.as_ref(),
    };
    let report = survey(&paths::inputs(&arguments.files)?, &query)?;

    if arguments.json {
        json(out, &report)?;
    }
    if report.unfiltered_count == 0 {
        report_problems(&report.problems, out)?;
        let present = describe(&report.present_targets);
        remark(format!(
            "offloadkit: no AMDGPU kernels found; the input has {present}"
        ));
        return Ok(false);
    }
    if !arguments.json {
        let long_names = if arguments.wide {
            LongLabels::Keep
        } else {
            LongLabels::Cut
        };
        print(&report, long_names, out)?;
    }
    report_problems(&report.problems, out)?;
    if report.compared == Some(0) {
        remark("offloadkit: nothing was compared: the baseline has none of the kernels chosen");
        return Ok(false);
    }
    Ok(match &report.regressions {
        Some(regressions) => regressions.is_empty(),
        None => !report.kernels.is_empty(),
    })
}

fn read_baseline(path: &Path) -> Result<Baseline> {
    let json = paths::input(path)?.read()?;
    Baseline::from_json(&json).map_err(|error| {
        let cause = format!("not the UTF-8 output of `kernels --json`: {error}");
        Error::invalid_argument(cause)
            .caused_by(error)
            .in_file(path)
    })
}

fn print(report: &Report, long_names: LongLabels, out: &mut dyn Write) -> io::Result<()> {
    match report.regressions.as_deref() {
        Some([]) if report.compared == Some(0) || !report.problems.errors.is_empty() => Ok(()),
        Some([]) => {
            let kernels = counted(
                report.kernels.len().max(report.compared.unwrap_or(0)),
                "kernel",
            );
            writeln!(out, "No new or larger spills in {kernels}")
        }
        Some(regressions) => regression_table(regressions).print(out, long_names),
        None if report.kernels.is_empty() => {
            let kernels = counted(report.unfiltered_count, "kernel");
            remark(format!("offloadkit: none of {kernels} matches"));
            Ok(())
        }
        None => kernel_table(&report.kernels).print(out, long_names),
    }
}

fn spills_cell(spills: Spills) -> String {
    format!("{}/{}", spills.vgpr_spills, spills.sgpr_spills)
}

fn kernel_table(kernels: &[Kernel]) -> Table {
    let numbers = ["VGPR", "AGPR", "SGPR", "SPILLS", "LDS", "SCRATCH", "WAVE"];
    let mut table = Table::new(&numbers, &["TARGET", "KERNEL"]);
    for kernel in kernels {
        let name = &kernel.demangled_name;
        // Every kernel returns void, so that says nothing.
        let short_name = name.strip_prefix("void ").unwrap_or(name);
        table.row([
            kernel.vgprs.to_string(),
            kernel.agprs.to_string(),
            kernel.sgprs.to_string(),
            spills_cell(kernel.spills),
            kernel.lds_bytes.to_string(),
            kernel.scratch_bytes.to_string(),
            kernel.wavefront_size.to_string(),
            kernel.target.clone(),
            short_name.into(),
        ]);
    }
    table
}

fn regression_table(regressions: &[Regression]) -> Table {
    let mut table = Table::new(&["SPILLS BEFORE", "NOW"], &["TARGET", "KERNEL"]);
    for regression in regressions {
        table.row([
            regression.before.map_or("new".into(), spills_cell),
            spills_cell(regression.after),
            regression.target.clone(),
            regression.demangled_name.clone(),
        ]);
    }
    table
}
