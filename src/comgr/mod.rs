//! The exports of `amd_comgr.h`.
#![allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

mod action;
mod data;
mod decoders;
mod elf;
mod library;
mod metadata;
mod objects;
mod sets;
mod visit;

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::arguments::{self, Enumeration, Null};
use super::guard;
use offloadkit_comgr::abi::{amd_comgr_status_s::*, amd_comgr_status_t};
use offloadkit_comgr::{Failure, Result};

#[inline(always)]
fn guard(body: impl FnOnce() -> Result<()>) -> amd_comgr_status_t {
    guard::catch(body, Failure::error).map_or_else(status_of, |()| AMD_COMGR_STATUS_SUCCESS)
}

#[cold]
fn status_of(failure: Failure) -> amd_comgr_status_t {
    match failure {
        Failure::InvalidArgument => AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT,
        Failure::OutOfResources => AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES,
        Failure::Absent => {
            guard::set_static_last_error(c"there is no key or symbol of that name");
            AMD_COMGR_STATUS_ERROR
        }
        Failure::Error(reason) => {
            guard::set_last_error(&reason.to_string());
            AMD_COMGR_STATUS_ERROR
        }
    }
}

impl From<Null> for Failure {
    fn from(_: Null) -> Self {
        Self::InvalidArgument
    }
}

#[inline]
fn valid<T>(found: Option<T>) -> Result<T> {
    found.ok_or(Failure::InvalidArgument)
}

unsafe fn enumerator<E: Enumeration>(value: MaybeUninit<E>) -> Result<E> {
    valid(unsafe { arguments::enumerator(value) })
}

/// A getter's size and buffer.
struct Getter {
    size: *mut usize,
    buffer: *mut u8,
}

impl Getter {
    #[inline]
    unsafe fn new(size: *mut usize, buffer: *mut c_char) -> Result<Self> {
        valid((!size.is_null()).then_some(Self {
            size,
            buffer: buffer.cast(),
        }))
    }

    #[inline]
    fn text(self, text: &[u8]) -> Result<()> {
        self.answer(text, text.len() + 1)
    }

    fn bytes(self, bytes: &[u8]) -> Result<()> {
        self.answer(bytes, bytes.len())
    }

    /// A short buffer gets no NUL: HIP reads version numbers into a single `char`.
    #[inline]
    fn answer(self, bytes: &[u8], reported_size: usize) -> Result<()> {
        unsafe {
            if self.buffer.is_null() {
                self.size.write_unaligned(reported_size);
                return Ok(());
            }
            let room = self.size.read_unaligned();
            self.buffer
                .copy_from_nonoverlapping(bytes.as_ptr(), room.min(bytes.len()));
            if room > bytes.len() {
                self.buffer.add(bytes.len()).write(0);
            }
        }
        Ok(())
    }
}

mod enums {
    use offloadkit_comgr::abi::*;

    include!(concat!(env!("OUT_DIR"), "/comgr_enums.rs"));
}
