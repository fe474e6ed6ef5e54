//! All that is compared of one build: a file, a folder or a wheel.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::slice;
use std::sync::Arc;

use offloadkit_core::format::{Contents, select};
use offloadkit_core::target::TargetId;
use offloadkit_core::{Result, choose};

use super::figures::{self, Figure};
use crate::Input;
use crate::kernels::{Kernel, Query, survey_file};
use crate::pairing::{Identity, Paired};
use crate::scan::{Found, Problems, scan_with};

/// A file's path within its build, in the form that two builds have in common.
pub type FileKey = Arc<str>;

/// A kernel in one entry. A template or an inline kernel has one in every entry that uses it.
pub struct Instance {
    pub kernel: Kernel,
    pub file: FileKey,
    pub figures: Vec<Figure>,
}

impl Paired for Instance {
    type Figures = Vec<Figure>;

    fn identity(&self) -> Identity<'_> {
        Identity {
            file: &self.file,
            target: &self.kernel.target,
            name: &self.kernel.name,
            demangled_name: &self.kernel.demangled_name,
        }
    }

    fn figures(&self) -> &Self::Figures {
        &self.figures
    }
}

/// One side of a comparison.
#[derive(Default)]
pub struct Build {
    /// Each target's size after decompression.
    pub sizes: BTreeMap<String, u64>,
    /// The targets in each file that has any.
    pub files: BTreeMap<FileKey, BTreeSet<String>>,
    /// The targets that it has, wanted or not.
    pub present_targets: BTreeSet<String>,
    pub instances: Vec<Instance>,
    pub problems: Problems,
}

impl Build {
    /// Reads the code for `targets`, or all of it if there are none.
    pub fn read(input: &Input, targets: &[TargetId]) -> Result<Self> {
        let query = Query {
            targets,
            ..Query::ALL
        };
        let read_file = |found: &Found, tree: Contents| {
            let survey = survey_file(found, &tree, &query)?;
            Ok((file_key(input, found), sizes(&tree, targets), survey))
        };
        let is_wanted = |found: &Found, _: Option<&Contents>| found.is_named_as_code();
        let scan = scan_with(slice::from_ref(input), is_wanted, read_file)?;

        let mut build = Self {
            problems: scan.problems,
            ..Self::default()
        };
        for (file, sizes, survey) in scan.summaries {
            let file_targets = build.files.entry(file.clone()).or_default();
            for (target, size) in sizes {
                file_targets.insert(target.clone());
                *build.sizes.entry(target).or_default() += size;
            }
            let instances = survey.kernels.into_iter().map(|kernel| Instance {
                figures: figures::of(&kernel),
                file: file.clone(),
                kernel,
            });
            build.instances.extend(instances);
            build.present_targets.extend(survey.targets);
            build.problems.append(survey.problems);
        }
        Ok(build)
    }

    /// Whether it has the target of the other build's kernel, in the same file if it has that file.
    pub fn has_target_of(&self, other: &Instance) -> bool {
        let target = &other.kernel.target;
        self.sizes.contains_key(target) && !self.file_lacks(&other.file, target)
    }

    /// Whether it has the file, but no code for the target there.
    pub fn file_lacks(&self, file: &str, target: &str) -> bool {
        let targets = self.files.get(file);
        targets.is_some_and(|targets| !targets.contains(target))
    }
}

/// The path below the input. A library's version is left out, since it changes with each release.
fn file_key(input: &Input, found: &Found) -> FileKey {
    let below = found.path.strip_prefix(input.path());
    let path = below.unwrap_or(Path::new("")).to_string_lossy();
    without_version(&path).into()
}

fn without_version(path: &str) -> &str {
    let stem =
        path.trim_end_matches(|character: char| character == '.' || character.is_ascii_digit());
    if stem.ends_with(".so") { stem } else { path }
}

fn sizes(tree: &Contents, targets: &[TargetId]) -> BTreeMap<String, u64> {
    let picked = choose::picked(tree, targets);
    let mut sizes = BTreeMap::new();
    for (address, entry) in select::entries(&tree.bundles) {
        if entry.is_device_code() && (targets.is_empty() || picked.contains(&address)) {
            // A fatbin's PTX is a target of its own, since later GPUs have nothing else to run.
            *sizes.entry(entry.label()).or_default() += entry.payload.len() as u64;
        }
    }
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shared_librarys_version_is_left_out() {
        assert_eq!(
            without_version("lib/librocblas.so.4.4"),
            "lib/librocblas.so"
        );
        assert_eq!(without_version("librocblas.so"), "librocblas.so");
        assert_eq!(without_version("kernels.2"), "kernels.2");
    }
}
