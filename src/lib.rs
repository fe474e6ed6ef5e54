//! OffloadKit reads and writes GPU offload bundles, and stands in for AMD's COMGR and LLVM's liboffload.
//!
//! **These Rust modules are internal** and may change in any release. What is public is the C API in
//! `include/`, the `offloadkit` command, the Python package and the CMake targets.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("OffloadKit supports 64-bit Linux only");

mod environment;
mod error;
mod fork;
mod function_table;
pub mod limits;
mod loaded_library;
mod reader;
pub mod storage;
pub mod text;

// Each of these imports only from those above it.
pub mod target;

pub mod code_object;

pub mod format;

pub mod runtime;

pub mod comgr;

#[cfg(feature = "cli")]
pub mod ops;

mod capi;

pub use error::{Error, ErrorKind, Result};
