//! Which GPUs come upon an entry of a kpack archive.

use std::path::Path;
use std::sync::Arc;

use super::spelling;
use crate::target::TargetId;

/// Where an entry lies in an archive, and so which GPUs the loader finds it for.
#[derive(Clone)]
pub struct Placement {
    /// The archive, unless that is the very file that was walked.
    pub archive: Option<Arc<Path>>,
    /// Where the entry's stored bytes start in it.
    pub(in crate::format) offset: u64,
    /// The entry's target, if the loader ever looks that up in this archive.
    pub(super) target: Option<TargetId>,
    /// The target in the archive's path, if only GPUs of that name open it.
    pub(super) named_for: Option<TargetId>,
}

impl Placement {
    /// Whether the loader comes upon the entry when it looks for code for `device`.
    pub fn is_found_on(&self, device: &TargetId) -> bool {
        let is_tried = |name: &TargetId| spelling::is_tried_for(name, device);
        self.target.as_ref().is_some_and(is_tried) && self.named_for.as_ref().is_none_or(is_tried)
    }
}
