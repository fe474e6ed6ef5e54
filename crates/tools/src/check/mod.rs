//! `check`: whether the device code in some files will run on a GPU.
//!
//! A library must have code for every kernel that it can launch. Files that hold one GPU's code and nothing else
//! are judged by folder. Either way a "yes" is earned from the bytes of the code that would be loaded.

mod accepted;
mod evidence;
mod file;
mod file_verdict;
mod folder;
mod gaps;
mod host_names;
mod install;
mod report;

use std::collections::{BTreeSet, HashMap, HashSet};

use offloadkit_core::format::Contents;
use offloadkit_core::machine::Machine;
use offloadkit_core::release::Release;
use offloadkit_core::target::TargetId;
use offloadkit_core::{Error, Result};

use crate::layout::tensile::{self, Index};
use crate::scan::{Found, Problems, Scan, scan_to_judge};
use crate::targets::check_meaningful;
use crate::{Input, Progress, damage};
pub use accepted::Accepted;
pub(crate) use evidence::{Evidence, first_flaw};
use file::File;
use folder::Catalogue;
use install::Install;
pub use report::{
    Answer, FileVerdict, FolderVerdict, Gap, Mention, Need, NvidiaCounts, Report, Unserved, Verdict,
};

/// What `check` is asked.
#[derive(Default)]
pub struct Question {
    /// The GPUs.
    pub targets: Vec<TargetId>,
    /// The release of CUDA that the driver of NVIDIA's supports, if that is known.
    pub driver: Option<Release>,
    /// The gaps that do not count.
    pub accepted: Accepted,
    /// How hard to look for gaps.
    pub scrutiny: Scrutiny,
}

/// How the kernels that a GPU lacks are found.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Scrutiny {
    /// They are not. Only a whole bundle is seen to lack it.
    Bundles,
    /// By the mangled names that the host has. This is a guess, for which no other GPU's code is read.
    HostsNames,
    /// Also by comparing its code with every other GPU's.
    #[default]
    AllCode,
}

impl Question {
    /// Whether some files run on `targets`, under any driver that is new enough.
    pub fn about(targets: &[TargetId]) -> Self {
        let targets = targets.to_vec();
        Self {
            targets,
            ..Self::default()
        }
    }
}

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

/// Judges files, folders and packages.
pub fn check(inputs: &[Input], question: &Question, progress: &dyn Progress) -> Result<Report> {
    let targets = &question.targets;
    let gpus = Machine::all_meant_by(targets).into_iter();
    let machines: Vec<Machine> = gpus.map(|gpu| gpu.with_driver(question.driver)).collect();
    let is_wanted = |found: &Found, tree: Option<&Contents>| {
        tensile::is_data_file(&found.file_name()) || damage::should_have_code(found, tree)
    };
    let scan = scan_to_judge(inputs, progress, is_wanted, |found, tree| {
        summarise(found, tree, &machines, question)
    })?;

    let present_targets = present_targets(&scan.summaries);
    check_meaningful(targets, &present_targets)?;

    let install = sort(&scan);
    let mut verdicts: Vec<Verdict> = targets.iter().map(|target| install.judge(target)).collect();
    // What could not be read may be just what a GPU lacks.
    if !scan.problems.errors.is_empty() {
        for verdict in &mut verdicts {
            verdict.verdict = Answer::No;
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

fn summarise(
    found: &Found,
    tree: Contents,
    machines: &[Machine],
    question: &Question,
) -> Result<Summary> {
    let name = found.file_name();
    if !tensile::is_data_file(&name) {
        let file = File::new(found, tree, machines, question)?;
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
