//! Reads and writes the containers of GPU code, and chooses the code for a GPU.
//!
//! **This crate's Rust API is internal**, and may change in any release.

mod binary;
pub mod code_object;
mod error;
pub mod format;
pub mod limits;
pub mod reader;
pub mod storage;
pub mod target;
pub mod text;
pub mod unbundle;

pub use binary::{Binary, EntryDetails};
pub use error::{Error, ErrorKind, Result};
