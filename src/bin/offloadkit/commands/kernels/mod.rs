//! `offloadkit kernels`: shows what each kernel takes of the GPU.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use offloadkit_core::format::select::describe;
use offloadkit_core::{Error, Result};
use offloadkit_tools::kernels::{
    AmdResources, Baseline, Kernel, NvidiaResources, Order, Query, Regression, Report, Resources,
    Spills, survey,
};
use offloadkit_tools::targets::TargetList;

use super::{Answer, report_problems};
use crate::table::{LongLabels, Table};
use crate::terminal::{counted, json, remark};
use crate::{paths, targets};

/// What a table has for a figure that was not recorded.
const ABSENT: &str = "-";

/// Show each kernel's registers, spills and memory
#[derive(clap::Args)]
#[command(after_help = "\
For AMD, SPILLS is vector/scalar registers. For NVIDIA, it is the instructions that spill or reload,
or - if the compiler did not record them. LDS, SCRATCH, SHARED and STACK are in bytes.

Examples:
  offloadkit kernels librocblas.so --target gfx90a --spilling --sort spills
  offloadkit kernels libmine.so --target sm_89 --sort registers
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
    /// Names sort upwards, and numbers downwards; the last three are NVIDIA's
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
    Registers,
    Shared,
    Stack,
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
            "offloadkit: no compiled kernels found; the input has {present}"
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
            let kernels = counted(report.judged_count, "kernel");
            writeln!(out, "No new or larger spills in {kernels}")
        }
        Some(regressions) => regression_table(regressions).print(out, long_names),
        None if report.kernels.is_empty() => {
            let kernels = counted(report.unfiltered_count, "kernel");
            remark(format!("offloadkit: none of {kernels} matches"));
            Ok(())
        }
        None => print_kernels(&report.kernels, long_names, out),
    }
}

/// Prints a table for each vendor that has kernels, since their figures differ.
fn print_kernels(
    kernels: &[Kernel],
    long_names: LongLabels,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut amd_table = None;
    let mut nvidia_table = None;
    for kernel in kernels {
        let (table, titles, mut cells) = match &kernel.resources {
            Resources::Amd(amd) => (&mut amd_table, AMD_TITLES, amd_cells(amd)),
            Resources::Nvidia(nvidia) => (&mut nvidia_table, NVIDIA_TITLES, nvidia_cells(nvidia)),
        };
        let name = &kernel.demangled_name;
        // Every kernel returns void, so that says nothing.
        let short_name = name.strip_prefix("void ").unwrap_or(name);
        cells.extend([kernel.target.clone(), short_name.into()]);
        let table = table.get_or_insert_with(|| Table::new(titles, &["TARGET", "KERNEL"]));
        table.row(cells);
    }
    for (index, table) in amd_table.iter().chain(&nvidia_table).enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        table.print(out, long_names)?;
    }
    Ok(())
}

const AMD_TITLES: &[&str] = &["VGPR", "AGPR", "SGPR", "SPILLS", "LDS", "SCRATCH", "WAVE"];

fn amd_cells(amd: &AmdResources) -> Vec<String> {
    vec![
        amd.vgprs.to_string(),
        amd.agprs.to_string(),
        amd.sgprs.to_string(),
        spills_cell(Spills::Registers(amd.spills)),
        amd.lds_bytes.to_string(),
        amd.scratch_bytes.to_string(),
        amd.wavefront_size.to_string(),
    ]
}

const NVIDIA_TITLES: &[&str] = &["REGISTERS", "SPILLS", "SHARED", "STACK"];

fn nvidia_cells(nvidia: &NvidiaResources) -> Vec<String> {
    vec![
        cell_or(nvidia.registers, ABSENT),
        cell_or(nvidia.spill_instructions, ABSENT),
        nvidia.shared_bytes.to_string(),
        cell_or(nvidia.stack_bytes, "unknown"),
    ]
}

fn cell_or(figure: Option<u64>, otherwise: &str) -> String {
    figure.map_or_else(|| otherwise.into(), |figure| figure.to_string())
}

fn spills_cell(spills: Spills) -> String {
    match spills {
        Spills::Registers(spilled) => format!("{}/{}", spilled.vgpr_spills, spilled.sgpr_spills),
        Spills::Instructions { spill_instructions } => spill_instructions.to_string(),
    }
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
