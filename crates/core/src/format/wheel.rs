//! Python wheels, which are zip files. Each member is a tree of its own, walked when it is wanted.

use std::io::{self, Cursor, Read, Seek, Write};
use std::sync::Arc;

use zip::result::ZipError;
use zip::{ZipArchive, ZipWriter};

use super::budget::Budget;
use super::ccob::Method;
use super::walker::walk_within;
use super::{Contents, Scope};
use crate::storage::{Buffer, Bytes};
use crate::{Error, ErrorKind, Result, limits};

/// The first bytes of a zip file that has any member.
pub const MAGIC: &[u8] = b"PK\x03\x04";
/// Enough of a member to tell every format by.
const START_LENGTH: u64 = 64;

/// An open wheel. A clone is cheap, and lets another thread walk other members.
#[derive(Clone)]
pub struct Wheel {
    zip: ZipArchive<Cursor<Bytes>>,
    /// The most that any member of a file of this size can inflate to.
    largest_possible_member: u64,
    budget: Arc<Budget>,
}

impl Wheel {
    /// Reads the wheel's directory.
    pub fn open(contents: &Contents) -> Result<Self> {
        let file = &contents.root.bytes;
        let best_ratio = Method::Zlib.best_ratio();
        Ok(Self {
            zip: ZipArchive::new(Cursor::new(file.clone())).map_err(damaged)?,
            largest_possible_member: (file.len() as u64).saturating_mul(best_ratio),
            budget: Arc::clone(&contents.budget),
        })
    }

    /// How many members it has.
    pub fn member_count(&self) -> usize {
        self.zip.len()
    }

    /// A member's path inside the wheel.
    pub fn member_name(&self, index: usize) -> String {
        self.zip
            .name_for_index(index)
            .and_then(Result::ok)
            .unwrap_or_default()
            .into()
    }

    /// The size that a member states for its content, or 0 if its header cannot be read.
    pub fn member_size(&mut self, index: usize) -> u64 {
        let member = self.zip.by_index_raw(index);
        member.map_or(0, |member| member.size())
    }

    /// Inflates one member.
    pub fn read_whole_member(&mut self, index: usize) -> Result<Bytes> {
        let content = self.read_member(index, |_| true)?;
        Ok(content.unwrap_or_default())
    }

    /// Inflates and walks one member, if `is_wanted` says so of its first bytes.
    pub fn walk_member(
        &mut self,
        index: usize,
        scope: Scope<'_>,
        is_wanted: impl FnOnce(&[u8]) -> bool,
    ) -> Result<Option<Contents>> {
        let Some(bytes) = self.read_member(index, is_wanted)? else {
            return Ok(None);
        };
        walk_within(&bytes, scope, Arc::clone(&self.budget)).map(Some)
    }

    /// Inflates one member, if `is_wanted` says so of its first bytes.
    pub(super) fn read_member(
        &mut self,
        index: usize,
        is_wanted: impl FnOnce(&[u8]) -> bool,
    ) -> Result<Option<Bytes>> {
        let mut member = self.zip.by_index(index).map_err(damaged)?;
        let size = member.size();
        let mut start = Vec::new();
        let start_length = size.min(START_LENGTH);
        member.by_ref().take(start_length).read_to_end(&mut start)?;
        if !is_wanted(&start) {
            return Ok(None);
        }
        self.budget.charge(size.min(self.largest_possible_member))?;
        inflate(start.chain(member), size, self.largest_possible_member).map(Some)
    }
}

/// Writes a wheel from the members of others.
pub struct WheelWriter<W: Write + Seek>(ZipWriter<W>);

impl<W: Write + Seek> WheelWriter<W> {
    /// Starts one with no members.
    pub fn new(out: W) -> Self {
        Self(ZipWriter::new(out))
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

fn damaged(error: ZipError) -> Error {
    let cause = format_args!("the zip archive cannot be read: {error}");
    Error::new(ErrorKind::Malformed, cause).caused_by(error)
}

/// All of a member, whose stated size is `size`.
fn inflate(mut member: impl Read, size: u64, largest_possible: u64) -> Result<Bytes> {
    limits::DECOMPRESSED_SIZE.check(size)?;
    if size > largest_possible {
        let cause = format!("the archive is too small to hold the {size} bytes that it states");
        return Err(Error::new(ErrorKind::Malformed, cause));
    }
    let mut buffer = Buffer::zeroed(size as usize)?;
    member.read_exact(&mut buffer)?;

    // The zip reader compares the checksum only when it is asked for bytes past the end.
    if member.read(&mut [0])? > 0 {
        let cause = "the member is longer than the archive states";
        return Err(Error::malformed(size, cause));
    }
    Ok(buffer.share())
}
