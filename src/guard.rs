//! Keeps panics from crossing the C boundary, and remembers each thread's last error.

use std::any::Any;
use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use offloadkit_core::text::c_string;

thread_local! {
    static LAST_ERROR: RefCell<Cow<'static, CStr>> = const { RefCell::new(Cow::Borrowed(c"")) };
}

/// Runs `body`. If it panics, `on_panic` turns the message into the API's own error.
#[inline(always)]
pub fn catch<E>(body: impl FnOnce() -> Result<(), E>, on_panic: fn(String) -> E) -> Result<(), E> {
    // The library has its own copy of the hook, so this does not affect a Rust program that loads it.
    // Tests and fuzzers keep theirs, since they want to see a panic.
    static SILENCED: Once = Once::new();
    if !cfg!(debug_assertions) && !SILENCED.is_completed() {
        SILENCED.call_once(|| panic::set_hook(Box::new(|_| {})));
    }
    panic::catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|payload| Err(on_panic(describe(payload))))
}

#[cold]
fn describe(payload: Box<dyn Any + Send>) -> String {
    let text = payload
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| payload.downcast_ref::<&str>().copied());
    format!(
        "internal error in OffloadKit: {}",
        text.unwrap_or("a panic")
    )
}

#[cold]
pub fn set_last_error(message: &str) {
    let _ = LAST_ERROR.try_with(|last| last.replace(Cow::Owned(c_string(message))));
}

/// Like [`set_last_error`], but with no allocation or copy, for failures on a hot path.
pub fn set_static_last_error(message: &'static CStr) {
    let _ = LAST_ERROR.try_with(|last| last.replace(Cow::Borrowed(message)));
}

pub fn last_error() -> *const c_char {
    LAST_ERROR
        .try_with(|last| last.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error() {
        let result = super::catch(|| panic!("index {}", 7), |message| message);
        assert_eq!(result.unwrap_err(), "internal error in OffloadKit: index 7");
    }
}
