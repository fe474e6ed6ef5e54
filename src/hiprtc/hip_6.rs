//! Takes over the calls to hipRTC that libraries make to HIP 6, whose runtime exports them itself.
//!
//! No file in a library path can come between those two. `offloadkit run` does it with its auditor.
//! Without that, our only chance is when HIP calls the COMGR stand-in, as it does when it starts and
//! for each new program. Its symbols, and what has been bound to them, are then changed to lead here.
//!
//! A program that was created before stays HIP's, and [`pass_back`] returns its calls. The reverse
//! cannot be done, so HIP must never be given one of our handles.
//!
//! HIP holds its own lock meanwhile, so nothing here may wait for the loader's.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, mem};

use offloadkit_comgr::hiprtc::{HIP_6, Release};
use offloadkit_sys::fork::SetOnce;
use offloadkit_sys::loaded_library::{
    LoadedLibrary, Redirector, filter_map_loaded, find_map_loaded, load_count,
};

const PREFIX: &[u8] = b"hiprtc";
/// The functions that give out handles.
const CREATORS: [&[u8]; 2] = [b"hiprtcCreateProgram", b"hiprtcLinkCreate"];

/// The address of each function, by its name.
type Functions = BTreeMap<Vec<u8>, usize>;

/// HIP's own. They are set before any call is taken over.
static ORIGINALS: SetOnce<Functions> = SetOnce::new();

/// Returns from the surrounding function with what HIP's own makes of a handle that is not ours.
macro_rules! pass_back {
    ($table:ident, $handle:ident, $name:ident($($argument:ident),*)) => {
        if $handle != 0
            && !$table.claims($handle)
            // SAFETY: HIP's function has the signature of the surrounding one.
            && let Some(function) = unsafe {
                hip_6::own_function::<pass_back!(@signature $($argument),*)>(stringify!($name))
            }
        {
            // SAFETY: the caller has made the promises that HIP's function needs.
            return unsafe { function($($argument),*) };
        }
    };
    // The compiler infers each parameter's type from the call.
    (@signature $($argument:ident),*) => {
        unsafe extern "C" fn($(pass_back!(@any $argument)),*) -> Status
    };
    (@any $argument:ident) => { _ };
}
pub(super) use pass_back;

/// HIP's own function, once any call has been taken over.
///
/// # Safety
/// `F` is that function's pointer type.
pub unsafe fn own_function<F: Copy>(name: &str) -> Option<F> {
    let address = ORIGINALS.get()?.get(name.as_bytes())?;
    // SAFETY: passed on to the caller.
    Some(unsafe { mem::transmute_copy(address) })
}

/// Takes over once there is a client, unless it could have HIP's functions where we cannot see them.
pub fn take_over_calls() {
    static LAST_LOAD_COUNT: AtomicU64 = AtomicU64::new(0);
    if ORIGINALS.get().is_some() {
        return;
    }
    let count = load_count();
    if LAST_LOAD_COUNT.swap(count, Ordering::Relaxed) == count {
        return;
    }
    let is_plain =
        filter_map_loaded(|library| is_client(&library).then(|| !looks_symbols_up(&library)));
    if is_plain.is_empty() || is_plain.contains(&false) {
        return;
    }
    if let Some(originals) =
        find_map_loaded(|library| is_hip(&library).then(|| functions_of(&library))?)
    {
        // A failure leaves the functions that give out handles as they were.
        let _ = redirect_all(ORIGINALS.get_or_init(|| originals));
    }
}

fn is_hip(library: &LoadedLibrary<'_>) -> bool {
    library.soname().is_some_and(|name| name == HIP_6)
}

fn is_client(library: &LoadedLibrary<'_>) -> bool {
    library.needed().iter().any(|name| *name == HIP_6)
        && memchr::memmem::find(library.symbol_names(), PREFIX).is_some()
        && library.bindings(PREFIX).next().is_some()
}

fn looks_symbols_up(library: &LoadedLibrary<'_>) -> bool {
    let mut bindings = library.bindings(b"dl");
    bindings.any(|binding| matches!(binding.name, b"dlsym" | b"dlvsym"))
}

/// Gives `None` if the auditor has been here, or if we lack one of them.
fn functions_of(hip: &LoadedLibrary<'_>) -> Option<Functions> {
    let mut functions = Functions::new();
    for export in hip.exports(PREFIX) {
        ours(export.name).filter(|_| hip.contains(export.address))?;
        functions.insert(export.name.into(), export.address);
    }
    Some(functions)
}

fn ours(name: &[u8]) -> Option<usize> {
    Some(super::function(Release::Six, name)?.expose_provenance())
}

fn redirect_all(originals: &Functions) -> io::Result<()> {
    let redirector = Redirector::new()?;
    // Other threads are calling meanwhile, so the functions that give out handles come last.
    for is_for_creators in [false, true] {
        let replacement = |name: &[u8], target: usize| {
            let is_due = CREATORS.contains(&name) == is_for_creators;
            ours(name).filter(|_| is_due && originals.get(name) == Some(&target))
        };
        let in_hip = |library: LoadedLibrary<'_>| {
            let exports = is_hip(&library).then(|| library.exports(PREFIX));
            exports.into_iter().flatten().find_map(|export| {
                let function = replacement(export.name, export.address)?;
                // SAFETY: our function stands for HIP's, and is never unloaded.
                unsafe { redirector.export(&export, function) }.err()
            })
        };
        let in_client = |library: LoadedLibrary<'_>| {
            let bindings = is_client(&library).then(|| library.bindings(PREFIX));
            bindings.into_iter().flatten().find_map(|binding| {
                let function = replacement(binding.name, binding.target())?;
                // SAFETY: likewise.
                unsafe { redirector.binding(&binding, function) }.err()
            })
        };
        if let Some(error) = find_map_loaded(in_hip).or_else(|| find_map_loaded(in_client)) {
            return Err(error);
        }
    }
    Ok(())
}
