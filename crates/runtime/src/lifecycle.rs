//! Counted start and shutdown, for a runtime that several parts of a program share.
//!
//! Each user calls [`start`] and later [`stop`]. The last one to stop finishes all work and frees
//! all memory. The runtime can then be started again, in a new [`epoch`].

use std::cell::Cell;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicU32, Ordering};

use offloadkit_sys::fork::{self, ForkSafe};

use crate::queue::worker;
use crate::raw::{Discovery, PlatformKind};
use crate::{Error, ErrorKind, Result, memory};

struct State {
    /// The calls of [`start`] that no [`stop`] has undone yet.
    users: u64,
    /// The platforms that any user has asked for in the most recent epoch.
    platforms: Vec<PlatformKind>,
    /// The most recent epoch, which outlasts a shutdown.
    last_epoch: u32,
    /// Set while the last [`stop`] is collecting the old epoch's objects. It holds the fork
    /// generation, so that a forked child does not wait for a thread that only its parent has.
    stopping_in: Option<u64>,
}

static STATE: ForkSafe<State> = ForkSafe::new(State {
    users: 0,
    platforms: Vec::new(),
    last_epoch: STOPPED,
    stopping_in: None,
});

/// Kept outside [`STATE`], since every call of the C API reads it.
static EPOCH: AtomicU32 = AtomicU32::new(STOPPED);

/// The value of [`EPOCH`] while the runtime has no user.
const STOPPED: u32 = 0;
const FIRST_EPOCH: u32 = 1;

thread_local! {
    static IS_LOADING_DRIVERS: Cell<bool> = const { Cell::new(false) };
}

/// A number that differs after each restart, so that handles from before it can be told apart.
///
/// It fails while the runtime is stopped.
#[inline]
pub fn epoch() -> Result<u32> {
    let epoch = EPOCH.load(Ordering::Acquire);
    if epoch == STOPPED {
        let message = "olInit has not been called, or olShutDown has undone it";
        return Err(Error::new(ErrorKind::NotStarted, message));
    }
    Ok(epoch)
}

/// Counts one more user, and says whether it is the first.
///
/// It loads the drivers of `platforms`, and no others. The host is always included.
pub fn start(platforms: &[PlatformKind]) -> Result<bool> {
    fork::install_handlers().map_err(|error| {
        let message = format!("cannot prepare for fork: {error}");
        Error::new(ErrorKind::OutOfResources, message).caused_by(error)
    })?;
    load_drivers(|| {
        Discovery::of(platforms.iter().copied());
    })?;
    let mut state = lock_once_not_stopping();
    state.users += 1;
    let is_first = state.users == 1;
    if is_first {
        state.platforms = vec![PlatformKind::Host];
        state.last_epoch = state.last_epoch.checked_add(1).unwrap_or(FIRST_EPOCH);
        EPOCH.store(state.last_epoch, Ordering::Release);
    }
    for kind in platforms {
        if !state.platforms.contains(kind) {
            state.platforms.push(*kind);
        }
    }
    Ok(is_first)
}

/// The devices of the platforms that any user has asked for since the runtime was started.
pub fn chosen() -> Discovery {
    let mut platforms = STATE.lock().platforms.clone();
    platforms.sort();
    Discovery::of(platforms)
}

/// Counts one user less. If that was the last, it finishes all work and frees all memory.
///
/// In between it calls `take_objects`, which should give up the caller's queues, events and
/// programs. They are dropped before the memory goes, and after a new start has become possible.
///
/// # Safety
/// The caller has a [`start`] to undo. Nothing uses the memory after the last user has stopped.
pub unsafe fn stop<T>(take_objects: impl FnOnce() -> T) -> Result<()> {
    let mut state = STATE.lock();
    let mut device_outcome = Ok(());
    if state.users == 1 {
        // Pending host functions may still make calls, so the runtime stays up and unlocked.
        drop(state);
        worker::finish_all()?;
        device_outcome = finish_devices();
        state = STATE.lock();
    }
    // Other threads may have started or stopped the runtime while it was unlocked.
    epoch()?;
    state.users -= 1;
    if state.users > 0 {
        return Ok(());
    }
    EPOCH.store(STOPPED, Ordering::Release);
    state.stopping_in = Some(fork::generation());
    drop(state);

    release_everything(take_objects);
    device_outcome
}

/// A driver may load this very library, as HIP does for its COMGR, so no lock is held meanwhile.
fn load_drivers(load: impl FnOnce()) -> Result<()> {
    /// Clears the flag after a panic too.
    struct Loading;

    impl Drop for Loading {
        fn drop(&mut self) {
            IS_LOADING_DRIVERS.set(false);
        }
    }

    if IS_LOADING_DRIVERS.replace(true) {
        let message = "a driver called olInit while olInit was loading it";
        return Err(Error::new(ErrorKind::Reentered, message));
    }
    let _loading = Loading;
    load();
    Ok(())
}

/// Waits out a shutdown that is under way, which would otherwise take the new epoch's objects too.
fn lock_once_not_stopping() -> MutexGuard<'static, State> {
    loop {
        let state = STATE.lock();
        if state.stopping_in != Some(fork::generation()) {
            return state;
        }
        drop(state);
        std::thread::yield_now();
    }
}

/// Waits for every device, even after one has failed, and reports the first failure.
fn finish_devices() -> Result<()> {
    let mut outcome = Ok(());
    for device in chosen().devices {
        let finished = device.backend.finish();
        outcome = outcome.and(finished);
    }
    outcome
}

fn release_everything<T>(take_objects: impl FnOnce() -> T) {
    // Taking is quick, and a new start waits only for that. Releasing may block.
    let objects = take_objects();
    let memory = memory::take_all();
    let devices = chosen().devices;
    STATE.lock().stopping_in = None;

    drop(objects);
    worker::join_closed();
    memory.release();
    for device in devices {
        device.release_spare_streams();
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;

    #[test]
    fn loading_the_drivers_cannot_be_entered_twice() {
        let reenter = || {
            let error = load_drivers(|| {}).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Reentered);
        };
        load_drivers(reenter).unwrap();
    }

    #[test]
    fn loading_the_drivers_can_be_tried_again_after_a_panic() {
        assert!(catch_unwind(|| load_drivers(|| panic!("bug"))).is_err());
        load_drivers(|| {}).unwrap();
    }
}
