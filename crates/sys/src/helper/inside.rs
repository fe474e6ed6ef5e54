//! The helper's side.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;
use std::{ptr, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::{chdir, fchdir};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stdin};

use super::Socket;
use super::call::MOST_LENT;

/// Lets an idle helper end in good order, so that its libraries write what they keep for then.
const GRACE: Duration = Duration::from_millis(50);
/// From -1000 to 1000. When memory runs out, the kernel is to kill a helper before its caller.
const READINESS_TO_BE_KILLED: &str = "1000";

/// The process that started this one with [`start`](super::start).
pub struct Caller {
    /// Carries each call's question and answer.
    pub socket: Socket,
    nowhere: File,
}

impl Caller {
    /// Makes this process a helper, which `ps` shows as `name` and which ends when its caller does.
    pub fn meet(name: &CStr) -> io::Result<Self> {
        rustix::net::sockopt::socket_type(stdin())?;
        let socket = Socket::inherited(stdin().try_clone_to_owned()?)?;
        let nowhere = File::options().read(true).write(true).open("/dev/null")?;
        dup2_stdin(&nowhere)?;

        let watched = socket.as_fd().try_clone_to_owned()?;
        thread::Builder::new().spawn(move || end_when_closed(&watched))?;
        let _ = fs::write("/proc/self/oom_score_adj", READINESS_TO_BE_KILLED);
        let mut none = MaybeUninit::uninit();
        // SAFETY: the name is a C string, and the set is filled before it is read.
        unsafe {
            libc::prctl(libc::PR_SET_NAME, name.as_ptr());
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::sigemptyset(none.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, none.as_ptr(), ptr::null_mut());
        }
        Ok(Self { socket, nowhere })
    }

    /// Waits for a call, and takes its folder and streams. Fails if none comes within `patience`.
    pub fn accept_call(&self, patience: Duration) -> io::Result<()> {
        let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
        let mut awaited = [PollFd::new(&self.socket, PollFlags::IN)];
        if retry_on_intr(|| poll(&mut awaited, Some(&patience)))? == 0 {
            return Err(io::ErrorKind::TimedOut.into());
        }

        let [output, errors, folder @ ..] = &self.receive_lent()?[..] else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        dup2_stdout(output)?;
        dup2_stderr(errors)?;
        if let Some(folder) = folder.first() {
            fchdir(folder)?;
        }
        (&self.socket).write_all(&[0])
    }

    /// Finishes what was printed, and lets go of what the caller lent. The answer comes after this.
    pub fn end_call(&self) -> io::Result<()> {
        // SAFETY: null means every stream.
        unsafe { libc::fflush(ptr::null_mut()) };
        dup2_stdout(&self.nowhere)?;
        dup2_stderr(&self.nowhere)?;
        Ok(chdir(c"/")?)
    }

    fn receive_lent(&self) -> io::Result<Vec<OwnedFd>> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_LENT))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let mut knock = [0];
        let mut parts = [IoSliceMut::new(&mut knock)];
        let flags = RecvFlags::CMSG_CLOEXEC;
        retry_on_intr(|| recvmsg(&self.socket, &mut parts, &mut attached, flags))?;
        Ok(match attached.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
            _ => Vec::new(),
        })
    }
}

/// The kernel closes the caller's end however that process ends.
fn end_when_closed(socket: &OwnedFd) {
    let mut awaited = [PollFd::new(socket, PollFlags::RDHUP)];
    let _ = retry_on_intr(|| poll(&mut awaited, None));
    thread::sleep(GRACE);
    // SAFETY: the process ends here, and runs no destructor that the other thread would notice.
    unsafe { libc::_exit(0) }
}
