//! Releases of CUDA and ROCm, and what makes some code need one.

use std::fmt;

/// A number such as 12.4: a release of CUDA or of ROCm, or a version of PTX.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u16, pub u16);

/// The oldest release that can load some code. Of two, the greater asks more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Requirement {
    /// The CUDA release that the driver must support, or the ROCm release.
    pub release: Release,
    /// Why no older one will do.
    pub cause: Cause,
}

/// What sets a [`Requirement`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A fatbin's entry is compressed with zstd.
    Zstd,
    /// A cubin comes from this release of CUDA.
    Toolkit(Release),
    /// PTX has this version.
    Ptx(Release),
    /// An entry is compressed along with others. NVIDIA has not said which drivers read that.
    Group,
    /// A Tegra GPU is served by a desktop GPU's cubin.
    Tegra,
    /// A bundle is compressed, in this version of the format.
    CompressedBundle(u16),
    /// An AMD code object has this version.
    CodeObject(u8),
    /// The code is SPIR-V.
    SpirV,
}

impl Release {
    /// Reads `12.4`, or `12.4.1`, whose last number changes nothing.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers: Option<Vec<u16>> = text.split('.').map(|part| part.parse().ok()).collect();
        match numbers?[..] {
            [major, minor] | [major, minor, _] => Some(Self(major, minor)),
            _ => None,
        }
    }
}

impl Requirement {
    /// That of `release`, because of `cause`.
    pub const fn new(release: Release, cause: Cause) -> Self {
        Self { release, cause }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.0, self.1)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zstd => out.write_str("zstd compression"),
            Self::Toolkit(release) => write!(out, "cubins from CUDA {release}"),
            Self::Ptx(version) => write!(out, "PTX {version}"),
            Self::Group => out.write_str("grouped entries, which may need a later one"),
            Self::Tegra => out.write_str("a desktop GPU's cubins on Tegra"),
            Self::CompressedBundle(version) => {
                write!(out, "compressed bundles of version {version}")
            }
            Self::CodeObject(version) => write!(out, "code object version {version}"),
            Self::SpirV => out.write_str("SPIR-V"),
        }
    }
}
