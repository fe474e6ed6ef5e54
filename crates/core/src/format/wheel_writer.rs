//! Writing a wheel from the members of others.

use std::io::{self, Seek, SeekFrom, Write};

use zip::ZipWriter;

use super::wheel::Wheel;
use crate::storage::Bytes;

/// A wheel that is being written.
pub struct WheelWriter<W: Write + Seek>(ZipWriter<QuietAfterFailure<W>>);

impl<W: Write + Seek> WheelWriter<W> {
    /// Starts one with no members.
    pub fn new(out: W) -> Self {
        let out = Some(out);
        Self(ZipWriter::new(QuietAfterFailure { out, position: 0 }))
    }

    /// Adds a member of `source` as it is stored, without inflating it.
    pub fn copy(&mut self, source: &mut Wheel, index: usize) -> io::Result<()> {
        let member = source.zip.by_index_raw(index)?;
        Ok(self.0.raw_copy_file(member)?)
    }

    /// Adds a member with the name, mode, time and method of one in `source`, and new content.
    pub fn replace(
        &mut self,
        source: &mut Wheel,
        index: usize,
        pieces: &[Bytes],
    ) -> io::Result<()> {
        let options = source.zip.by_index_raw(index)?.options();
        self.0.start_file(source.member_name(index), options)?;
        pieces.iter().try_for_each(|piece| self.0.write_all(piece))
    }

    /// Writes the directory.
    pub fn finish(self) -> io::Result<()> {
        self.0.finish()?.flush()
    }
}

/// Passes on one failure, and then pretends to write. A `ZipWriter` that is dropped writes its
/// directory, and complains on stderr if it cannot.
struct QuietAfterFailure<W> {
    /// `None` after the failure.
    out: Option<W>,
    position: u64,
}

impl<W> QuietAfterFailure<W> {
    fn attempt<T>(
        &mut self,
        pretence: T,
        call: impl FnOnce(&mut W) -> io::Result<T>,
    ) -> io::Result<T> {
        let result = self.out.as_mut().map_or(Ok(pretence), call);
        result.inspect_err(|_| self.out = None)
    }
}

impl<W: Write> Write for QuietAfterFailure<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.position += bytes.len() as u64;
        self.attempt((), |out| out.write_all(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt((), W::flush)
    }
}

impl<W: Seek> Seek for QuietAfterFailure<W> {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        let pretence = match place {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(_) | SeekFrom::End(_) => self.position,
        };
        self.position = self.attempt(pretence, |out| out.seek(place))?;
        Ok(self.position)
    }
}
