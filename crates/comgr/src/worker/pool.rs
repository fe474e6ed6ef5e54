//! Who gets a worker, and when.
//!
//! A caller first takes a [`Seat`], of which there are as many as the machine has room for. It then
//! has an idle worker or starts one, and talks to it under no lock.

use std::env;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Condvar, MutexGuard, PoisonError};

use offloadkit_sys::fork::{self, ForkSafe};
use offloadkit_sys::free_memory::free_memory;
use offloadkit_sys::helper::Printed;

use super::{Job, Setting, Worker, finish_call, usable_cores};
use crate::vendor::LoadedComgr;
use crate::{Error, Result};

/// Sets how many workers there may be, in place of the cores and the memory.
const LIMIT_VARIABLE: &str = "OFFLOADKIT_WORKERS";
/// What a large kernel's compile may take.
const MEMORY_PER_WORKER: u64 = 512 << 20;

static POOL: ForkSafe<Pool> = ForkSafe::new(Pool {
    generation: 0,
    taken_seats: 0,
    cores: None,
    idle: Vec::new(),
});
static SEAT_IS_FREE: Condvar = Condvar::new();

struct Pool {
    /// The [`fork::generation`] that the seats were counted in.
    generation: u64,
    taken_seats: usize,
    /// As the newest worker has counted them. A caller's own thread may be pinned to one.
    cores: Option<usize>,
    /// The one that was used last is last. Any of them may have ended since.
    idle: Vec<Worker>,
}

fn pool() -> MutexGuard<'static, Pool> {
    let mut pool = POOL.lock();
    // The child of a `fork` has none of the threads that sat here.
    if pool.generation != fork::generation() {
        pool.generation = fork::generation();
        pool.taken_seats = 0;
        pool.cores = None;
    }
    pool
}

/// How many workers may run at once. One always may.
fn seat_count(pool: &Pool) -> usize {
    let chosen = env::var(LIMIT_VARIABLE).ok();
    if let Some(count) = chosen.and_then(|text| text.trim().parse::<NonZero<usize>>().ok()) {
        return count.get();
    }
    let cores = pool.cores.unwrap_or_else(usable_cores);
    let by_memory = free_memory().unwrap_or(u64::MAX) / MEMORY_PER_WORKER;
    cores.min(by_memory as usize).max(1)
}

/// The right to use one worker.
struct Seat {
    /// How many other seats were taken when this one was.
    others: usize,
}

impl Seat {
    /// Waits until fewer than `most` are taken, and the machine has room for another.
    fn take(most: usize) -> Self {
        let is_full = |pool: &mut Pool| {
            pool.taken_seats > 0 && pool.taken_seats >= seat_count(pool).min(most)
        };
        let waited = SEAT_IS_FREE.wait_while(pool(), is_full);
        let mut pool = waited.unwrap_or_else(PoisonError::into_inner);
        let others = pool.taken_seats;
        pool.taken_seats += 1;
        Self { others }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        pool().taken_seats -= 1;
        SEAT_IS_FREE.notify_all();
    }
}

fn take_idle(setting: &Setting) -> Option<Worker> {
    let mut pool = pool();
    let position = pool
        .idle
        .iter()
        .rposition(|idle| idle.setting == *setting)?;
    Some(pool.idle.remove(position))
}

/// Ends idle workers of other settings, until there is room for a new one.
fn make_room() {
    let mut pool = pool();
    if !pool.idle.is_empty() {
        let room = seat_count(&pool).saturating_sub(pool.taken_seats);
        let surplus = pool.idle.len().saturating_sub(room);
        pool.idle.drain(..surplus);
    }
}

/// A worker that is this caller's alone. It has accepted a call, and so will not end for being idle.
pub struct Lease {
    worker: Worker,
    printed: Printed,
    /// The last field, so that whoever gets the seat next finds the worker gone or idle.
    seat: Seat,
}

impl Lease {
    /// Waits for a worker that has tried these files as the vendor's COMGR.
    pub fn take(candidates: &[PathBuf]) -> Result<Self> {
        let mut most_seats = usize::MAX;
        loop {
            let seat = Seat::take(most_seats);
            match find_worker(Setting::now(candidates)) {
                Ok((worker, printed)) => {
                    return Ok(Self {
                        worker,
                        printed,
                        seat,
                    });
                }
                // Under a limit on processes or files, the workers that there are have to do.
                Err(_) if seat.others > 0 => most_seats = seat.others,
                Err(error) => return Err(error),
            }
        }
    }

    /// The vendor's COMGR as the worker has loaded it, or a clause that says why it has none.
    pub fn comgr(&self) -> Result<&LoadedComgr, &Error> {
        self.worker.comgr.as_ref()
    }

    /// Whether the worker's environment is still that of this process.
    pub fn has_present_environment(&self) -> bool {
        self.worker.setting == Setting::now(&self.worker.setting.candidates)
    }

    /// Has the worker do a job. If it ends meanwhile, the error says so.
    pub fn run<J: Job>(self, job: J) -> Result<J::Answer> {
        let answer = finish_call(&self.worker.socket, job, self.printed)?;
        pool().idle.push(self.worker);
        drop(self.seat);
        answer
    }
}

fn find_worker(setting: Setting) -> Result<(Worker, Printed)> {
    while let Some(worker) = take_idle(&setting) {
        if let Ok(printed) = worker.begin_call() {
            return Ok((worker, printed));
        }
    }
    make_room();
    let worker = Worker::start(setting)?;
    pool().cores = Some(worker.cores);
    SEAT_IS_FREE.notify_all();
    let printed = worker.begin_call()?;
    Ok((worker, printed))
}
