//! Where bytes live: the heap, pooled huge pages or a mapped file, all shared as [`Bytes`].

use std::fs::File;
use std::io::Read;
use std::ops::{Deref, DerefMut, Range};
use std::os::fd::AsRawFd;
use std::path::Path;

pub use bytes::Bytes;

use crate::{Error, Result};
use offloadkit_sys::pages::{HUGE_PAGE, Pages};

/// Up to this size a buffer costs less on the heap than a whole huge page does.
const SMALL: usize = HUGE_PAGE / 4;

/// Writable bytes of a fixed size, with unspecified initial content. Allocation never aborts.
pub struct Buffer(Backing);

enum Backing {
    Heap(Vec<u8>),
    Pages(Pages, usize),
}

impl Buffer {
    pub fn new(size: usize) -> Result<Self> {
        if size > SMALL {
            return Ok(Self(Backing::Pages(
                Pages::take(size).ok_or_else(|| Error::out_of_memory(size))?,
                size,
            )));
        }
        let mut heap = with_capacity(size)?;
        heap.resize(size, 0);
        Ok(Self(Backing::Heap(heap)))
    }

    /// Shares the first `size` bytes, keeping all the storage for as long as any part is in use.
    pub fn share(self, size: usize) -> Bytes {
        Bytes::from_owner(self).slice(..size)
    }

    /// Keeps `range` and releases the rest, so that the result may be held for any length of time.
    pub fn keep(self, range: Range<usize>) -> Result<Bytes> {
        match self.0 {
            Backing::Pages(pages, _) if range.len() >= HUGE_PAGE => {
                let (pages, start) = pages.narrow(range.clone());
                let end = start + range.len();
                Ok(Self(Backing::Pages(pages, end)).share(end).slice(start..))
            }
            _ => copy(&self[range]),
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Backing::Heap(heap) => heap,
            Backing::Pages(pages, size) => &pages.bytes()[..*size],
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.0 {
            Backing::Heap(heap) => heap,
            Backing::Pages(pages, size) => &mut pages.bytes_mut()[..*size],
        }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

pub fn with_capacity<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items
        .try_reserve_exact(count)
        .map_err(|_| Error::out_of_memory(count.saturating_mul(size_of::<T>())))?;
    Ok(items)
}

pub fn to_vec(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = with_capacity(bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

pub fn copy(bytes: &[u8]) -> Result<Bytes> {
    if bytes.len() < HUGE_PAGE {
        return Ok(to_vec(bytes)?.into());
    }
    join(&[bytes])
}

pub fn total_size(pieces: &[impl AsRef<[u8]>]) -> usize {
    pieces.iter().map(|piece| piece.as_ref().len()).sum()
}

/// `pieces`, one after another.
pub fn join(pieces: &[impl AsRef<[u8]>]) -> Result<Bytes> {
    let mut buffer = Buffer::new(total_size(pieces))?;
    let mut end = 0;
    for piece in pieces.iter().map(AsRef::as_ref) {
        buffer[end..end + piece.len()].copy_from_slice(piece);
        end += piece.len();
    }
    Ok(buffer.share(end))
}

/// The content of `path`: mapped if it is a regular file, and otherwise read to its end.
pub fn read_file(path: &Path) -> Result<Bytes> {
    let read = || {
        let file = File::open(path)?;
        let status = file.metadata()?;
        if status.is_file() && status.len() > 0 {
            map(&file, 0, status.len() as usize)
        } else {
            read_stream(file)
        }
    };
    read().map_err(|error| error.in_file(path))
}

pub fn read_stream(mut stream: impl Read) -> Result<Bytes> {
    let mut content = Vec::new();
    stream.read_to_end(&mut content)?;
    Ok(content.into())
}

/// Maps a range that the caller has checked against the file's length.
pub fn map(file: &impl AsRawFd, offset: u64, size: usize) -> Result<Bytes> {
    // SAFETY: the mapping is private and read-only. As for any mapped file, it must not be cut while in use.
    let mapping = unsafe {
        memmap2::MmapOptions::new()
            .offset(offset)
            .len(size)
            .map_copy_read_only(file.as_raw_fd())
    }?;
    Ok(Bytes::from_owner(mapping))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_ranges_survive_the_reuse_of_their_neighbours() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut kept = Vec::new();
        for round in 0..24u8 {
            let size = random.usize(1..6 * HUGE_PAGE);
            let mut buffer = Buffer::new(size).unwrap();
            buffer.fill(round);
            let start = random.usize(..size);
            kept.push((round, size - start, buffer.keep(start..size).unwrap()));
            if random.bool() {
                kept.swap_remove(random.usize(..kept.len()));
            }
        }
        for (round, size, bytes) in kept {
            assert!(bytes == vec![round; size]);
        }
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        for size in [usize::MAX, 1 << 60] {
            assert_eq!(
                Buffer::new(size).err().unwrap().kind(),
                crate::ErrorKind::OutOfMemory
            );
        }
    }
}
