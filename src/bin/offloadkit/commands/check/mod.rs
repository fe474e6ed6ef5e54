//! `offloadkit check`: says whether some files will run on a GPU.

mod rows;
mod summary;
mod tables;
mod text;

use std::io::Write;
use std::path::PathBuf;

use offloadkit_core::family::nvidia_driver;
use offloadkit_core::release::Release;
use offloadkit_core::target::TargetId;
use offloadkit_tools::check::{Accepted, Question, check};
use offloadkit_tools::output::Outputs;
use offloadkit_tools::targets::TargetList;

use super::{Answer, report_problems};
use crate::progress::Bar;
use crate::terminal::{json, remark};
use crate::{paths, targets};

/// Say whether some libraries will run on a GPU, and with which driver
#[derive(clap::Args)]
#[command(after_help = "\
The answer is yes if every kernel that the host can launch has sound code for the GPU, partly if some
have none, and otherwise no. Files that hold one GPU's code each are judged by folder.

Examples:
  offloadkit check /opt/rocm/lib --target gfx1100
  offloadkit check torch.whl --target T4,sm_120 --driver 535
  offloadkit check torch.whl --target gfx90a,gfx942 --write-gaps gaps.txt
  offloadkit check torch.whl --target gfx90a,gfx942 --accept gaps.txt")]
pub struct Arguments {
    /// Files, folders, wheels, conda packages or tar files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The GPUs, by processor or by product, or `native` for those of this machine
    #[arg(short, long, required = true, value_parser = TargetList::parse)]
    target: Vec<TargetList>,
    /// NVIDIA's driver: 535, 535.104.05, a CUDA release such as 12.2, or `native`
    #[arg(long, value_parser = targets::parse_driver)]
    driver: Option<Release>,
    /// Do not count the gaps that this file lists
    #[arg(long, value_name = "FILE")]
    accept: Option<PathBuf>,
    /// Write a list of the gaps that were found, for --accept
    #[arg(long, value_name = "FILE")]
    write_gaps: Option<PathBuf>,
    /// Show every file for every GPU, and not only the first failures
    #[arg(short, long)]
    all: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Print the report as Markdown
    #[arg(long, conflicts_with_all = ["json", "all"])]
    markdown: bool,
    #[command(flatten)]
    patterns: paths::Patterns,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let gpus = targets::resolve(&arguments.target)?;
    let mut question = Question::about(&gpus);
    question.driver = targets::driver_for(&arguments.target, arguments.driver);
    if let Some(driver) = question.driver {
        warn_of_gpus_newer_than(driver, &gpus);
    }
    if let Some(path) = &arguments.accept {
        let list = paths::input(path)?.read()?;
        question.accepted = Accepted::parse(&list).map_err(|error| error.in_file(path))?;
    }
    let report = check(
        &arguments.patterns.inputs(&arguments.paths)?,
        &question,
        &Bar::new(),
    )?;
    if arguments.json {
        json(out, &report)?;
    } else if arguments.markdown {
        tables::print(&report, out)?;
    } else if arguments.all {
        text::print_all(&report, out)?;
    } else {
        text::print_failures(&report, out)?;
    }
    report_problems(&report.problems, out)?;
    if let Some(path) = &arguments.write_gaps {
        let mut outputs = Outputs::default();
        outputs.write(paths::output(path), vec![report.gap_list().into()])?;
        outputs.commit()?;
    }
    Ok(report.runs)
}

/// It is no failure: a project names its oldest driver and its newest GPU, which no machine has together.
fn warn_of_gpus_newer_than(driver: Release, gpus: &[TargetId]) {
    for gpu in gpus {
        if let Some(least) = nvidia_driver::lacking_for(gpu, driver) {
            remark(format!(
                "offloadkit: warning: {gpu} itself needs driver {least}, whatever its code needs"
            ));
        }
    }
}
