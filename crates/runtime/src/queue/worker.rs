//! The thread behind a queue, which runs jobs in order, and the list of all such threads.
//!
//! A forked child inherits the workers, but not their threads. It must neither wait for one nor
//! take its lock, which a thread of the parent may have been holding. The locks here are the
//! standard library's, for the reason given at [`ForkSafe`].

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use offloadkit_sys::fork::{self, ForkSafe, lock};

use crate::backend::STACK_SIZE;
use crate::{Error, ErrorKind, Result};

type Job = Box<dyn FnOnce() -> Result<()> + Send>;

/// Stands for a worker's first so many jobs. It is reached once they have all run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

impl Ticket {
    /// Reached from the start.
    pub const NO_JOBS: Self = Self(0);
}

/// A list of jobs, and the thread that runs them.
pub struct Worker {
    state: Mutex<State>,
    /// Wakes the thread when there is a new job, or when the worker is closed.
    has_work: Condvar,
    /// Wakes those who wait for a ticket.
    has_progressed: Condvar,
    /// Both counts change only under the lock. They are atomic so that reading them needs none.
    submitted: AtomicU64,
    finished: AtomicU64,
    /// Tells the process that made the worker from its forked children.
    fork_generation: u64,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    /// The first failure that nobody has been told of.
    failure: Option<Error>,
    /// The earliest ticket that someone is waiting for. Until then, nobody needs waking.
    awaited: Option<Ticket>,
    has_thread: bool,
    is_sleeping: bool,
    is_closed: bool,
}

/// A thread that has been started, and not yet joined or seen to have finished.
struct Thread {
    worker: Arc<Worker>,
    handle: JoinHandle<()>,
}

static THREADS: ForkSafe<Vec<Thread>> = ForkSafe::new(Vec::new());

thread_local! {
    /// The worker whose thread this is, if any. The pointer is only compared.
    static CURRENT: Cell<*const Worker> = const { Cell::new(std::ptr::null()) };
}

impl Worker {
    /// A worker without a thread. That starts with the first job, which many queues never have.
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
    pub fn ticket(&self) -> Ticket {
        Ticket(self.submitted.load(Ordering::Acquire))
    }

    pub fn has_reached(&self, ticket: Ticket) -> bool {
        Ticket(self.finished.load(Ordering::Acquire)) >= ticket
    }

    pub fn is_idle(&self) -> bool {
        self.has_reached(self.ticket())
    }

    /// Adds a job, and gives the ticket that ends with it.
    pub fn push(
        self: &Arc<Self>,
        job: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<Ticket> {
        self.check_not_inherited()?;
        let job = Box::new(job);
        let mut state = lock(&self.state);
        if let Err(error) = state.jobs.try_reserve(1) {
            return Err(Error::new(ErrorKind::OutOfResources, error.to_string()).caused_by(error));
        }
        if state.is_closed {
            let message = "the queue has been destroyed";
            return Err(Error::new(ErrorKind::InvalidQueue, message));
        }
        if !state.has_thread {
            self.start_thread()?;
            state.has_thread = true;
        }
        let ticket = self.append(&mut state, job);
        let was_sleeping = std::mem::take(&mut state.is_sleeping);
        drop(state);
        if was_sleeping {
            self.has_work.notify_one();
        }
        Ok(ticket)
    }

    /// Blocks until `ticket` is reached.
    pub fn wait(&self, ticket: Ticket) -> Result<()> {
        if self.has_reached(ticket) {
            return Ok(());
        }
        self.check_not_inherited()?;
        if std::ptr::eq(CURRENT.get(), self) {
            let message = "work in a queue cannot wait for that same queue";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let mut state = lock(&self.state);
        while !self.has_reached(ticket) {
            if state.awaited.is_none_or(|awaited| ticket < awaited) {
                state.awaited = Some(ticket);
            }
            state = sleep_on(&self.has_progressed, state);
        }
        Ok(())
    }

    /// Reports, once, the first job that has failed since the last report.
    pub fn take_failure(&self) -> Result<()> {
        self.check_not_inherited()?;
        match lock(&self.state).failure.take() {
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }

    /// Lets the thread end once its jobs are done.
    pub fn close(&self) {
        if self.is_inherited() {
            return;
        }
        lock(&self.state).is_closed = true;
        self.has_work.notify_one();
    }

    fn append(&self, state: &mut State, job: Job) -> Ticket {
        state.jobs.push_back(job);
        count_one_more(&self.submitted)
    }

    /// Whether the worker was made by a parent of this process.
    fn is_inherited(&self) -> bool {
        self.fork_generation != fork::generation()
    }

    fn check_not_inherited(&self) -> Result<()> {
        if self.is_inherited() {
            let message = "the queue was made before a fork; create one in the child";
            return Err(Error::new(ErrorKind::InvalidQueue, message));
        }
        Ok(())
    }

    fn start_thread(self: &Arc<Self>) -> Result<()> {
        let builder = thread::Builder::new()
            .name("offload-queue".into())
            .stack_size(STACK_SIZE);
        let worker = Arc::clone(self);
        let handle = builder.spawn(move || worker.run()).map_err(|error| {
            let message = format!("cannot start the queue's thread: {error}");
            Error::new(ErrorKind::OutOfResources, message).caused_by(error)
        })?;

        // Without this, the list would grow with every queue that the program has ever had. They are
        // not joined: a thread may still be in the program's thread-local destructors, which could
        // be waiting for our caller.
        drop(take_threads(|thread| thread.handle.is_finished()));
        let worker = Arc::clone(self);
        THREADS.lock().push(Thread { worker, handle });
        Ok(())
    }

    /// The thread's whole life.
    fn run(&self) {
        CURRENT.set(self);
        let mut state = lock(&self.state);
        loop {
            if let Some(job) = state.jobs.pop_front() {
                drop(state);
                let outcome = run_without_unwinding(job);
                state = lock(&self.state);
                self.finish_job(&mut state, outcome);
            } else if state.is_closed {
                return;
            } else {
                state.is_sleeping = true;
                state = sleep_on(&self.has_work, state);
            }
        }
    }

    fn finish_job(&self, state: &mut State, outcome: Result<()>) {
        if state.failure.is_none() {
            state.failure = outcome.err();
        }
        let reached = count_one_more(&self.finished);
        if state.awaited.is_some_and(|awaited| awaited <= reached) {
            // Those who wait for a later ticket wake too, and enter theirs again.
            state.awaited = None;
            self.has_progressed.notify_all();
        }
    }
}

/// Raises a count of jobs, and gives the ticket for the new count.
fn count_one_more(count: &AtomicU64) -> Ticket {
    Ticket(count.fetch_add(1, Ordering::AcqRel) + 1)
}

fn sleep_on<'a>(signal: &Condvar, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
    signal.wait(state).unwrap_or_else(PoisonError::into_inner)
}

/// A panic must not end the thread, or those who wait for later jobs would wait for ever.
fn run_without_unwinding(job: Job) -> Result<()> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| {
        let message = "an internal error in a queue";
        Err(Error::new(ErrorKind::Internal, message))
    })
}

/// Keeps a clone of `value` until every job that is now pending, in any queue, has run.
pub fn keep_for_pending_work<T: Clone + Send + 'static>(value: &T) {
    for worker in own_workers() {
        let mut state = lock(&worker.state);
        if worker.is_idle() {
            continue;
        }
        let kept = value.clone();
        let release = move || {
            drop(kept);
            Ok(())
        };
        // A busy thread looks at its jobs again before it sleeps or ends, so it needs no waking.
        worker.append(&mut state, Box::new(release));
    }
}

/// Waits until every queue, live or destroyed, has run out of jobs.
pub fn finish_all() -> Result<()> {
    // A job may give work to a queue that was idle, so the search starts again after each wait.
    while let Some(worker) = own_workers().into_iter().find(|worker| !worker.is_idle()) {
        worker.wait(worker.ticket())?;
    }
    Ok(())
}

/// Waits for the threads of destroyed queues to end.
pub fn join_closed() {
    // They are picked first, since a worker's lock may not be taken while the list's is held.
    let mut closed = own_workers();
    closed.retain(|worker| lock(&worker.state).is_closed);
    let is_closed = |thread: &Thread| {
        closed
            .iter()
            .any(|worker| Arc::ptr_eq(worker, &thread.worker))
    };
    for thread in take_threads(is_closed) {
        let _ = thread.handle.join();
    }
}

/// The workers that have a thread in this process.
fn own_workers() -> Vec<Arc<Worker>> {
    let mut workers = Vec::new();
    for thread in THREADS.lock().iter() {
        if !thread.worker.is_inherited() {
            workers.push(Arc::clone(&thread.worker));
        }
    }
    workers
}

/// Takes this process's chosen threads off the list.
fn take_threads(is_chosen: impl Fn(&Thread) -> bool) -> Vec<Thread> {
    let should_take = |thread: &mut Thread| !thread.worker.is_inherited() && is_chosen(thread);
    THREADS.lock().extract_if(.., should_take).collect()
}
