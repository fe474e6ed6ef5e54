//! The families of devices: one for each GPU driver, and the host.

use serde::Serialize;

/// Tells the platforms apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum PlatformKind {
    /// NVIDIA's GPUs, through the CUDA driver.
    Cuda,
    /// AMD's GPUs, through HIP.
    Amdgpu,
    /// The processors that run the program itself.
    Host,
}

impl PlatformKind {
    /// Every platform, in the order in which devices are listed.
    pub const ALL: [Self; 3] = [Self::Cuda, Self::Amdgpu, Self::Host];
}

/// A family of devices that share a driver.
#[derive(Debug)]
pub struct Platform {
    /// Which platform this is.
    pub kind: PlatformKind,
    /// Its name, for a person.
    pub name: &'static str,
    /// Who makes its driver.
    pub vendor: &'static str,
}

impl Platform {
    pub(crate) const CUDA: Self = Self {
        kind: PlatformKind::Cuda,
        name: "CUDA",
        vendor: "NVIDIA",
    };

    pub(crate) const AMDGPU: Self = Self {
        kind: PlatformKind::Amdgpu,
        name: "AMDGPU",
        vendor: "AMD",
    };

    pub(crate) const HOST: Self = Self {
        kind: PlatformKind::Host,
        name: "Host",
        vendor: "OffloadKit",
    };
}
