//! The C side of `offloadkit.h`, OffloadKit's own API. [`offloadkit_core::raw::Binary`] does the work.
//!
//! The header is generated from the doc comments of `abi` and `exports`.

mod abi;
mod exports;
mod open_binary;
mod unbounded;

use offloadkit_core::{Error, ErrorKind};

use crate::arguments::Null;
use abi::olk_status_t::{self, *};

/// Why a call failed: what it returns, and what `olk_last_error` then says.
struct Failure {
    status: olk_status_t,
    message: String,
}

type Result<T> = std::result::Result<T, Failure>;

/// Runs the body of an export, and turns its failure or panic into a status.
fn guard(body: impl FnOnce() -> Result<()>) -> olk_status_t {
    let on_panic = |message| Failure::new(OLK_INTERNAL_ERROR, message);
    match crate::guard::catch(body, on_panic) {
        Ok(()) => OLK_SUCCESS,
        Err(failure) => {
            crate::guard::set_last_error(&failure.message);
            failure.status
        }
    }
}

impl Failure {
    fn new(status: olk_status_t, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status, message }
    }
}

impl From<Null> for Failure {
    fn from(Null(name): Null) -> Self {
        let message = format!("the pointer to {name} is null");
        Self::new(OLK_INVALID_ARGUMENT, message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Cut
            | ErrorKind::Malformed
            | ErrorKind::LimitExceeded
            | ErrorKind::Unsupported => OLK_BAD_INPUT,
            ErrorKind::InvalidArgument => OLK_INVALID_ARGUMENT,
            ErrorKind::NotFound => OLK_NOT_FOUND,
            ErrorKind::OutOfMemory => OLK_OUT_OF_MEMORY,
            ErrorKind::Io => OLK_IO_ERROR,
            _ => OLK_INTERNAL_ERROR,
        };
        Self::new(status, error.to_string())
    }
}
