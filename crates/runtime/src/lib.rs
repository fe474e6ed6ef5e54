//! Devices, memory, queues, events and programs, on the host and on AMD and NVIDIA GPUs.
//!
//! [`Discovery`] lists the devices. On one of them, [`memory`] allocates, a [`Program`] holds
//! loaded code, and a [`Queue`] puts [copies and fills](transfer) and [launches](launch) in order.
//! All of that is written once, above a back end for each kind of device.
//!
//! ```
//! use offloadkit_runtime::{Device, MemoryKind, Queue, memory, transfer};
//!
//! let host = Device::host();
//! let queue = Queue::new(host)?;
//! let address = memory::allocate(host, MemoryKind::Device, 1024)?;
//! // SAFETY: the allocation has 1,024 bytes, and is freed only after the queue has finished.
//! unsafe { transfer::fill(Some(&queue), address, &[1, 2, 3, 4], 1024) }?;
//! queue.synchronize()?;
//! memory::free(address)?;
//! # Ok::<(), offloadkit_runtime::Error>(())
//! ```

mod backend;
mod device;
mod discovery;
mod error;
pub mod launch;
pub mod lifecycle;
mod machine;
pub mod memory;
mod platform;
mod program;
mod properties;
mod queue;
pub mod transfer;

pub use backend::host::WorkGroup;
pub use backend::{ArgumentList, Arguments, Global, LaunchSize, MemoryKind, Side, Timing};
pub use device::Device;
pub use discovery::{Discovery, HiddenPlatform};
pub use error::{Error, ErrorKind, Result};
pub use machine::gpu_targets;
pub use platform::{Platform, PlatformKind};
pub use program::{Kernel, Program, Symbol, SymbolKind};
pub use properties::Properties;
pub use queue::{Event, Queue};
