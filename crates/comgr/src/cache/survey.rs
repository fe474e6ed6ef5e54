//! Which compiles a folder holds from their first step to their last.
//!
//! Only those can start a GPU where there is no compiler. A fill may have stopped half way, and
//! steps may have been evicted or lost in copying.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fmt, io};

use memchr::memmem;
use offloadkit_core::target::TargetId;

use super::entry::Entry;
use super::folder::{Folder, Purpose};
use super::key::Digest;
use crate::DataKind;

/// How the names of the kernels begin that HIP compiles as it starts.
const START_UP_KERNELS: &[u8] = b"__amd_rocclr_";
/// What the steps of HIP's start make before the executable, and how many make that.
const EARLIER_STEPS: [(Option<DataKind>, usize); 3] = [
    (None, 1),
    (Some(DataKind::Bitcode), 2),
    (Some(DataKind::Relocatable), 1),
];
const KINDS_OF_CODE: [DataKind; 3] = [
    DataKind::Bitcode,
    DataKind::Relocatable,
    DataKind::Executable,
];

/// A GPU on which one release of HIP can start with no compiler.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServedGpu {
    /// Its full target ID, such as `gfx90a:sramecc+:xnack-`.
    pub target: String,
    /// The name of HIP's file, if the entries say.
    pub hip: Option<String>,
}

/// The GPUs that could start from the folder. One that compiles would not use is an error.
pub fn served_gpus(path: &Path) -> io::Result<Vec<ServedGpu>> {
    match Folder::open(path) {
        Ok(folder) => Ok(Survey::of(&folder).gpus()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// The sound entries of a folder that have all their earlier steps there too.
pub struct Survey {
    steps: Vec<Step>,
}

struct Step {
    result: Digest,
    earlier: Vec<Digest>,
    /// The compiler that made it, if its entry has no lineage.
    unlinked_by: Option<Digest>,
    /// The kind of code that it made, if any.
    made: Option<DataKind>,
    /// Set if it made HIP's start-up kernels.
    started_gpu: Option<ServedGpu>,
}

impl Survey {
    pub(super) fn of(folder: &Folder) -> Self {
        let names = folder.names("");
        let files = names
            .iter()
            .flat_map(|name| folder.read(name, Purpose::Survey));
        let entries = files.filter_map(|file| Entry::decode(&file));
        let mut pending: Vec<Step> = entries.map(Step::of).collect();
        link_unlinked(&mut pending);

        let mut steps = Vec::new();
        let mut results = BTreeSet::new();
        loop {
            let follows_on = |step: &mut Step| step.earlier.iter().all(|it| results.contains(it));
            let next: Vec<Step> = pending.extract_if(.., follows_on).collect();
            if next.is_empty() {
                return Self { steps };
            }
            results.extend(next.iter().map(|step| step.result));
            steps.extend(next);
        }
    }

    /// The results that lead on to an executable.
    pub fn complete_results(&self) -> BTreeSet<Digest> {
        let mut results = BTreeSet::new();
        // A step comes after those that it follows.
        for step in self.steps.iter().rev() {
            if step.made == Some(DataKind::Executable) || results.contains(&step.result) {
                results.insert(step.result);
                results.extend(&step.earlier);
            }
        }
        results
    }

    pub fn gpus(&self) -> Vec<ServedGpu> {
        let gpus = self
            .steps
            .iter()
            .filter_map(|step| step.started_gpu.clone());
        BTreeSet::from_iter(gpus).into_iter().collect()
    }
}

/// Entries of release 0.2 do not say what they follow. Each of their starts is taken to follow all
/// the other steps by its compiler, and is dropped if those are too few to go round.
fn link_unlinked(steps: &mut Vec<Step>) {
    let compilers: BTreeSet<Digest> = steps.iter().filter_map(|step| step.unlinked_by).collect();
    for compiler in compilers {
        let is_member = |step: &mut Step| step.unlinked_by == Some(compiler);
        let members = steps.extract_if(.., is_member);
        let (mut starts, others): (Vec<_>, Vec<_>) =
            members.partition(|step| step.started_gpu.is_some());

        let has_enough = EARLIER_STEPS.iter().all(|(made, in_each_start)| {
            let count = others.iter().filter(|step| step.made == *made).count();
            count >= starts.len() * in_each_start
        });
        if has_enough {
            for start in &mut starts {
                start.earlier = others.iter().map(|step| step.result).collect();
            }
            steps.extend(starts);
        }
        steps.extend(others);
    }
}

impl Step {
    fn of(entry: Entry) -> Self {
        Self {
            result: entry.result(),
            unlinked_by: entry.lineage.is_none().then_some(entry.compiler),
            made: KINDS_OF_CODE
                .into_iter()
                .find(|kind| entry.output(*kind).is_some()),
            started_gpu: started_gpu(&entry),
            earlier: entry.lineage.unwrap_or_default().earlier_steps,
        }
    }
}

fn started_gpu(entry: &Entry) -> Option<ServedGpu> {
    let executable = entry.output(DataKind::Executable)?;
    memmem::find(&executable.content()?, START_UP_KERNELS)?;
    let target = TargetId::of_isa_name(executable.isa_name().ok()?.as_bytes())?;
    let hip = entry.lineage.as_ref().map(|lineage| lineage.hip.clone());
    Some(ServedGpu {
        target: target.to_string(),
        hip: hip.filter(|name| !name.is_empty()),
    })
}

impl ServedGpu {
    /// Whether it has the processor of `wanted`, and each feature that `wanted` sets.
    pub fn is(&self, wanted: &TargetId) -> bool {
        let target = TargetId::new(&self.target);
        let is_set_so = |(feature, is_on)| target.setting(feature) == Some(is_on);
        target.processor() == wanted.processor() && wanted.features().all(is_set_so)
    }
}

impl fmt::Display for ServedGpu {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hip {
            Some(hip) => write!(out, "{} under {hip}", self.target),
            None => out.write_str(&self.target),
        }
    }
}
