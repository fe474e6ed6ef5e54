use std::io::Write;
use std::path::PathBuf;

use offloadkit_core::format::select::describe;
use offloadkit_core::target::TargetId;
use offloadkit_tools::kernels::{Kernel, Order, Query, Regression, Spills, survey};

use super::Answer;
use crate::table::Table;
use crate::terminal::{counted, json, remark};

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
    /// A processor, for all its variants, or a full target ID, for what is compatible with it
    #[arg(short, long, value_parser = TargetId::typed, value_delimiter = ',')]
    target: Vec<TargetId>,
    /// Only kernels whose mangled or demangled name contains this
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// Only kernels that spill registers
    #[arg(long)]
    spilling: bool,
    /// Names sort upwards, and numbers downwards
    #[arg(long, value_name = "KEY", default_value = "name")]
    sort: Order,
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

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let query = Query {
        targets: &arguments.target,
        name: arguments.name.as_deref(),
        only_spilling: arguments.spilling,
        order: arguments.sort,
        baseline: arguments.baseline.as_deref(),
    };
    let report = survey(&arguments.files, &query)?;
    let (targets, unfiltered) = &report.present;
    match report.regressions.as_deref() {
        _ if arguments.json => json(out, &report)?,
        _ if *unfiltered == 0 => {}
        Some([]) => writeln!(
            out,
            "No new or larger spills in {}",
            counted(report.kernels.len(), "kernel")
        )?,
        Some(regressions) => regression_table(regressions).print(out, !arguments.wide)?,
        None if report.kernels.is_empty() => remark(format_args!(
            "offloadkit: none of {} matches",
            counted(*unfiltered, "kernel")
        )),
        None => kernel_table(&report.kernels).print(out, !arguments.wide)?,
    }
    if *unfiltered == 0 {
        remark(format_args!(
            "offloadkit: no AMDGPU kernels found; the input has {}",
            describe(targets)
        ));
    }
    Ok(*unfiltered > 0
        && report
            .regressions
            .map_or(!report.kernels.is_empty(), |regressions| {
                regressions.is_empty()
            }))
}

fn spills(spills: Spills) -> String {
    format!("{}/{}", spills.vgpr_spills, spills.sgpr_spills)
}

fn kernel_table(kernels: &[Kernel]) -> Table {
    let mut table = Table::new(
        &["VGPR", "AGPR", "SGPR", "SPILLS", "LDS", "SCRATCH", "WAVE"],
        &["TARGET", "KERNEL"],
    );
    for it in kernels {
        let [registers, rest] = [
            [it.vgprs, it.agprs, it.sgprs],
            [it.lds_bytes, it.scratch_bytes, it.wavefront_size],
        ]
        .map(|numbers| numbers.map(|n| n.to_string()));
        // Every kernel returns void, so that says nothing.
        let name = it
            .demangled_name
            .strip_prefix("void ")
            .unwrap_or(&it.demangled_name);
        table.row(
            registers
                .into_iter()
                .chain([spills(it.spills)])
                .chain(rest)
                .chain([it.target.clone(), name.into()]),
        );
    }
    table
}

fn regression_table(regressions: &[Regression]) -> Table {
    let mut table = Table::new(&["SPILLS BEFORE", "NOW"], &["TARGET", "KERNEL"]);
    for it in regressions {
        table.row([
            it.before.map_or("new".into(), spills),
            spills(it.after),
            it.target.clone(),
            it.demangled_name.clone(),
        ]);
    }
    table
}
