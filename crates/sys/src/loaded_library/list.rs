//! Going through the libraries of this process, the program first and then in the order of loading.
//!
//! Unlike `dlopen` and `dladdr`, this does not wait for another thread's constructors.

use std::ffi::{CStr, c_int, c_void};
use std::slice;

use super::LoadedLibrary;
use crate::fork;

/// Says whether to stop.
type Visitor<'a> = &'a mut dyn FnMut(LoadedLibrary<'_>) -> bool;

/// The first answer that `ask` gives for a library.
///
/// The loader's list is locked meanwhile, so `ask` must neither load a library nor panic.
pub fn find_map_loaded<T>(mut ask: impl FnMut(LoadedLibrary<'_>) -> Option<T>) -> Option<T> {
    let mut answer = None;
    let mut visitor: Visitor<'_> = &mut |library| {
        answer = ask(library);
        answer.is_some()
    };
    fork::postponed_during(|| {
        // SAFETY: `visit` takes a visitor, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) }
    });
    answer
}

/// Every answer that `ask` gives for a library, under the rules of [`find_map_loaded`].
pub fn filter_map_loaded<T>(mut ask: impl FnMut(LoadedLibrary<'_>) -> Option<T>) -> Vec<T> {
    let mut answers = Vec::new();
    find_map_loaded(|library| {
        answers.extend(ask(library));
        None::<()>
    });
    answers
}

/// The loader calls this for each library, as long as it returns 0.
unsafe extern "C" fn visit(
    description: *mut libc::dl_phdr_info,
    _: usize,
    visitor: *mut c_void,
) -> c_int {
    // SAFETY: the loader passes a valid description.
    let description = unsafe { &*description };
    // SAFETY: this is the argument given above, which nothing else uses meanwhile.
    let visitor = unsafe { &mut *visitor.cast::<Visitor<'_>>() };
    let count = usize::from(description.dlpi_phnum);
    let library = LoadedLibrary {
        base: description.dlpi_addr as usize,
        // SAFETY: the name is a C string, and no library is unloaded while the list is locked.
        name: unsafe { CStr::from_ptr(description.dlpi_name) },
        // SAFETY: there are that many headers, which last as long.
        segments: unsafe { slice::from_raw_parts(description.dlpi_phdr, count) },
    };
    visitor(library).into()
}

/// How many times a library has been loaded into this process.
pub fn load_count() -> u64 {
    unsafe extern "C" fn note(
        first: *mut libc::dl_phdr_info,
        _: usize,
        count: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and the argument given below.
        unsafe { *count.cast() = (*first).dlpi_adds };
        true.into()
    }

    let mut count = 0_u64;
    fork::postponed_during(|| {
        // SAFETY: `note` takes a count, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut count).cast()) }
    });
    count
}
