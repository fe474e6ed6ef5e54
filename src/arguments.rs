//! Checked views of what C passes in.
#![allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use offloadkit_core::storage::Bytes;

/// The named pointer was null.
pub struct Null(pub &'static str);

/// Where to store a result. It need not be aligned or initialised.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    #[inline]
    pub unsafe fn new(pointer: *mut T) -> Result<Self, Null> {
        NonNull::new(pointer).map(Self).ok_or(Null("an output"))
    }

    #[inline]
    pub fn set<E>(self, value: T) -> Result<(), E> {
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

pub unsafe fn text<'a>(pointer: *const c_char, name: &'static str) -> Result<&'a CStr, Null> {
    if pointer.is_null() {
        Err(Null(name))
    } else {
        Ok(unsafe { CStr::from_ptr(pointer) })
    }
}

/// A count that no array can have is refused like a null pointer.
pub unsafe fn array<'a, T>(
    pointer: *const T,
    count: usize,
    name: &'static str,
) -> Result<&'a [T], Null> {
    match count {
        0 => Ok(&[]),
        _ if pointer.is_null() || count > isize::MAX as usize / size_of::<T>() => Err(Null(name)),
        _ => Ok(unsafe { std::slice::from_raw_parts(pointer, count) }),
    }
}

/// The caller's memory, not copied. The result must be dropped before the caller may free it.
pub unsafe fn borrowed(pointer: *const u8, size: usize, name: &'static str) -> Result<Bytes, Null> {
    unsafe { array(pointer, size, name) }.map(Bytes::from_static)
}

/// Implemented by the build script for each C enum.
pub trait Enumeration: Sized {
    fn from_integer(value: u32) -> Option<Self>;
}

/// C may pass any integer for an enum, so exports take `MaybeUninit`, for which Rust assumes no range.
#[inline]
pub unsafe fn integer<E: Enumeration>(value: MaybeUninit<E>) -> u32 {
    const { assert!(size_of::<E>() == size_of::<u32>()) };
    unsafe { value.as_ptr().cast::<u32>().read() }
}

#[inline]
pub unsafe fn enumerator<E: Enumeration>(value: MaybeUninit<E>) -> Option<E> {
    E::from_integer(unsafe { integer(value) })
}
