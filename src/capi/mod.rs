//! The C boundary. An export checks its arguments, calls safe code and maps the result.
//!
//! Every export has the same contract, so none repeats it: a pointer is null or valid for what the header says,
//! and a callback accepts its `user_data`. Handles and enumerators may be anything at all.
#![allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

mod arguments;
mod comgr;
mod guard;
mod handles;
mod ol;
mod olk;
