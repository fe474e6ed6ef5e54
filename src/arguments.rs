//! Checked views of the pointers and enumerators that C passes to an export.
//!
//! Null is the one bad pointer that can be recognised, and each API turns [`Null`] into its own
//! status. That any other pointer is valid is the caller's promise, so these functions are unsafe.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::slice;

use offloadkit_core::storage::Bytes;

/// The pointer with this name was null.
#[derive(Debug, PartialEq, Eq)]
pub struct Null(pub &'static str);

/// Where to store one result for the caller.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    /// Checks the pointer, so that an export can fail before it has done any work.
    ///
    /// # Safety
    /// `pointer` is null, or a `T` may be written there for as long as the result lives. The place
    /// need not be aligned or initialised.
    #[inline]
    pub unsafe fn new(pointer: *mut T) -> Result<Self, Null> {
        match NonNull::new(pointer) {
            Some(place) => Ok(Self(place)),
            None => Err(Null("an output")),
        }
    }

    /// Stores the result. It cannot fail, and returns `Ok` so that an export can end with it.
    #[inline]
    pub fn set<E>(self, value: T) -> Result<(), E> {
        // SAFETY: the caller of `new` promised that the place may be written.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

/// The C string that the parameter called `name` points to.
///
/// # Safety
/// `pointer` is null, or points to a NUL-terminated string that stays unchanged for `'a`.
pub unsafe fn text<'a>(pointer: *const c_char, name: &'static str) -> Result<&'a CStr, Null> {
    if pointer.is_null() {
        return Err(Null(name));
    }
    // SAFETY: passed on to the caller.
    Ok(unsafe { CStr::from_ptr(pointer) })
}

/// The `count` items that the parameter called `name` points to.
///
/// An empty array may be null. A count that no array can have is refused like a null pointer.
///
/// # Safety
/// `pointer` is null, or points to `count` aligned items that stay unchanged for `'a`.
pub unsafe fn array<'a, T>(
    pointer: *const T,
    count: usize,
    name: &'static str,
) -> Result<&'a [T], Null> {
    if count == 0 {
        return Ok(&[]);
    }
    let most_items = isize::MAX as usize / size_of::<T>();
    if pointer.is_null() || count > most_items {
        return Err(Null(name));
    }
    // SAFETY: the pointer is not null and the size fits; the rest is passed on to the caller.
    Ok(unsafe { slice::from_raw_parts(pointer, count) })
}

/// The caller's memory as [`Bytes`], without a copy.
///
/// # Safety
/// `pointer` is null, or points to `size` bytes that stay unchanged until the result and all its
/// clones and slices have been dropped. No lifetime enforces that.
pub unsafe fn borrowed(pointer: *const u8, size: usize, name: &'static str) -> Result<Bytes, Null> {
    // SAFETY: passed on to the caller.
    let bytes = unsafe { array(pointer, size, name) }?;
    Ok(Bytes::from_static(bytes))
}

/// A C enum of 32 bits. The build script implements this for each.
pub trait Enumeration: Sized {
    /// The enumerator with this value, if there is one.
    fn from_integer(value: u32) -> Option<Self>;
}

/// The integer that C passed for an enum.
///
/// C may pass any integer, but a Rust enum that holds an unlisted one is undefined behaviour. So
/// exports take `MaybeUninit`, which has the enum's layout and allows every value.
///
/// # Safety
/// `value` is initialised, as every argument from C is.
#[inline]
pub unsafe fn integer<E: Enumeration>(value: MaybeUninit<E>) -> u32 {
    const { assert!(size_of::<E>() == size_of::<u32>()) };
    let pointer = value.as_ptr().cast::<u32>();
    // SAFETY: the four bytes are initialised, and any four make a `u32`.
    unsafe { pointer.read() }
}

/// The enumerator that C passed, or `None` for an integer that is not one.
///
/// # Safety
/// `value` is initialised, as every argument from C is.
#[inline]
pub unsafe fn enumerator<E: Enumeration>(value: MaybeUninit<E>) -> Option<E> {
    // SAFETY: passed on to the caller.
    let number = unsafe { integer(value) };
    E::from_integer(number)
}

#[cfg(test)]
mod tests {
    use std::ptr;

    use super::*;

    #[test]
    fn an_output_need_not_be_aligned() {
        let mut words = [0u32; 2];
        let place = words.as_mut_ptr().wrapping_byte_add(1);
        // SAFETY: the four bytes lie inside `words`.
        let out = unsafe { Out::new(place) }.unwrap();
        out.set::<Null>(u32::MAX).unwrap();
        assert_eq!(words.map(u32::count_ones), [24, 8]);
    }

    #[test]
    fn a_null_string_is_refused_by_name() {
        // SAFETY: null is allowed.
        let result = unsafe { text(ptr::null(), "the path") };
        assert_eq!(result, Err(Null("the path")));
    }

    #[test]
    fn only_an_empty_array_may_be_null() {
        // SAFETY: null is allowed.
        let null_array = |count| unsafe { array::<u8>(ptr::null(), count, "items") };
        assert_eq!(null_array(0), Ok(&[][..]));
        assert_eq!(null_array(1), Err(Null("items")));
    }
}
