//! Finds each platform's devices, once for the life of the process.
//!
//! A platform is searched only when it is asked for, since starting a driver is slow.

use std::sync::atomic::{AtomicU64, Ordering};

use offloadkit_core::target::Vendor;
use offloadkit_sys::fork::{self, SetOnce};

use crate::backend::Backend;
use crate::backend::gpu;
use crate::backend::host::Host;
use crate::raw::{Device, Platform, PlatformKind};
use crate::{Error, ErrorKind};

/// What some platforms offer on this machine.
pub struct Discovery {
    /// Every device of every driver that works: NVIDIA's GPUs, then AMD's, then the host.
    pub devices: Vec<&'static Device>,
    /// The platforms that have no device here, or that have had to leave one out.
    pub hidden: Vec<&'static HiddenPlatform>,
}

/// A platform that hides some or all of its devices.
pub struct HiddenPlatform {
    /// Which platform it is.
    pub platform: &'static Platform,
    /// Why, in one line that is safe to print.
    pub reason: String,
}

impl HiddenPlatform {
    /// Whether it has other devices that work.
    pub fn is_partial(&self) -> bool {
        !self.platform.kind.devices().is_empty()
    }
}

/// The search for one platform's devices.
struct Search {
    outcome: SetOnce<Outcome>,
    /// The earliest fork generation in which it has begun.
    first_begun_in: AtomicU64,
}

struct Outcome {
    devices: Vec<Device>,
    hidden: Option<HiddenPlatform>,
}

/// One for each [`PlatformKind`], by its number.
static SEARCHES: [Search; PlatformKind::ALL.len()] = [const { Search::new() }; _];

/// A device's index has its platform's number in this many low bits, and its ordinal above them.
const PLATFORM_BITS: u32 = 2;

impl Discovery {
    /// The machine's devices. The first call loads the GPU drivers.
    pub fn get() -> &'static Self {
        static ALL: SetOnce<Discovery> = SetOnce::new();
        ALL.get_or_init(|| Self::of(PlatformKind::ALL))
    }

    /// The devices of these platforms. No other platform's driver is loaded.
    pub fn of(platforms: impl IntoIterator<Item = PlatformKind>) -> Self {
        let mut found = Self {
            devices: Vec::new(),
            hidden: Vec::new(),
        };
        for kind in platforms {
            let outcome = outcome_for(kind);
            found.devices.extend(&outcome.devices);
            found.hidden.extend(&outcome.hidden);
        }
        found
    }
}

impl Device {
    /// The host device, which every machine has.
    pub fn host() -> &'static Self {
        &PlatformKind::Host.devices()[0]
    }

    /// The device that has this [`index`](Self::index), if it has been found. It loads no driver.
    #[inline]
    pub fn with_index(index: usize) -> Option<&'static Self> {
        let search = SEARCHES.get(index % (1 << PLATFORM_BITS))?;
        search.outcome.get()?.devices.get(index >> PLATFORM_BITS)
    }
}

impl PlatformKind {
    /// The platform's devices. The first call loads its driver.
    #[inline]
    pub fn devices(self) -> &'static [Device] {
        &outcome_for(self).devices
    }
}

impl Search {
    const fn new() -> Self {
        Self {
            outcome: SetOnce::new(),
            first_begun_in: AtomicU64::new(u64::MAX),
        }
    }

    #[cold]
    fn run(&self, kind: PlatformKind) -> Outcome {
        match kind {
            PlatformKind::Cuda => self.find_gpus(&Platform::CUDA, Vendor::Nvidia),
            PlatformKind::Amdgpu => self.find_gpus(&Platform::AMDGPU, Vendor::Amd),
            PlatformKind::Host => Outcome {
                devices: vec![new_device(&Platform::HOST, 0, &Host)],
                hidden: None,
            },
        }
    }

    /// A driver that is missing or broken only hides its devices.
    fn find_gpus(&self, platform: &'static Platform, vendor: Vendor) -> Outcome {
        let found = if self.was_interrupted_by_fork() {
            let reason = "the process was forked while the drivers were starting";
            Err(Error::new(ErrorKind::InvalidDevice, reason))
        } else {
            gpu::discover(vendor)
        };
        let (gpus, failure) = found.unwrap_or_else(|error| (&[], Some(error)));
        let numbered = gpus.iter().enumerate();
        Outcome {
            devices: numbered
                .map(|(ordinal, gpu)| new_device(platform, ordinal, gpu))
                .collect(),
            hidden: failure.map(|error| HiddenPlatform {
                platform,
                reason: error.to_string(),
            }),
        }
    }

    /// Notes that this process is searching, and says whether a parent had left that unfinished.
    ///
    /// The driver is then half started, and may hold locks that nobody will release.
    fn was_interrupted_by_fork(&self) -> bool {
        let generation = fork::generation();
        self.first_begun_in.fetch_min(generation, Ordering::Relaxed) < generation
    }
}

#[inline]
fn outcome_for(kind: PlatformKind) -> &'static Outcome {
    let search = &SEARCHES[kind as usize];
    match search.outcome.get() {
        Some(outcome) => outcome,
        // Several threads may search at once, which the drivers allow.
        None => fork::postponed_during(|| search.outcome.get_or_init(|| search.run(kind))),
    }
}

fn new_device(
    platform: &'static Platform,
    ordinal: usize,
    backend: &'static dyn Backend,
) -> Device {
    let index = ordinal << PLATFORM_BITS | platform.kind as usize;
    Device::new(index, platform, backend)
}
