//! `offloadkit doctor`: says which packages cannot run on this machine, in few enough lines to paste.

use std::io::{self, Write};
use std::path::PathBuf;

use offloadkit_core::release::Release;
use offloadkit_core::target::Vendor;
use offloadkit_tools::doctor::{Problem, Report, default_folders, diagnose};
use offloadkit_tools::targets::TargetList;

use super::Answer;
use crate::comgr_trial::{self, Trial};
use crate::progress::Bar;
use crate::terminal::{counted, first_few, json, short_line};
use crate::{paths, targets};

/// Each takes three lines, and the whole answer at most twenty.
const MOST_PROBLEMS: usize = 5;
const MOST_NAMES: usize = 4;

/// Say which installed packages cannot run on this machine's GPUs, why, and what to do
#[derive(clap::Args)]
#[command(after_help = "\
It runs no code from the packages.

Examples:
  offloadkit doctor
  offloadkit doctor .venv --target 'RTX 5090' --driver 570")]
pub struct Arguments {
    /// Folders, packages or files [default: the active Python or conda environment, or else ROCm]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The GPUs of another machine
    #[arg(short, long, default_value = "native", value_parser = TargetList::parse)]
    target: Vec<TargetList>,
    /// NVIDIA's driver on that machine: 535, 535.104.05, or a CUDA release such as 12.2
    #[arg(long, value_parser = targets::parse_driver)]
    driver: Option<Release>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let gpus = targets::resolve(&arguments.target);
    let gpus = gpus.map_err(|error| format!("{error}; name a GPU with --target"))?;
    let driver = targets::driver_for(&arguments.target, arguments.driver);
    let mut places = arguments.paths.clone();
    if places.is_empty() {
        places = default_folders();
    }
    if places.is_empty() {
        return Err(
            "no Python or conda environment is active, and there is no ROCm; name a folder".into(),
        );
    }
    let inputs: Vec<_> = places
        .iter()
        .map(|path| paths::input(path))
        .collect::<Result<_, _>>()?;
    let mut report = diagnose(&inputs, &gpus, driver, &Bar::new())?;

    if gpus.iter().any(|gpu| gpu.vendor() == Some(Vendor::Amd))
        && let Trial::Confused(library) = comgr_trial::run(None)
    {
        report.confused_comgr = Some(library);
    }
    if arguments.json {
        json(out, &report)?;
    } else {
        print(&report, out)?;
    }
    Ok(report.runs)
}

fn print(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut machine = report.targets.join(", ");
    if let Some(release) = &report.driver {
        machine += &format!(", with a driver for CUDA {release}");
    }
    let packages = counted(report.packages.len(), "package");
    let places = first_few(&report.paths, 1);
    short_line(
        out,
        format!("{machine}: {packages} with GPU code in {places}"),
    )?;

    for problem in report.problems.iter().take(MOST_PROBLEMS) {
        print_problem(problem, out)?;
    }
    if report.problems.len() > MOST_PROBLEMS {
        let others = counted(report.problems.len() - MOST_PROBLEMS, "more problem");
        writeln!(out, "There are {others}, which --json lists")?;
    } else if report.runs && !report.packages.is_empty() {
        writeln!(out, "Each has code that will load")?;
    }
    if let Some(library) = &report.confused_comgr {
        let remedy = "set AMD_COMGR_CACHE=0, or start programs with `offloadkit run`";
        short_line(
            out,
            format!("This machine's {library} confuses compressed bundles: {remedy}"),
        )?;
    }
    if !report.gaps.is_empty() {
        let names = first_few(&report.gaps, MOST_NAMES);
        short_line(
            out,
            format!(
                "Gaps that are probably deliberate, and that `offloadkit check` names: {names}"
            ),
        )?;
    }
    Ok(())
}

fn print_problem(problem: &Problem, out: &mut dyn Write) -> io::Result<()> {
    let packages = first_few(&problem.packages, MOST_NAMES);
    // A file of no package goes by its own name.
    if problem.cause.starts_with(&packages) {
        short_line(out, &problem.cause)?;
    } else {
        short_line(out, format!("{packages}: {}", problem.cause))?;
    }
    short_line(out, format!("  You will see: {}", problem.error))?;
    short_line(out, format!("  What to do:   {}", problem.advice))
}
