//! The thread behind a queue, which runs jobs in order.
//!
//! It sleeps on the standard library's locks, for the reason given at [`ForkSafe`].

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use crate::{Code, Error, Result};
use offloadkit_sys::fork::{self, ForkSafe, lock};

/// Kernels and host functions are C code that expects the usual stack, not Rust's smaller one.
pub const STACK_SIZE: usize = 8 << 20;

type Job = Box<dyn FnOnce() -> Result<()> + Send>;

pub struct Worker {
    state: Mutex<State>,
    has_work: Condvar,
    has_progressed: Condvar,
    submitted: AtomicU64,
    finished: AtomicU64,
    fork_generation: u64,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    /// The first failure that nobody has been told of.
    failure: Option<Error>,
    /// The earliest ticket that someone is waiting for.
    awaited: Option<u64>,
    started: bool,
    sleeping: bool,
    closed: bool,
}

static THREADS: ForkSafe<Vec<(Arc<Worker>, JoinHandle<()>)>> = ForkSafe::new(Vec::new());

thread_local! {
    /// The worker that this thread is, if any. Only compared.
    static CURRENT: Cell<*const Worker> = const { Cell::new(std::ptr::null()) };
}

impl Worker {
    /// The thread starts with the first job.
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            has_work: Condvar::new(),
            has_progressed: Condvar::new(),
            submitted: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            fork_generation: fork::generation(),
        })
    }

    /// Stands for all the jobs so far.
    pub fn ticket(&self) -> u64 {
        self.submitted.load(Ordering::Acquire)
    }

    pub fn has_reached(&self, ticket: u64) -> bool {
        self.finished.load(Ordering::Acquire) >= ticket
    }

    pub fn is_idle(&self) -> bool {
        self.has_reached(self.ticket())
    }

    /// Gives the ticket that ends with this job.
    pub fn push(
        self: &Arc<Self>,
        job: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<u64> {
        self.check_not_inherited()?;
        let job = Box::new(job);
        let mut state = lock(&self.state);
        state
            .jobs
            .try_reserve(1)
            .map_err(offloadkit_core::Error::from)?;
        Code::InvalidQueue.unless(!state.closed, "the queue has been destroyed")?;
        if !state.started {
            self.spawn()?;
            state.started = true;
        }
        state.jobs.push_back(job);
        let ticket = self.submitted.fetch_add(1, Ordering::AcqRel) + 1;
        let asleep = std::mem::take(&mut state.sleeping);
        drop(state);
        if asleep {
            self.has_work.notify_one();
        }
        Ok(ticket)
    }

    pub fn wait(&self, ticket: u64) -> Result<()> {
        if self.has_reached(ticket) {
            return Ok(());
        }
        self.check_not_inherited()?;
        Code::Unsupported.unless(
            !std::ptr::eq(CURRENT.get(), self),
            "work in a queue cannot wait for that same queue",
        )?;
        let mut state = lock(&self.state);
        while !self.has_reached(ticket) {
            state.awaited = Some(state.awaited.map_or(ticket, |other| other.min(ticket)));
            state = self
                .has_progressed
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
        Ok(())
    }

    /// Reports, once, a job that has failed.
    pub fn take_failure(&self) -> Result<()> {
        self.check_not_inherited()?;
        lock(&self.state).failure.take().map_or(Ok(()), Err)
    }

    /// Lets the thread end once its jobs are done.
    pub fn close(&self) {
        if !self.is_inherited() {
            lock(&self.state).closed = true;
            self.has_work.notify_one();
        }
    }

    fn is_inherited(&self) -> bool {
        self.fork_generation != fork::generation()
    }

    fn check_not_inherited(&self) -> Result<()> {
        Code::InvalidQueue.unless(
            !self.is_inherited(),
            "the queue was made before a fork; create one in the child",
        )
    }

    fn spawn(self: &Arc<Self>) -> Result<()> {
        let worker = Arc::clone(self);
        let thread = (thread::Builder::new()
            .name("offload-queue".into())
            .stack_size(STACK_SIZE)
            .spawn(move || worker.run()))
        .map_err(|error| {
            Code::OutOfResources.because(format!("cannot start the queue's thread: {error}"))
        })?;
        join(|_, thread| thread.is_finished());
        THREADS.lock().push((Arc::clone(self), thread));
        Ok(())
    }

    fn run(&self) {
        CURRENT.set(self);
        let mut state = lock(&self.state);
        loop {
            if let Some(job) = state.jobs.pop_front() {
                drop(state);
                let result = catch_unwind(AssertUnwindSafe(job));
                let result = result
                    .unwrap_or_else(|_| Err(Code::Unknown.because("an internal error in a queue")));
                state = lock(&self.state);
                state.failure = state.failure.take().or(result.err());
                let finished = self.finished.fetch_add(1, Ordering::AcqRel) + 1;
                if state
                    .awaited
                    .take_if(|ticket| *ticket <= finished)
                    .is_some()
                {
                    self.has_progressed.notify_all();
                }
            } else if state.closed {
                return;
            } else {
                state.sleeping = true;
                state = self
                    .has_work
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner);
            }
        }
    }
}

/// Keeps `value` until every job that is now pending, in any queue, has run.
pub fn keep_for_pending_work<T: Clone + Send + 'static>(value: &T) {
    for worker in own_workers() {
        // A busy thread looks at its jobs again before it sleeps or ends, so it needs no waking.
        let mut state = lock(&worker.state);
        if !worker.is_idle() {
            let kept = value.clone();
            state.jobs.push_back(Box::new(move || {
                drop(kept);
                Ok(())
            }));
            worker.submitted.fetch_add(1, Ordering::AcqRel);
        }
    }
}

/// Waits until every queue, live or destroyed, has run out of jobs.
pub fn finish_all() -> Result<()> {
    loop {
        let busy = own_workers().into_iter().find(|worker| !worker.is_idle());
        let Some(worker) = busy else { return Ok(()) };
        worker.wait(worker.ticket())?;
    }
}

/// Waits for the threads of destroyed queues to end.
pub fn join_closed() {
    let closed: Vec<_> = own_workers()
        .into_iter()
        .filter(|worker| lock(&worker.state).closed)
        .collect();
    join(|worker, _| closed.iter().any(|other| Arc::ptr_eq(worker, other)));
}

fn own_workers() -> Vec<Arc<Worker>> {
    THREADS
        .lock()
        .iter()
        .map(|(worker, _)| worker)
        .filter(|worker| !worker.is_inherited())
        .cloned()
        .collect()
}

fn join(chosen: impl Fn(&Arc<Worker>, &JoinHandle<()>) -> bool) {
    // A forked child has the handles of its parent's threads, but must not touch them.
    let is_chosen =
        |(worker, thread): &mut (Arc<Worker>, _)| !worker.is_inherited() && chosen(worker, thread);
    let threads: Vec<_> = THREADS.lock().extract_if(.., is_chosen).collect();
    for (_, thread) in threads {
        let _ = thread.join();
    }
}
