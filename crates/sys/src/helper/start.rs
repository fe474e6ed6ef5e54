//! Starts a process that is not this one's child.
//!
//! A go-between starts it and ends at once, which leaves it an orphan. The go-between shares our
//! memory while this thread sleeps, as after `vfork`, so the size of the program costs nothing. It
//! has no exit signal, so it raises no `SIGCHLD` and an ordinary `wait` passes over it. It
//! allocates nothing, since an allocator may count on the kernel knowing each of its threads.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, RawFd};
use std::process::Command;
use std::{fs, io, ptr};

use rustix::fs::{Mode, OFlags, RawDir};
use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};

use super::spawn::Spawn;
use super::{Printed, Socket};

const LISTING_BUFFER_SIZE: usize = 4 << 10;
const GO_BETWEEN_STACK_SIZE: usize = 256 << 10;

type Entry = extern "C" fn(*mut c_void) -> c_int;

unsafe extern "C" {
    /// `clone`, by the name that sanitizers leave alone. They would take the call for a `fork`.
    fn __clone(entry: Entry, stack: *mut c_void, flags: c_int, argument: *mut c_void, ...)
    -> c_int;
}

/// What the go-between is to do, and what came of it.
struct Errand {
    spawn: Spawn,
    cores: CpuSet,
    /// Stays `None` under valgrind and qemu, which give the go-between a copy of our memory.
    started: Option<io::Result<libc::pid_t>>,
}

/// Starts `command` as a helper, and gives the socket to it. Until its first call, it prints to `printed`.
pub fn start(command: &Command, printed: &Printed) -> io::Result<Socket> {
    let (ours, theirs) = Socket::pair()?;
    let mut errand = Errand {
        spawn: Spawn::new(command, theirs.as_fd(), printed.errors.as_fd())?,
        cores: cores_of_all_threads(),
        started: None,
    };
    // None of the program's handlers may run in the go-between, or in a thread of ours.
    let _blocked = BlockedSignals::all();
    send_go_between(&mut errand)?;
    if let Some(helper) = errand.started.transpose()? {
        reap_if_adopted(helper);
    }
    Ok(ours)
}

fn send_go_between(errand: &mut Errand) -> io::Result<()> {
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
    let errand = unsafe { &mut *errand.cast::<Errand>() };
    let _ = sched_setaffinity(None, &errand.cores);
    errand.started = Some(withhold_descriptors().and_then(|()| errand.spawn.run()));
    0
}

/// The cores that any thread may run on. OpenMP, for one, pins each thread to its own.
fn cores_of_all_threads() -> CpuSet {
    let mut all = CpuSet::new();
    for thread in fs::read_dir("/proc/self/task")
        .into_iter()
        .flatten()
        .flatten()
    {
        let id = thread.file_name().to_string_lossy().parse().ok();
        if let Ok(own) = sched_getaffinity(id.and_then(Pid::from_raw)) {
            let cores = (0..CpuSet::MAX_CPU).filter(|&core| own.is_set(core));
            cores.for_each(|core| all.set(core));
        }
    }
    all
}

/// Keeps the program's files from the helper, which would hold its pipes and locks open.
fn withhold_descriptors() -> io::Result<()> {
    let folder = rustix::fs::open(
        c"/proc/self/fd",
        OFlags::RDONLY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    let mut buffer = [MaybeUninit::uninit(); LISTING_BUFFER_SIZE];
    let mut listing = RawDir::new(folder, &mut buffer);
    while let Some(entry) = listing.next() {
        if let Ok(number) = entry?
            .file_name()
            .to_str()
            .unwrap_or_default()
            .parse::<RawFd>()
        {
            // SAFETY: this only sets a flag, in the go-between's own table.
            unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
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
