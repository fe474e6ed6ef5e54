//! The exports of `offloadkit.h`.
#![allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

mod abi;
mod binary;
mod exports;
mod unbounded;

use abi::olk_status_t::{self, *};

use super::arguments::Null;
use super::guard;
use offloadkit_core::ErrorKind;

struct Failure(olk_status_t, String);

type Result<T> = std::result::Result<T, Failure>;

fn guard(body: impl FnOnce() -> Result<()>) -> olk_status_t {
    match guard::catch(body, |message| Failure(OLK_INTERNAL_ERROR, message)) {
        Ok(()) => OLK_SUCCESS,
        Err(Failure(status, message)) => {
            guard::set_last_error(&message);
            status
        }
    }
}

impl From<Null> for Failure {
    fn from(Null(name): Null) -> Self {
        Self(
            OLK_INVALID_ARGUMENT,
            format!("the pointer to {name} is null"),
        )
    }
}

impl From<offloadkit_core::Error> for Failure {
    fn from(error: offloadkit_core::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Cut
            | ErrorKind::Malformed
            | ErrorKind::LimitExceeded
            | ErrorKind::Unsupported => OLK_BAD_INPUT,
            ErrorKind::InvalidArgument => OLK_INVALID_ARGUMENT,
            ErrorKind::NotFound => OLK_NOT_FOUND,
            ErrorKind::Internal => OLK_INTERNAL_ERROR,
            ErrorKind::OutOfMemory => OLK_OUT_OF_MEMORY,
            ErrorKind::Io => OLK_IO_ERROR,
        };
        Self(status, error.to_string())
    }
}
