//! Comparing kernels' spills with those of an earlier report.

use std::collections::HashMap;

use offloadkit_core::text::without_bom;
use serde::{Deserialize, Serialize};

use super::{Kernel, Spills};

/// The spills of an earlier report's kernels.
pub struct Baseline(HashMap<Key, Spills>);

/// What makes a kernel the same as an earlier one. Its file's path differs from build to build.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    name: String,
    target: String,
}

impl Key {
    /// The keys of a kernel, the more exact first.
    fn all(name: &str, target: &str) -> impl Iterator<Item = Self> {
        let names = [Some(name.into()), without_file_id(name)];
        names.into_iter().flatten().map(|name| Self {
            name,
            target: target.into(),
        })
    }
}

/// An OpenMP kernel is named `__omp_offloading_DEVICE_INODE_FUNCTION_lLINE`. The two numbers are
/// those of its source file on disk, so they differ in every checkout.
fn without_file_id(name: &str) -> Option<String> {
    const PREFIX: &str = "__omp_offloading_";
    let (device, rest) = name.strip_prefix(PREFIX)?.split_once('_')?;
    let (inode, function_and_line) = rest.split_once('_')?;
    u64::from_str_radix(device, 16).ok()?;
    u64::from_str_radix(inode, 16).ok()?;
    Some(format!("{PREFIX}{function_and_line}"))
}

/// As much of a report's JSON as is needed. Every release must still read these fields.
#[derive(Deserialize)]
struct EarlierReport {
    kernels: Vec<EarlierKernel>,
}

#[derive(Deserialize)]
struct EarlierKernel {
    name: String,
    target: String,
    #[serde(flatten)]
    spills: Spills,
}

/// A kernel that spills more than it did.
#[derive(Serialize)]
pub struct Regression {
    /// Its mangled name.
    pub name: String,
    /// Its name as the source has it.
    pub demangled_name: String,
    /// The target that it was compiled for.
    pub target: String,
    /// What it spilled, or `None` if the baseline lacks it.
    pub before: Option<Spills>,
    /// What it spills now.
    pub after: Spills,
}

impl Baseline {
    /// Reads a report's JSON. Of kernels with the same name and target, the worst spills count.
    pub fn from_json(json: &[u8]) -> Result<Self, serde_json::Error> {
        let report: EarlierReport = serde_json::from_slice(without_bom(json))?;
        let mut spills_by_key = HashMap::<Key, Spills>::new();
        for EarlierKernel {
            name,
            target,
            spills,
        } in report.kernels
        {
            for key in Key::all(&name, &target) {
                let worst = spills_by_key.entry(key).or_default();
                worst.vgpr_spills = worst.vgpr_spills.max(spills.vgpr_spills);
                worst.sgpr_spills = worst.sgpr_spills.max(spills.sgpr_spills);
            }
        }
        Ok(Self(spills_by_key))
    }

    /// How many of `kernels` it has figures for.
    pub(super) fn count_known(&self, kernels: &[Kernel]) -> usize {
        kernels
            .iter()
            .filter_map(|kernel| self.earlier_spills(kernel))
            .count()
    }

    fn earlier_spills(&self, kernel: &Kernel) -> Option<Spills> {
        let mut keys = Key::all(&kernel.name, &kernel.target);
        keys.find_map(|key| self.0.get(&key).copied())
    }

    /// Those of `kernels` that spill more registers of either kind than before.
    pub(super) fn regressions(&self, kernels: &[Kernel]) -> Vec<Regression> {
        let mut regressions = Vec::new();
        for kernel in kernels {
            let before = self.earlier_spills(kernel);
            let allowed = before.unwrap_or_default();
            let after = kernel.spills;
            if after.vgpr_spills > allowed.vgpr_spills || after.sgpr_spills > allowed.sgpr_spills {
                regressions.push(Regression {
                    name: kernel.name.clone(),
                    demangled_name: kernel.demangled_name.clone(),
                    target: kernel.target.clone(),
                    before,
                    after,
                });
            }
        }
        regressions
    }
}
