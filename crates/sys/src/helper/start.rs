//! Starts a process that is not this one's child.
//!
//! A go-between starts it and ends at once, which leaves it an orphan. The go-between shares our
//! memory while this thread sleeps, as after `vfork`, so the size of the program costs nothing. It
//! has no exit signal, so it raises no `SIGCHLD` and an ordinary `wait` passes over it.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fs, io, ptr};

use super::{Printed, Socket};

const GO_BETWEEN_STACK_SIZE: usize = 256 << 10;

type Entry = extern "C" fn(*mut c_void) -> c_int;

unsafe extern "C" {
    /// `clone`, by the name that sanitizers leave alone. They would take the call for a `fork`.
    fn __clone(entry: Entry, stack: *mut c_void, flags: c_int, argument: *mut c_void, ...)
    -> c_int;
}

/// What the go-between is to do, and what came of it.
struct Errand<'a> {
    command: Option<Command>,
    input: BorrowedFd<'a>,
    output: BorrowedFd<'a>,
    /// Stays `None` under valgrind and qemu, which give the go-between a copy of our memory.
    started: Option<io::Result<u32>>,
}

/// Starts `command` as a helper, and gives the socket to it. Until its first call, it prints to `printed`.
pub fn start(command: Command, printed: &Printed) -> io::Result<Socket> {
    let (ours, theirs) = Socket::pair()?;
    let mut errand = Errand {
        command: Some(command),
        input: theirs.as_fd(),
        output: printed.errors.as_fd(),
        started: None,
    };
    // None of the program's handlers may run in the go-between, or in a thread of ours.
    let _blocked = BlockedSignals::all();
    send_go_between(&mut errand)?;
    if let Some(helper) = errand.started.transpose()? {
        reap_if_adopted(helper as libc::pid_t);
    }
    Ok(ours)
}

fn send_go_between(errand: &mut Errand<'_>) -> io::Result<()> {
    let mut stack = Vec::<u128>::new();
    stack.try_reserve_exact(GO_BETWEEN_STACK_SIZE / size_of::<u128>())?;
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
    let errand = ptr::from_mut(errand).cast();
    let clone = |exit_signal| {
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | exit_signal;
        // SAFETY: this thread sleeps until the go-between has ended, and so lends it the stack, the
        // errand and its thread-local variables.
        match unsafe { __clone(go_between, top, flags, errand) } {
            -1 => Err(io::Error::last_os_error()),
            process => Ok(process),
        }
    };
    let process = match clone(0) {
        // qemu insists on the usual signal.
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => clone(libc::SIGCHLD),
        other => other,
    }?;
    // SAFETY: no status is asked for.
    unsafe { libc::waitpid(process, ptr::null_mut(), libc::__WALL) };
    Ok(())
}

extern "C" fn go_between(errand: *mut c_void) -> c_int {
    // If the program ended now, this could wait for ever for one of its locks.
    // SAFETY: the call takes only numbers.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    // SAFETY: this is the errand of the sleeping thread.
    let errand = unsafe { &mut *errand.cast::<Errand<'_>>() };
    let command = errand.command.take();
    errand.started = command.map(|command| spawn(command, errand.input, errand.output));
    0
}

/// The go-between has its own table of descriptors, so what it opens must not outlast it in memory.
fn spawn(mut command: Command, input: BorrowedFd<'_>, output: BorrowedFd<'_>) -> io::Result<u32> {
    command.stdin(input.try_clone_to_owned()?);
    command.stdout(output.try_clone_to_owned()?);
    command.stderr(output.try_clone_to_owned()?);
    withhold_descriptors();
    // A group of its own keeps the terminal's signals from it.
    Ok(command.process_group(0).spawn()?.id())
}

/// Keeps the program's files from the helper, which would hold its pipes and locks open.
fn withhold_descriptors() {
    for entry in fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten()
    {
        if let Ok(number) = entry.file_name().to_string_lossy().parse::<RawFd>() {
            // SAFETY: this only sets a flag, in the go-between's table.
            unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
}

/// The first process of a container adopts every orphan, and would be left with our zombies.
fn reap_if_adopted(helper: libc::pid_t) {
    extern "C" fn reap(helper: *mut c_void) -> *mut c_void {
        // SAFETY: no status is asked for.
        unsafe { libc::waitpid(helper.addr() as libc::pid_t, ptr::null_mut(), 0) };
        ptr::null_mut()
    }

    // SAFETY: no status is asked for.
    let is_running_child = unsafe { libc::waitpid(helper, ptr::null_mut(), libc::WNOHANG) } == 0;
    if !is_running_child {
        return;
    }
    let mut thread = MaybeUninit::uninit();
    let argument = ptr::without_provenance_mut(helper as usize);
    // SAFETY: the thread borrows nothing, and a success has stored it.
    unsafe {
        if libc::pthread_create(thread.as_mut_ptr(), ptr::null(), reap, argument) == 0 {
            libc::pthread_detach(thread.assume_init());
        }
    }
}

/// Gives this thread its signals back when it is dropped.
struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    fn all() -> Self {
        let mut all = MaybeUninit::uninit();
        let mut before = MaybeUninit::zeroed();
        // SAFETY: the first call fills `all`, and zeros are a valid set.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
            Self(before.assume_init())
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}
