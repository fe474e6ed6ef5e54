//! The processes in which the vendor's libraries run.
//!
//! AMD's COMGR and hipRTC each hold one lock while they compile, so only separate processes use
//! more than one core. A fatal error in LLVM then also costs only one call, and its memory comes
//! back once the worker has been idle for a while.
//!
//! A worker is `liboffloadkit.so` itself, run as a program. It keeps nothing that a later [`Job`]
//! depends on, so any worker can take any job.

mod jobs;
mod launch;
mod pool;
mod serve;
mod wire;

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::{env, io, thread};

use offloadkit_core::text::printable;
use offloadkit_core::{Error as CoreError, ErrorKind};
use offloadkit_sys::helper::{self, Printed, Socket};
use rustix::process::{Gid, Uid, getegid, geteuid};

use crate::vendor::{self, Load, LoadedComgr};
use crate::{Error, Result};
use jobs::AnyJob;
pub(crate) use jobs::Job;
pub use launch::use_this_library;
pub(crate) use pool::Lease;
pub use serve::serve;
pub(crate) use wire::Blob;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What a worker is started with and cannot change. It serves only calls that have the same.
struct Setting {
    /// The files that may be the vendor's COMGR, best first.
    candidates: Vec<PathBuf>,
    /// The vendor's libraries read many variables only once.
    environment: Vec<(OsString, OsString)>,
    /// A program that has given up its rights must not get them back through a worker.
    owner: (Uid, Gid),
}

impl PartialEq for Setting {
    /// COMGR's and hipRTC's searches often differ only in their later candidates.
    fn eq(&self, other: &Self) -> bool {
        self.candidates.first() == other.candidates.first()
            && self.environment == other.environment
            && self.owner == other.owner
    }
}

impl Setting {
    fn now(candidates: &[PathBuf]) -> Self {
        Self {
            candidates: candidates.to_vec(),
            environment: env::vars_os().collect(),
            owner: (geteuid(), getegid()),
        }
    }
}

/// Our end of one worker, which ends when this is dropped.
struct Worker {
    setting: Setting,
    socket: Socket,
    /// What became of the candidates.
    comgr: Result<LoadedComgr>,
    /// How many it may run on.
    cores: usize,
}

fn usable_cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

impl Worker {
    fn start(setting: Setting) -> Result<Self> {
        let printed = Printed::new().map_err(cannot_start)?;
        let command = launch::command(&setting).map_err(cannot_start)?;
        let socket = helper::start(&command, &printed).map_err(cannot_start)?;
        let cores = match greet(&socket, &printed) {
            Ok(cores) => cores,
            Err(error) => return Err(obituary(&format!("did not start ({error})"), printed)),
        };
        let comgr = finish_call(&socket, Load::first_of(&setting.candidates), printed)?;
        Ok(Self {
            setting,
            socket,
            comgr,
            cores,
        })
    }

    fn begin_call(&self) -> Result<Printed> {
        let printed = Printed::new().map_err(cannot_start)?;
        helper::begin_call(&self.socket, &printed).map_err(cannot_start)?;
        Ok(printed)
    }
}

/// Begins the first call, and gives the worker's count of cores. The library's file may have been
/// replaced since it was loaded, so this exchange must stay the same in every release.
fn greet(socket: &Socket, printed: &Printed) -> Result<usize, CoreError> {
    helper::begin_call(socket, printed)?;
    wire::send(socket, &VERSION)?;
    wire::receive(socket)
}

/// The outer error means that the worker is of no more use, and the inner one is its answer.
fn finish_call<J: Job>(socket: &Socket, job: J, printed: Printed) -> Result<Result<J::Answer>> {
    let job: AnyJob = job.into();
    match wire::send(socket, &job).and_then(|()| wire::receive(socket)) {
        Ok(answer) => {
            printed.pass_on();
            Ok(answer)
        }
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Err(error.into()),
        Err(_) => Err(obituary(
            "crashed, was killed, or ran out of memory",
            printed,
        )),
    }
}

fn cannot_start(error: io::Error) -> Error {
    let message = format!("the compiler's process cannot be started: {error}");
    CoreError::new(ErrorKind::Io, message).into()
}

fn obituary(what: &str, printed: Printed) -> Error {
    let mut message = format!("the compiler's process {what}");
    let last_words = printed.last_words();
    if !last_words.is_empty() {
        message += &format!(". It said: {}", printable(last_words.trim_ascii()));
    }
    CoreError::new(ErrorKind::Io, message).into()
}

/// A worker that has loaded the vendor's COMGR.
///
/// The outer error is a failure of the worker, and the inner one says that there is no such library.
pub(crate) fn with_comgr() -> Result<Result<Lease, CoreError>> {
    let candidates = match vendor::usable_candidates() {
        Ok(candidates) => candidates,
        Err(no_compiler) => return Ok(Err(no_compiler)),
    };
    let lease = Lease::take(candidates)?;
    Ok(vendor::note_outcome(lease.comgr()).map(|()| lease))
}

/// Has a worker do a job that needs the vendor's COMGR.
pub(crate) fn ask<J: Job>(job: J) -> Result<J::Answer> {
    with_comgr()??.run(job)
}
