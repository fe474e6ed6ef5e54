//! How much work one file may ask for, with all the members of its archives and wheels.
//!
//! The walker charges each bundle for what reading all of it would take. So every job that follows
//! is bounded too, and a caller who reads the same entries many times is never refused.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Result;
use crate::limits::{self, Limit};

/// What one file has asked for so far. The threads that walk a wheel's members share it.
#[derive(Default)]
pub struct Budget {
    stored: AtomicU64,
    content: AtomicU64,
    text: AtomicU64,
}

impl Budget {
    /// The budget of an outermost file of this size.
    pub fn for_file(size: usize) -> Arc<Self> {
        let budget = Self::default();
        budget.allow_for(size);
        Arc::new(budget)
    }

    /// Allows for `size` more bytes that really lie on disk or in the caller's memory.
    pub(super) fn allow_for(&self, size: usize) {
        self.stored.fetch_add(size as u64, Relaxed);
    }

    /// Counts bytes that a job may have to decompress or to read.
    pub fn charge(&self, size: u64) -> Result<()> {
        let limit = limits::content_of_file(self.stored.load(Relaxed));
        add(&self.content, size, &limit)
    }

    /// Counts a compressed text bundle, which even a listing must decompress whole.
    pub(super) fn charge_text(&self, size: u64) -> Result<()> {
        add(&self.text, size, &limits::DECOMPRESSED_TEXT_SIZE)
    }
}

/// What is refused is not counted, so a wheel's other members can still be read.
fn add(total: &AtomicU64, amount: u64, limit: &Limit) -> Result<()> {
    limit.check(amount)?;
    let checked = limit.check(total.fetch_add(amount, Relaxed) + amount);
    if checked.is_err() {
        total.fetch_sub(amount, Relaxed);
    }
    checked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn charges_add_up_and_a_larger_file_may_ask_for_more() {
        let most = limits::content_of_file(0).most;
        let budget = Budget::default();
        budget.charge(most - 1).unwrap();
        assert!(budget.charge(2).is_err());
        budget.charge(1).unwrap();

        budget.allow_for(1);
        budget.charge(2).unwrap();
    }
}
