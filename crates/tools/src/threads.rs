//! Worker threads for the jobs: one for each core, or as many as the system allows.
//!
//! Call [`start`] before any parallel iterator. Otherwise rayon starts a pool of its own, and
//! panics if one thread of that is refused.

use std::{mem, thread};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// What Rust gives a thread by default.
const USUAL_STACK_SIZE: usize = 2 << 20;

/// Makes this thread one of a pool that runs its parallel iterators, unless it is one already.
pub fn start() {
    start_with_stacks(USUAL_STACK_SIZE);
}

/// Like [`start`], for work that needs `stack_size` bytes of stack.
pub fn start_with_stacks(stack_size: usize) {
    if rayon::current_thread_index().is_some() {
        return;
    }
    // Workers take tasks and are never handed them, so nothing waits for one that did not start.
    // At worst the calling thread does everything.
    let try_to_start = |worker: ThreadBuilder| {
        let builder = thread::Builder::new().stack_size(stack_size);
        let _ = builder.spawn(|| worker.run());
        Ok(())
    };
    let builder = ThreadPoolBuilder::new().use_current_thread();
    let pool = builder.spawn_handler(try_to_start).build();
    // The pool serves this thread for as long as the process lives.
    mem::forget(pool);
}
