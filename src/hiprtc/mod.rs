//! hipRTC's functions.
//!
//! The library exports none of them, or it would capture the calls of any program that links it. The
//! stand-ins and the auditor ask for each by its name, and so does [`hip_6`].

mod hip_6;
mod links;
mod programs;

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use offloadkit_comgr::hiprtc::status::{INTERNAL_ERROR, INVALID_INPUT, OUT_OF_MEMORY, SUCCESS};
use offloadkit_comgr::hiprtc::{Release, Status};
use offloadkit_sys::standard_error;

use crate::arguments::{self, Null, Out};
use crate::guard;
pub use hip_6::take_over_calls;

/// What releases 6 and 7 both report.
const VERSION: [c_int; 2] = [9, 0];

const STATUS_NAMES: [(Status, &CStr); 13] = [
    (0, c"HIPRTC_SUCCESS"),
    (1, c"HIPRTC_ERROR_OUT_OF_MEMORY"),
    (2, c"HIPRTC_ERROR_PROGRAM_CREATION_FAILURE"),
    (3, c"HIPRTC_ERROR_INVALID_INPUT"),
    (4, c"HIPRTC_ERROR_INVALID_PROGRAM"),
    (5, c"HIPRTC_ERROR_INVALID_OPTION"),
    (6, c"HIPRTC_ERROR_COMPILATION"),
    (7, c"HIPRTC_ERROR_BUILTIN_OPERATION_FAILURE"),
    (8, c"HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION"),
    (9, c"HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION"),
    (10, c"HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID"),
    (11, c"HIPRTC_ERROR_INTERNAL_ERROR"),
    (100, c"HIPRTC_ERROR_LINKING"),
];

/// Our function of this name, as `release` has it.
pub fn function(release: Release, name: &[u8]) -> Option<*const ()> {
    use Release::{Seven, Six};
    Some(match (name.strip_prefix(b"hiprtc")?, release) {
        (b"GetErrorString", _) => status_name as _,
        (b"Version", _) => version as _,
        (b"CreateProgram", Six) => programs::create::<6> as _,
        (b"CreateProgram", Seven) => programs::create::<7> as _,
        (b"DestroyProgram", _) => programs::destroy as _,
        (b"AddNameExpression", _) => programs::add_name_expression as _,
        (b"CompileProgram", _) => programs::compile as _,
        (b"GetLoweredName", _) => programs::lowered_name as _,
        (b"GetProgramLogSize", _) => programs::log_size as _,
        (b"GetProgramLog", _) => programs::log as _,
        (b"GetCodeSize", _) => programs::code_size as _,
        (b"GetCode", _) => programs::code as _,
        (b"GetBitcodeSize", _) => programs::bitcode_size as _,
        (b"GetBitcode", _) => programs::bitcode as _,
        (b"LinkCreate", Six) => links::create::<6> as _,
        (b"LinkCreate", Seven) => links::create::<7> as _,
        (b"LinkAddFile", _) => links::add_file as _,
        (b"LinkAddData", _) => links::add_data as _,
        (b"LinkComplete", _) => links::complete as _,
        (b"LinkDestroy", _) => links::destroy as _,
        _ => return None,
    })
}

/// The release with this number in its soname.
pub const fn release(number: u32) -> Release {
    match number {
        6 => Release::Six,
        _ => Release::Seven,
    }
}

extern "C" fn status_name(status: Status) -> *const c_char {
    let found = STATUS_NAMES.iter().find(|(known, _)| *known == status);
    found.map_or(ptr::null(), |(_, name)| name.as_ptr())
}

unsafe extern "C" fn version(major: *mut c_int, minor: *mut c_int) -> Status {
    guard(|| {
        // SAFETY: each is null or writable.
        let (major, minor) = unsafe { (Out::new(major)?, Out::new(minor)?) };
        major.set::<Failure>(VERSION[0])?;
        minor.set(VERSION[1])
    })
}

/// Any status but success.
struct Failure(Status);

impl Failure {
    fn unless_success(status: Status) -> Result<(), Self> {
        match status {
            SUCCESS => Ok(()),
            other => Err(Self(other)),
        }
    }

    /// For a call that AMD's library has not answered. A link has no log, so the first of these is printed.
    fn unanswered(status: Status, error: &offloadkit_comgr::Error) -> Self {
        static IS_EXPLAINED: AtomicBool = AtomicBool::new(false);
        guard::set_last_error(&error.to_string());
        if !IS_EXPLAINED.swap(true, Ordering::Relaxed) {
            standard_error::write(&format!("OffloadKit: cannot link: {error}\n"));
        }
        Self(status)
    }
}

impl From<Null> for Failure {
    fn from(_: Null) -> Self {
        Self(INVALID_INPUT)
    }
}

/// The table of handles, and a copy of the caller's bytes, fail only for this reason.
impl From<offloadkit_core::Error> for Failure {
    fn from(_: offloadkit_core::Error) -> Self {
        Self(OUT_OF_MEMORY)
    }
}

fn guard(body: impl FnOnce() -> Result<(), Failure>) -> Status {
    let on_panic = |message: String| {
        guard::set_last_error(&message);
        Failure(INTERNAL_ERROR)
    };
    match guard::catch(body, on_panic) {
        Ok(()) => SUCCESS,
        Err(Failure(status)) => status,
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn copy_text(text: *const c_char) -> Result<CString, Null> {
    // SAFETY: passed on to the caller.
    unsafe { arguments::text(text, "a text") }.map(CString::from)
}

/// # Safety
/// `list` is null or has `count` items, each of which is null or a C string.
unsafe fn copy_texts(
    list: *const *const c_char,
    count: impl TryInto<usize>,
) -> Result<Vec<CString>, Null> {
    let count = count.try_into().map_err(|_| Null("a list"))?;
    // SAFETY: passed on to the caller.
    let list = unsafe { arguments::array(list, count, "a list") }?;
    // SAFETY: passed on to the caller.
    list.iter()
        .map(|&text| unsafe { copy_text(text) })
        .collect()
}
