//! Counted start and shutdown.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Code, Discovery, Result, memory, worker};
use offloadkit_sys::fork::{self, ForkSafe};

struct Counts {
    users: u64,
    starts: u32,
    /// Set, to the fork generation, while the last shutdown is collecting the old objects.
    stopping: Option<u64>,
}

static COUNTS: ForkSafe<Counts> = ForkSafe::new(Counts {
    users: 0,
    starts: 0,
    stopping: None,
});
/// Which start this is, or 0 while the runtime is down.
static EPOCH: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static DISCOVERING: Cell<bool> = const { Cell::new(false) };
}

/// Differs after each restart, so that handles from before it can be told apart.
#[inline]
pub fn epoch() -> Result<u32> {
    match EPOCH.load(Ordering::Acquire) {
        0 => {
            Err(Code::Uninitialized
                .because("olInit has not been called, or olShutDown has undone it"))
        }
        epoch => Ok(epoch),
    }
}

/// Says whether this call is the one that started the runtime.
pub fn start() -> Result<bool> {
    // A driver may load this very library, as HIP does for its COMGR, so no lock of ours is held meanwhile.
    Code::BackendFailure.unless(
        !DISCOVERING.replace(true),
        "a driver called olInit while olInit was loading it",
    )?;
    Discovery::get();
    DISCOVERING.set(false);

    let mut counts = COUNTS.lock();
    while counts.stopping == Some(fork::generation()) {
        drop(counts);
        std::thread::yield_now();
        counts = COUNTS.lock();
    }
    counts.users += 1;
    if counts.users == 1 {
        counts.starts = counts.starts.checked_add(1).unwrap_or(1);
        EPOCH.store(counts.starts, Ordering::Release);
    }
    Ok(counts.users == 1)
}

/// The last call finishes all work, then drops whatever `take_objects` gives and frees all memory.
pub fn stop<T>(take_objects: impl FnOnce() -> T) -> Result<()> {
    let mut counts = COUNTS.lock();
    let mut finished = Ok(());
    if counts.users == 1 {
        // Pending host functions may still make queries, so the runtime stays up, and unlocked, for them.
        drop(counts);
        worker::finish_all()?;
        finished = Discovery::get()
            .devices
            .iter()
            .map(|device| device.backend.finish())
            .fold(Ok(()), Result::and);
        counts = COUNTS.lock();
    }
    epoch()?;
    counts.users -= 1;
    if counts.users > 0 {
        return Ok(());
    }
    EPOCH.store(0, Ordering::Release);
    counts.stopping = Some(fork::generation());
    drop(counts);
    let (objects, memory) = (take_objects(), memory::take_all());
    COUNTS.lock().stopping = None;

    drop(objects);
    worker::join_closed();
    memory.release();
    Discovery::get()
        .devices
        .iter()
        .for_each(|device| device.release_streams());
    finished
}
