//! Platforms and devices. They are found once, and last as long as the process.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::Serialize;

use super::backend::{self, Backend, Operation, Stream};
use super::{Properties, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PlatformKind {
    Cuda,
    Amdgpu,
    Host,
}

pub struct Platform {
    pub kind: PlatformKind,
    pub name: &'static str,
    pub vendor: &'static str,
}

pub struct Device {
    /// Its place in [`Discovery::devices`].
    pub index: usize,
    pub platform: &'static Platform,
    pub(crate) backend: &'static dyn Backend,
    properties: OnceLock<Properties>,
    /// For operations that are given no queue.
    spare_streams: Mutex<Vec<Arc<dyn Stream>>>,
}

#[derive(Default)]
pub struct Discovery {
    pub devices: Vec<Device>,
    /// Each platform whose devices are missing, and why.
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
    /// Loads the drivers on the first call.
    #[inline]
    pub fn get() -> &'static Self {
        DISCOVERY.get_or_init(backend::discover)
    }

    pub fn host(&self) -> &Device {
        &self.devices[self.devices.len() - 1]
    }

    pub(crate) fn add(&mut self, platform: &'static Platform, backend: &'static dyn Backend) {
        let index = self.devices.len();
        self.devices.push(Device {
            index,
            platform,
            backend,
            properties: OnceLock::new(),
            spare_streams: Mutex::default(),
        });
    }
}

impl Device {
    pub fn is_host(&self) -> bool {
        self.platform.kind == PlatformKind::Host
    }

    #[inline]
    pub fn properties(&self) -> &Properties {
        self.properties.get_or_init(|| self.backend.properties())
    }

    /// Runs an operation apart from every queue, and waits for it.
    ///
    /// # Safety
    /// As for [`Stream::run`].
    pub unsafe fn run_now(&self, operation: &Operation<'_>) -> Result<()> {
        if self.is_host() {
            // Its streams cost nothing, and with no lock here a forked child can always get through.
            // SAFETY: passed on to the caller.
            return unsafe { self.backend.create_stream()?.run(operation) };
        }
        let spare = self.spare_streams.lock().pop();
        let stream = spare.map_or_else(|| self.backend.create_stream(), Ok)?;
        // SAFETY: passed on to the caller.
        unsafe { stream.run(operation) }?;
        stream.synchronize()?;
        self.spare_streams.lock().push(stream);
        Ok(())
    }

    pub(crate) fn release_streams(&self) {
        let streams = std::mem::take(&mut *self.spare_streams.lock());
        drop(streams);
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}
