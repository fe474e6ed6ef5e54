//! A check for free memory before many small allocations, each of which would abort if it failed.

use std::hint::black_box;

use crate::Result;

/// This much is taken on trust, so that ordinary inputs pay for no check.
const UNCHECKED: usize = 1 << 20;
/// How much more than was asked for one check covers.
const STEP: usize = 4 << 20;

/// Memory that was seen to be free. Another thread may still take it first.
pub struct Headroom {
    left: usize,
}

impl Default for Headroom {
    fn default() -> Self {
        Self { left: UNCHECKED }
    }
}

impl Headroom {
    /// Fails unless about `size` more bytes can be allocated.
    #[inline]
    pub fn take(&mut self, size: usize) -> Result<()> {
        if size > self.left {
            self.left = size.saturating_add(STEP);
            // The compiler would otherwise remove an allocation that is never used.
            black_box(super::with_capacity::<u8>(self.left.saturating_add(STEP))?);
        }
        self.left -= size;
        Ok(())
    }
}
