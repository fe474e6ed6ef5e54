//! The crate's public types. They are kept for good, so they show nothing of the types behind them.

mod device;
mod launch;
mod memory;
mod program;
mod queue;
mod scalar;

pub use device::{Backend, Device, devices};
pub use launch::{Argument, Grid};
pub use memory::Memory;
pub use program::{Kernel, Program};
pub use queue::{Event, Queue};
pub use scalar::Scalar;
