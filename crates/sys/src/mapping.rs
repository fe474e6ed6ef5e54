//! Part of a file, mapped into memory for reading.

use std::fs::File;
use std::io;

use memmap2::{Mmap, MmapOptions};

/// A read-only view of a file. It stays valid after the file is closed.
pub struct Mapping(Mmap);

impl Mapping {
    /// Maps `size` bytes from `offset`, which need not be aligned.
    ///
    /// # Safety
    /// The range lies inside the file, and is not written to or cut off while the mapping lives.
    pub unsafe fn new(file: &File, offset: u64, size: usize) -> io::Result<Self> {
        let mut options = MmapOptions::new();
        options.offset(offset).len(size);
        // SAFETY: passed on to the caller.
        let mapping = unsafe { options.map_copy_read_only(file) }?;
        Ok(Self(mapping))
    }
}

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
