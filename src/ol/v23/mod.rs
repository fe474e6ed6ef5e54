//! What LLVM 23 changes in the API, and what it adds. All else is shared with LLVM 22's.
//!
//! A call or a type here takes the place of its namesake in the parent module. One file cannot
//! export two functions of one name, so the library exports 23's calls under a prefix, and
//! `libLLVMOffload.so.23.1` gives them their names (see `scripts/build/liboffload_23.rs`).

pub mod abi;

#[allow(non_snake_case)]
mod devices;
#[allow(non_snake_case)]
mod memory;
#[allow(non_snake_case)]
mod programs;
#[allow(non_snake_case)]
mod queues;

/// The prefixed exports.
#[allow(non_snake_case)]
mod exports {
    use std::ffi::{c_char, c_void};
    use std::mem::MaybeUninit;

    use super::abi::*;

    include!(concat!(env!("OUT_DIR"), "/ol23_exports.rs"));
}

/// The checked conversions from integers to the ABI's enums.
mod enums {
    use super::abi::*;

    include!(concat!(env!("OUT_DIR"), "/ol23_enums.rs"));
}
