//! A buffer of fixed capacity that is filled from its start.
//!
//! Large buffers reuse pooled pages, which the kernel may clear at any moment until they are written
//! to. So only what has been written can be read.

use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut, Range};

use offloadkit_sys::pages::{HUGE_PAGE, Pages};

use super::Bytes;
use crate::{Error, Result};

/// Up to this size a buffer costs less on the heap than a whole huge page does.
const MOST_ON_HEAP: usize = HUGE_PAGE / 4;

/// Bytes being written. It dereferences to those written so far.
pub struct Buffer {
    storage: Storage,
    capacity: usize,
    /// How many bytes at the start have been written.
    filled: usize,
}

enum Storage {
    Heap(Box<[MaybeUninit<u8>]>),
    Pages(Pages),
}

impl Buffer {
    /// An empty buffer with room for exactly `capacity` bytes.
    pub fn with_capacity(capacity: usize) -> Result<Self> {
        let storage = if capacity <= MOST_ON_HEAP {
            let mut heap = super::with_capacity(capacity)?;
            heap.resize_with(capacity, MaybeUninit::uninit);
            Storage::Heap(heap.into_boxed_slice())
        } else {
            let pages = Pages::take(capacity).ok_or_else(|| Error::out_of_memory(capacity))?;
            Storage::Pages(pages)
        };
        Ok(Self {
            storage,
            capacity,
            filled: 0,
        })
    }

    /// A full buffer of `size` zeros, for code that can only write to a slice.
    pub fn zeroed(size: usize) -> Result<Self> {
        let mut buffer = Self::with_capacity(size)?;
        buffer.unfilled().fill(MaybeUninit::new(0));
        buffer.filled = size;
        Ok(buffer)
    }

    /// How many bytes fit, counting those written.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Adds `bytes` after those written. Panics if they do not fit.
    pub fn append(&mut self, bytes: &[u8]) {
        self.unfilled()[..bytes.len()].write_copy_of_slice(bytes);
        self.filled += bytes.len();
    }

    /// The room after the bytes written.
    pub fn unfilled(&mut self) -> &mut [MaybeUninit<u8>] {
        let unfilled = self.filled..self.capacity;
        &mut self.storage_mut()[unfilled]
    }

    /// The start of the whole capacity, for a decoder that reads its earlier output as it writes.
    pub fn start(&mut self) -> *mut u8 {
        self.storage_mut().as_mut_ptr().cast()
    }

    /// Says how many bytes at the start have been written.
    ///
    /// # Safety
    /// That many have indeed been written.
    pub unsafe fn set_filled(&mut self, filled: usize) {
        assert!(filled <= self.capacity);
        self.filled = filled;
    }

    /// Shares the bytes written. All the storage is kept for as long as any part is in use.
    pub fn share(self) -> Bytes {
        Bytes::from_owner(self)
    }

    /// Keeps `range` and releases the rest, so that the result may be held for any length of time.
    pub fn keep(self, range: Range<usize>) -> Result<Bytes> {
        assert!(range.end <= self.filled);
        match self.storage {
            Storage::Pages(pages) if range.len() >= HUGE_PAGE => {
                let skipped = range.start - range.start % HUGE_PAGE;
                let kept_size = range.end - skipped;
                let kept = Self {
                    storage: Storage::Pages(pages.narrow(skipped..range.end)),
                    capacity: kept_size,
                    filled: kept_size,
                };
                Ok(kept.share().slice(range.start - skipped..))
            }
            _ => super::copy(&self[range]),
        }
    }

    fn storage(&self) -> &[MaybeUninit<u8>] {
        match &self.storage {
            Storage::Heap(heap) => heap,
            Storage::Pages(pages) => pages.bytes(),
        }
    }

    fn storage_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        match &mut self.storage {
            Storage::Heap(heap) => heap,
            Storage::Pages(pages) => pages.bytes_mut(),
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let written = &self.storage()[..self.filled];
        // SAFETY: `filled` counts only bytes that have been written.
        unsafe { written.assume_init_ref() }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        let filled = self.filled;
        let written = &mut self.storage_mut()[..filled];
        // SAFETY: `filled` counts only bytes that have been written.
        unsafe { written.assume_init_mut() }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn only_what_was_written_can_be_read() {
        let mut buffer = Buffer::with_capacity(HUGE_PAGE).unwrap();
        buffer.append(b"ab");
        buffer.append(b"c");
        assert_eq!(buffer.share(), b"abc"[..]);
    }

    #[test]
    fn reused_pages_are_zeroed_on_request() {
        Buffer::zeroed(HUGE_PAGE).unwrap().fill(7);
        let reused = Buffer::zeroed(HUGE_PAGE).unwrap();
        assert!(*reused == vec![0; HUGE_PAGE]);
    }

    #[test]
    fn kept_ranges_survive_the_reuse_of_their_neighbours() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut kept = Vec::new();
        for round in 0..24u8 {
            let size = random.usize(1..6 * HUGE_PAGE);
            let mut buffer = Buffer::with_capacity(size).unwrap();
            buffer.append(&vec![round; size]);
            let start = random.usize(..size);
            let expected = vec![round; size - start];
            kept.push((buffer.keep(start..size).unwrap(), expected));
            if random.bool() {
                kept.swap_remove(random.usize(..kept.len()));
            }
        }
        for (bytes, expected) in kept {
            assert!(bytes == expected);
        }
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        for size in [usize::MAX, 1 << 60] {
            let error = Buffer::with_capacity(size).err().unwrap();
            assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        }
    }
}
