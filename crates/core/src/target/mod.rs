//! The names of GPUs and of bundle entries.
//!
//! An [`EntryId`] such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-` is a kind (`hipv4`), a [`Triple`]
//! and a [`TargetId`] (`gfx90a:xnack-`). A GPU is named by a target ID alone.

mod entry_id;
mod form;
mod hardware_limits;
mod matching;
pub mod nvidia;
pub mod order;
mod processor;
mod target_id;
mod triple;
mod vendor;

pub use entry_id::EntryId;
pub use form::{Form, Intermediate};
pub use hardware_limits::Limits;
pub use matching::Rules;
pub use processor::{ISA_PREFIX, PROCESSORS, Processor};
pub use target_id::TargetId;
pub use triple::Triple;
pub use vendor::{AMD_SPIRV, DeviceKind, Vendor};
