//! Why a call failed, and the `ol_result_t` that says so to C.
//!
//! Callers never free an `ol_result_t`, and may read it at any later time. So each distinct error
//! is kept for the life of the process, and equal errors share one pointer.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use offloadkit_core::text::c_string;
use offloadkit_runtime::{Error, ErrorKind};
use offloadkit_sys::fork::ForkSafe;

use super::abi::ol_errc_t::{self, *};
use super::abi::ol_error_struct_t;
use crate::arguments::Null;

/// The result of anything that can fail with a [`Failure`].
pub type Result<T> = std::result::Result<T, Failure>;

/// Details may quote names, of which there is no end. Past this many, new errors keep only a code.
const MAX_KEPT_ERRORS: usize = 4096;
const MAX_DETAILS_BYTES: usize = 2048;
const DROPPED_DETAILS: &CStr =
    c"the details were dropped, since this process has had too many different errors";

/// An error on its way out of a call. It is boxed so that a `Result<()>` fits in a register.
#[derive(Debug)]
pub struct Failure(Box<Reason>);

#[derive(Debug)]
struct Reason {
    code: ol_errc_t,
    details: Cow<'static, str>,
}

/// What makes two errors equal.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    code: u32,
    details: CString,
}

/// An error that C may hold. Its details point into its [`Key`].
struct Kept(&'static ol_error_struct_t);

// SAFETY: the error and the text that it points to are never changed or freed.
unsafe impl Send for Kept {}

static KEPT: ForkSafe<BTreeMap<Key, Kept>> = ForkSafe::new(BTreeMap::new());

impl Failure {
    /// `details` must hold no address, or there would be no end of distinct errors.
    #[cold]
    pub fn new(code: ol_errc_t, details: impl Into<Cow<'static, str>>) -> Self {
        let details = details.into();
        Self(Box::new(Reason { code, details }))
    }

    /// For the message of a panic that the guard has caught.
    pub fn from_panic(message: String) -> Self {
        Self::new(OL_ERRC_UNKNOWN, message)
    }

    /// The lasting form of this failure, which is made the first time that it occurs.
    #[cold]
    pub fn intern(self) -> &'static ol_error_struct_t {
        let Reason { code, details } = *self.0;
        let length = details.floor_char_boundary(MAX_DETAILS_BYTES);
        let mut key = Key {
            code: code as u32,
            details: c_string(&details[..length]),
        };
        let mut kept = KEPT.lock();
        if kept.len() >= MAX_KEPT_ERRORS && !kept.contains_key(&key) {
            key.details = DROPPED_DETAILS.into();
        }
        let Kept(error) = kept.entry(key).or_insert_with_key(|key| {
            let error = ol_error_struct_t {
                Code: code,
                Details: key.details.as_ptr(),
            };
            Kept(Box::leak(Box::new(error)))
        });
        error
    }
}

impl From<Null> for Failure {
    #[cold]
    fn from(Null(name): Null) -> Self {
        let details = format!("the pointer to {name} is null");
        Self::new(OL_ERRC_INVALID_NULL_POINTER, details)
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        Self::new(code_of(error.kind()), error.to_string())
    }
}

fn code_of(kind: ErrorKind) -> ol_errc_t {
    match kind {
        ErrorKind::NotStarted => OL_ERRC_UNINITIALIZED,
        ErrorKind::Reentered => OL_ERRC_BACKEND_FAILURE,
        ErrorKind::InvalidArgument => OL_ERRC_INVALID_ARGUMENT,
        ErrorKind::InvalidSize => OL_ERRC_INVALID_SIZE,
        ErrorKind::InvalidValue => OL_ERRC_INVALID_VALUE,
        ErrorKind::InvalidBinary => OL_ERRC_INVALID_BINARY,
        ErrorKind::InvalidDevice => OL_ERRC_INVALID_DEVICE,
        ErrorKind::InvalidQueue => OL_ERRC_INVALID_QUEUE,
        ErrorKind::WrongSymbolKind => OL_ERRC_SYMBOL_KIND,
        ErrorKind::NotFound => OL_ERRC_NOT_FOUND,
        ErrorKind::OutOfResources => OL_ERRC_OUT_OF_RESOURCES,
        ErrorKind::Unsupported => OL_ERRC_UNSUPPORTED,
        ErrorKind::Io => OL_ERRC_HOST_IO,
        _ => OL_ERRC_UNKNOWN,
    }
}

#[cfg(test)]
mod tests {
    use std::ptr;

    use super::*;

    #[test]
    fn only_equal_errors_share_a_pointer() {
        let intern = |code, details| Failure::new(code, details).intern();
        let first = intern(OL_ERRC_NOT_FOUND, "one");
        assert!(ptr::eq(first, intern(OL_ERRC_NOT_FOUND, "one")));
        assert!(!ptr::eq(first, intern(OL_ERRC_NOT_FOUND, "two")));
        assert!(!ptr::eq(first, intern(OL_ERRC_UNKNOWN, "one")));
    }

    #[test]
    fn long_details_are_cut_between_characters() {
        let three_bytes = "\u{20ac}";
        let error = Failure::new(OL_ERRC_NOT_FOUND, three_bytes.repeat(MAX_DETAILS_BYTES)).intern();
        // SAFETY: an error's details are a C string that is never freed.
        let details = unsafe { CStr::from_ptr(error.Details) }.to_str().unwrap();
        assert_eq!(details, three_bytes.repeat(MAX_DETAILS_BYTES / 3));
    }
}
