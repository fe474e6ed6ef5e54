//! The C boundary of `liboffloadkit.so`.
//!
//! `comgr`, `hiprtc`, `ol` and `olk` each export one API. An export runs under the panic `guard`, checks its
//! `arguments`, looks up its `handles`, calls a safe crate and maps the result to its API's status.
//!
//! Every export has the same contract, so none repeats it: a pointer is null or valid for what the
//! header says, and a callback accepts its `user_data`. Handles and enumerators may be anything.

mod arguments;
mod comgr;
mod guard;
mod handles;
mod hiprtc;
mod ol;
mod olk;
mod thin_stand_in;
mod worker;

/// Runs when the library is loaded, before any thread can hold a lock or be in a call.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    // After a failure, each use of a lock tries again, and `olInit` reports it.
    let _ = offloadkit_sys::fork::install_handlers();
    guard::silence_panics();
    offloadkit_comgr::worker::use_this_library();
}
