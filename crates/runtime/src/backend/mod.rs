//! What a kind of device must provide. Ordering, bookkeeping and checks are done above it.

mod gpu;
mod host;

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use super::{Device, Discovery, Properties, Result};
use offloadkit_core::target::EntryId;

/// One device.
pub trait Backend: Any + Send + Sync {
    fn properties(&self) -> Properties;

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<usize>;

    /// # Safety
    /// `address` is a live allocation of this device and kind.
    unsafe fn free(&self, kind: MemoryKind, address: usize) -> Result<()>;

    /// Makes host memory reachable for every device of the platform.
    fn pin(&self, address: usize, size: usize) -> Result<()>;

    /// Where this device sees pinned memory.
    fn pinned_address(&self, address: usize) -> Result<usize>;

    fn unpin(&self, address: usize) -> Result<()>;

    fn create_stream(&'static self) -> Result<Arc<dyn Stream>>;

    /// Waits for all work given to any stream, destroyed ones included.
    fn finish(&self) -> Result<()>;

    /// `None` if a container's entry is for another device. Greater is better.
    fn rank(&self, entry: &EntryId) -> Option<u32>;

    /// Fails unless the image is whole and for this device. It loads nothing.
    fn check_image(&self, image: &[u8]) -> Result<()>;

    /// Copies and loads an image that has passed [`Self::check_image`].
    fn load(&'static self, image: &[u8]) -> Result<Arc<dyn Module>>;
}

/// Runs operations in order.
pub trait Stream: Send + Sync {
    /// Whether [`Self::run`] only starts the work. If not, queues call it from a thread of their own.
    fn is_asynchronous(&self) -> bool;

    /// # Safety
    /// The memory that the operation names, or that its kernel uses, is valid until it has finished.
    unsafe fn run(&self, operation: &Operation<'_>) -> Result<()>;

    fn synchronize(&self) -> Result<()>;

    fn is_idle(&self) -> Result<bool>;

    /// Marks the work so far. `None` means that it has all finished.
    fn mark(&self) -> Result<Option<Arc<dyn Marker>>>;

    /// Holds back later work until `marker` is reached, which comes from the same platform.
    fn wait_for(&self, marker: &dyn Marker) -> Result<()>;
}

pub trait Marker: Any + Send + Sync {
    fn synchronize(&self) -> Result<()>;

    fn is_reached(&self) -> Result<bool>;
}

/// A loaded image. It is unloaded when it and its kernels are dropped.
pub trait Module: Send + Sync {
    fn kernel(self: Arc<Self>, name: &[u8]) -> Result<Arc<dyn Kernel>>;

    /// The variable's address and size.
    fn global(&self, name: &[u8]) -> Result<(usize, usize)>;
}

pub trait Kernel: Any + Send + Sync {
    /// Refuses at once a launch that would otherwise fail later, in a queue.
    fn check_launch(&self, arguments: &[u8], size: &LaunchSize) -> Result<()>;

    fn best_group_size(&self, shared_memory: usize) -> Result<usize>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Host,
    Device,
    Managed,
}

#[derive(Clone, Copy)]
pub struct LaunchSize {
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub shared_memory: usize,
}

#[derive(Clone, Copy)]
pub struct Location {
    pub device: &'static Device,
    pub address: usize,
}

/// It borrows from the caller until it has to wait in a queue.
pub enum Operation<'a> {
    Copy {
        to: Location,
        from: Location,
        size: usize,
    },
    /// `size` is a multiple of the pattern's length, and neither is 0.
    Fill {
        address: usize,
        pattern: Cow<'a, [u8]>,
        size: usize,
    },
    Launch {
        kernel: Cow<'a, Arc<dyn Kernel>>,
        arguments: Cow<'a, [u8]>,
        size: LaunchSize,
    },
}

impl Operation<'_> {
    pub fn into_owned(self) -> Result<Operation<'static>> {
        let own = |bytes: &[u8]| offloadkit_core::storage::to_vec(bytes).map(Cow::Owned);
        Ok(match self {
            Self::Copy { to, from, size } => Operation::Copy { to, from, size },
            Self::Fill {
                address,
                pattern,
                size,
            } => Operation::Fill {
                address,
                pattern: own(&pattern)?,
                size,
            },
            Self::Launch {
                kernel,
                arguments,
                size,
            } => Operation::Launch {
                kernel: Cow::Owned(kernel.into_owned()),
                arguments: own(&arguments)?,
                size,
            },
        })
    }
}

/// Every device of every driver that works. The host comes last.
pub(super) fn discover() -> Discovery {
    let mut found = Discovery::default();
    gpu::discover(&mut found);
    host::discover(&mut found);
    found
}
