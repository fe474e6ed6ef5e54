//! Standard error, without the standard library's lock, which a forked child may find held.

use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};

/// Writes `text` in one system call if it can, so that threads' lines do not mix.
///
/// A failure is ignored, since there is nowhere left to report it.
pub fn write(text: &str) {
    write_to(libc::STDERR_FILENO, text.as_bytes());
}

/// The same for either standard stream.
pub(crate) fn write_to(stream: RawFd, bytes: &[u8]) {
    // SAFETY: any code may write to this descriptor, and it is not closed here.
    let mut file = ManuallyDrop::new(unsafe { File::from_raw_fd(stream) });
    let _ = file.write_all(bytes);
}
