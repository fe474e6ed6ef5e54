//! What OffloadKit needs of the operating system: pages, mappings, processes and loading libraries.
//!
//! **This crate is internal**, and may change in any release.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("OffloadKit supports 64-bit Linux only");

pub mod bare_thread;
pub mod environment;
pub mod fork;
pub mod free_memory;
pub mod function_table;
pub mod helper;
pub mod large_copy;
pub mod loaded_library;
pub mod loader;
pub mod mapping;
pub mod marks;
pub mod pages;
pub mod standard_error;
