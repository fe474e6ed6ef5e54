//! A device: the host, or one GPU.

use std::sync::Arc;

use offloadkit_sys::fork::{ForkSafe, SetOnce};

use crate::Result;
use crate::backend::{Backend, Operation, Stream};
use crate::raw::{Platform, PlatformKind, Properties};

/// Something that holds memory and runs kernels. It lasts as long as the process.
pub struct Device {
    /// A small number that no other device has, and that [`Self::with_index`] takes.
    pub index: usize,
    /// The family that it belongs to.
    pub platform: &'static Platform,
    pub(crate) backend: &'static dyn Backend,
    /// Read on first use, so that a program that only looks for the host does not pay for them.
    properties: SetOnce<Properties>,
    /// Idle streams, kept for operations that are given no queue.
    spare_streams: ForkSafe<Vec<Arc<dyn Stream>>>,
}

impl Device {
    pub(crate) fn new(
        index: usize,
        platform: &'static Platform,
        backend: &'static dyn Backend,
    ) -> Self {
        Self {
            index,
            platform,
            backend,
            properties: SetOnce::new(),
            spare_streams: ForkSafe::new(Vec::new()),
        }
    }

    /// Whether this is the host rather than a GPU.
    pub fn is_host(&self) -> bool {
        self.platform.kind == PlatformKind::Host
    }

    /// The device's names and limits.
    #[inline]
    pub fn properties(&self) -> &Properties {
        self.properties.get_or_init(|| self.backend.properties())
    }

    /// The number by which its driver, and so every other library, knows it.
    pub fn driver_number(&self) -> i32 {
        self.backend.driver_number()
    }

    /// The device of the same platform that has memory at `address`, as far as their driver knows.
    pub fn owner_of(&self, address: usize) -> Result<Option<&'static Self>> {
        let number = self.backend.driver_number_of_owner(address)?;
        let mut siblings = self.platform.kind.devices().iter();
        Ok(siblings.find(|sibling| Some(sibling.driver_number()) == number))
    }

    /// Whether one driver serves both devices.
    pub(crate) fn shares_platform_with(&self, other: &Self) -> bool {
        self.platform.kind == other.platform.kind
    }

    /// Runs an operation apart from every queue, and waits for it.
    ///
    /// # Safety
    /// As for [`Stream::run`].
    pub(crate) unsafe fn run_now(&'static self, operation: &Operation<'_>) -> Result<()> {
        if self.is_host() {
            // A host stream costs nothing to make.
            let stream = self.backend.create_stream()?;
            // SAFETY: passed on to the caller.
            return unsafe { stream.run(operation) };
        }
        let spare = self.spare_streams.lock().pop();
        let stream = match spare {
            Some(stream) => stream,
            None => self.backend.create_stream()?,
        };
        // SAFETY: passed on to the caller.
        unsafe { stream.run(operation) }?;
        stream.synchronize()?;
        self.spare_streams.lock().push(stream);
        Ok(())
    }

    pub(crate) fn release_spare_streams(&'static self) {
        // Destroying a stream calls the driver, so it is done after the lock is released.
        let streams = std::mem::take(&mut *self.spare_streams.lock());
        drop(streams);
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}
