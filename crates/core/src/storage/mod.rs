//! Where bytes live: on the heap, in pooled huge pages or in a mapped file.
//!
//! All three are shared as [`Bytes`], which is cheap to clone and to slice. Sizes often come from an
//! input, so nothing here aborts when memory runs out.

mod buffer;
mod file;
mod headroom;

use offloadkit_sys::pages::HUGE_PAGE;

use crate::{Error, Result};
pub use buffer::Buffer;
pub use bytes::Bytes;
pub use file::{FileReader, read_stream};
pub use headroom::check_free;

/// An empty vector with room for `count` items.
pub fn with_capacity<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    match items.try_reserve_exact(count) {
        Ok(()) => Ok(items),
        Err(error) => {
            let size = count.saturating_mul(size_of::<T>());
            Err(Error::out_of_memory(size).caused_by(error))
        }
    }
}

/// Like [`Vec::push`], but running out of memory is an error, also for what later items own.
#[inline]
pub fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    items.try_reserve(1)?;
    items.push(item);
    if std::mem::needs_drop::<T>() {
        headroom::count_item()?;
    }
    Ok(())
}

/// The items of an iterator, up to its first error.
pub fn collect<T>(results: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut items = Vec::new();
    for result in results {
        push(&mut items, result?)?;
    }
    Ok(items)
}

/// A copy of `bytes` on the heap.
pub fn to_vec(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = with_capacity(bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

/// A copy of `bytes`, in whichever storage suits its size.
pub fn copy(bytes: &[u8]) -> Result<Bytes> {
    if bytes.len() < HUGE_PAGE {
        return Ok(to_vec(bytes)?.into());
    }
    join(&[bytes])
}

/// The sum of the pieces' lengths.
pub fn total_size(pieces: &[impl AsRef<[u8]>]) -> usize {
    pieces.iter().map(|piece| piece.as_ref().len()).sum()
}

/// A copy of `pieces`, one after another.
pub fn join(pieces: &[impl AsRef<[u8]>]) -> Result<Bytes> {
    let mut buffer = Buffer::with_capacity(total_size(pieces))?;
    for piece in pieces {
        buffer.append(piece.as_ref());
    }
    Ok(buffer.share())
}
