//! Comparing kernels' spills with those of an earlier report.

use std::collections::HashMap;

use offloadkit_core::code_object::demangle;
use offloadkit_core::target::Vendor;
use offloadkit_core::text::without_bom;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kernel, SpilledRegisters, Spills};
use crate::pairing::{Identity, Paired, Pairing};

/// The spills of an earlier report's kernels.
pub struct Baseline(Vec<Worst>);

/// The worst of the kernels with one name and target. Their files' paths differ between builds.
struct Worst {
    name: String,
    demangled_name: String,
    target: String,
    /// `None` if the compiler did not record them.
    spills: Option<Spills>,
    copies: usize,
}

/// How some kernels fare against a baseline.
#[derive(Default)]
pub(super) struct Comparison {
    pub regressions: Vec<Regression>,
    /// How many have figures both now and in the baseline.
    pub compared: usize,
    /// How many lack them on either side. A new kernel is held to no spills at all.
    pub unjudged: usize,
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
    vgpr_spills: Option<u64>,
    sgpr_spills: Option<u64>,
    spill_instructions: Option<u64>,
}

impl EarlierKernel {
    /// An AMD kernel always has both of its figures.
    fn spills(&self) -> Result<Option<Spills>, serde_json::Error> {
        match (self.vgpr_spills, self.sgpr_spills) {
            (Some(vgpr_spills), Some(sgpr_spills)) => {
                let registers = SpilledRegisters {
                    vgpr_spills,
                    sgpr_spills,
                };
                Ok(Some(Spills::Registers(registers)))
            }
            _ if Vendor::of_name(&self.target) == Some(Vendor::Nvidia) => {
                Ok(self.spill_instructions.map(Spills::of_instructions))
            }
            (None, _) => Err(serde::de::Error::missing_field("vgpr_spills")),
            (_, None) => Err(serde::de::Error::missing_field("sgpr_spills")),
        }
    }
}

/// A kernel that spills more than it did.
#[derive(Serialize, JsonSchema)]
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
        let mut kernels = Vec::new();
        for kernel in report.kernels {
            kernels.push(Worst {
                spills: kernel.spills()?,
                demangled_name: demangle(kernel.name.as_bytes()).unwrap_or(kernel.name.clone()),
                name: kernel.name,
                target: kernel.target,
                copies: 1,
            });
        }
        Ok(Self(merge_copies(kernels)))
    }

    /// Compares `kernels` with their earlier selves. The regressions keep their order.
    pub(super) fn compare(&self, kernels: &[Kernel]) -> Comparison {
        let kernels = merge_copies(kernels.iter().map(Worst::of));
        let pairing = Pairing::of(&self.0, &kernels);
        let pairs = pairing.pairs.into_iter();
        let earlier: HashMap<_, _> = pairs.map(|(old, new)| (new.key(), old.spills)).collect();

        let mut comparison = Comparison::default();
        for kernel in &kernels {
            let (before, after) = match (earlier.get(&kernel.key()), kernel.spills) {
                (None, Some(after)) => (None, after),
                (Some(&Some(before)), Some(after)) => {
                    comparison.compared += kernel.copies;
                    (Some(before), after)
                }
                _ => {
                    comparison.unjudged += kernel.copies;
                    continue;
                }
            };
            if before.map_or(after.total() > 0, |before| after.exceeds(before)) {
                comparison.regressions.push(Regression {
                    name: kernel.name.clone(),
                    demangled_name: kernel.demangled_name.clone(),
                    target: kernel.target.clone(),
                    before,
                    after,
                });
            }
        }
        comparison
    }
}

impl Worst {
    fn of(kernel: &Kernel) -> Self {
        Self {
            name: kernel.name.clone(),
            demangled_name: kernel.demangled_name.clone(),
            target: kernel.target.clone(),
            spills: kernel.resources.spills(),
            copies: 1,
        }
    }

    fn key(&self) -> (&str, &str) {
        (&self.name, &self.target)
    }
}

impl Paired for Worst {
    type Figures = Option<Spills>;

    fn identity(&self) -> Identity<'_> {
        Identity {
            file: "",
            target: &self.target,
            name: &self.name,
            demangled_name: &self.demangled_name,
        }
    }

    fn figures(&self) -> &Self::Figures {
        &self.spills
    }
}

/// One kernel for each name and target, in the order of their first copies.
fn merge_copies(kernels: impl IntoIterator<Item = Worst>) -> Vec<Worst> {
    let mut merged: Vec<Worst> = Vec::new();
    let mut positions = HashMap::new();
    for kernel in kernels {
        let key = (kernel.name.clone(), kernel.target.clone());
        let position = *positions.entry(key).or_insert(merged.len());
        let Some(worst) = merged.get_mut(position) else {
            merged.push(kernel);
            continue;
        };
        worst.copies += 1;
        let both = worst.spills.into_iter().chain(kernel.spills);
        worst.spills = both.reduce(Spills::worst);
    }
    merged
}
