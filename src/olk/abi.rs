//! The types of `offloadkit.h`.

#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_void};

/// What a call returns. Later versions may add failures.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum olk_status_t {
    /// The call did what was asked.
    OLK_SUCCESS = 0,
    /// A bad handle, pointer, index or target.
    OLK_INVALID_ARGUMENT = 1,
    /// No entry serves the target.
    OLK_NOT_FOUND = 2,
    /// The input is cut, damaged, past a limit, or not what the call reads.
    OLK_BAD_INPUT = 3,
    /// The file cannot be opened or read.
    OLK_IO_ERROR = 4,
    /// An allocation failed.
    OLK_OUT_OF_MEMORY = 5,
    /// The buffer is too short; `*size` now says how long it must be.
    OLK_BUFFER_TOO_SMALL = 6,
    /// OffloadKit itself is at fault.
    OLK_INTERNAL_ERROR = 7,
}

/// How an entry is stored, by itself or with its bundle. Later versions may add methods.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum olk_compression_t {
    OLK_COMPRESSION_NONE = 0,
    OLK_COMPRESSION_ZLIB = 1,
    OLK_COMPRESSION_ZSTD = 2,
    OLK_COMPRESSION_LZ4 = 3,
    OLK_COMPRESSION_XZ = 4,
}

/// The handle of an open file or range of memory. 0 is never one.
pub type olk_binary_t = u64;

/// One entry. Its pointers last until the binary is closed.
#[repr(C)]
pub struct olk_entry_t {
    /// Set it to `sizeof(olk_entry_t)`, as `OLK_ENTRY_INIT` does. Later versions may append fields;
    /// a call fills no more than this, and stores how much it filled.
    pub struct_size: usize,
    /// Which of the binary's bundles holds it, counted from 0.
    pub bundle: usize,
    /// Its ID as stored, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub id: *const c_char,
    /// Its target, such as `gfx90a:xnack-`, or `host`.
    pub target: *const c_char,
    /// Its size once decompressed. The host's entry is usually empty.
    pub size: usize,
    /// Its bytes, if the binary has them as they are. Otherwise null: use `olk_read_entry`.
    pub data: *const c_void,
    /// How it is stored, by itself or with its bundle.
    pub compression: olk_compression_t,
}
