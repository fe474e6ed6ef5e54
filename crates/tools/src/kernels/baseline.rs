//! Comparing kernels' spills with those of an earlier report.

use std::collections::HashMap;

use offloadkit_core::text::without_bom;
use serde::{Deserialize, Serialize};

use super::{Kernel, Spills};

/// The spills of an earlier report's kernels.
pub struct Baseline(HashMap<Key, Spills>);

/// What makes a kernel the same as an earlier one. Its file's path differs from build to build.
#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Key {
    name: String,
    target: String,
}

/// As much of a report's JSON as is needed. Every release must still read these fields.
#[derive(Deserialize)]
struct EarlierReport {
    kernels: Vec<EarlierKernel>,
}

#[derive(Deserialize)]
struct EarlierKernel {
    #[serde(flatten)]
    key: Key,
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
        for EarlierKernel { key, spills } in report.kernels {
            let worst = spills_by_key.entry(key).or_default();
            worst.vgpr_spills = worst.vgpr_spills.max(spills.vgpr_spills);
            worst.sgpr_spills = worst.sgpr_spills.max(spills.sgpr_spills);
        }
        Ok(Self(spills_by_key))
    }

    /// Those of `kernels` that spill more registers of either kind than before.
    pub(super) fn regressions(&self, kernels: &[Kernel]) -> Vec<Regression> {
        let mut regressions = Vec::new();
        for kernel in kernels {
            let key = Key {
                name: kernel.name.clone(),
                target: kernel.target.clone(),
            };
            let before = self.0.get(&key).copied();
            let allowed = before.unwrap_or_default();
            let after = kernel.spills;
            if after.vgpr_spills > allowed.vgpr_spills || after.sgpr_spills > allowed.sgpr_spills {
                regressions.push(Regression {
                    name: key.name,
                    demangled_name: kernel.demangled_name.clone(),
                    target: key.target,
                    before,
                    after,
                });
            }
        }
        regressions
    }
}
