//! `check`: whether the device code in some files will run on a GPU.
//!
//! A library must serve the GPU with every bundle. Files that hold one GPU's code and nothing else
//! are judged by folder. Either way a "yes" is earned from the bytes of the code that would be loaded.

mod evidence;
mod file;
mod folder;
mod install;
mod report;

use std::collections::{BTreeSet, HashMap, HashSet};

use offloadkit_core::format::Contents;
use offloadkit_core::machine::Machine;
use offloadkit_core::target::TargetId;
use offloadkit_core::{Error, Result};

use crate::layout::tensile::{self, Index};
use crate::scan::{Found, Problems, Scan, scan_to_judge};
use crate::targets::check_meaningful;
use crate::{Input, damage};
pub(crate) use evidence::first_flaw;
use file::File;
use folder::Catalogue;
use install::Install;
pub use report::{FileVerdict, FolderVerdict, Mention, NvidiaCounts, Report, Unserved, Verdict};

/// What is kept of a file.
enum Summary {
    Code(Box<File>),
    TensileData {
        found: Found,
        is_empty: bool,
        /// Set if it is the index for one of the targets.
        index: Option<Index>,
    },
}

/// Judges files, folders and wheels for each of `targets`.
pub fn check(inputs: &[Input], targets: &[TargetId]) -> Result<Report> {
    let machines = Machine::all_meant_by(targets);
    let is_wanted = |found: &Found, tree: Option<&Contents>| {
        tensile::is_data_file(&found.file_name()) || damage::should_have_code(found, tree)
    };
    let scan = scan_to_judge(inputs, is_wanted, |found, tree| {
        summarise(found, tree, &machines)
    })?;

    let present_targets = present_targets(&scan.summaries);
    check_meaningful(targets, &present_targets)?;

    let install = sort(&scan);
    let mut verdicts: Vec<Verdict> = targets.iter().map(|target| install.judge(target)).collect();
    // What could not be read may be just what a GPU lacks.
    if !scan.problems.errors.is_empty() {
        for verdict in &mut verdicts {
            verdict.runs = false;
            verdict.only_as.clear();
        }
    }
    let mut problems = scan.problems;
    note_unread(&scan.summaries, &mut problems);
    Ok(Report {
        runs: verdicts.iter().all(|verdict| verdict.runs),
        targets: verdicts,
        present_targets,
        problems,
    })
}

fn summarise(found: &Found, tree: Contents, machines: &[Machine]) -> Result<Summary> {
    let name = found.file_name();
    if !tensile::is_data_file(&name) {
        let file = File::new(found, tree, machines)?;
        return Ok(Summary::Code(Box::new(file)));
    }
    let content = &tree.root.bytes;
    let mut processors = machines.iter().map(|machine| machine.target.processor());
    let own = tensile::processor_of_index(&name);
    let is_needed = processors.any(|processor| own.as_deref() == Some(processor));
    Ok(Summary::TensileData {
        found: found.clone(),
        is_empty: content.is_empty(),
        index: is_needed.then(|| Index::read(&found.path, content)),
    })
}

fn present_targets(summaries: &[Summary]) -> BTreeSet<String> {
    let mut targets = BTreeSet::new();
    for summary in summaries {
        if let Summary::Code(file) = summary {
            targets.extend(file.targets.iter().cloned());
        }
    }
    targets
}

fn sort(scan: &Scan<Summary>) -> Install<'_> {
    let mut catalogue = Catalogue {
        names: &scan.names,
        files: HashMap::new(),
        indexes: HashMap::new(),
        empty_files: HashSet::new(),
    };
    let mut files = Vec::new();
    let mut tensile_data = Vec::new();
    for summary in &scan.summaries {
        match summary {
            Summary::Code(file) => {
                files.push(file.as_ref());
                catalogue.files.insert(&file.found.path, file);
            }
            Summary::TensileData {
                found,
                is_empty,
                index,
            } => {
                tensile_data.push(found);
                if *is_empty {
                    catalogue.empty_files.insert(&found.path);
                }
                if let Some(index) = index {
                    catalogue.indexes.insert(&found.path, index);
                }
            }
        }
    }
    Install::new(&files, &tensile_data, catalogue)
}

/// Adds an error for each container that was not read.
fn note_unread(summaries: &[Summary], problems: &mut Problems) {
    for summary in summaries {
        if let Summary::Code(file) = summary
            && let Some(unread) = file.unread.first()
        {
            let error = Error::unsupported(unread).in_file(&file.found.path);
            problems.errors.push(error);
        }
    }
}
