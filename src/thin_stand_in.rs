//! The exports that only the C in `src/loader` calls, which declares them.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use offloadkit_comgr::vendor;

use crate::hiprtc;

/// Takes the absolute path of the COMGR that the program would have loaded.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_use_library_of_program(path: *const c_char) {
    // SAFETY: the stand-in passes a C string.
    let path = unsafe { CStr::from_ptr(path) };
    vendor::use_library_of_program(Path::new(OsStr::from_bytes(path.to_bytes())));
}

/// Gives the function `name` of the COMGR that has code at `caller`, or null if none has.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_function_of_caller(
    caller: *const c_void,
    name: *const c_char,
) -> *const c_void {
    // SAFETY: the stand-in passes a C string.
    let name = unsafe { CStr::from_ptr(name) };
    let function = vendor::function_of_caller(caller.addr(), name.to_bytes());
    function.map_or(ptr::null(), ptr::with_exposed_provenance)
}

/// Takes the absolute path of the hipRTC that the program would have loaded.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_use_hiprtc_of_program(release: u32, path: *const c_char) {
    // SAFETY: the stand-in passes a C string.
    let path = unsafe { CStr::from_ptr(path) };
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));
    offloadkit_comgr::hiprtc::use_library_of_program(hiprtc::release(release), path);
}

/// Gives our hipRTC's function `name`, for the release with this number in its soname.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_hiprtc_function(
    release: u32,
    name: *const c_char,
) -> *const () {
    // SAFETY: the stand-in passes a C string.
    let name = unsafe { CStr::from_ptr(name) };
    hiprtc::function(hiprtc::release(release), name.to_bytes()).unwrap_or(ptr::null())
}
