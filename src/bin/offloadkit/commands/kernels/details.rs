//! `offloadkit kernels --details`: a paragraph for each kernel.

use std::io::{self, Write};

use offloadkit_core::text::printable;
use offloadkit_tools::kernels::{
    AmdResources, Argument, Kernel, NvidiaResources, Occupancy, Resources,
};

use super::tables::limit_names;
use crate::table::{LongLabels, Table};
use crate::terminal::short_kernel_name;

const LABEL_WIDTH: usize = 12;
const NOT_RECORDED: &str = "not recorded";

/// One line about a kernel: its label, and what is said.
type Fact = (&'static str, String);

pub fn print(kernels: &[Kernel], out: &mut dyn Write) -> io::Result<()> {
    for (index, kernel) in kernels.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        print_kernel(kernel, out)?;
    }
    Ok(())
}

fn print_kernel(kernel: &Kernel, out: &mut dyn Write) -> io::Result<()> {
    let mut facts = vec![
        ("Symbol", kernel.name.clone()),
        ("Target", kernel.target.clone()),
        ("From", format!("{}, entry {}", kernel.file, kernel.address)),
        ("Code", format!("{} bytes", kernel.code_bytes)),
    ];
    let mut arguments = None;
    match &kernel.resources {
        Resources::Amd(amd) => {
            facts.extend(amd_facts(amd));
            arguments = amd.arguments.as_deref().filter(|list| !list.is_empty());
        }
        Resources::Nvidia(nvidia) => facts.extend(nvidia_facts(nvidia)),
    }

    let name = short_kernel_name(&kernel.demangled_name);
    writeln!(out, "{}", printable(name))?;
    for (label, text) in facts {
        writeln!(out, "  {label:LABEL_WIDTH$}{}", printable(text))?;
    }
    arguments.map_or(Ok(()), |arguments| print_arguments(arguments, out))
}

fn amd_facts(amd: &AmdResources) -> Vec<Fact> {
    let registers = format!("{} VGPR, {} AGPR, {} SGPR", amd.vgprs, amd.agprs, amd.sgprs);
    let spills = format!(
        "{} VGPR, {} SGPR",
        amd.spills.vgpr_spills, amd.spills.sgpr_spills
    );
    let mut scratch = format!("{} bytes", amd.scratch_bytes);
    if amd.dynamic_stack {
        scratch += ", and a dynamic stack";
    }
    let mut work_group = format!("waves of {}", amd.wavefront_size);
    if let Some(size) = amd.max_work_group_size {
        work_group = format!("at most {size} work-items, in {work_group}");
    }
    let occupancy = amd.occupancy.as_ref();
    vec![
        ("Registers", registers),
        ("Spills", spills),
        ("LDS", format!("{} bytes", amd.lds_bytes)),
        ("Scratch", scratch),
        ("Work-group", work_group),
        (
            "Occupancy",
            occupancy.map_or("unknown".into(), describe_occupancy),
        ),
        ("Arguments", format!("{} bytes", amd.kernarg_bytes)),
    ]
}

fn describe_occupancy(occupancy: &Occupancy) -> String {
    let mut text = format!(
        "{} of {} waves per SIMD, with {} VGPRs allocated",
        occupancy.waves, occupancy.most_waves, occupancy.allocated_vgprs
    );
    if let Some(limits) = limit_names(occupancy, " and ") {
        text += &format!("; limited by {limits}");
    }
    text
}

fn nvidia_facts(nvidia: &NvidiaResources) -> Vec<Fact> {
    let registers = nvidia.registers.map(|count| count.to_string());
    let spills = nvidia
        .spill_instructions
        .map(|count| format!("{count} instructions"));
    let stack = match nvidia.stack_bytes {
        _ if nvidia.relocatable => "unknown until it is linked".into(),
        Some(bytes) => format!("{bytes} bytes"),
        None => "unknown".into(),
    };
    vec![
        ("Registers", registers.unwrap_or(NOT_RECORDED.into())),
        ("Spills", spills.unwrap_or(NOT_RECORDED.into())),
        ("Shared", format!("{} bytes", nvidia.shared_bytes)),
        ("Stack", stack),
    ]
}

fn print_arguments(arguments: &[Argument], out: &mut dyn Write) -> io::Result<()> {
    // The spaces indent the table, since its first column is aligned to the right.
    let mut table = Table::new(&["    OFFSET", "BYTES"], &["ARGUMENT"]);
    for argument in arguments {
        table.row([
            argument.offset.to_string(),
            argument.bytes.to_string(),
            describe_argument(argument),
        ]);
    }
    table.print(out, LongLabels::Keep)
}

/// Such as `global_buffer (global): float* values`.
fn describe_argument(argument: &Argument) -> String {
    let mut text = argument.kind.clone();
    if let Some(address_space) = &argument.address_space {
        text += &format!(" ({address_space})");
    }
    let source = argument.type_name.iter().chain(&argument.name);
    let words: Vec<&str> = source.map(String::as_str).collect();
    if !words.is_empty() {
        text += &format!(": {}", words.join(" "));
    }
    text
}
