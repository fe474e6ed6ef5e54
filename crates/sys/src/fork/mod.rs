//! Process-wide state that stays usable in the child of a `fork`.
//!
//! A child has only the thread that forked, so whatever another thread had begun is never finished.
//!
//! | For | Use | A `fork` then |
//! | --- | --- | --- |
//! | A lock | [`ForkSafe`] | Takes it just before, and releases it just after in both processes |
//! | A value that is made once | [`SetOnce`] | Finds it whole, or not there |
//! | A call into the dynamic loader | [`postponed_during`] | Waits for the call to return |
//!
//! The handlers allocate nothing, since the allocator's own handler may have locked it. They use no
//! thread-local that has a destructor, since registering one waits for any `dlopen`.

mod locks;
mod postponement;
mod set_once;

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::{io, process, thread};

pub use locks::{ForkSafe, lock};
pub use postponement::postponed_during;
pub use set_once::SetOnce;

/// How many forks lie between this process and the one that loaded us.
static FORKS: AtomicU64 = AtomicU64::new(0);

/// [`NOT_INSTALLED`], [`INSTALLED`], or the ID of the process that is installing the handlers.
static HANDLERS: AtomicU32 = AtomicU32::new(NOT_INSTALLED);
const NOT_INSTALLED: u32 = 0;
const INSTALLED: u32 = u32::MAX;

/// A number that differs between a process and its forked children.
///
/// Whoever starts a thread records this, and can then tell that the thread is not in this process.
#[inline]
pub fn generation() -> u64 {
    FORKS.load(Ordering::Relaxed)
}

/// Has `fork` run this module's handlers. They are in place when this succeeds, on any thread.
///
/// The first use of anything here calls it. It fails only for lack of memory, and can be repeated.
pub fn install_handlers() -> io::Result<()> {
    loop {
        let state = HANDLERS.load(Ordering::Acquire);
        if state == INSTALLED {
            return Ok(());
        }
        // A claim that bears another ID was made by a thread that only the parent has.
        let this_process = process::id();
        if state != this_process {
            let claim =
                HANDLERS.compare_exchange(state, this_process, Ordering::AcqRel, Ordering::Acquire);
            if claim.is_ok() {
                return register_handlers();
            }
        }
        thread::yield_now();
    }
}

fn register_handlers() -> io::Result<()> {
    // SAFETY: the handlers stay mapped, since the library is linked with `-z nodelete`. `fork`
    // calls one of the last two after the first, on the same thread.
    let error_number =
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    if error_number != 0 {
        HANDLERS.store(NOT_INSTALLED, Ordering::Release);
        return Err(io::Error::from_raw_os_error(error_number));
    }
    HANDLERS.store(INSTALLED, Ordering::Release);
    Ok(())
}

extern "C" fn before() {
    // This comes first, since the work that it waits for may need the locks.
    postponement::begin_fork();
    locks::hold_all();
}

/// # Safety
/// This thread has just run [`before`].
unsafe extern "C" fn in_parent() {
    // SAFETY: passed on to the caller.
    unsafe { locks::release_all() };
    postponement::end_fork_in_parent();
}

/// # Safety
/// This thread has just run [`before`].
unsafe extern "C" fn in_child() {
    FORKS.fetch_add(1, Ordering::Relaxed);
    // The thread that installed the handlers may not have said so yet.
    HANDLERS.store(INSTALLED, Ordering::Release);
    // SAFETY: passed on to the caller.
    unsafe { locks::release_all() };
    postponement::end_fork_in_child();
    crate::helper::close_sockets_in_child();
}
