//! How a tensor that Python has exported through DLPack ends.
//!
//! Its consumer may end it on any thread, during an exception, or after the interpreter has gone. A
//! callback of ctypes would be wrong in each case. The tensor's context is a reference to the Python
//! object that owns both the struct and the memory.

use std::ffi::{CStr, c_char, c_int, c_void};

use libloading::os::unix::Library;
use offloadkit_sys::fork::SetOnce;
use offloadkit_sys::function_table::function;

type Object = *mut c_void;

/// `DLManagedTensor`, up to its context.
#[repr(C)]
struct Tensor {
    description: [u64; 6],
    context: Object,
}

/// `DLManagedTensorVersioned`, up to its context.
#[repr(C)]
struct VersionedTensor {
    version: [u32; 2],
    context: Object,
}

/// What is needed of Python's C API. The library does not link it.
struct Python {
    is_initialized: unsafe extern "C" fn() -> c_int,
    take_lock: unsafe extern "C" fn() -> c_int,
    give_back_lock: unsafe extern "C" fn(c_int),
    drop_reference: unsafe extern "C" fn(Object),
    is_capsule_named: unsafe extern "C" fn(Object, *const c_char) -> c_int,
    content_of_capsule: unsafe extern "C" fn(Object, *const c_char) -> *mut c_void,
}

fn python() -> Option<&'static Python> {
    static FOUND: SetOnce<Option<Python>> = SetOnce::new();
    let find = || {
        let process = Library::this();
        // SAFETY: these are the functions' signatures, and an interpreter is never unloaded.
        unsafe {
            Some(Python {
                is_initialized: function(&process, "Py_IsInitialized").ok()?,
                take_lock: function(&process, "PyGILState_Ensure").ok()?,
                give_back_lock: function(&process, "PyGILState_Release").ok()?,
                drop_reference: function(&process, "Py_DecRef").ok()?,
                is_capsule_named: function(&process, "PyCapsule_IsValid").ok()?,
                content_of_capsule: function(&process, "PyCapsule_GetPointer").ok()?,
            })
        }
    };
    FOUND.get_or_init(find).as_ref()
}

/// # Safety
/// `owner` is a reference that nothing else will drop.
unsafe fn release(owner: Object) {
    let Some(python) = python() else { return };
    // SAFETY: the interpreter is running and locked; the rest is passed on to the caller.
    unsafe {
        if (python.is_initialized)() != 0 {
            let state = (python.take_lock)();
            (python.drop_reference)(owner);
            (python.give_back_lock)(state);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_delete_tensor(tensor: *const Tensor) {
    // SAFETY: DLPack has a tensor deleted once.
    unsafe { release((*tensor).context) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_delete_versioned_tensor(tensor: *const VersionedTensor) {
    // SAFETY: DLPack has a tensor deleted once.
    unsafe { release((*tensor).context) }
}

/// A consumer renames the capsule whose tensor it takes. Any other tensor ends with its capsule.
#[unsafe(no_mangle)]
unsafe extern "C" fn offloadkit_private_destroy_capsule(capsule: Object) {
    let Some(python) = python() else { return };
    let content_if_named = |name: &CStr| {
        // SAFETY: the interpreter is locked, and has passed one of its capsules.
        unsafe {
            let is_named = (python.is_capsule_named)(capsule, name.as_ptr()) != 0;
            is_named.then(|| (python.content_of_capsule)(capsule, name.as_ptr()))
        }
    };
    if let Some(tensor) = content_if_named(c"dltensor") {
        // SAFETY: the name says what it holds, and that nobody has taken it.
        unsafe { offloadkit_private_delete_tensor(tensor.cast()) }
    } else if let Some(tensor) = content_if_named(c"dltensor_versioned") {
        // SAFETY: likewise.
        unsafe { offloadkit_private_delete_versioned_tensor(tensor.cast()) }
    }
}
