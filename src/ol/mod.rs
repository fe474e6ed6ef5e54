//! The calls of `OffloadAPI.h`.
//!
//! The build script exports each `olName` function here, with its `WithCodeLoc` twin, behind the panic guard, the
//! check for `olInit` and the trace. Each then checks, in LLVM's order: sizes, null handles, null pointers, the rest.
#![allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]
#![allow(non_snake_case)]

pub mod abi;
mod devices;
mod failure;
mod info;
mod memory;
mod objects;
mod programs;
mod queues;
mod trace;

#[allow(non_camel_case_types, dead_code, unused_unsafe)]
mod exports {
    use std::ffi::{c_char, c_void};
    use std::mem::MaybeUninit;

    use super::abi::*;
    use super::failure::guard;
    use super::{devices, memory, programs, queues, trace};
    use offloadkit_runtime::lifecycle;

    include!(concat!(env!("OUT_DIR"), "/ol_exports.rs"));
}

mod enums {
    use super::abi::*;

    include!(concat!(env!("OUT_DIR"), "/ol_enums.rs"));
}
