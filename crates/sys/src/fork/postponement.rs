//! Keeps a `fork` apart from our calls into the dynamic loader.
//!
//! glibc does not do that itself. A child that is forked in the middle of a `dlopen` or `dlclose`
//! finds the loader's lists half changed or locked, and its own `dlopen` then aborts or hangs.
//!
//! Each side raises its own count before it reads the other's, so at least one sees the other.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

/// The longest that either side waits. A library's constructor may do anything, even wait for the
/// thread that is forking. The loader's lists are whole while it runs.
const PATIENCE: Duration = Duration::from_secs(1);
const POLLING_INTERVAL: Duration = Duration::from_micros(100);

/// The threads that are inside [`postponed_during`].
static WORKING: AtomicUsize = AtomicUsize::new(0);
/// The threads that are inside `fork`.
static FORKING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Whether this thread is one of [`WORKING`].
    static IS_WORKING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and makes another thread's `fork` wait up to a second for it. Calls may nest.
pub fn postponed_during<T>(work: impl FnOnce() -> T) -> T {
    if IS_WORKING.get() {
        return work();
    }
    // Without the handlers the work is only unprotected, which is better than not doing it.
    let _ = super::install_handlers();
    let _working = Working::begin();
    work()
}

/// Counts this thread as working until it is dropped, which a panic does too.
struct Working;

impl Working {
    /// Gives way to forks that are under way, so that a stream of work cannot starve them.
    fn begin() -> Self {
        let start = Instant::now();
        WORKING.fetch_add(1, SeqCst);
        while FORKING.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
            WORKING.fetch_sub(1, SeqCst);
            thread::sleep(POLLING_INTERVAL);
            WORKING.fetch_add(1, SeqCst);
        }
        IS_WORKING.set(true);
        Self
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        IS_WORKING.set(false);
        WORKING.fetch_sub(1, SeqCst);
    }
}

/// Holds back new work, and waits for that of other threads.
pub(super) fn begin_fork() {
    FORKING.fetch_add(1, SeqCst);
    // If this thread's own work forks, it does so from a constructor. It then has the loader's
    // lock, and the others could not finish.
    if WORKING.load(SeqCst) == 0 || IS_WORKING.get() {
        return;
    }
    let start = Instant::now();
    while WORKING.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
        thread::sleep(POLLING_INTERVAL);
    }
}

pub(super) fn end_fork_in_parent() {
    FORKING.fetch_sub(1, SeqCst);
}

/// Forgets the threads that did not come along.
pub(super) fn end_fork_in_child() {
    FORKING.store(0, SeqCst);
    // A thread's first use of a thread-local may allocate, so that is avoided where it can be.
    let is_working = WORKING.load(SeqCst) > 0 && IS_WORKING.get();
    WORKING.store(is_working.into(), SeqCst);
}
