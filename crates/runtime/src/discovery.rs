//! Finds the devices, once for the life of the process.

use std::sync::OnceLock;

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

static DISCOVERY: OnceLock<Discovery> = OnceLock::new();

impl Discovery {
    /// The machine's devices. The first call loads the GPU drivers.
    #[inline]
    pub fn get() -> &'static Self {
        DISCOVERY.get_or_init(Self::search)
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
