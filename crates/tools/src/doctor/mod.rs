//! `doctor`: which packages of an environment cannot run on a machine, why, and what to do.
//!
//! It asks `check`, and sorts the answers by package. No package's code is run.

mod environment;
mod packages;
mod problem;

use std::collections::{BTreeMap, BTreeSet};

use offloadkit_core::Result;
use offloadkit_core::family::nvidia_driver;
use offloadkit_core::release::Release;
use offloadkit_core::target::TargetId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::check::{self, Answer, FileVerdict, Question, Scrutiny, Verdict, check};
use crate::{Filter, Input, Progress};
pub use environment::default_folders;
use packages::Packages;
pub use problem::{Kind, Problem};

/// What no program loads from where it lies: sources, the inputs of a link, and other packages.
const NEVER_LOADED: [&str; 17] = [
    "a", "bz2", "conda", "gz", "h", "hpp", "jar", "npz", "o", "py", "pyc", "pyi", "tar", "tgz",
    "whl", "xz", "zst",
];

/// What was found.
#[derive(Default, Serialize, JsonSchema)]
pub struct Report {
    /// Whether there are no problems.
    pub runs: bool,
    /// The GPUs.
    pub targets: Vec<String>,
    /// The release of CUDA that the driver supports, if that is known.
    pub driver: Option<String>,
    /// Where it looked.
    pub paths: Vec<String>,
    /// Those that have device code, each with its version where that is known.
    pub packages: BTreeSet<String>,
    /// The worst comes first.
    pub problems: Vec<Problem>,
    /// The packages in which some kernels or alternatives lack a GPU, most likely on purpose.
    pub gaps: BTreeSet<String>,
    /// This machine's COMGR, if that confuses compressed bundles. The caller tries it.
    pub confused_comgr: Option<String>,
}

/// Judges every package under `inputs` for a machine with these GPUs, and this driver if it is known.
pub fn diagnose(
    inputs: &[Input],
    gpus: &[TargetId],
    driver: Option<Release>,
    progress: &dyn Progress,
) -> Result<Report> {
    let filter = Filter {
        excluded_extensions: &NEVER_LOADED,
        ..Filter::default()
    };
    let loadable: Vec<Input> = inputs
        .iter()
        .map(|input| input.clone().filtered(filter.clone()))
        .collect();
    let question = Question {
        driver,
        scrutiny: Scrutiny::HostsNames,
        ..Question::about(gpus)
    };
    let checked = check(&loadable, &question, progress)?;

    let mut diagnosis = Diagnosis::default();
    for (gpu, verdict) in gpus.iter().zip(&checked.targets) {
        diagnosis.add_verdict(verdict, gpu);
    }
    diagnosis.add_foreign_packages(&checked, gpus);
    for error in &checked.problems.errors {
        let path = error.path().unwrap_or("".as_ref());
        let package = diagnosis.packages.name_of(path);
        diagnosis.add(package, Problem::unreadable(error.to_string()));
    }

    let unknown_gpus = gpus.iter().filter_map(|gpu| {
        let least_driver = nvidia_driver::lacking_for(gpu, driver?)?;
        Some(Problem::unknown_gpu(gpu, least_driver))
    });
    let problems: Vec<Problem> = unknown_gpus.chain(merged(diagnosis.problems)).collect();
    Ok(Report {
        runs: problems.is_empty(),
        targets: gpus.iter().map(TargetId::to_string).collect(),
        driver: driver.map(|release| release.to_string()),
        paths: inputs
            .iter()
            .map(|input| input.path().display().to_string())
            .collect(),
        problems,
        ..diagnosis.report
    })
}

#[derive(Default)]
struct Diagnosis {
    packages: Packages,
    /// The worst of each package on each GPU.
    problems: BTreeMap<(String, Option<String>), Problem>,
    report: Report,
}

impl Diagnosis {
    fn add_verdict(&mut self, verdict: &Verdict, gpu: &TargetId) {
        for file in &verdict.files {
            let package = self.package_of(&file.path);
            if file.verdict == Answer::Partly
                || (file.verdict == Answer::No && verdict.can_do_without(file))
            {
                self.report.gaps.insert(package);
            }
        }
        let fails =
            |file: &&FileVerdict| file.verdict == Answer::No && !verdict.can_do_without(file);
        for file in verdict.likeliest_files().into_iter().filter(fails) {
            let package = self.package_of(&file.path);
            self.add(package, Problem::of_file(file, gpu));
        }
        for folder in &verdict.side_folders {
            let package = self.package_of(&folder.path);
            if !folder.runs {
                self.add(package, Problem::of_folder(folder, gpu));
            }
        }
    }

    /// Call it once all the packages that count for some GPU are known.
    fn add_foreign_packages(&mut self, checked: &check::Report, gpus: &[TargetId]) {
        let counted = self.report.packages.clone();
        for (gpu, verdict) in gpus.iter().zip(&checked.targets) {
            for mention in verdict
                .not_counted
                .iter()
                .filter(|mention| mention.is_foreign)
            {
                let package = self.package_of(&mention.path);
                if !counted.contains(&package) {
                    self.add(package, Problem::other_vendor(gpu));
                }
            }
        }
    }

    fn package_of(&mut self, path: &str) -> String {
        let package = self.packages.name_of(path.as_ref());
        self.report.packages.insert(package.clone());
        package
    }

    fn add(&mut self, package: String, problem: Problem) {
        let key = (package, problem.target.clone());
        if self
            .problems
            .get(&key)
            .is_none_or(|known| problem.kind < known.kind)
        {
            self.problems.insert(key, problem);
        }
    }
}

/// One problem for all the packages that have the same remedy.
fn merged(by_package: BTreeMap<(String, Option<String>), Problem>) -> Vec<Problem> {
    let mut problems = BTreeMap::new();
    for ((package, target), problem) in by_package {
        let remedy = (
            problem.kind,
            target,
            problem.error.clone(),
            problem.advice.clone(),
        );
        problems
            .entry(remedy)
            .or_insert(problem)
            .packages
            .push(package);
    }
    problems.into_values().collect()
}
