//! Making sure that the result serves each kept GPU wherever the input did, by asking `check` of both.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::slice;

use offloadkit_core::target::TargetId;
use offloadkit_core::{Error, Result};

use crate::check::{Answer, FileVerdict, Question, Scrutiny, Verdict, check};
use crate::prune::{Choice, Refusal};
use crate::targets::check_safe_to_keep;
use crate::{Filter, Input, Unwatched};

/// What in an install serves the kept GPUs.
pub struct Service {
    /// Every setting of the kept targets' features.
    devices: Vec<TargetId>,
    providers: BTreeMap<Provider, Quality>,
    /// The kept targets that nothing serves, even in part.
    pub unserved: Vec<String>,
    /// The first thing that could not be read.
    unreadable: Option<Error>,
    /// The first reason why code for a kept GPU would not load.
    fault: Option<String>,
    present_targets: BTreeSet<String>,
}

/// A library, or a folder of per-GPU files, that serves one device.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Provider {
    /// From the top of the install.
    path: PathBuf,
    device: String,
}

/// How well a provider serves: its answer, and how many kernels have code.
type Quality = (Answer, usize);

impl Service {
    /// Asks about the input. Fails for a mistyped target, and if no kept GPU has any code.
    pub fn of_input(input: &Input, choice: &Choice<'_>) -> Result<Self, Refusal> {
        // What is kept must be served by the whole, whichever files may change.
        let input = &input.clone().filtered(Filter::default());
        let service = Self::of(input, choice.keep, |file| !relies_on_outside(file, input))?;
        check_safe_to_keep(choice.keep, &service.present_targets)?;
        let has_nothing = !choice.keep.is_empty() && service.unserved.len() == choice.keep.len();
        if has_nothing && !choice.allows_empty {
            // That may be just what would have served.
            if let Some(error) = service.unreadable {
                return Err(error.into());
            }
            let gpus = service.unserved.join(" or ");
            let cause = service
                .fault
                .map(|fault| format!(": {fault}"))
                .unwrap_or_default();
            let error = Error::invalid_argument(format_args!("nothing in it serves {gpus}{cause}"));
            return Err(Refusal::WouldEmpty(input.locate(error)));
        }
        Ok(service)
    }

    /// Fails if anything that served a kept GPU in the input does so less well in `result`.
    pub fn check_is_kept_in(&self, result: &Input) -> Result<()> {
        let after = Self::of(result, &self.devices, |_| true)?;
        let is_worse = |&(provider, &(answer, kernels)): &(&Provider, &Quality)| {
            after
                .providers
                .get(provider)
                .is_none_or(|now| now.0 < answer || now.1 < kernels)
        };
        match self.providers.iter().find(is_worse) {
            None => Ok(()),
            Some((Provider { path, device }, _)) => Err(Error::unsupported(format_args!(
                "{} would no longer serve {device}, so nothing was written",
                Path::new(".").join(path).display()
            ))),
        }
    }

    /// Of the libraries, only those that `counts` picks become providers.
    fn of(
        install: &Input,
        targets: &[TargetId],
        counts: impl Fn(&FileVerdict) -> bool,
    ) -> Result<Self> {
        let devices: Vec<TargetId> = targets.iter().flat_map(TargetId::variants).collect();
        let mut providers = BTreeMap::new();
        let mut served = BTreeSet::new();
        let mut unreadable = None;
        let mut fault = None;
        let mut present_targets = BTreeSet::new();
        if !devices.is_empty() {
            let top = install.path().display().to_string();
            let question = Question {
                scrutiny: Scrutiny::Bundles,
                ..Question::about(&devices)
            };
            let report = check(slice::from_ref(install), &question, &Unwatched)?;
            present_targets = report.present_targets;
            unreadable = report.problems.errors.into_iter().next();
            for (device, verdict) in devices.iter().zip(report.targets) {
                fault = fault.or_else(|| first_fault(&verdict));
                let files = verdict.files.iter();
                let folders = verdict.side_folders.iter();
                if files.clone().any(|file| file.has_sound_code)
                    || folders.clone().any(|folder| folder.serving > 0)
                {
                    served.insert(device.as_str());
                }
                let files = files.filter(|file| file.has_sound_code && counts(file));
                let files = files.map(|file| (&file.path, (file.verdict, file.kernels)));
                let folders = folders.filter(|folder| folder.runs);
                for (path, quality) in
                    files.chain(folders.map(|folder| (&folder.path, (Answer::Yes, 0))))
                {
                    providers
                        .extend(provider(path, &top, device).map(|provider| (provider, quality)));
                }
            }
        }
        let is_unserved = |target: &&TargetId| {
            let variants = target.variants();
            !variants
                .iter()
                .any(|device| served.contains(device.as_str()))
        };
        let unserved = targets.iter().filter(is_unserved);
        let unserved = unserved.map(TargetId::to_string).collect();
        Ok(Self {
            devices,
            providers,
            unserved,
            unreadable,
            fault,
            present_targets,
        })
    }
}

fn first_fault(verdict: &Verdict) -> Option<String> {
    let files = verdict.files.iter().map(|file| (&file.path, &file.faults));
    let folders = verdict
        .side_folders
        .iter()
        .map(|folder| (&folder.path, &folder.faults));
    files
        .chain(folders)
        .find_map(|(path, faults)| Some(format!("{path}: {}", faults.first()?)))
}

/// Whether the file, or an archive that has its code, lies outside a folder that is being pruned.
/// That is not ours to change, and is found again only if the result is put in the input's place.
fn relies_on_outside(file: &FileVerdict, install: &Input) -> bool {
    let Some(top) = install
        .path()
        .canonicalize()
        .ok()
        .filter(|top| top.is_dir())
    else {
        return false;
    };
    let is_outside = |path: &Path| {
        path.canonicalize()
            .is_ok_and(|real| !real.starts_with(&top))
    };
    let mut archives = file.kpack.iter().flat_map(|kpack| kpack.archives_tried());
    is_outside(Path::new(&file.path)) || archives.any(is_outside)
}

fn provider(path: &str, top: &str, device: &TargetId) -> Option<Provider> {
    Some(Provider {
        path: Path::new(path).strip_prefix(top).ok()?.into(),
        device: device.to_string(),
    })
}
