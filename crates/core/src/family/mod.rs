//! All that is particular to one vendor's code, behind one trait.

pub mod amd;
mod inspection;
pub mod nvidia;
pub mod nvidia_driver;

use crate::Result;
use crate::format::container::Final;
use crate::format::{Bundle, Entry, Role};
use crate::machine::Machine;
use crate::release::Requirement;
use crate::target::nvidia::Sm;
use crate::target::{Form, TargetId, Vendor};
pub use inspection::{Flaw, Inspection, form_of};

/// One vendor's GPUs and their code.
pub trait Family: Sync {
    /// The names of the processors that we know of.
    fn known_names(&self) -> Vec<String>;

    /// How well one of this vendor's entries suits one of its GPUs, if it runs there.
    fn fit(&self, bundle: &Bundle, entry: &Entry, machine: &Machine) -> Option<Fit>;

    /// Whether the entry has no function, and so proves nothing about where a program runs.
    fn is_stub(&self, bundle: &Bundle, entry: &Entry) -> bool;

    /// Looks into the bytes of an entry. `is_final` says that they go to a loader as they are.
    fn inspect(&self, entry: &Entry, content: &[u8], is_final: bool) -> Result<Inspection, Flaw>;

    /// Fails if the code that was inspected rules out `target`, a GPU's or an entry's own.
    fn check_runs_on(&self, seen: &Inspection, target: &TargetId) -> Result<(), Flaw>;

    /// The oldest release that can load the entry, whose bytes are `code`, if its format tells.
    fn requirement(&self, bundle: &Bundle, entry: &Entry, code: &[u8]) -> Option<Requirement>;

    /// The stored names of the kernels in machine code or PTX. It fails for any other form.
    fn kernel_names<'a>(&self, code: &'a [u8]) -> Result<Vec<&'a [u8]>>;
}

/// How well code suits a GPU. Of two answers for the same GPU, the greater is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// SPIR-V, which HIP compiles when it loads it.
    SpirV,
    /// AMD code for the GPU's generic target, such as `gfx11-generic`.
    Generic {
        /// How many features the code sets.
        features: usize,
    },
    /// Code for the GPU's own processor.
    Specific {
        /// How many features the code sets.
        features: usize,
    },
    /// A desktop GPU's cubin on Tegra, under a driver that is not known to run it.
    UnpromisedCubin(Sm),
    /// PTX, which NVIDIA's driver compiles when it loads it.
    Ptx(Sm),
    /// NVIDIA machine code.
    Cubin(Sm),
}

impl Vendor {
    /// What is particular to this vendor.
    pub fn family(self) -> &'static dyn Family {
        match self {
            Self::Amd => &amd::Amd,
            Self::Nvidia => &nvidia::Nvidia,
        }
    }
}

impl Fit {
    /// For code that runs on its own processor alone.
    pub fn by_name(code: &TargetId, gpu: &TargetId) -> Option<Self> {
        let features = code.features().count();
        code.serves(gpu).then_some(Self::Specific { features })
    }
}

/// The name of every processor that we know of, AMD's first.
pub fn known_names() -> Vec<String> {
    let families = Vendor::ALL.into_iter().map(Vendor::family);
    families.flat_map(Family::known_names).collect()
}

impl Entry {
    /// The family that can look into its bytes, if one can.
    pub fn inspector(&self) -> Option<&'static dyn Family> {
        let is_code = !self.is_opaque() && self.form != Form::Source;
        self.vendor().filter(|_| is_code).map(Vendor::family)
    }

    /// Fails if what was `seen` in its bytes rules out `target`.
    pub fn check_runs_on(&self, seen: &Inspection, target: &TargetId) -> Result<(), Flaw> {
        let family = self.inspector();
        family.map_or(Ok(()), |family| family.check_runs_on(seen, target))
    }
}

impl Bundle {
    /// Looks into `content`, the bytes of `entry`. Only AMD's and NVIDIA's code is judged.
    ///
    /// `is_linked` says that the bundle lies in a library or an executable.
    pub fn inspect(
        &self,
        entry: &Entry,
        content: &[u8],
        is_linked: bool,
    ) -> Result<Inspection, Flaw> {
        let Some(family) = entry.inspector() else {
            return Ok(Inspection::default());
        };
        if content.is_empty() {
            return Err(Flaw::Empty);
        }
        let is_final = match self.container.is_final {
            Final::Always => true,
            Final::InLinkedFile => is_linked,
            Final::Never => false,
        };
        if self.role != Role::Embedded {
            return family.inspect(entry, content, is_final);
        }
        // The host may link such code first, or give it to a loader that needs no symbol table.
        match family.inspect(entry, content, false) {
            Err(Flaw::Stripped) => Ok(Inspection::default()),
            inspection => inspection,
        }
    }
}
