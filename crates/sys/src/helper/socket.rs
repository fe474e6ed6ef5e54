//! A socket that only this process has. It has no name, and neither `fork` nor `exec` passes it on.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::fcntl_dupfd_cloexec;
use rustix::net::{AddressFamily, SendFlags, SocketFlags, SocketType};

use crate::fork::ForkSafe;

/// Programs count on getting the lowest free number, and may use small ones without asking.
const LEAST_NUMBER: RawFd = 256;

static OPEN: ForkSafe<Vec<Descriptor>> = ForkSafe::new(Vec::new());
/// The first use of that lock allocates, which a handler of `fork` must not do.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// A descriptor that the program may close behind our back, and then use for a file of its own.
#[derive(Clone, Copy, PartialEq)]
struct Descriptor {
    number: RawFd,
    /// The device and the inode.
    file: (u64, u64),
}

impl Descriptor {
    fn keep(descriptor: OwnedFd) -> io::Result<Self> {
        // Under a low limit it has to stay where it is.
        let descriptor = fcntl_dupfd_cloexec(&descriptor, LEAST_NUMBER).unwrap_or(descriptor);
        let file = identify(descriptor.as_fd())?;
        let number = descriptor.into_raw_fd();
        Ok(Self { number, file })
    }

    fn borrow(&self) -> BorrowedFd<'_> {
        // SAFETY: if the program has closed it, a call fails or `is_intact` says so.
        unsafe { BorrowedFd::borrow_raw(self.number) }
    }

    fn is_intact(&self) -> bool {
        identify(self.borrow()).is_ok_and(|file| file == self.file)
    }

    fn close(self) {
        if self.is_intact() {
            // SAFETY: the number still means our socket, which nothing uses from here on.
            unsafe { libc::close(self.number) };
        }
    }
}

fn identify(descriptor: BorrowedFd<'_>) -> io::Result<(u64, u64)> {
    let status = rustix::fs::fstat(descriptor)?;
    Ok((status.st_dev, status.st_ino))
}

/// One end of a stream. Writing to it never raises `SIGPIPE`.
pub struct Socket(Descriptor);

impl Socket {
    /// Both ends of a new stream.
    pub fn pair() -> io::Result<(Self, Self)> {
        // Held throughout, so that no `fork` comes before both are on the list.
        let mut open = OPEN.lock();
        IS_IN_USE.store(true, Ordering::Relaxed);
        let (one, other) = rustix::net::socketpair(
            AddressFamily::UNIX,
            SocketType::STREAM,
            SocketFlags::CLOEXEC,
            None,
        )?;
        let one = Descriptor::keep(one)?;
        let other = Descriptor::keep(other).inspect_err(|_| one.close())?;
        open.extend([one, other]);
        Ok((Self(one), Self(other)))
    }

    /// Takes over a socket that this process was started with.
    pub(super) fn inherited(descriptor: OwnedFd) -> io::Result<Self> {
        Descriptor::keep(descriptor).map(Self)
    }

    /// False once the program has closed it, and in the child of a `fork`.
    pub(super) fn is_intact(&self) -> bool {
        self.0.is_intact()
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.borrow()
    }
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::io::read(self.as_fd(), buffer)?)
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::net::send(self.as_fd(), bytes, SendFlags::NOSIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let mut open = OPEN.lock();
        open.retain(|descriptor| *descriptor != self.0);
        self.0.close();
    }
}

/// Leaves the child of a `fork` no way to talk to its parent's helpers, or to keep them alive.
pub(crate) fn close_sockets_in_child() {
    if IS_IN_USE.load(Ordering::Relaxed) {
        OPEN.lock().drain(..).for_each(Descriptor::close);
    }
}
