//! `offloadkit check`: says whether some files will run on a GPU.

use std::io::{self, Write};
use std::path::PathBuf;

use offloadkit_core::format::select::describe;
use offloadkit_core::target::TargetId;
use offloadkit_core::text::printable;
use offloadkit_tools::check::{FileVerdict, FolderVerdict, Verdict, check};

use super::Answer;
use crate::paths;
use crate::terminal::{counted, json, ranges};

/// Lines up the details of a file with its path.
const DETAIL_INDENT: &str = "         ";

/// Say whether some libraries will run on a GPU
#[derive(clap::Args)]
#[command(after_help = "\
Every bundle of a library must have the GPU's own code, its generic target's, or SPIR-V. Files that hold
one GPU's code each are judged by folder: some file there must be for the GPU.

Examples:
  offloadkit check /opt/rocm/lib --target gfx1100
  offloadkit check torch.whl --target gfx90a:sramecc+:xnack- --target gfx942")]
pub struct Arguments {
    /// Files, folders or Python wheels
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The GPU, as rocminfo names it
    #[arg(short, long, required = true, value_parser = TargetId::typed, value_delimiter = ',')]
    target: Vec<TargetId>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let report = check(&paths::inputs(&arguments.paths)?, &arguments.target)?;
    if arguments.json {
        json(out, &report)?;
    } else {
        for verdict in &report.targets {
            print_verdict(verdict, out)?;
        }
    }
    Ok(report.runs)
}

fn yes_or_no(runs: bool) -> &'static str {
    if runs { "yes" } else { "no" }
}

fn print_verdict(verdict: &Verdict, out: &mut dyn Write) -> io::Result<()> {
    let mut headline = format!("{}: {}", verdict.target, yes_or_no(verdict.runs));
    if verdict.files.is_empty() && verdict.side_folders.is_empty() {
        headline += ", no device code found";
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
    Ok(())
}

fn print_file(file: &FileVerdict, out: &mut dyn Write) -> io::Result<()> {
    let answer = yes_or_no(file.runs);
    let path = printable(&file.path);
    let summary = match &file.kpack {
        Some(reference) => reference.to_string(),
        None => counted(file.bundles, "bundle"),
    };
    writeln!(out, "  {answer:<4} {path}: {summary}")?;

    for group in &file.unserved {
        let numbers = ranges(&group.bundles);
        let targets = describe(&group.has);
        if group.bundles.len() == 1 {
            writeln!(out, "{DETAIL_INDENT}bundle {numbers} has {targets}")?;
        } else {
            writeln!(out, "{DETAIL_INDENT}bundles {numbers} have {targets}")?;
        }
    }
    Ok(())
}

fn print_folder(folder: &FolderVerdict, out: &mut dyn Write) -> io::Result<()> {
    let answer = yes_or_no(folder.runs);
    let path = printable(&folder.path);
    let files = counted(folder.files, "per-GPU file");
    writeln!(out, "  {answer:<4} {path}/: {} of {files}", folder.serving)?;
    if !folder.runs {
        let targets = describe(&folder.has);
        writeln!(out, "{DETAIL_INDENT}the folder has {targets}")?;
    }
    Ok(())
}
