//! The `size` and buffer arguments through which COMGR's getters give text and bytes.
//!
//! With a null buffer, a getter stores the size that is needed. With a buffer, it copies at most
//! `*size` bytes, and leaves `*size` alone.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::slice;

use offloadkit_sys::large_copy;

use crate::arguments::Null;

/// Where a getter puts its answer.
pub struct OutBuffer {
    size: *mut usize,
    /// Null if the caller asks for the size.
    buffer: *mut u8,
}

impl OutBuffer {
    /// # Safety
    /// Until this is used, `size` is null or readable and writable, and `buffer` is null or has
    /// room for `*size` bytes. Neither need be aligned.
    #[inline]
    pub unsafe fn new(size: *mut usize, buffer: *mut c_char) -> Result<Self, Null> {
        if size.is_null() {
            return Err(Null("size"));
        }
        let buffer = buffer.cast();
        Ok(Self { size, buffer })
    }

    /// Answers with text, whose size counts a NUL.
    #[inline]
    pub fn set_text(self, text: &[u8]) {
        self.set(text, text.len() + 1, |room, text| {
            room.write_copy_of_slice(text);
        });
    }

    /// Answers with bytes, whose size counts no NUL. HIP has just allocated the buffer for them.
    pub fn set_bytes(self, bytes: &[u8]) {
        self.set(bytes, bytes.len(), large_copy::copy);
    }

    #[inline]
    fn set(self, bytes: &[u8], needed_size: usize, copy: impl Fn(&mut [MaybeUninit<u8>], &[u8])) {
        if self.buffer.is_null() {
            // SAFETY: `new` was promised that the size is writable.
            unsafe { self.size.write_unaligned(needed_size) };
            return;
        }

        // SAFETY: `new` was promised that the size is readable.
        let room = unsafe { self.size.read_unaligned() };
        let count = room.min(bytes.len());
        // SAFETY: the buffer is the caller's own, and has room for `count` bytes.
        let destination = unsafe { slice::from_raw_parts_mut(self.buffer.cast(), count) };
        copy(destination, &bytes[..count]);
        // A full buffer gets no NUL: HIP reads version numbers into a single `char`.
        if count < room {
            let end = self.buffer.wrapping_add(count);
            // SAFETY: the buffer has room for one more byte.
            unsafe { end.write(0) };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ptr;

    use super::*;

    /// What a buffer of four bytes holds after it was said to have `size`, and was given `ab`.
    fn after_answer(mut size: usize) -> [u8; 4] {
        let mut buffer = *b"????";
        assert!(size <= buffer.len());
        // SAFETY: both outlive the answer, and the buffer has room.
        let out = unsafe { OutBuffer::new(&mut size, buffer.as_mut_ptr().cast()) };
        out.ok().unwrap().set_text(b"ab");
        buffer
    }

    #[test]
    fn the_size_of_a_text_counts_its_nul() {
        let mut size = 0;
        // SAFETY: `size` outlives the answer.
        let out = unsafe { OutBuffer::new(&mut size, ptr::null_mut()) };
        out.ok().unwrap().set_text(b"ab");
        assert_eq!(size, 3);
    }

    #[test]
    fn a_buffer_gets_a_nul_only_if_it_has_room_to_spare() {
        assert_eq!(&after_answer(1), b"a???");
        assert_eq!(&after_answer(2), b"ab??");
        assert_eq!(&after_answer(4), b"ab\0?");
    }
}
