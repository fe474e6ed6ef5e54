//! Marks that a process puts on a file or a folder for others to see, until it closes that or dies.
//!
//! A mark is a read lock on one byte. Unlike a write lock, that needs no right to write and works on
//! a folder. Unlike `flock`, it does not clash with a user's own locks.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::{io, mem};

/// Puts the mark of this number on `file`.
pub fn set(file: &File, mark: i64) -> io::Result<()> {
    ask(file, libc::F_OFD_SETLK, libc::F_RDLCK, mark).map(drop)
}

/// Whether the file has that mark from anyone else, or through another descriptor.
pub fn is_set_by_another(file: &File, mark: i64) -> io::Result<bool> {
    let conflict = ask(file, libc::F_OFD_GETLK, libc::F_WRLCK, mark)?;
    Ok(conflict != libc::F_UNLCK)
}

/// Gives the kind of lock that the system answers with.
fn ask(file: &File, request: i32, kind: i32, byte: i64) -> io::Result<i32> {
    // SAFETY: zeros are valid for this struct.
    let mut lock: libc::flock = unsafe { mem::zeroed() };
    lock.l_type = kind as i16;
    lock.l_start = byte;
    lock.l_len = 1;
    // SAFETY: both requests take one such struct.
    if unsafe { libc::fcntl(file.as_raw_fd(), request, &raw mut lock) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(lock.l_type.into())
}
