//! Getting at the bytes of files, by copying them or by mapping them.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use offloadkit_sys::mapping::Mapping;

use super::{Buffer, Bytes};
use crate::Result;

/// Reads files into [`Bytes`].
///
/// Mapping is much cheaper for a large library, of which most is never looked at. But mapped bytes
/// change when their file does, so only [`FileReader::mapping`] maps, and it is unsafe to make one.
#[derive(Clone, Copy, Debug)]
pub struct FileReader {
    may_map: bool,
}

impl FileReader {
    /// A reader that copies each file into memory.
    pub const COPYING: Self = Self { may_map: false };

    /// A reader that maps regular files.
    ///
    /// # Safety
    /// No file that it reads is written to or cut while the bytes are in use.
    pub const unsafe fn mapping() -> Self {
        Self { may_map: true }
    }

    /// The whole content of `path`, which may also be a pipe or a device.
    pub fn read(self, path: &Path) -> Result<Bytes> {
        self.read_whole(path).map_err(|error| error.in_file(path))
    }

    /// `size` bytes from `offset`. The caller has checked that the file is that long.
    pub fn read_range(self, file: &File, offset: u64, size: usize) -> Result<Bytes> {
        if self.may_map {
            // SAFETY: whoever made this reader has promised that the file does not change.
            let mapping = unsafe { Mapping::new(file, offset, size) }?;
            return Ok(Bytes::from_owner(mapping));
        }
        let mut buffer = Buffer::zeroed(size)?;
        file.read_exact_at(&mut buffer, offset)?;
        Ok(buffer.share())
    }

    /// Like [`Self::read`], for a caller that will itself name the file in an error.
    pub fn read_whole(self, path: &Path) -> Result<Bytes> {
        let file = File::open(path)?;
        let status = file.metadata()?;
        // The files of `/proc` state a length of 0, whatever they hold.
        if status.is_file() && status.len() > 0 {
            self.read_range(&file, 0, status.len() as usize)
        } else {
            read_stream(file)
        }
    }
}

/// Everything up to the stream's end.
pub fn read_stream(mut stream: impl Read) -> Result<Bytes> {
    let mut content = Vec::new();
    stream.read_to_end(&mut content)?;
    Ok(content.into())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_copied_file_does_not_change_with_the_original() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "before").unwrap();
        let content = FileReader::COPYING.read(file.path()).unwrap();
        fs::write(&file, "after").unwrap();
        assert_eq!(content, "before");
    }

    #[test]
    fn a_mapped_range_may_start_inside_a_page() {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(b"0123456789", 0).unwrap();
        // SAFETY: the file has no name, and is not written to again.
        let reader = unsafe { FileReader::mapping() };
        assert_eq!(reader.read_range(&file, 3, 4).unwrap(), "3456");
    }

    #[test]
    fn a_missing_file_is_named() {
        let error = FileReader::COPYING.read(Path::new("absent.so"));
        assert!(error.unwrap_err().to_string().starts_with("absent.so: "));
    }
}
