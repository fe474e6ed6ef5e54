//! `offloadkit split`: makes one wheel for each group of GPUs.

use std::io::Write;
use std::path::PathBuf;

use offloadkit_tools::split::{Group, Naming, split};
use offloadkit_tools::targets::TargetList;

use super::Answer;
use super::prune::{Options, install_report};
use crate::progress::Bar;
use crate::table::{LongLabels, Table};
use crate::terminal::{json, remark, size};
use crate::{paths, signals, targets};

/// Make one wheel for each group of GPUs
#[derive(clap::Args)]
#[command(after_help = "\
Each wheel is pruned to its group, whose name becomes a label on its version: demo-1.0+hopper.

Examples:
  offloadkit split demo-1.0-py3-none-any.whl --group ampere=sm_80,sm_86 --group hopper=H100 -o dist/
  offloadkit split demo-1.0-py3-none-any.whl --group mi300=gfx942 --suffix --max-size 100MiB -o dist/")]
pub struct Arguments {
    wheel: PathBuf,
    /// A name of letters and digits, and its GPUs
    #[arg(short, long, required = true, value_name = "NAME=TARGETS", value_parser = parse_group)]
    group: Vec<(String, TargetList)>,
    /// Put the group's name after the project's instead, for PyPI, which takes no labels
    #[arg(long)]
    suffix: bool,
    /// The folder to write the wheels into
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    #[command(flatten)]
    options: Options,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    patterns: paths::Patterns,
}

fn parse_group(text: &str) -> Result<(String, TargetList), String> {
    let (name, list) = text
        .split_once('=')
        .ok_or("expected a name and GPUs, such as hopper=sm_90")?;
    Ok((name.trim().into(), TargetList::parse(list)?))
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    signals::clean_up_on_interrupt();
    let mut groups = Vec::new();
    for (name, list) in &arguments.group {
        let gpus = targets::resolve_for_any_process(std::slice::from_ref(list))?;
        groups.push(Group {
            name: name.clone(),
            gpus,
        });
    }
    let naming = if arguments.suffix {
        Naming::NameSuffix
    } else {
        Naming::VersionLabel
    };
    let input = arguments.patterns.input(&arguments.wheel)?;
    let options = &arguments.options;
    let made = split(
        &input,
        &groups,
        naming,
        &options.choice(),
        &arguments.output,
        &Bar::new(),
    );
    let report = match made {
        Ok(report) => report,
        Err((group, refusal)) => {
            return options.answer_for(
                refusal,
                &format!("the wheel for {}", group.unwrap_or_default()),
            );
        }
    };

    let wheels = &report.wheels;
    if wheels
        .iter()
        .any(|wheel| !wheel.pruned.left_alone.is_empty())
    {
        remark(
            "offloadkit: warning: a vendor's code stays whole in each group that names none of its GPUs",
        );
    }
    let mut table = Table::new(&["SIZE"], &["NEEDS", "GPUS", "WHEEL"]);
    for wheel in wheels {
        install_report::warn(&wheel.pruned);
        let least = wheel.pruned.effects.least_driver.as_ref();
        let needs = least.map_or("-".into(), |least| least.after.what());
        table.row([
            size(wheel.pruned.bytes_after),
            needs,
            wheel.targets.join(","),
            wheel.path.clone(),
        ]);
    }
    if arguments.json {
        json(out, &report)?;
    } else {
        table.print(out, LongLabels::Keep)?;
    }
    Ok(true)
}
