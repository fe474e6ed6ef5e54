//! Finds the devices, once for the life of the process.

use std::sync::atomic::{AtomicU64, Ordering};

use offloadkit_sys::fork::{self, SetOnce};

use crate::backend::Backend;
use crate::backend::gpu::{self, Vendor};
use crate::backend::host::Host;
use crate::{Device, Platform};

/// What this machine offers.
pub struct Discovery {
    /// Every device of every driver that works: NVIDIA's GPUs, then AMD's, then the host.
    pub devices: Vec<Device>,
    /// The platforms that have no device here.
    pub hidden: Vec<HiddenPlatform>,
}

/// A platform that offers no device on this machine.
pub struct HiddenPlatform {
    /// Which platform it is.
    pub platform: &'static Platform,
    /// Why it has no device, in one line that is safe to print.
    pub reason: String,
}

static DISCOVERY: SetOnce<Discovery> = SetOnce::new();

/// The earliest fork generation in which a search has begun.
static FIRST_SEARCHED_IN: AtomicU64 = AtomicU64::new(u64::MAX);

impl Discovery {
    /// The machine's devices. The first call loads the GPU drivers.
    #[inline]
    pub fn get() -> &'static Self {
        match DISCOVERY.get() {
            Some(found) => found,
            // Several threads may search at once, which the drivers allow.
            None => fork::postponed_during(|| DISCOVERY.get_or_init(Self::search)),
        }
    }

    /// The host device, which every machine has.
    pub fn host(&self) -> &Device {
        self.devices.last().expect("the host is always added")
    }

    /// All the devices of `device`'s platform, itself included.
    pub(crate) fn platform_devices(&self, device: &Device) -> impl Iterator<Item = &Device> {
        self.devices
            .iter()
            .filter(|other| other.shares_platform_with(device))
    }

    #[cold]
    fn search() -> Self {
        let mut found = Self {
            devices: Vec::new(),
            hidden: Vec::new(),
        };
        found.add_gpus(&Platform::CUDA, Vendor::Nvidia);
        found.add_gpus(&Platform::AMDGPU, Vendor::Amd);
        found.add_device(&Platform::HOST, &Host);
        found
    }

    /// A driver that is missing or broken only hides its devices.
    fn add_gpus(&mut self, platform: &'static Platform, vendor: Vendor) {
        if was_interrupted_by_fork() {
            let reason = "the process was forked while the drivers were starting".to_owned();
            self.hidden.push(HiddenPlatform { platform, reason });
            return;
        }
        match gpu::discover(vendor) {
            Ok(gpus) => {
                for gpu in gpus {
                    self.add_device(platform, gpu);
                }
            }
            Err(error) => {
                let reason = error.to_string();
                self.hidden.push(HiddenPlatform { platform, reason });
            }
        }
    }

    fn add_device(&mut self, platform: &'static Platform, backend: &'static dyn Backend) {
        let index = self.devices.len();
        self.devices.push(Device::new(index, platform, backend));
    }
}

/// Notes that this process is searching, and says whether a parent had left a search unfinished.
///
/// A driver is then half started, and may hold locks that nobody will release.
fn was_interrupted_by_fork() -> bool {
    let generation = fork::generation();
    FIRST_SEARCHED_IN.fetch_min(generation, Ordering::Relaxed) < generation
}
