//! The values of the `olGet*Info` calls.
//!
//! Each kind of object has one function that gives a property's [`Value`]. The query for the size
//! and the query for the value both call it, so they cannot disagree.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

use super::abi::ol_errc_t::OL_ERRC_INVALID_SIZE;
use super::failure::{Failure, Result};
use crate::arguments::Null;

/// A property's value, by the C type that it is stored as.
pub enum Value {
    /// A C string.
    Text(&'static str),
    Bool(bool),
    /// Also an enumerator or a set of flags.
    U32(u32),
    /// Also a size, a handle or an address.
    U64(u64),
    /// An `ol_dimensions_t`.
    Dimensions([u32; 3]),
}

impl Value {
    /// The bytes that it takes in C.
    #[inline]
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len() + 1,
            Self::Bool(flag) => size_of_val(flag),
            Self::U32(number) => size_of_val(number),
            Self::U64(number) => size_of_val(number),
            Self::Dimensions(dimensions) => size_of_val(dimensions),
        }
    }
}

/// Refuses a `PropSize` of 0. It is a step of its own, since it comes before every other check.
#[inline]
pub fn buffer_size(size: usize) -> Result<NonZeroUsize> {
    NonZeroUsize::new(size).ok_or_else(|| Failure::new(OL_ERRC_INVALID_SIZE, "PropSize is 0"))
}

/// The caller's buffer for a value. It need not be aligned or initialised.
pub struct Buffer {
    start: NonNull<u8>,
    size: NonZeroUsize,
}

impl Buffer {
    /// # Safety
    /// `start` is null, or `size` bytes may be written there for as long as the result lives.
    #[inline]
    pub unsafe fn new(start: *mut c_void, size: NonZeroUsize) -> Result<Self> {
        let start = NonNull::new(start.cast()).ok_or(Null("the value"))?;
        Ok(Self { start, size })
    }

    /// Stores the value. A buffer that is too short is left untouched.
    pub fn store(self, value: Value) -> Result<()> {
        if self.size.get() < value.size() {
            let details = "PropSize is less than the property's size";
            return Err(Failure::new(OL_ERRC_INVALID_SIZE, details));
        }
        match value {
            Value::Text(text) => {
                self.put(0, text.as_bytes());
                self.put(text.len(), b"\0");
            }
            Value::Bool(flag) => self.put(0, &[flag]),
            Value::U32(number) => self.put(0, &[number]),
            Value::U64(number) => self.put(0, &[number]),
            Value::Dimensions(dimensions) => self.put(0, &dimensions),
        }
        Ok(())
    }

    /// Copies the bytes of `items` to `offset` in the buffer.
    #[inline]
    fn put<T: Copy>(&self, offset: usize, items: &[T]) {
        let length = size_of_val(items);
        assert!(offset + length <= self.size.get());
        let place = self.start.as_ptr().wrapping_add(offset);
        // SAFETY: the bytes fit in the buffer, which the caller of `new` has vouched for.
        unsafe { place.copy_from_nonoverlapping(items.as_ptr().cast(), length) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store_in(bytes: &mut [u8], value: Value) -> Result<()> {
        let size = buffer_size(bytes.len())?;
        // SAFETY: the slice has that size, and outlives the buffer.
        let buffer = unsafe { Buffer::new(bytes.as_mut_ptr().cast(), size) }?;
        buffer.store(value)
    }

    #[test]
    fn text_is_stored_with_its_nul_and_no_more() {
        let mut bytes = *b"......";
        store_in(&mut bytes, Value::Text("Host")).unwrap();
        assert_eq!(&bytes, b"Host\0.");
    }

    #[test]
    fn a_short_buffer_is_left_untouched() {
        let mut bytes = *b"....";
        assert!(store_in(&mut bytes, Value::Text("Host")).is_err());
        assert_eq!(&bytes, b"....");
    }
}
