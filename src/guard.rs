//! Keeps panics from crossing the C boundary, and remembers each thread's last error.

use std::any::Any;
use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::panic::{self, AssertUnwindSafe};

use offloadkit_core::text::c_string;

thread_local! {
    static LAST_ERROR: RefCell<Cow<'static, CStr>> = const { RefCell::new(Cow::Borrowed(c"")) };
}

/// Runs `body`. If it panics, `on_panic` turns the message into the API's own error.
#[inline(always)]
pub fn catch<E>(body: impl FnOnce() -> Result<(), E>, on_panic: fn(String) -> E) -> Result<(), E> {
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(result) => result,
        Err(payload) => Err(on_panic(describe(payload))),
    }
}

/// Stops Rust from printing panics to the host program's standard error.
///
/// The library has its own copy of the hook, so a Rust program that loads it is not affected.
pub fn silence_panics() {
    // Tests and fuzzers want to see a panic.
    if cfg!(debug_assertions) {
        return;
    }
    panic::set_hook(Box::new(|_| {}));
}

#[cold]
fn describe(payload: Box<dyn Any + Send>) -> String {
    // `panic!` carries a `String` if it had arguments to format, and a `&str` if not.
    let message = if let Some(formatted) = payload.downcast_ref::<String>() {
        formatted.as_str()
    } else if let Some(literal) = payload.downcast_ref::<&str>() {
        literal
    } else {
        "a panic"
    };
    format!("internal error in OffloadKit: {message}")
}

/// Records why this thread's current call failed.
#[cold]
pub fn set_last_error(message: &str) {
    record(Cow::Owned(c_string(message)));
}

/// Like [`set_last_error`], but with no allocation or copy, for failures on a hot path.
pub fn set_static_last_error(message: &'static CStr) {
    record(Cow::Borrowed(message));
}

fn record(message: Cow<'static, CStr>) {
    // A call made while its thread is ending finds the variable gone. The message is then lost.
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
}

/// This thread's last error, or an empty string. It is valid until the thread records another.
pub fn last_error() -> *const c_char {
    let message = LAST_ERROR.try_with(|last| last.borrow().as_ptr());
    message.unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use std::ffi::CString;
    use std::thread;

    use super::*;

    fn copy_of_last_error() -> CString {
        // SAFETY: the string is copied before this thread records another.
        unsafe { CStr::from_ptr(last_error()) }.to_owned()
    }

    #[test]
    fn a_panic_becomes_an_error() {
        let index = 7;
        let result = catch(|| panic!("index {index}"), |message| message);
        assert_eq!(result.unwrap_err(), "internal error in OffloadKit: index 7");
    }

    #[test]
    fn a_panic_without_a_message_becomes_an_error_too() {
        let result = catch(|| panic::panic_any(7), |message| message);
        assert_eq!(result.unwrap_err(), "internal error in OffloadKit: a panic");
    }

    #[test]
    fn each_thread_has_its_own_last_error() {
        set_last_error("ours");
        let other_threads = thread::spawn(copy_of_last_error).join().unwrap();
        assert_eq!(other_threads, c"");
        assert_eq!(copy_of_last_error(), c"ours");
    }
}
