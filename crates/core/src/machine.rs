//! A GPU, with what is known of the software that loads code onto it.

use crate::release::Release;
use crate::target::{DeviceKind, TargetId, Vendor};

/// What code is chosen for.
#[derive(Clone, Debug)]
pub struct Machine {
    /// The GPU, with every feature set as it is there.
    pub target: TargetId,
    /// What sort of processor that is.
    pub kind: DeviceKind,
    /// The earliest stage that the code may still go through.
    pub stage: Stage,
    /// The CUDA release that its driver supports, if it is NVIDIA's and that is known.
    pub driver: Option<Release>,
}

/// The stages between a file and a GPU, from the last to the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// A driver that is given one image: machine code, or PTX.
    Driver,
    /// The vendor's runtime, which also compiles SPIR-V and bitcode, and links PTX.
    Runtime,
    /// The device link, which an object file has yet to go through.
    Linker,
}

impl Machine {
    /// A GPU under its vendor's runtime.
    pub fn new(target: TargetId) -> Self {
        Self {
            kind: target.vendor().map_or(DeviceKind::Other, DeviceKind::Gpu),
            target,
            stage: Stage::Runtime,
            driver: None,
        }
    }

    /// The processor that this program runs on, as a device to offload to.
    pub fn host() -> Self {
        Self {
            target: TargetId::new("host"),
            kind: DeviceKind::Host,
            stage: Stage::Driver,
            driver: None,
        }
    }

    /// Each GPU that any of `targets` may mean, with its features set in every way.
    pub fn all_meant_by(targets: &[TargetId]) -> Vec<Self> {
        let variants = targets.iter().flat_map(TargetId::variants);
        variants.map(Self::new).collect()
    }

    /// The same GPU, under a driver for this release of CUDA. That means nothing to AMD's.
    pub fn with_driver(self, driver: Option<Release>) -> Self {
        let driver = driver.filter(|_| self.kind == DeviceKind::Gpu(Vendor::Nvidia));
        Self { driver, ..self }
    }

    /// The same GPU, for code that starts at `stage`.
    pub fn starting_at(self, stage: Stage) -> Self {
        Self { stage, ..self }
    }
}
