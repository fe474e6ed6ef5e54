//! What the text says of each file and folder.

use std::collections::BTreeSet;

use offloadkit_core::format::select::describe;
use offloadkit_tools::check::{Answer, FileVerdict, FolderVerdict, Gap, NvidiaCounts, Verdict};

use crate::terminal::{code_object_versions, counted, first_few, ranges};

/// A name that is longer than this is shown as its template.
const LONGEST_KERNEL_NAME: usize = 80;

/// One file or folder, on one GPU.
pub struct Row {
    pub answer: Answer,
    pub path: String,
    pub summary: String,
    pub details: Vec<String>,
}

/// Those of one GPU, with the worst first.
pub fn of(verdict: &Verdict) -> Vec<Row> {
    let files = verdict.files.iter().map(|file| of_file(file, verdict));
    let mut rows: Vec<Row> = files
        .chain(verdict.side_folders.iter().map(of_folder))
        .collect();
    rows.sort_by_key(|row| row.answer);
    rows
}

fn of_file(file: &FileVerdict, verdict: &Verdict) -> Row {
    let mut faults = &file.faults[..];
    let mut summary = match (&file.kpack, faults) {
        (Some(reference), _) if !reference.has_code() => reference.to_string(),
        (Some(_), _) => counted(file.bundles, "bundle") + " in kpack archives",
        (None, [first, others @ ..]) if file.bundles == 0 => {
            faults = others;
            first.clone()
        }
        (None, _) => counted(file.bundles, "bundle") + &nvidia_summary(file.nvidia),
    };
    add_versions(&mut summary, &file.code_object_versions);
    let mut answer = file.verdict;
    if answer == Answer::No && verdict.can_do_without(file) {
        summary += "; other files serve";
        answer = if file.accepted { Answer::Yes } else { answer };
    }

    let mut details = Vec::new();
    for group in &file.unserved {
        let (numbers, targets) = (ranges(&group.bundles), describe(&group.has));
        details.push(match group.bundles.len() {
            1 => format!("bundle {numbers} has {targets}"),
            _ => format!("bundles {numbers} have {targets}"),
        });
    }
    details.extend_from_slice(faults);
    let (accepted, open): (Vec<&Gap>, Vec<&Gap>) = file.gaps.iter().partition(|gap| gap.accepted);
    // Kernels say more than the numbers of their bundles do.
    let position = if file.verdict == Answer::Partly {
        0
    } else {
        details.len()
    };
    details.splice(position..position, open.into_iter().map(describe_gap));
    if !accepted.is_empty() {
        summary += &format!("; {}", counted(accepted.len(), "accepted gap"));
    }
    Row {
        answer,
        path: file.path.clone(),
        summary,
        details,
    }
}

fn describe_gap(gap: &Gap) -> String {
    const MOST_BUNDLES: usize = 3;
    let kernels = match gap.kernels.first() {
        _ if gap.template == Gap::UNNAMED => first_few(&gap.kernels, MOST_BUNDLES),
        Some(only) if gap.kernels.len() == 1 && only.len() <= LONGEST_KERNEL_NAME => only.clone(),
        _ => format!(
            "{} ({})",
            gap.template,
            counted(gap.kernels.len(), "kernel")
        ),
    };
    if gap.has.is_empty() {
        return format!("no code for {kernels}, on any GPU");
    }
    format!(
        "no code for {kernels}; there is some for {}",
        describe(&gap.has)
    )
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

fn of_folder(folder: &FolderVerdict) -> Row {
    let mut summary = format!(
        "{} of {}",
        folder.serving,
        counted(folder.files, "per-GPU file")
    );
    add_versions(&mut summary, &folder.code_object_versions);
    let mut details = Vec::new();
    if folder.serving == 0 {
        details.push(format!("the folder has {}", describe(&folder.has)));
    }
    details.extend_from_slice(&folder.faults);
    details.extend(
        folder
            .missing
            .iter()
            .map(|name| format!("missing or unusable: {name}")),
    );
    Row {
        answer: Answer::of(folder.runs),
        path: format!("{}/", folder.path),
        summary,
        details,
    }
}

fn add_versions(summary: &mut String, versions: &BTreeSet<u8>) {
    if let Some(versions) = code_object_versions(versions) {
        *summary += &format!("; {versions}");
    }
}
