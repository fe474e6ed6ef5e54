//! Runs kernels on AMD's and NVIDIA's GPUs, and on the host, with no vendor's SDK at build time.
//!
//! [`devices`] lists what there is. A [`Device`] loads a [`Program`], allocates [`Memory`], and
//! makes a [`Queue`], which runs copies, fills and launches in order. Each is released when it is
//! dropped, in any order, and only loading and launching code are `unsafe`.
//!
//! ```
//! use offloadkit_runtime::{Device, Grid, Result, devices};
//!
//! /// Runs `scale(float factor, float *values, int count)` from `kernel.so`.
//! fn triple(device: Device, values: &mut [f32; 1000]) -> Result<()> {
//!     // SAFETY: the code has no constructors.
//!     let kernel = unsafe { device.load("kernel.so") }?.kernel("scale")?;
//!     let queue = device.queue()?;
//!     let memory = device.allocate(size_of_val(values))?;
//!     queue.write(&memory, values)?;
//!     // SAFETY: these are the kernel's parameters, and it stays within the 1,000 numbers.
//!     unsafe { queue.launch(&kernel, Grid::new(4, 256), &[&3.0_f32, &memory, &1000_i32]) }?;
//!     queue.read(&memory, values)
//! }
//!
//! // The last device is the host. Copies and fills need no kernel.
//! let device = devices()?.pop().unwrap();
//! let queue = device.queue()?;
//! let memory = device.allocate(16)?;
//! queue.fill(&memory.slice(8..)?, 1.5_f32)?;
//!
//! let mut values = [9.0_f32; 4];
//! queue.read(&memory, &mut values)?;
//! assert_eq!(values, [0.0, 0.0, 1.5, 1.5]);
//! # Ok::<(), offloadkit_runtime::Error>(())
//! ```
//!
//! The GPU back ends have run on a simulator and on test doubles, and on no real GPU.
//!
//! # Stability
//!
//! What this documentation shows is kept. Items that it hides serve OffloadKit's C library, and may
//! change in any release.

mod api;
mod backend;
mod device;
mod discovery;
mod error;
#[doc(hidden)]
pub mod launch;
#[doc(hidden)]
pub mod lifecycle;
mod machine;
#[doc(hidden)]
pub mod memory;
mod platform;
mod program;
mod properties;
mod queue;
#[doc(hidden)]
pub mod transfer;

pub use api::{
    Argument, Backend, Device, Event, Grid, Kernel, Memory, Program, Queue, Scalar, devices,
};
pub use error::{Error, ErrorKind, Result};

/// What the public types and the C API are both built on. It may change in any release.
#[doc(hidden)]
pub mod raw {
    pub use crate::backend::gpu::cuda_release;
    pub use crate::backend::host::WorkGroup;
    pub use crate::backend::{
        ArgumentList, Arguments, Global, LaunchSize, MemoryKind, Side, Timing,
    };
    pub use crate::device::Device;
    pub use crate::discovery::{Discovery, HiddenPlatform};
    pub use crate::machine::gpu_targets;
    pub use crate::platform::{Platform, PlatformKind};
    pub use crate::program::{Kernel, Program, Symbol, SymbolKind};
    pub use crate::properties::Properties;
    pub use crate::queue::{Event, Queue};
}
