//! How a call to a helper begins: the caller lends it a working folder, and files to print to.

use std::fs::File;
use std::io::{self, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;

use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create};
use rustix::io::{Errno, fcntl_dupfd_cloexec, retry_on_intr};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use super::Socket;
use crate::standard_error;

/// The two streams, and the folder if it can be opened.
pub(super) const MOST_LENT: usize = 3;
/// The number after that of the last standard stream.
const FIRST_FREE_NUMBER: i32 = 3;
const PIECE_SIZE: usize = 8 << 10;

/// What a helper prints during one call.
pub struct Printed {
    output: File,
    pub(super) errors: File,
}

impl Printed {
    /// Nothing yet.
    pub fn new() -> io::Result<Self> {
        let file = || above_streams(memfd_create(c"offloadkit", MemfdFlags::CLOEXEC)?);
        Ok(Self {
            output: file()?.into(),
            errors: file()?.into(),
        })
    }

    /// Writes it to this process's own streams.
    pub fn pass_on(self) {
        let streams = [
            (self.output, libc::STDOUT_FILENO),
            (self.errors, libc::STDERR_FILENO),
        ];
        let mut piece = vec![0; PIECE_SIZE];
        for (file, stream) in streams {
            let mut offset = 0;
            while let Ok(length @ 1..) = file.read_at(&mut piece, offset) {
                standard_error::write_to(stream, &piece[..length]);
                offset += length as u64;
            }
        }
    }

    /// The end of what went to standard error.
    pub fn last_words(self) -> Vec<u8> {
        let size = self.errors.metadata().map_or(0, |status| status.len());
        let mut words = vec![0; PIECE_SIZE];
        let start = size.saturating_sub(PIECE_SIZE as u64);
        let length = self.errors.read_at(&mut words, start).unwrap_or(0);
        words.truncate(length);
        words
    }
}

/// If the program has closed a stream, what it prints must not end up in a file of ours.
fn above_streams(descriptor: OwnedFd) -> io::Result<OwnedFd> {
    Ok(fcntl_dupfd_cloexec(descriptor, FIRST_FREE_NUMBER)?)
}

/// Waits until the helper has accepted a call, whose question and answer then go through the socket.
///
/// Fails if the helper has ended, as an idle one may at any time. It has then done nothing.
pub fn begin_call(mut socket: &Socket, printed: &Printed) -> io::Result<()> {
    if !socket.is_intact() {
        return Err(io::ErrorKind::NotConnected.into());
    }
    let folder = match rustix::fs::open(c".", OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
        // No relative path leads anywhere from there.
        Err(Errno::ACCESS) => None,
        opened => Some(opened?),
    };
    let mut lent = vec![printed.output.as_fd(), printed.errors.as_fd()];
    lent.extend(folder.as_ref().map(AsFd::as_fd));

    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_LENT))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&lent));
    let knock = [IoSlice::new(&[0])];
    retry_on_intr(|| sendmsg(socket, &knock, &mut attached, SendFlags::NOSIGNAL))?;
    socket.read_exact(&mut [0])
}
