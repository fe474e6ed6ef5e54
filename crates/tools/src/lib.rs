//! Whole jobs. They return reports, and print nothing.

pub mod bundler;
pub mod check;
pub mod extract;
mod input;
pub mod inventory;
pub mod kernels;
pub mod output;
pub mod prune;
mod scan;
pub mod unbundle_archive;
pub mod verify;

/// Hears how far a long job has got, in bytes.
pub trait Progress: Sync {
    fn begin(&self, stage: &'static str, total: u64);
    fn advance(&self, amount: u64);
}

/// For callers that do not care.
impl Progress for () {
    fn begin(&self, _: &'static str, _: u64) {}
    fn advance(&self, _: u64) {}
}
