//! `offloadkit check`: says whether some files will run on a GPU.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;

use offloadkit_core::format::select::describe;
use offloadkit_core::text::printable;
use offloadkit_tools::check::{FileVerdict, FolderVerdict, NvidiaCounts, Verdict, check};
use offloadkit_tools::targets::TargetList;

use super::{Answer, report_problems};
use crate::terminal::{code_object_versions, counted, json, ranges};
use crate::{paths, targets};

/// Lines up the details of a file with its path.
const DETAIL_INDENT: &str = "         ";
/// How many lines of one list of faults, or of files that do not count, are shown.
const MOST_DETAILS: usize = 10;

/// Say whether some libraries will run on a GPU
#[derive(clap::Args)]
#[command(after_help = "\
Every bundle of a library must have sound code for the GPU: its own, its generic target's, or SPIR-V.
Files that hold one GPU's code each are judged by folder, and a Tensile folder by its index.

Examples:
  offloadkit check /opt/rocm/lib --target gfx1100
  offloadkit check torch.whl --target gfx90a:sramecc+:xnack- --target gfx942")]
pub struct Arguments {
    /// Files, folders, wheels, conda packages or tar files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The GPUs, as rocminfo names them, or `native` for those of this machine
    #[arg(short, long, required = true, value_parser = TargetList::parse)]
    target: Vec<TargetList>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    patterns: paths::Patterns,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let targets = targets::resolve(&arguments.target)?;
    let report = check(&arguments.patterns.inputs(&arguments.paths)?, &targets)?;
    if arguments.json {
        json(out, &report)?;
    } else {
        for verdict in &report.targets {
            print_verdict(verdict, !report.problems.errors.is_empty(), out)?;
        }
    }
    report_problems(&report.problems, out)?;
    Ok(report.runs)
}

fn yes_or_no(runs: bool) -> &'static str {
    if runs { "yes" } else { "no" }
}

fn print_verdict(verdict: &Verdict, is_incomplete: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut headline = format!("{}: {}", verdict.target, yes_or_no(verdict.runs));
    let is_empty = verdict.files.is_empty() && verdict.side_folders.is_empty();
    if is_incomplete && !verdict.runs {
        headline += ", and not everything could be read";
    } else if is_empty && verdict.not_counted.is_empty() {
        headline += ", no device code found";
    } else if is_empty {
        headline += ", no code for it found";
    } else if !verdict.only_as.is_empty() {
        headline += &format!(", but only as {}", verdict.only_as.join(" or "));
    }
    writeln!(out, "{}", printable(headline))?;

    for file in &verdict.files {
        print_file(file, out)?;
    }
    for folder in &verdict.side_folders {
        print_folder(folder, out)?;
    }
    for mention in verdict.not_counted.iter().take(MOST_DETAILS) {
        let summary = format!("not counted: {}", mention.reason);
        print_row("-", &mention.path, &summary, &BTreeSet::new(), out)?;
    }
    print_omitted(verdict.not_counted.len(), out)
}

fn print_file(file: &FileVerdict, out: &mut dyn Write) -> io::Result<()> {
    let mut faults = &file.faults[..];
    let summary = match (&file.kpack, faults) {
        (Some(reference), _) if !reference.has_code() => reference.to_string(),
        (Some(_), _) => counted(file.bundles, "bundle") + " in kpack archives",
        (None, [first, others @ ..]) if file.bundles == 0 => {
            faults = others;
            first.clone()
        }
        (None, _) => counted(file.bundles, "bundle") + &nvidia_summary(file.nvidia),
    };
    let answer = yes_or_no(file.runs);
    print_row(
        answer,
        &file.path,
        &summary,
        &file.code_object_versions,
        out,
    )?;

    for group in &file.unserved {
        let numbers = ranges(&group.bundles);
        let targets = describe(&group.has);
        if group.bundles.len() == 1 {
            writeln!(out, "{DETAIL_INDENT}bundle {numbers} has {targets}")?;
        } else {
            writeln!(out, "{DETAIL_INDENT}bundles {numbers} have {targets}")?;
        }
    }
    print_details("", faults, out)
}

/// Such as `: 5 with a cubin, 1 with nothing for this GPU`.
fn nvidia_summary(counts: Option<NvidiaCounts>) -> String {
    let Some(counts) = counts else {
        return String::new();
    };
    let mut parts = Vec::new();
    for (count, what) in [
        (counts.cubin, "a cubin"),
        (counts.ptx, "PTX that must be compiled at load time"),
        (counts.none, "nothing for this GPU"),
    ] {
        if count > 0 {
            parts.push(format!("{count} with {what}"));
        }
    }
    format!(": {}", parts.join(", "))
}

fn print_folder(folder: &FolderVerdict, out: &mut dyn Write) -> io::Result<()> {
    let answer = yes_or_no(folder.runs);
    let path = format!("{}/", folder.path);
    let summary = format!(
        "{} of {}",
        folder.serving,
        counted(folder.files, "per-GPU file")
    );
    print_row(answer, &path, &summary, &folder.code_object_versions, out)?;

    if folder.serving == 0 {
        let targets = describe(&folder.has);
        writeln!(out, "{DETAIL_INDENT}the folder has {targets}")?;
    }
    print_details("", &folder.faults, out)?;
    print_details("missing or unusable: ", &folder.missing, out)
}

fn print_row(
    answer: &str,
    path: &str,
    summary: &str,
    versions: &BTreeSet<u8>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut row = format!("  {answer:<4} {path}: {summary}");
    if let Some(versions) = code_object_versions(versions) {
        row += &format!("; {versions}");
    }
    writeln!(out, "{}", printable(row))
}

fn print_details(label: &str, details: &[String], out: &mut dyn Write) -> io::Result<()> {
    for detail in details.iter().take(MOST_DETAILS) {
        writeln!(out, "{DETAIL_INDENT}{label}{}", printable(detail))?;
    }
    print_omitted(details.len(), out)
}

/// Says how much was left out of a list of `length` lines.
fn print_omitted(length: usize, out: &mut dyn Write) -> io::Result<()> {
    if length > MOST_DETAILS {
        let others = length - MOST_DETAILS;
        writeln!(out, "{DETAIL_INDENT}and {others} more, which --json lists")?;
    }
    Ok(())
}
