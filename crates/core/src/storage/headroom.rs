//! A check for free memory before many small allocations, each of which would abort if it failed.
//!
//! The items of a list own strings and the like, which the standard library allocates. So
//! [`push`](super::push) looks every so often whether there is room for some more such items.
//! Another thread may still take that room first.

use std::cell::Cell;
use std::hint::black_box;

use crate::Result;

/// This much is taken on trust, so that ordinary inputs pay for no check.
const UNCHECKED: usize = 1 << 20;
/// The most that one item owns: several copies of the longest ID.
const OWNED_BY_AN_ITEM: usize = 32 << 10;
const ITEMS_FOR_EACH_CHECK: usize = 512;

thread_local! {
    static ITEMS_SINCE_CHECK: Cell<usize> = const { Cell::new(0) };
}

/// Fails unless about `size` more bytes can be allocated.
pub fn check_free(size: usize) -> Result<()> {
    if size > UNCHECKED {
        // The compiler would otherwise remove an allocation that is never used.
        black_box(super::with_capacity::<u8>(size.saturating_add(UNCHECKED))?);
    }
    Ok(())
}

/// Counts an item that owns memory.
pub fn count_item() -> Result<()> {
    let count = (ITEMS_SINCE_CHECK.get() + 1) % ITEMS_FOR_EACH_CHECK;
    ITEMS_SINCE_CHECK.set(count);
    if count == 0 {
        check_free(ITEMS_FOR_EACH_CHECK * OWNED_BY_AN_ITEM)?;
    }
    Ok(())
}
