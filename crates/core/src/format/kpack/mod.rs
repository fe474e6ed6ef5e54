//! ROCm's kpack, which moves a library's device code into archives, usually one for each target.
//!
//! An archive maps keys to code objects. The walker reads one as a bundle for each key.
//!
//! The split library keeps a marker, which says where to look, and a wrapper for each bundle that
//! it once had. The walker reads those as a [`Reference`]. A [`Finder`] then follows that as AMD's
//! loader does, and gives the library a bundle for each wrapper.

mod archive;
mod finder;
mod marker;
mod numbering;
mod search;
mod source;
mod spelling;

use std::path::Path;
use std::sync::Arc;

use crate::target::TargetId;
pub use archive::MAGIC;
pub(super) use archive::{Archive, entries_of};
pub use finder::Finder;
pub use marker::Reference;
pub use source::{Source, Wheels};

/// A wrapper's magic once its code has moved.
pub const WRAPPER_MAGIC: u32 = 0x4b50_4948;

/// Where an entry lies in an archive, and so which GPUs the loader finds it for.
#[derive(Clone)]
pub struct Placement {
    /// The archive, unless that is the very file that was walked.
    pub archive: Option<Arc<Path>>,
    /// Where the entry's stored bytes start in it.
    pub(super) offset: u64,
    /// The entry's target, if the loader ever looks that up in this archive.
    target: Option<TargetId>,
    /// The target in the archive's path, if only GPUs of that name open it.
    named_for: Option<TargetId>,
}

impl Placement {
    /// Whether the loader comes upon the entry when it looks for code for `device`.
    pub fn is_found_on(&self, device: &TargetId) -> bool {
        let is_tried = |name: &TargetId| spelling::is_tried_for(name, device);
        self.target.as_ref().is_some_and(is_tried) && self.named_for.as_ref().is_none_or(is_tried)
    }
}
