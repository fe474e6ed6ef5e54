//! A file that lives only in memory, so that the dynamic loader can be given an image by path.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};

use libloading::os::unix::{Library, RTLD_NOW};

/// An image with a path under `/proc`. Drop it only after closing the library loaded from it.
pub struct MemoryFile {
    /// `None` only while it is being dropped.
    file: Option<File>,
    path: String,
}

impl MemoryFile {
    pub fn new(content: &[u8]) -> io::Result<Self> {
        let name = c"offload-program";
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and has no other owner.
        let mut file = unsafe { File::from_raw_fd(descriptor) };
        file.write_all(content)?;
        Ok(Self {
            path: format!("/proc/self/fd/{}", file.as_raw_fd()),
            file: Some(file),
        })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    fn is_still_loaded(&self) -> bool {
        // SAFETY: with `RTLD_NOLOAD`, the loader runs no code.
        let library = unsafe { Library::open(Some(&self.path), RTLD_NOW | libc::RTLD_NOLOAD) };
        library.is_ok()
    }
}

impl Drop for MemoryFile {
    fn drop(&mut self) {
        // The loader never unloads an image that has C++'s unique symbols, or that was linked with
        // `-z nodelete`. It knows a library by its path, so if another image got this descriptor's
        // number, loading that one would give the old code. The descriptor is left open for good.
        if self.is_still_loaded() {
            std::mem::forget(self.file.take());
        }
    }
}
