//! Python wheels, which are zip files. Each member is a tree of its own, walked when it is wanted.

use std::io::{Cursor, Read};

use zip::ZipArchive;
use zip::result::ZipError;

use super::ccob::Method;
use super::{Contents, Scope, may_hold_code, walk};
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
}

/// What was found in one member of a wheel.
pub struct WheelMember {
    /// Its path inside the wheel.
    pub name: String,
    /// Its tree, or `None` if its first bytes rule out device code.
    pub contents: Result<Option<Contents>>,
}

impl Wheel {
    /// Reads the wheel's directory.
    pub fn open(file: &Bytes) -> Result<Self> {
        let best_ratio = Method::Zlib.best_ratio();
        Ok(Self {
            zip: ZipArchive::new(Cursor::new(file.clone())).map_err(damaged)?,
            largest_possible_member: (file.len() as u64).saturating_mul(best_ratio),
        })
    }

    /// How many members it has.
    pub fn member_count(&self) -> usize {
        self.zip.len()
    }

    /// Inflates and walks one member.
    pub fn walk_member(&mut self, index: usize, scope: Scope<'_>) -> Result<WheelMember> {
        let member = self.zip.by_index(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let stated_size = member.size();
        let contents = match inflate(member, stated_size, self.largest_possible_member) {
            Ok(Some(bytes)) => walk(&bytes, scope).map(Some),
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        };
        Ok(WheelMember { name, contents })
    }
}

fn damaged(error: ZipError) -> Error {
    let cause = format_args!("the zip archive cannot be read: {error}");
    Error::new(ErrorKind::Malformed, cause).caused_by(error)
}

/// The member's bytes, or `None` if the first of them rule out device code.
fn inflate(mut member: impl Read, size: u64, largest_possible: u64) -> Result<Option<Bytes>> {
    let mut start = Vec::new();
    let start_length = size.min(START_LENGTH);
    member.by_ref().take(start_length).read_to_end(&mut start)?;
    if !may_hold_code(&start) {
        return Ok(None);
    }

    limits::DECOMPRESSED_SIZE.check(size)?;
    if size > largest_possible {
        let cause = format!("the archive is too small to hold the {size} bytes that it states");
        return Err(Error::new(ErrorKind::Malformed, cause));
    }
    let mut buffer = Buffer::zeroed(size as usize)?;
    start.chain(&mut member).read_exact(&mut buffer)?;

    // The zip reader compares the checksum only when it is asked for bytes past the end.
    if member.read(&mut [0])? > 0 {
        let cause = "the member is longer than the archive states";
        return Err(Error::malformed(size, cause));
    }
    Ok(Some(buffer.share()))
}
