//! Comparing kernels' spills with those of an earlier report.

use std::collections::HashMap;

use offloadkit_core::target::nvidia::Sm;
use offloadkit_core::text::without_bom;
use serde::{Deserialize, Serialize};

use super::{Kernel, Resources, SpilledRegisters, Spills};

/// The spills of an earlier report's kernels.
pub struct Baseline {
    /// `None` for a kernel whose spills were not recorded.
    spills: HashMap<Key, Option<Spills>>,
    /// Release 0.1 left NVIDIA's kernels out, so in a report with none they are not thereby new.
    covers_nvidia: bool,
}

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
pub fn without_file_id(name: &str) -> Option<String> {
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
    vgpr_spills: Option<u64>,
    sgpr_spills: Option<u64>,
    spill_instructions: Option<u64>,
}

impl EarlierKernel {
    fn is_nvidias(&self) -> bool {
        Sm::parse(&self.target).is_some()
    }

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
            _ if self.is_nvidias() => Ok(self.spill_instructions.map(Spills::of_instructions)),
            (None, _) => Err(serde::de::Error::missing_field("vgpr_spills")),
            (_, None) => Err(serde::de::Error::missing_field("sgpr_spills")),
        }
    }
}

/// What a baseline says of one kernel.
enum Earlier {
    /// It spilled this much.
    Spilled(Spills),
    /// It did not exist.
    New,
    /// Nothing that it can be held to.
    Unknown,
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
        let mut spills = HashMap::<Key, Option<Spills>>::new();
        for kernel in &report.kernels {
            let recorded = kernel.spills()?;
            for key in Key::all(&kernel.name, &kernel.target) {
                let worst = spills.entry(key).or_default();
                *worst = worst.iter().copied().chain(recorded).reduce(Spills::worst);
            }
        }
        Ok(Self {
            spills,
            covers_nvidia: report.kernels.iter().any(EarlierKernel::is_nvidias),
        })
    }

    /// Whether it can be said if the kernel spills more than it did.
    pub(super) fn can_judge(&self, kernel: &Kernel) -> bool {
        kernel.resources.spills().is_some() && !matches!(self.earlier(kernel), Earlier::Unknown)
    }

    /// How many of `kernels` have figures both now and in the baseline.
    pub(super) fn count_known(&self, kernels: &[Kernel]) -> usize {
        let is_known = |kernel: &&Kernel| {
            let has_figures = kernel.resources.spills().is_some();
            has_figures && matches!(self.earlier(kernel), Earlier::Spilled(_))
        };
        kernels.iter().filter(is_known).count()
    }

    fn earlier(&self, kernel: &Kernel) -> Earlier {
        let is_covered = self.covers_nvidia || matches!(kernel.resources, Resources::Amd(_));
        let mut keys = Key::all(&kernel.name, &kernel.target);
        match keys.find_map(|key| self.spills.get(&key)) {
            Some(&Some(spills)) => Earlier::Spilled(spills),
            None if is_covered => Earlier::New,
            _ => Earlier::Unknown,
        }
    }

    /// Those of `kernels` that are known to spill more than before.
    pub(super) fn regressions(&self, kernels: &[Kernel]) -> Vec<Regression> {
        let regressions = kernels.iter().filter_map(|kernel| self.regression(kernel));
        regressions.collect()
    }

    fn regression(&self, kernel: &Kernel) -> Option<Regression> {
        let after = kernel.resources.spills()?;
        let before = match self.earlier(kernel) {
            Earlier::Spilled(before) if after.exceeds(before) => Some(before),
            Earlier::New if after.total() > 0 => None,
            _ => return None,
        };
        Some(Regression {
            name: kernel.name.clone(),
            demangled_name: kernel.demangled_name.clone(),
            target: kernel.target.clone(),
            before,
            after,
        })
    }
}
