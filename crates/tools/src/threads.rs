//! Worker threads for the jobs: one for each core, or as many as the system allows.
//!
//! Call [`start`] before any parallel iterator. Otherwise rayon starts a pool of its own, and
//! panics if one thread of that is refused.

use std::{mem, thread};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// Makes this thread one of a pool that runs its parallel iterators, unless it is one already.
pub fn start() {
    if rayon::current_thread_index().is_some() {
        return;
    }
    // Workers take tasks and are never handed them, so nothing waits for one that did not start.
    // At worst the calling thread does everything.
    let try_to_start = |worker: ThreadBuilder| {
        let builder = thread::Builder::new();
        let _ = builder.spawn(|| worker.run());
        Ok(())
    };
    let builder = ThreadPoolBuilder::new().use_current_thread();
    let pool = builder.spawn_handler(try_to_start).build();
    // The pool serves this thread for as long as the process lives.
    mem::forget(pool);
}
