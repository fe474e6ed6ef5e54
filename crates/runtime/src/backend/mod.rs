//! What a kind of device must provide. Ordering, bookkeeping and shared checks are done above it.
//!
//! A [`Backend`] is one device. It makes [`Stream`]s, which run [`Operation`]s, and it loads
//! [`Module`]s, which hold [`Function`]s. There are two back ends: [`host`] and [`gpu`].

mod arguments;
#[cfg(test)]
pub mod fake;
pub mod gpu;
pub mod host;

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use offloadkit_core::machine::Machine;
use offloadkit_core::storage;

pub use self::arguments::{ArgumentList, Arguments, HeldArguments};
use crate::raw::Properties;
use crate::{Error, ErrorKind, Result};

/// The stack of a thread that runs kernels or host functions. They are C code that expects the
/// system's usual size, not Rust's smaller one.
pub const STACK_SIZE: usize = 8 << 20;

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// In the host's memory, pinned so that the device can reach it.
    Host,
    /// In the device's own memory.
    Device,
    /// Reachable from both; the driver moves it to where it is used.
    Managed,
}

/// Where a program's global variable lies in its device's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Global {
    /// The address of its first byte.
    pub address: usize,
    /// Its size in bytes.
    pub size: usize,
    /// Whether writing to it would crash the process.
    pub is_read_only: bool,
}

/// One device.
pub trait Backend: Any + Send + Sync {
    fn properties(&self) -> Properties;

    /// Gives the address of `size` new bytes.
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<usize>;

    /// # Safety
    /// `address` is a live allocation of this device and kind.
    unsafe fn free(&self, kind: MemoryKind, address: usize) -> Result<()>;

    /// Makes host memory reachable for every device of the platform.
    fn pin(&self, address: usize, size: usize) -> Result<()>;

    /// Where this device sees pinned memory.
    fn pinned_address(&self, address: usize) -> Result<usize>;

    /// Undoes the [`Self::pin`] that started at `address`.
    fn unpin(&self, address: usize) -> Result<()>;

    fn create_stream(&'static self) -> Result<Arc<dyn Stream>>;

    /// One of the driver's streams that another library has made, and will destroy.
    ///
    /// # Safety
    /// `handle` is a stream of this device, and outlives the result.
    unsafe fn borrow_stream(&'static self, _handle: usize) -> Result<Arc<dyn Stream>> {
        Err(Error::new(ErrorKind::Unsupported, "only a GPU has streams"))
    }

    /// What its driver, and so every other library, calls it.
    fn driver_number(&self) -> i32 {
        0
    }

    /// Likewise for the device of the same driver that has memory at this address, if one has.
    fn driver_number_of_owner(&self, _address: usize) -> Result<Option<i32>> {
        Ok(None)
    }

    /// Waits for all work given to any stream, destroyed ones included.
    fn finish(&self) -> Result<()>;

    /// What a container's entries are chosen for.
    fn machine(&self) -> Machine;

    /// Fails unless the image is whole and for this device. It loads nothing.
    fn check_image(&self, image: &[u8]) -> Result<()>;

    /// Copies and loads an image, and runs its constructors.
    ///
    /// # Safety
    /// The image has passed [`Self::check_image`], and its constructors and destructors are sound.
    unsafe fn load(&'static self, image: &[u8]) -> Result<Arc<dyn Module>>;
}

/// Runs operations in order.
pub trait Stream: Send + Sync {
    /// Whether [`Self::run`] only starts the work. If not, a queue calls it from its own thread.
    fn is_asynchronous(&self) -> bool;

    /// The driver's name for it, if there is a driver.
    fn driver_handle(&self) -> Option<usize> {
        None
    }

    /// # Safety
    /// The memory that the operation names, or that its kernel uses, is valid until it has
    /// finished. A launch has passed [`Function::check_launch`], and its arguments suit the kernel.
    unsafe fn run(&self, operation: &Operation<'_>) -> Result<()>;

    /// Waits for the work so far.
    fn synchronize(&self) -> Result<()>;

    /// Whether the work so far has all finished.
    fn is_idle(&self) -> Result<bool>;

    /// Marks the work so far. `None` means that it has all finished.
    ///
    /// A timed mark always gives a marker.
    fn mark(&self, timing: Timing) -> Result<Option<Arc<dyn Marker>>>;

    /// Holds back later work until `marker` is reached, which comes from the same platform.
    fn wait_for(&self, marker: &dyn Marker) -> Result<()>;
}

/// A point in a stream. It is reached once the work before it has finished.
pub trait Marker: Any + Send + Sync {
    /// Waits until it is reached.
    fn synchronize(&self) -> Result<()>;

    fn is_reached(&self) -> Result<bool>;

    /// The time from `start` to this. Both are timed markers of one device, and have been reached.
    fn milliseconds_since(&self, start: &dyn Marker) -> Result<f32>;
}

/// Whether an event notes when it is reached, which makes it slower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// It does not.
    Off,
    /// It does.
    On,
}

/// Where managed memory is about to be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// By the program itself.
    Host,
    /// By the queue's device.
    Device,
}

/// A back end's own type behind a [`Marker`] that it was given.
fn concrete_marker<T: Marker>(marker: &dyn Marker) -> &T {
    let marker: &dyn Any = marker;
    marker
        .downcast_ref()
        .expect("markers stay within their platform")
}

/// A loaded image. It is unloaded when it and its functions have all been dropped.
pub trait Module: Send + Sync {
    /// Finds a kernel.
    fn function(self: Arc<Self>, name: &[u8]) -> Result<Arc<dyn Function>>;

    /// Finds a variable.
    fn global(&self, name: &[u8]) -> Result<Global>;
}

/// A kernel's code. Its own back end's streams recover the concrete type in order to launch it.
pub trait Function: Any + Send + Sync {
    /// Refuses at once a launch that would otherwise fail later, in a queue.
    fn check_launch(&self, arguments: Arguments<'_>, size: &LaunchSize) -> Result<()>;

    /// The group size that best fills the device, if each group has `shared_memory` bytes.
    fn best_group_size(&self, shared_memory: usize) -> Result<usize>;

    /// How many groups of this size and shared memory the device can run at once.
    fn max_cooperative_groups(&self, size: &LaunchSize) -> Result<u32>;
}

/// A back end's own type behind a [`Function`] that one of its streams was given.
fn concrete_function<T: Function>(function: &Arc<dyn Function>) -> &T {
    let function: &dyn Any = function.as_ref();
    function
        .downcast_ref()
        .expect("a kernel reaches only its own device's streams")
}

/// How many times a kernel runs, and in what shape. Arrays are in the order x, y, z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchSize {
    /// The number of work-groups along each axis.
    pub groups: [u32; 3],
    /// The number of work items along each axis of a group.
    pub group_size: [u32; 3],
    /// The bytes that the items of a group share, beyond those that the kernel declares.
    pub shared_memory: usize,
    /// Whether all the groups must run at once, so that they can wait for each other.
    pub is_cooperative: bool,
}

impl LaunchSize {
    /// A single work item.
    pub const ONE: Self = Self {
        groups: [1; 3],
        group_size: [1; 3],
        shared_memory: 0,
        is_cooperative: false,
    };

    /// The number of work-groups.
    pub fn group_count(&self) -> u128 {
        volume(self.groups)
    }

    /// The number of work items in each group.
    pub fn items_per_group(&self) -> u128 {
        volume(self.group_size)
    }
}

/// The product of three dimensions, in a type that it cannot overflow.
fn volume(dimensions: [u32; 3]) -> u128 {
    dimensions.into_iter().map(u128::from).product()
}

/// One end of a copy.
#[derive(Clone, Copy)]
pub struct Endpoint {
    /// The device whose memory it is.
    pub owner: &'static dyn Backend,
    pub address: usize,
}

/// One piece of work for a stream. It borrows from the caller until it has to wait in a queue.
pub enum Operation<'a> {
    /// At least one end is the stream's own device.
    Copy {
        to: Endpoint,
        from: Endpoint,
        size: usize,
    },
    /// `size` is a multiple of the pattern's length, and neither is 0.
    Fill {
        address: usize,
        pattern: Cow<'a, [u8]>,
        size: usize,
    },
    /// A hint to move managed memory of the stream's platform.
    Prefetch {
        address: usize,
        size: usize,
        to: Side,
    },
    Launch {
        function: Cow<'a, Arc<dyn Function>>,
        arguments: HeldArguments<'a>,
        size: LaunchSize,
    },
}

impl Operation<'_> {
    /// Copies what is borrowed, so that the operation can outlive the call that asked for it.
    pub fn into_owned(self) -> Result<Operation<'static>> {
        let owned = match self {
            Self::Copy { to, from, size } => Operation::Copy { to, from, size },
            Self::Prefetch { address, size, to } => Operation::Prefetch { address, size, to },
            Self::Fill {
                address,
                pattern,
                size,
            } => Operation::Fill {
                address,
                pattern: Cow::Owned(storage::to_vec(&pattern)?),
                size,
            },
            Self::Launch {
                function,
                arguments,
                size,
            } => Operation::Launch {
                function: Cow::Owned(function.into_owned()),
                arguments: arguments.copied()?,
                size,
            },
        };
        Ok(owned)
    }
}
