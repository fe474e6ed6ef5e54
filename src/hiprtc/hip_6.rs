//! Takes over the calls to hipRTC that libraries make to HIP 6, whose runtime exports them itself.
//!
//! No file in a library path can come between those two. `offloadkit run` does it with its auditor.
//! Without that, our only chance is when HIP calls the COMGR stand-in, as it does when it starts and
//! for each new program. The libraries' bindings are then changed to lead here.
//!
//! A program that was created before stays HIP's, and [`pass_back`] returns its calls. The reverse
//! cannot be done, so HIP must never be given one of our handles.

use std::ffi::OsString;
use std::sync::atomic::{AtomicU64, Ordering};

use libloading::os::unix::{Library, RTLD_LAZY};
use offloadkit_comgr::hiprtc::Release;
use offloadkit_sys::fork::{self, SetOnce};
use offloadkit_sys::function_table::function;
use offloadkit_sys::loaded_library::{Binding, LoadedLibrary, filter_map_loaded, load_count};

const HIP_6: &str = "libamdhip64.so.6";
const PREFIX: &[u8] = b"hiprtc";
/// The functions that give out handles.
const CREATORS: [&[u8]; 2] = [b"hiprtcCreateProgram", b"hiprtcLinkCreate"];

/// Set before any call is taken over.
static HIP: SetOnce<Library> = SetOnce::new();

/// Returns from the surrounding function with what HIP's own makes of a handle that is not ours.
macro_rules! pass_back {
    ($table:ident, $handle:ident, $name:ident($($argument:ident),*)) => {
        if $handle != 0
            && !$table.claims($handle)
            // SAFETY: HIP's function has the signature of the surrounding one.
            && let Some(function) = unsafe {
                hip_6::own_function::<unsafe extern "C" fn($(pass_back!(@any $argument)),*) -> Status>(stringify!($name))
            }
        {
            // SAFETY: the caller has made the promises that HIP's function needs.
            return unsafe { function($($argument),*) };
        }
    };
    (@any $argument:ident) => { _ };
}
pub(super) use pass_back;

/// HIP's own function, once any call has been taken over.
///
/// # Safety
/// `F` is that function's pointer type.
pub unsafe fn own_function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: HIP stays loaded; the rest is passed on to the caller.
    unsafe { function(HIP.get()?, name) }.ok()
}

/// Takes over from the libraries that have been loaded since the last time.
pub fn take_over_calls() {
    static LAST_LOAD_COUNT: AtomicU64 = AtomicU64::new(0);
    let count = load_count();
    if LAST_LOAD_COUNT.swap(count, Ordering::Relaxed) != count {
        take_over_from_all();
    }
}

/// Once we give out handles, one may be passed to a library that is loaded later.
pub fn follow_new_libraries() {
    if HIP.get().is_some() {
        take_over_calls();
    }
}

fn take_over_from_all() -> Option<()> {
    let paths: Vec<OsString> = filter_map_loaded(|library| {
        let is_client = library.needed().iter().any(|name| *name == HIP_6)
            && memchr::memmem::find(library.symbol_names(), PREFIX).is_some();
        is_client.then(|| library.path().into())
    });
    // This waits for a library that another thread is still loading.
    let mut clients: Vec<_> = paths
        .iter()
        .filter_map(|path| LoadedLibrary::find(path))
        .collect();
    clients.retain(|client| client.bindings(PREFIX).next().is_some());
    // Such a client could have HIP's own functions where we cannot see them.
    let looks_symbols_up = |client: &LoadedLibrary<'_>| {
        client
            .bindings(b"dl")
            .any(|binding| matches!(binding.name, b"dlsym" | b"dlvsym"))
    };
    if clients.is_empty() || clients.iter().any(looks_symbols_up) {
        return None;
    }

    let hip = LoadedLibrary::find(HIP_6.as_ref())?;
    // SAFETY: it is loaded already, so no code runs.
    let opened =
        fork::postponed_during(|| unsafe { Library::open(Some(HIP_6), RTLD_LAZY) }).ok()?;
    // SAFETY: the function is only looked for, never called.
    let creator: usize = unsafe { function(&opened, "hiprtcCreateProgram") }.ok()?;
    // Otherwise the auditor has been here.
    if hip.contains(creator) {
        HIP.get_or_init(|| opened);
        for client in clients {
            take_over_from(&client, &hip);
        }
    }
    Some(())
}

fn take_over_from(client: &LoadedLibrary<'_>, hip: &LoadedLibrary<'_>) -> Option<()> {
    let mut changes: Vec<(Binding<'_>, *const ())> = Vec::new();
    for binding in client.bindings(PREFIX) {
        let is_unbound =
            client.contains(binding.target()) && client.own_function(binding.name).is_none();
        if !is_unbound && !hip.contains(binding.target()) {
            return None;
        }
        let ours = super::function(Release::Six, binding.name)?;
        changes.push((binding, ours));
    }
    // Other threads are calling meanwhile, and a change may fail.
    changes.sort_by_key(|(binding, _)| CREATORS.contains(&binding.name));
    for (binding, ours) in changes {
        // SAFETY: the library has been loaded, and our function stands for HIP's.
        unsafe { client.rebind(&binding, ours.expose_provenance()) }.ok()?;
    }
    Some(())
}
