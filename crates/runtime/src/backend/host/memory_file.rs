//! A file that lives only in memory, so that the dynamic loader can be given an image by path.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};

use rustix::fs::{MemfdFlags, memfd_create};

/// An image with a path under `/proc`.
///
/// Drop it as soon as the image is loaded, which then needs it no more. A descriptor that is kept
/// may be closed by the program, as a daemon does, and its number given to another file.
pub struct MemoryFile {
    _file: File,
    path: String,
}

impl MemoryFile {
    /// A file with `content`, but for the byte at each patch's offset.
    pub fn new(content: &[u8], patches: &[(u64, u8)]) -> io::Result<Self> {
        let mut file = File::from(memfd_create(c"offload-program", MemfdFlags::CLOEXEC)?);
        file.write_all(content)?;
        for &(offset, byte) in patches {
            file.write_all_at(&[byte], offset)?;
        }
        let path = unique_path(file.as_raw_fd(), file.metadata()?.ino());
        Ok(Self { _file: file, path })
    }

    pub fn path(&self) -> &str {
        &self.path
    }
}

/// A path to the descriptor that no library in this process has been loaded by.
///
/// Given a path that it has seen, the loader hands out the old library without opening anything,
/// and descriptors' numbers are used again. An inode's number is not while its file is mapped. So
/// the path spells that in binary, with steps that lead nowhere: `./` for a 1, and `/` for a 0.
fn unique_path(descriptor: RawFd, inode: u64) -> String {
    let steps = format!("{inode:b}").replace('1', "./").replace('0', "/");
    format!("/proc/self/fd/{steps}{descriptor}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_descriptor_has_another_path_for_each_file() {
        assert_eq!(unique_path(3, 0b101), "/proc/self/fd/.//./3");
        assert_eq!(unique_path(3, 0b110), "/proc/self/fd/././/3");
    }
}
