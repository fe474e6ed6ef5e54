//! `OFFLOAD_TRACE`: one line on stderr for each call, in LLVM's form.
//!
//! ```text
//! ---> olCreateQueue(.Device = 0xa9..., .Queue = 0x7ffc... (0xaa...))-> OL_SUCCESS
//! ```

use std::ffi::CStr;
use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, Ordering};

use offloadkit_core::text::printable;
use offloadkit_runtime::lifecycle;
use offloadkit_runtime::raw::HiddenPlatform;
use offloadkit_sys::standard_error;

use super::abi::{ol_device_iterate_cb_t, ol_error_struct_t, ol_host_function_cb_t};
use super::parameters::{Enumerator, Input, Output, Text};
use super::v23::abi::ol_platform_rpc_cb_t;
use crate::arguments::Enumeration;

static IS_ON: AtomicBool = AtomicBool::new(false);

/// Reads the variable, when the runtime starts. A trace begins with the devices that are missing.
pub fn configure() {
    let is_on = std::env::var_os("OFFLOAD_TRACE").is_some();
    IS_ON.store(is_on, Ordering::Relaxed);
    if !is_on {
        return;
    }
    for hidden @ HiddenPlatform { platform, reason } in lifecycle::chosen().hidden {
        let how_many = if hidden.is_partial() { "not all" } else { "no" };
        standard_error::write(&format!(
            "---- {how_many} {} devices: {reason}\n",
            platform.name
        ));
    }
}

#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// The line for a call that has just ended.
pub struct Line<'a> {
    call: &'a str,
    /// From [`Failure::intern`](super::failure::Failure::intern), or `None` for success.
    error: Option<&'static ol_error_struct_t>,
    arguments: Vec<String>,
}

impl<'a> Line<'a> {
    pub fn new(call: &'a str, error: Option<&'static ol_error_struct_t>) -> Self {
        Self {
            call,
            error,
            arguments: Vec::new(),
        }
    }

    /// # Safety
    /// `value` is an argument of the call that this line describes.
    pub unsafe fn add(&mut self, name: &str, value: &impl Traced) {
        let has_succeeded = self.error.is_none();
        // SAFETY: passed on to the caller.
        let value = unsafe { value.describe(has_succeeded) };
        self.arguments.push(format!(".{name} = {value}"));
    }

    pub fn print(self) {
        let call = self.call;
        let arguments = self.arguments.join(", ");
        let outcome = match self.error {
            None => "OL_SUCCESS".into(),
            Some(error) => describe_error(error),
        };
        standard_error::write(&format!("---> {call}({arguments})-> {outcome}\n"));
    }
}

fn describe_error(error: &ol_error_struct_t) -> String {
    // SAFETY: an interned error's details are a C string that is never freed.
    let details = unsafe { CStr::from_ptr(error.Details) };
    let details = printable(details.to_bytes());
    format!("{:?}\n     *Error Details* {details}", error.Code)
}

/// A type that a call may take, and how the trace shows it.
pub trait Traced {
    /// # Safety
    /// `has_succeeded` says how the call ended that was given this argument.
    unsafe fn describe(&self, has_succeeded: bool) -> String;
}

/// A size or a count.
impl Traced for usize {
    unsafe fn describe(&self, _: bool) -> String {
        self.to_string()
    }
}

/// A set of flags.
impl Traced for u32 {
    unsafe fn describe(&self, _: bool) -> String {
        self.to_string()
    }
}

/// A handle, an array or untyped memory. It is never followed.
impl<T> Traced for *mut T {
    unsafe fn describe(&self, _: bool) -> String {
        format!("{:p}", *self)
    }
}

/// An array or untyped memory. It is never followed.
impl<T> Traced for *const T {
    unsafe fn describe(&self, _: bool) -> String {
        format!("{:p}", *self)
    }
}

impl Traced for ol_device_iterate_cb_t {
    unsafe fn describe(&self, _: bool) -> String {
        let address = self.map_or(0, |function| function as usize);
        format!("{address:#x}")
    }
}

impl Traced for ol_host_function_cb_t {
    unsafe fn describe(&self, _: bool) -> String {
        let address = self.map_or(0, |function| function as usize);
        format!("{address:#x}")
    }
}

impl Traced for ol_platform_rpc_cb_t {
    unsafe fn describe(&self, _: bool) -> String {
        let address = self.map_or(0, |function| function as usize);
        format!("{address:#x}")
    }
}

impl<E: Enumeration + Debug> Traced for Enumerator<E> {
    unsafe fn describe(&self, _: bool) -> String {
        match E::from_integer(self.integer()) {
            Some(known) => format!("{known:?}"),
            None => format!("unknown enumerator {}", self.integer()),
        }
    }
}

impl Traced for Text {
    unsafe fn describe(&self, _: bool) -> String {
        match self.optional() {
            Some(text) => format!("{:p} ({})", text.as_ptr(), printable(text.to_bytes())),
            None => "0x0".into(),
        }
    }
}

/// A call that fails may not have read its input, and then the trace does not either.
impl<T: Copy + Debug> Traced for Input<T> {
    unsafe fn describe(&self, has_succeeded: bool) -> String {
        let pointer = self.as_ptr();
        if has_succeeded && let Some(value) = self.optional() {
            return format!("{pointer:p} ({value:?})");
        }
        format!("{pointer:p}")
    }
}

impl<T: Copy + Debug> Traced for Output<T> {
    unsafe fn describe(&self, has_succeeded: bool) -> String {
        let pointer = self.as_ptr();
        if !has_succeeded || pointer.is_null() {
            return format!("{pointer:p}");
        }
        // SAFETY: a call that succeeds has written each output that is not null.
        let value = unsafe { pointer.read_unaligned() };
        format!("{pointer:p} ({value:?})")
    }
}

#[cfg(test)]
mod tests {
    use std::ptr;

    use super::*;

    fn describe_output(pointer: *mut u32, has_succeeded: bool) -> String {
        // SAFETY: each test passes null or a live, initialised local.
        unsafe { Output::new(pointer).describe(has_succeeded) }
    }

    #[test]
    fn an_output_shows_its_value_only_after_success() {
        let mut value = 7;
        let pointer = &raw mut value;
        assert_eq!(describe_output(pointer, true), format!("{pointer:p} (7)"));
        assert_eq!(describe_output(pointer, false), format!("{pointer:p}"));
    }

    #[test]
    fn a_call_may_succeed_with_a_null_output() {
        assert_eq!(describe_output(ptr::null_mut(), true), "0x0");
    }

    #[test]
    fn a_call_may_succeed_with_a_null_input() {
        // SAFETY: null is allowed.
        let description = unsafe { Input::<u32>::new(ptr::null()).describe(true) };
        assert_eq!(description, "0x0");
    }

    #[test]
    fn a_pointer_to_an_array_is_not_followed() {
        let empty = ptr::dangling::<usize>();
        // SAFETY: a raw pointer's description asks nothing of it.
        let description = unsafe { empty.describe(true) };
        assert_eq!(description, format!("{empty:p}"));
    }
}
