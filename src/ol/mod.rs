//! The calls of `OffloadAPI.h`, which has the ABI of LLVM 22's liboffload. [`v23`] has 23's.
//!
//! Each call is a function in [`devices`], [`memory`], [`programs`] or [`queues`] that returns a
//! [`CallResult`](call::CallResult). From its signature, `scripts/build/exports.rs` writes its two
//! exports, and its documentation becomes its comment in the header. A call that takes only handles
//! and the types of [`parameters`] is safe code. One that follows a raw pointer or a callback is
//! `unsafe`, under the contract that all the library's exports share.
//!
//! When several arguments are wrong, LLVM's order of checks decides which error is given:
//!
//! 1. that the runtime has been started, which [`call::run`] checks for every call;
//! 2. sizes;
//! 3. null handles, from left to right;
//! 4. null pointers, from left to right;
//! 5. the rest, including handles that are stale or made up.

pub mod abi;
mod call;
mod failure;
mod info;
mod objects;
mod parameters;
mod python;
mod trace;
mod v23;
mod work_group;

// The calls have their C names, so that a search for one finds it.
#[allow(non_snake_case)]
mod devices;
#[allow(non_snake_case)]
mod memory;
#[allow(non_snake_case)]
mod programs;
#[allow(non_snake_case)]
mod queues;

/// The device behind a handle, for `olk_` calls. It is `None` unless the handle is a live one.
pub fn device(handle: abi::ol_device_handle_t) -> Option<&'static offloadkit_runtime::raw::Device> {
    objects::device(handle).ok()
}

/// The exports. Their `_params_t` structs are there only for the header.
#[allow(non_camel_case_types, non_snake_case, dead_code)]
mod exports {
    use std::ffi::{c_char, c_void};
    use std::mem::MaybeUninit;

    use super::abi::*;

    include!(concat!(env!("OUT_DIR"), "/ol_exports.rs"));
}

/// The checked conversions from integers to the ABI's enums.
mod enums {
    use super::abi::*;

    include!(concat!(env!("OUT_DIR"), "/ol_enums.rs"));
}
