//! The tables of `offloadkit kernels`.

use std::io::{self, Write};

use offloadkit_tools::kernels::{
    AmdResources, Kernel, NvidiaResources, Occupancy, Regression, Resources, Spills,
};

use crate::table::{LongLabels, Table};
use crate::terminal::short_kernel_name;

/// What a table has for a figure that was not recorded.
const ABSENT: &str = "-";

/// Whether rows say which file and entry they are from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Places {
    Shown,
    Hidden,
}

/// Prints a table for each vendor that has kernels, since their figures differ.
pub fn print(
    kernels: &[Kernel],
    places: Places,
    shows_size: bool,
    long_names: LongLabels,
    out: &mut dyn Write,
) -> io::Result<()> {
    let labels: &[&str] = match places {
        Places::Shown => &["TARGET", "FILE", "ENTRY", "KERNEL"],
        Places::Hidden => &["TARGET", "KERNEL"],
    };
    let mut amd_table = None;
    let mut nvidia_table = None;
    for kernel in kernels {
        let (table, titles, mut cells) = match &kernel.resources {
            Resources::Amd(amd) => (&mut amd_table, AMD_TITLES, amd_cells(amd)),
            Resources::Nvidia(nvidia) => (&mut nvidia_table, NVIDIA_TITLES, nvidia_cells(nvidia)),
        };
        cells.extend(shows_size.then(|| kernel.code_bytes.to_string()));
        cells.push(kernel.target.clone());
        if places == Places::Shown {
            cells.extend([kernel.file.clone(), kernel.address.clone()]);
        }
        cells.push(short_kernel_name(&kernel.demangled_name).into());
        let size_title: &[&str] = if shows_size { &["CODE"] } else { &[] };
        let table = table.get_or_insert_with(|| Table::new(&[titles, size_title].concat(), labels));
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

const AMD_TITLES: &[&str] = &[
    "VGPR",
    "AGPR",
    "SGPR",
    "SPILLS",
    "LDS",
    "SCRATCH",
    "WAVE",
    "OCCUPANCY",
    "LIMIT",
];

fn amd_cells(amd: &AmdResources) -> Vec<String> {
    let stack_mark = if amd.dynamic_stack { "+" } else { "" };
    let occupancy = amd.occupancy.as_ref();
    let waves = occupancy.map(|occupancy| format!("{}/{}", occupancy.waves, occupancy.most_waves));
    let limits = occupancy.and_then(|occupancy| limit_names(occupancy, ","));
    vec![
        amd.vgprs.to_string(),
        amd.agprs.to_string(),
        amd.sgprs.to_string(),
        spills_cell(Spills::Registers(amd.spills)),
        amd.lds_bytes.to_string(),
        format!("{}{stack_mark}", amd.scratch_bytes),
        amd.wavefront_size.to_string(),
        waves.unwrap_or_else(|| ABSENT.into()),
        limits.unwrap_or_else(|| ABSENT.into()),
    ]
}

/// `None` if nothing limits the occupancy.
pub fn limit_names(occupancy: &Occupancy, separator: &str) -> Option<String> {
    let names: Vec<&str> = occupancy.limits.iter().map(|limit| limit.name()).collect();
    (!names.is_empty()).then(|| names.join(separator))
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

pub fn of_regressions(regressions: &[Regression]) -> Table {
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
