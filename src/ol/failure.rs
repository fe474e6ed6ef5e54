//! `ol_result_t`: errors that callers never free, so each distinct one is kept for good.

use std::collections::BTreeMap;
use std::ffi::CString;

use super::abi::{ol_errc_t::*, ol_error_struct_t, ol_result_t};
use crate::arguments::Null;
use crate::guard;
use offloadkit_core::text::c_string;
use offloadkit_runtime::{Code, Error, Result};
use offloadkit_sys::fork::ForkSafe;

/// Details may quote names, of which there is no end. Past this many, new errors keep only their code.
const MOST_KEPT: usize = 4096;
const MOST_DETAIL_BYTES: usize = 2048;

struct Interned(Box<ol_error_struct_t>);

// SAFETY: its pointer is to the text in its own key, which is never changed or freed.
unsafe impl Send for Interned {}

static INTERNED: ForkSafe<BTreeMap<(Code, CString), Interned>> = ForkSafe::new(BTreeMap::new());

#[inline(always)]
pub fn guard(body: impl FnOnce() -> Result<()>) -> ol_result_t {
    guard::catch(body, |message| Code::Unknown.because(message))
        .map_or_else(intern, |()| std::ptr::null())
}

#[cold]
fn intern(error: Error) -> ol_result_t {
    let details = error.to_string();
    let mut key = (
        error.code(),
        c_string(&details[..details.floor_char_boundary(MOST_DETAIL_BYTES)]),
    );
    let mut interned = INTERNED.lock();
    if interned.len() >= MOST_KEPT && !interned.contains_key(&key) {
        key.1 = c"the details were dropped, since this process has had too many different errors"
            .into();
    }
    let error = interned.entry(key).or_insert_with_key(|(code, details)| {
        let code = match code {
            Code::Unknown => OL_ERRC_UNKNOWN,
            Code::HostIo => OL_ERRC_HOST_IO,
            Code::InvalidBinary => OL_ERRC_INVALID_BINARY,
            Code::InvalidNullPointer => OL_ERRC_INVALID_NULL_POINTER,
            Code::InvalidArgument => OL_ERRC_INVALID_ARGUMENT,
            Code::NotFound => OL_ERRC_NOT_FOUND,
            Code::OutOfResources => OL_ERRC_OUT_OF_RESOURCES,
            Code::InvalidSize => OL_ERRC_INVALID_SIZE,
            Code::InvalidEnumeration => OL_ERRC_INVALID_ENUMERATION,
            Code::InvalidValue => OL_ERRC_INVALID_VALUE,
            Code::Unsupported => OL_ERRC_UNSUPPORTED,
            Code::BackendFailure => OL_ERRC_BACKEND_FAILURE,
            Code::Uninitialized => OL_ERRC_UNINITIALIZED,
            Code::InvalidNullHandle => OL_ERRC_INVALID_NULL_HANDLE,
            Code::InvalidPlatform => OL_ERRC_INVALID_PLATFORM,
            Code::InvalidDevice => OL_ERRC_INVALID_DEVICE,
            Code::InvalidQueue => OL_ERRC_INVALID_QUEUE,
            Code::InvalidEvent => OL_ERRC_INVALID_EVENT,
            Code::SymbolKind => OL_ERRC_SYMBOL_KIND,
        };
        Interned(Box::new(ol_error_struct_t {
            Code: code,
            Details: details.as_ptr(),
        }))
    });
    &*error.0
}

impl From<Null> for Error {
    #[cold]
    fn from(Null(name): Null) -> Self {
        Code::InvalidNullPointer.because(format!("the pointer to {name} is null"))
    }
}
