//! Names of devices and of bundle entries, and the rule that matches them.

mod entry_id;
mod matching;
mod processor;
mod target_id;
mod triple;

pub use entry_id::EntryId;
pub use matching::{Fit, Rules};
pub use processor::{ISA_PREFIX, LIMIT_NAMES, PROCESSORS, Processor};
pub use target_id::TargetId;
pub use triple::Triple;
