//! Writing a wheel from the members of others.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::wheel::Wheel;

/// Where a member's own header and its row of the directory have its method.
const METHOD_IN_HEADER: u64 = 8;
const METHOD_IN_DIRECTORY: u64 = 10;
const DEFLATE: u16 = 8;
/// Deflating may add a little to what does not compress.
const NEARLY_4_GIB: u64 = 4_000_000_000;

/// A wheel that is being written.
pub struct WheelWriter<W: Write + Seek>(ZipWriter<QuietAfterFailure<W>>);

impl<W: Write + Seek> WheelWriter<W> {
    /// Starts one with no members.
    pub fn new(out: W) -> Self {
        let out = Some(out);
        Self(ZipWriter::new(QuietAfterFailure { out, position: 0 }))
    }

    /// Adds a member of `source` under `name`, as it is stored.
    pub fn copy(&mut self, source: &mut Wheel, index: usize, name: &str) -> io::Result<()> {
        let is_renamed = source.member_name(index) != name;
        let member = source.zip.by_index_raw(index)?;
        if is_renamed {
            return Ok(self.0.raw_copy_file_rename(member, name)?);
        }
        Ok(self.0.raw_copy_file(member)?)
    }

    /// Adds a small member with the mode, time and method of one in `source`.
    pub fn add_like(
        &mut self,
        source: &mut Wheel,
        index: usize,
        name: &str,
        content: &[u8],
    ) -> io::Result<()> {
        let options = source.zip.by_index_raw(index)?.options();
        self.0.start_file(name, options)?;
        self.0.write_all(content)
    }

    /// Writes the directory.
    pub fn finish(self) -> io::Result<()> {
        self.0.finish()?.flush()
    }
}

/// Makes `file` a zip file of one member, which is like one in `source` but has other content.
///
/// `deflate` writes that as a raw stream, and gives its checksum.
pub fn write_deflated_member(
    file: &File,
    source: &mut Wheel,
    index: usize,
    size: u64,
    deflate: impl FnOnce(&mut dyn Write) -> io::Result<u32>,
) -> io::Result<()> {
    // The zip writer takes no stream that is deflated already, so this one goes in as stored content.
    let options = source.zip.by_index_raw(index)?.options();
    let options = options
        .compression_method(CompressionMethod::Stored)
        .large_file(size >= NEARLY_4_GIB);
    let mut writer = WheelWriter::new(BufWriter::new(file));
    writer.0.start_file(source.member_name(index), options)?;
    let checksum = deflate(&mut writer.0)?;
    // SAFETY: a member is being written, and these are its true figures once it is inflated.
    unsafe { writer.0.set_file_metadata(size, checksum) }?;
    writer.finish()?;

    let directory = ZipArchive::new(file)?.central_directory_start();
    for offset in [METHOD_IN_HEADER, directory + METHOD_IN_DIRECTORY] {
        file.write_all_at(&DEFLATE.to_le_bytes(), offset)?;
    }
    Ok(())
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
