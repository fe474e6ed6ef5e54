//! Python wheels, which are zip files. Each member is inflated when it is wanted.

use std::io::{Cursor, Read};
use std::sync::Arc;

use memchr::memmem;
use zip::ZipArchive;
use zip::result::ZipError;

use super::budget::Budget;
use super::ccob::Method;
use crate::reader::Reader;
use crate::storage::{Buffer, Bytes};
use crate::{Error, ErrorKind, Result, limits};

/// The first bytes of a zip file that has any member.
pub const MAGIC: &[u8] = b"PK\x03\x04";
/// Enough of a member to tell every format by.
pub const START_LENGTH: u64 = 512;

/// Smaller members are quick to inflate again, and a process may have only so many mappings.
const LEAST_SPOOLED: u64 = 1 << 20;

/// An open wheel. A clone is cheap, and lets another thread walk other members.
#[derive(Clone)]
pub struct Wheel {
    pub(super) zip: ZipArchive<Cursor<Bytes>>,
    /// The most that any member of a file of this size can inflate to.
    largest_possible_member: u64,
    budget: Arc<Budget>,
    spool: Option<Arc<dyn Spool>>,
}

/// Keeps large members on disk once they are inflated, for a job that comes back to them.
pub trait Spool: Send + Sync {
    /// The content of the member with this key. `member` is read, to its end, only the first time.
    fn content(&self, key: MemberKey, member: &mut dyn Read) -> Result<Bytes>;
}

/// What copies of one member have in common.
#[derive(PartialEq, Eq, Hash)]
pub struct MemberKey {
    name: String,
    size: u64,
    checksum: u32,
}

impl Wheel {
    /// Reads the wheel's directory. What is inflated later is charged to `budget`.
    pub fn open(file: &Bytes, budget: &Arc<Budget>) -> Result<Self> {
        let best_ratio = Method::Zlib.best_ratio();
        // Reading the directory of millions of members takes seconds.
        limits::PACKAGE_MEMBERS.check(large_member_count(file).unwrap_or_default())?;
        let zip = ZipArchive::new(Cursor::new(file.clone())).map_err(damaged)?;
        limits::PACKAGE_MEMBERS.check(zip.len() as u64)?;
        Ok(Self {
            zip,
            largest_possible_member: (file.len() as u64).saturating_mul(best_ratio),
            budget: Arc::clone(budget),
            spool: None,
        })
    }

    /// The same wheel, whose large members go through `spool` and not through memory.
    pub fn with_spool(self, spool: Option<Arc<dyn Spool>>) -> Self {
        Self { spool, ..self }
    }

    /// What the trees of its members are charged to.
    pub fn budget(&self) -> Arc<Budget> {
        Arc::clone(&self.budget)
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

    /// The room that a member takes in the wheel, or 0 if its header cannot be read.
    pub fn stored_size(&mut self, index: usize) -> u64 {
        let member = self.zip.by_index_raw(index);
        member.map_or(0, |member| member.compressed_size())
    }

    /// Inflates one member.
    pub fn read_whole_member(&mut self, index: usize) -> Result<Bytes> {
        let content = self.read_member(index, |_| true)?;
        Ok(content.unwrap_or_default())
    }

    /// Reads one member as a stream. The caller charges the budget for what it takes from that.
    pub fn stream_member(&mut self, index: usize) -> Result<impl Read> {
        self.zip.by_index(index).map_err(damaged)
    }

    /// Inflates one member, if `is_wanted` says so of its first bytes.
    pub fn read_member(
        &mut self,
        index: usize,
        is_wanted: impl FnOnce(&[u8]) -> bool,
    ) -> Result<Option<Bytes>> {
        let name = self.member_name(index);
        let mut member = self.zip.by_index(index).map_err(damaged)?;
        let size = member.size();
        let mut start = Vec::new();
        let start_length = size.min(START_LENGTH);
        member.by_ref().take(start_length).read_to_end(&mut start)?;
        if !is_wanted(&start) {
            return Ok(None);
        }
        self.budget.charge(size.min(self.largest_possible_member))?;
        check_size(size, self.largest_possible_member)?;
        let Some(spool) = self.spool.as_ref().filter(|_| size >= LEAST_SPOOLED) else {
            return inflate(start.chain(member), size).map(Some);
        };
        let key = MemberKey {
            name,
            size,
            checksum: member.crc32(),
        };
        let content = spool.content(key, &mut start.chain(member).take(size + 1))?;
        if content.len() as u64 != size {
            return Err(Error::malformed(
                size,
                "the member has another size than the archive states",
            ));
        }
        Ok(Some(content))
    }
}

/// The number of members that the record for more than 65,535 states, if the file has that.
fn large_member_count(file: &[u8]) -> Option<u64> {
    const LOCATOR_MAGIC: &[u8] = b"PK\x06\x07";
    const END_MAGIC: &[u8] = b"PK\x05\x06";
    const LOCATOR_SIZE: usize = 20;
    /// The last record, with the longest comment.
    const MOST_END_SIZE: usize = 22 + u16::MAX as usize;
    const RECORD_OFFSET_IN_LOCATOR: u64 = 8;
    const COUNT_OFFSET_IN_RECORD: u64 = 32;

    let tail = &file[file.len().saturating_sub(LOCATOR_SIZE + MOST_END_SIZE)..];
    let locator = &tail[memmem::rfind(tail, END_MAGIC)?.checked_sub(LOCATOR_SIZE)?..];
    locator.strip_prefix(LOCATOR_MAGIC)?;
    let record = Reader::little_endian(locator, RECORD_OFFSET_IN_LOCATOR)
        .u64("an offset")
        .ok()?;
    Reader::little_endian(file, record.checked_add(COUNT_OFFSET_IN_RECORD)?)
        .u64("a count")
        .ok()
}

fn damaged(error: ZipError) -> Error {
    let cause = format_args!("the zip archive cannot be read: {error}");
    Error::new(ErrorKind::Malformed, cause).caused_by(error)
}

fn check_size(size: u64, largest_possible: u64) -> Result<()> {
    limits::DECOMPRESSED_SIZE.check(size)?;
    if size > largest_possible {
        let cause = format!("the archive is too small to hold the {size} bytes that it states");
        return Err(Error::new(ErrorKind::Malformed, cause));
    }
    Ok(())
}

/// All of a member, whose stated size is `size`.
fn inflate(mut member: impl Read, size: u64) -> Result<Bytes> {
    let mut buffer = Buffer::zeroed(size as usize)?;
    member.read_exact(&mut buffer)?;

    // The zip reader compares the checksum only when it is asked for bytes past the end.
    if member.read(&mut [0])? > 0 {
        let cause = "the member is longer than the archive states";
        return Err(Error::malformed(size, cause));
    }
    Ok(buffer.share())
}
