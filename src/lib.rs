//! The C boundary of `liboffloadkit.so`. An export checks its arguments, calls safe code and maps the result.
//!
//! Every export has the same contract, so none repeats it: a pointer is null or valid for what the header says,
//! and a callback accepts its `user_data`. Handles and enumerators may be anything at all.

mod arguments;
mod comgr;
mod guard;
mod handles;
mod ol;
mod olk;

/// Runs when the library is loaded, so that the handlers are in place before any thread can hold a lock.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    offloadkit_sys::fork::install_handlers();
}
