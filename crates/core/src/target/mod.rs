//! The names of GPUs and of bundle entries, and the one rule that matches them.
//!
//! An [`EntryId`] such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-` is a kind (`hipv4`), a [`Triple`]
//! and a [`TargetId`] (`gfx90a:xnack-`). A GPU is named by a target ID alone.
//!
//! ```
//! use offloadkit_core::target::{EntryId, TargetId};
//!
//! let entry = EntryId::parse(b"hipv4-amdgcn-amd-amdhsa--gfx11-generic").unwrap();
//! assert!(entry.fit(&TargetId::new("gfx1100")).is_some());
//! assert!(entry.fit(&TargetId::new("gfx90a")).is_none());
//! ```

mod entry_id;
mod hardware_limits;
mod known;
mod matching;
pub mod nvidia;
mod processor;
mod target_id;
mod triple;
mod vendor;

pub use entry_id::EntryId;
pub use hardware_limits::Limits;
pub use known::known_names;
pub use matching::{Fit, Rules};
pub use processor::{ISA_PREFIX, PROCESSORS, Processor};
pub use target_id::TargetId;
pub use triple::Triple;
pub use vendor::Vendor;
