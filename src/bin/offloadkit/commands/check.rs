use std::io::{self, Write};
use std::path::PathBuf;

use offloadkit_core::format::select::describe;
use offloadkit_core::target::TargetId;
use offloadkit_core::text::printable;
use offloadkit_tools::check::{Verdict, check};

use super::Answer;
use crate::terminal::{counted, json, ranges};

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
    let report = check(&arguments.paths, &arguments.target)?;
    if arguments.json {
        json(out, &report)
    } else {
        report
            .targets
            .iter()
            .try_for_each(|verdict| print(verdict, out))
    }?;
    Ok(report.runs)
}

fn print(verdict: &Verdict, out: &mut dyn Write) -> io::Result<()> {
    let word = |runs| if runs { "yes" } else { "no" };
    let note = match &verdict.only_as[..] {
        _ if verdict.files.is_empty() && verdict.side_folders.is_empty() => {
            ", no device code found".into()
        }
        [] => String::new(),
        devices => format!(", but only as {}", devices.join(" or ")),
    };
    writeln!(
        out,
        "{}",
        printable(format!("{}: {}{note}", verdict.target, word(verdict.runs)))
    )?;
    for file in &verdict.files {
        let summary = file
            .kpack
            .as_ref()
            .map_or(counted(file.bundles, "bundle"), ToString::to_string);
        writeln!(
            out,
            "  {:<4} {}: {summary}",
            word(file.runs),
            printable(&file.path)
        )?;
        for group in &file.unserved {
            let (noun, verb) = if group.bundles.len() == 1 {
                ("bundle", "has")
            } else {
                ("bundles", "have")
            };
            writeln!(
                out,
                "         {noun} {} {verb} {}",
                ranges(&group.bundles),
                describe(&group.has)
            )?;
        }
    }
    for folder in &verdict.side_folders {
        let files = counted(folder.files, "per-GPU file");
        writeln!(
            out,
            "  {:<4} {}/: {} of {files}",
            word(folder.runs),
            printable(&folder.path),
            folder.serving
        )?;
        if !folder.runs {
            writeln!(out, "         the folder has {}", describe(&folder.has))?;
        }
    }
    Ok(())
}
