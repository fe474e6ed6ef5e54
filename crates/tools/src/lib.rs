//! The jobs of the `offloadkit` command, each of them whole.
//!
//! A job takes [`Input`]s and returns a report. It prints nothing, and knows no flags.
//!
//! **This crate is internal**, and may change in any release.

pub mod bundler;
pub mod check;
mod damage;
mod deflate;
pub mod diff;
pub mod doctor;
pub mod extract;
mod filter;
mod input;
pub mod inventory;
pub mod kernels;
mod layout;
pub mod output;
mod pairing;
pub mod prune;
mod records;
pub mod replace;
mod scan;
mod shelf;
pub mod split;
mod tar_stream;
pub mod targets;
pub mod threads;
pub mod unbundle_archive;
pub mod verify;
mod walk;

pub use filter::{Filter, Pattern};
pub use input::Input;
pub use output::Output;
pub use scan::{Problems, read_member};

/// Hears how far a long job has got, in bytes.
pub trait Progress: Sync {
    /// A stage of `total` bytes starts.
    fn begin(&self, stage: &'static str, total: u64);
    /// The stage turns out to have `amount` more bytes.
    fn extend(&self, amount: u64);
    /// Another `amount` bytes of it are done.
    fn advance(&self, amount: u64);
}

/// For a job whose progress nobody follows.
pub struct Unwatched;

impl Progress for Unwatched {
    fn begin(&self, _: &'static str, _: u64) {}
    fn extend(&self, _: u64) {}
    fn advance(&self, _: u64) {}
}
