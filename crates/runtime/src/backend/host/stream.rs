//! The host's streams, which do each operation on the calling thread.

use std::ptr;
use std::sync::Arc;
use std::time::Instant;

use super::kernel::HostKernel;
use crate::Result;
use crate::backend::{Marker, Operation, Stream, Timing, concrete_function, concrete_marker};

/// A fill stops doubling its block at this size, so that the block stays in the fastest cache.
const LARGEST_FILL_BLOCK: usize = 16 << 10;

const MILLISECONDS_PER_SECOND: f32 = 1000.0;

/// Each operation is over when `run` returns, so there is never anything to wait for.
pub struct HostStream;

/// When a stream was marked.
struct Timestamp(Instant);

impl Stream for HostStream {
    fn is_asynchronous(&self) -> bool {
        false
    }

    unsafe fn run(&self, operation: &Operation<'_>) -> Result<()> {
        match operation {
            Operation::Copy { to, from, size } => {
                let source = ptr::with_exposed_provenance::<u8>(from.address);
                let destination = ptr::with_exposed_provenance_mut(to.address);
                // SAFETY: the caller vouches for both ranges.
                unsafe { ptr::copy(source, destination, *size) };
                Ok(())
            }
            Operation::Fill {
                address,
                pattern,
                size,
            } => {
                let start = ptr::with_exposed_provenance_mut(*address);
                // SAFETY: the caller vouches for the range, and the operation for the sizes.
                unsafe { fill(start, pattern, *size) };
                Ok(())
            }
            // All the memory is where it is used already.
            Operation::Prefetch { .. } => Ok(()),
            Operation::Launch {
                function,
                arguments,
                size,
            } => {
                let kernel: &HostKernel = concrete_function(function);
                // SAFETY: passed on to the caller.
                unsafe { kernel.launch(arguments.get(), size) }
            }
        }
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn is_idle(&self) -> Result<bool> {
        Ok(true)
    }

    fn mark(&self, timing: Timing) -> Result<Option<Arc<dyn Marker>>> {
        match timing {
            Timing::Off => Ok(None),
            Timing::On => Ok(Some(Arc::new(Timestamp(Instant::now())))),
        }
    }

    fn wait_for(&self, marker: &dyn Marker) -> Result<()> {
        marker.synchronize()
    }
}

impl Marker for Timestamp {
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn is_reached(&self) -> Result<bool> {
        Ok(true)
    }

    fn milliseconds_since(&self, start: &dyn Marker) -> Result<f32> {
        let Self(start) = concrete_marker(start);
        let seconds = match self.0.checked_duration_since(*start) {
            Some(elapsed) => elapsed.as_secs_f32(),
            None => -start.duration_since(self.0).as_secs_f32(),
        };
        Ok(seconds * MILLISECONDS_PER_SECOND)
    }
}

/// Writes the pattern once, then copies ever larger blocks from the start of the range.
///
/// # Safety
/// `size` bytes at `start` are writable. `size` is a multiple of the pattern's length, and neither
/// is 0.
unsafe fn fill(start: *mut u8, pattern: &[u8], size: usize) {
    // SAFETY: the range holds the pattern at least once.
    unsafe { ptr::copy(pattern.as_ptr(), start, pattern.len()) };
    let mut filled = pattern.len();
    let mut block_size = pattern.len();
    while filled < size {
        let count = block_size.min(size - filled);
        // SAFETY: the write ends within the range. A block is never larger than the filled part,
        // so what is read lies before what is written.
        unsafe { ptr::copy_nonoverlapping(start, start.add(filled), count) };
        filled += count;
        if block_size < LARGEST_FILL_BLOCK {
            block_size = filled;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fill_repeats_an_odd_pattern_past_the_largest_block_and_no_further() {
        let pattern = [1, 2, 3];
        let repeats = 2 * LARGEST_FILL_BLOCK;
        let size = repeats * pattern.len();
        let mut memory = vec![0; size + 1];
        // SAFETY: the vector has more than `size` bytes.
        unsafe { fill(memory.as_mut_ptr(), &pattern, size) };
        assert_eq!(memory[..size], pattern.repeat(repeats));
        assert_eq!(memory[size], 0);
    }
}
