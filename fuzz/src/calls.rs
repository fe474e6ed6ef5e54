//! Sequences of calls through the C boundary, made by the C++ client in `fuzz/calls`.
//!
//! `liboffloadkit.so` is a C library alone, so cargo can neither link it here nor build it first.
//! It is linked when this target first runs, from the folder that this program was built in.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::{env, mem};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

const CLIENT: &str = concat!(env!("OUT_DIR"), "/calls.so");

/// The type of `make_calls` in `calls.cpp`.
type MakeCalls = unsafe extern "C" fn(script: *const u8, size: usize);

/// The client's entry point. It keeps its state in globals, so one script runs at a time.
static MAKE_CALLS: LazyLock<Mutex<MakeCalls>> = LazyLock::new(|| Mutex::new(load_client()));

/// Makes the calls that the input stands for. None may crash, hang, leak or panic.
pub fn run_script(input: &[u8]) {
    let make_calls = MAKE_CALLS.lock().unwrap();
    // SAFETY: the pointer and length are those of a slice, and the lock keeps other scripts out.
    unsafe { make_calls(input.as_ptr(), input.len()) }
}

fn load_client() -> MakeCalls {
    // The client's references to the C APIs bind to the library that is loaded before it.
    let library = load(&profile_folder().join("liboffloadkit.so"));
    let client = load(Path::new(CLIENT));
    // SAFETY: the type is that of the definition, and the client is never unloaded.
    let symbol = unsafe { client.get::<MakeCalls>(c"make_calls") };
    let make_calls = *symbol.expect("the client exports make_calls");
    mem::forget(client);
    mem::forget(library);
    make_calls
}

fn load(path: &Path) -> Library {
    // SAFETY: both libraries are this project's, and their constructors ask nothing of the caller.
    let opened = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) };
    opened.unwrap_or_else(|error| panic!("{}: {error:?}", path.display()))
}

/// The folder where cargo puts the library, such as `target/debug`.
///
/// Tests and examples are each built in a folder directly under it.
pub fn profile_folder() -> PathBuf {
    let program = env::current_exe().unwrap();
    program.ancestors().nth(2).unwrap().to_owned()
}
