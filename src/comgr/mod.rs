//! The exports of `amd_comgr.h`.
//!
//! Each checks its arguments, calls `offloadkit_comgr`, and stores the result. [`abi`] has the C
//! types, and [`convert`] is the only place that knows what they mean in Rust. [`objects`] and
//! [`nodes`] find what a handle stands for.
//!
//! A module with exports includes a file of `.symver` directives, which the build script writes.

mod abi;
mod action;
mod action_info;
mod buffer;
mod code_object;
mod convert;
mod data;
mod decoders;
mod hotswap;
mod library;
mod metadata;
mod names;
mod nodes;
mod objects;
mod sets;
mod symbols;

use offloadkit_comgr::{Error, Result};

use crate::arguments::Null;
use crate::guard;
use abi::amd_comgr_status_t;
use convert::ToC;

/// Runs the body of an export. A failure or a panic becomes a status, and leaves its reason for
/// `olk_last_error`.
#[inline(always)]
fn guard(body: impl FnOnce() -> Result<()>) -> amd_comgr_status_t {
    match guard::catch(body, from_panic) {
        Ok(()) => amd_comgr_status_t::AMD_COMGR_STATUS_SUCCESS,
        Err(error) => report(error),
    }
}

#[cold]
fn from_panic(message: String) -> Error {
    offloadkit_core::Error::internal(message).into()
}

#[cold]
fn report(error: Error) -> amd_comgr_status_t {
    match error.static_text() {
        Some(text) => guard::set_static_last_error(text),
        None => guard::set_last_error(&error.to_string()),
    }
    error.status().to_c()
}

impl From<Null> for Error {
    #[cold]
    fn from(Null(name): Null) -> Self {
        let message = format!("the pointer to {name} is null");
        Self::invalid_argument_from(offloadkit_core::Error::invalid_argument(message))
    }
}
