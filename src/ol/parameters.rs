//! The types that a call takes in place of C's pointers and enums.
//!
//! The generated export makes each one from C's argument, which is the unsafe step. None is checked
//! then, since the order of the checks is the call's business. A pointer may thus be null: the call
//! uses `required` if that is an error, and `optional` if it is not.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::abi::ol_errc_t::OL_ERRC_INVALID_ENUMERATION;
use super::failure::{Failure, Result};
use crate::arguments::{self, Enumeration, Null, Out};

/// Where to store one result. A call that succeeds must have stored it, unless this is null.
#[derive(Clone, Copy)]
pub struct Output<T>(*mut T);

impl<T> Output<T> {
    /// # Safety
    /// `pointer` is null, or a `T` may be written there while the result or a copy of it is in use.
    #[inline]
    pub unsafe fn new(pointer: *mut T) -> Self {
        Self(pointer)
    }

    pub fn as_ptr(&self) -> *mut T {
        self.0
    }

    /// The place, unless the caller has not asked for this result.
    #[inline]
    pub fn optional(self) -> Option<Out<T>> {
        // SAFETY: the caller of `new` has vouched for the pointer.
        unsafe { Out::new(self.0) }.ok()
    }

    #[inline]
    pub fn required(self) -> Result<Out<T>> {
        self.optional().ok_or_else(|| Null("an output").into())
    }
}

/// A pointer to one value that the call reads.
#[derive(Clone, Copy)]
pub struct Input<T>(*const T);

impl<T: Copy> Input<T> {
    /// # Safety
    /// `pointer` is null, or points to a `T` while the result or a copy of it is in use.
    #[inline]
    pub unsafe fn new(pointer: *const T) -> Self {
        Self(pointer)
    }

    pub fn as_ptr(&self) -> *const T {
        self.0
    }

    /// A copy of the value, unless the caller has left it out.
    #[inline]
    pub fn optional(self) -> Option<T> {
        if self.0.is_null() {
            return None;
        }
        // SAFETY: the caller of `new` has vouched for the pointer.
        Some(unsafe { self.0.read_unaligned() })
    }

    /// A copy of the value. `name` is what an error calls it.
    #[inline]
    pub fn required(self, name: &'static str) -> Result<T> {
        self.optional().ok_or_else(|| Null(name).into())
    }
}

/// A C string.
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    /// # Safety
    /// `pointer` is null, or points to a C string that stays unchanged while the result or a copy
    /// of it is in use.
    pub unsafe fn new(pointer: *const c_char) -> Self {
        Self(pointer)
    }

    /// The string, unless the caller has left it out.
    pub fn optional(&self) -> Option<&CStr> {
        if self.0.is_null() {
            return None;
        }
        // SAFETY: the caller of `new` has vouched for the pointer.
        Some(unsafe { CStr::from_ptr(self.0) })
    }

    /// The string. `name` is what an error calls it.
    pub fn required(&self, name: &'static str) -> Result<&CStr> {
        self.optional().ok_or_else(|| Null(name).into())
    }
}

/// The integer that C passed for the enum `E`, which need not be one of its values.
#[derive(Clone, Copy)]
pub struct Enumerator<E> {
    integer: u32,
    c_enum: PhantomData<E>,
}

impl<E: Enumeration> Enumerator<E> {
    /// # Safety
    /// `value` is initialised, as every argument from C is.
    #[inline]
    pub unsafe fn new(value: MaybeUninit<E>) -> Self {
        // SAFETY: passed on to the caller.
        let integer = unsafe { arguments::integer(value) };
        Self {
            integer,
            c_enum: PhantomData,
        }
    }

    pub fn integer(&self) -> u32 {
        self.integer
    }

    /// The same integer, for another version of the enum.
    #[inline]
    pub fn cast<Other>(self) -> Enumerator<Other> {
        Enumerator {
            integer: self.integer,
            c_enum: PhantomData,
        }
    }

    /// The enum's value. It is never one of the `_LAST` and `_FORCE_UINT32` that end each enum.
    #[inline]
    pub fn checked(self) -> Result<E> {
        let details = "the enumerator is not one of its type's values";
        E::from_integer(self.integer)
            .ok_or_else(|| Failure::new(OL_ERRC_INVALID_ENUMERATION, details))
    }
}
