//! Devices, memory, queues, events and programs, written once for every back end.

pub mod backend;
mod device;
mod error;
pub mod lifecycle;
pub mod memory;
mod program;
mod properties;
mod queue;
pub mod transfer;

pub use device::{Device, Discovery, HiddenPlatform, Platform, PlatformKind};
pub use error::{Code, Error, Result};
pub use program::{Program, Symbol, SymbolKind};
pub use properties::Properties;
use queue::worker;
pub use queue::{Event, Queue};
