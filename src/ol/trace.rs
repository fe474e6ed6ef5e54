//! `OFFLOAD_TRACE`: one line on stderr for each call, in LLVM's form.

use std::ffi::{CStr, c_char};
use std::fmt::Debug;
use std::io::Write;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};

use super::abi::ol_result_t;
use crate::arguments::{self, Enumeration};
use offloadkit_core::text::printable;
use offloadkit_runtime::{Discovery, HiddenPlatform};

static ON: AtomicBool = AtomicBool::new(false);

/// Reads the variable, when the runtime starts.
pub fn configure() {
    ON.store(
        std::env::var_os("OFFLOAD_TRACE").is_some(),
        Ordering::Relaxed,
    );
    for HiddenPlatform { platform, reason } in Discovery::get().hidden.iter().filter(|_| is_on()) {
        write(&format!("---- no {} devices: {reason}\n", platform.name));
    }
}

#[inline]
pub fn is_on() -> bool {
    ON.load(Ordering::Relaxed)
}

#[cold]
#[inline(never)]
pub fn print(
    call: &str,
    result: ol_result_t,
    arguments: impl FnOnce() -> Vec<(&'static str, String)>,
) {
    unsafe { print_line(call, result, &arguments()) }
}

unsafe fn print_line(call: &str, result: ol_result_t, arguments: &[(&str, String)]) {
    let arguments: Vec<String> = arguments
        .iter()
        .map(|(name, value)| format!(".{name} = {value}"))
        .collect();
    let outcome = match unsafe { result.as_ref() } {
        None => "OL_SUCCESS".into(),
        Some(error) => format!(
            "{:?}\n     *Error Details* {}",
            error.Code,
            printable(unsafe { CStr::from_ptr(error.Details) }.to_bytes())
        ),
    };
    write(&format!(
        "---> {call}({})-> {outcome}\n",
        arguments.join(", ")
    ));
}

/// In one piece, so that threads do not mix their lines. A closed stderr is not our caller's problem.
fn write(line: &str) {
    let _ = std::io::stderr().write_all(line.as_bytes());
}

pub unsafe fn enumerator<E: Enumeration + Debug>(value: MaybeUninit<E>) -> String {
    let number = unsafe { arguments::integer(value) };
    E::from_integer(number).map_or_else(
        || format!("unknown enumerator {number}"),
        |known| format!("{known:?}"),
    )
}

/// An output holds a value only after success.
pub unsafe fn pointee<T: Debug>(pointer: *const T, result: ol_result_t) -> String {
    if result.is_null() {
        format!("{pointer:p} ({:?})", unsafe { pointer.read_unaligned() })
    } else {
        format!("{pointer:p}")
    }
}

pub unsafe fn text(pointer: *const c_char) -> String {
    unsafe { arguments::text(pointer, "") }.map_or_else(
        |_| "0x0".into(),
        |text| format!("{pointer:p} ({})", printable(text.to_bytes())),
    )
}
