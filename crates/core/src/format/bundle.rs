//! What the walker finds, whatever the container: bundles of entries, and how to get at their bytes.

use std::ops::Range;
use std::sync::Arc;

use super::{Record, ccob, object_bundle};
use crate::storage::{self, Bytes};
use crate::target::{EntryId, TargetId};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Plain,
    Text,
    Object,
    OffloadBinary,
    /// A bare code object, seen as a bundle with one entry.
    CodeObject,
}

/// The archive member that a bundle lies in.
pub struct Member {
    pub name: Vec<u8>,
}

pub struct Bundle {
    pub format: Format,
    pub compression: Option<ccob::Header>,
    /// The bundle as the file has it.
    pub stored: Bytes,
    /// Where `stored` starts in the file; for a member of a thin archive, in the member's own file.
    pub offset: u64,
    pub member: Option<Arc<Member>>,
    pub section: Option<&'static str>,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    /// As stored.
    pub id: Vec<u8>,
    /// `None` if the stored ID has no form that we know. Such an entry serves no request.
    pub parsed: Option<EntryId>,
    /// Within the bundle, once it is decompressed.
    pub payload: Range<usize>,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Text => "text",
            Self::Object => "object",
            Self::OffloadBinary => "offload-binary",
            Self::CodeObject => "code-object",
        }
    }

    /// Whether it is one of `clang-offload-bundler`'s own formats.
    pub fn is_clang_bundle(self) -> bool {
        matches!(self, Self::Plain | Self::Text | Self::Object)
    }
}

impl From<Record<'_>> for Entry {
    fn from(Record { id, payload }: Record<'_>) -> Self {
        Self {
            parsed: EntryId::parse(&id),
            id: id.into_owned(),
            payload,
        }
    }
}

impl Entry {
    pub fn is_host(&self) -> bool {
        self.parsed.as_ref().is_some_and(EntryId::is_host)
    }

    pub fn is_device_code(&self) -> bool {
        !self.is_host() && !self.payload.is_empty()
    }

    /// Whether it is among `targets`, as a person means them. No targets at all means every entry.
    pub fn is_picked_by(&self, targets: &[TargetId]) -> bool {
        targets.is_empty()
            || self
                .parsed
                .as_ref()
                .is_some_and(|id| targets.iter().any(|target| id.is_picked_by(target)))
    }

    pub fn target_name(&self) -> String {
        self.parsed.as_ref().map_or_else(
            || String::from_utf8_lossy(&self.id).into_owned(),
            EntryId::target_name,
        )
    }
}

impl Bundle {
    /// The size of what [`Self::read`] gives.
    pub fn size_of(&self, entry: &Entry) -> Result<usize> {
        Ok(match self.host_object(entry)? {
            Some(pieces) => storage::total_size(&pieces),
            None => entry.payload.len(),
        })
    }

    /// The entry's bytes, if the file holds them as they are.
    pub fn view(&self, entry: &Entry) -> Option<Bytes> {
        (self.compression.is_none() && !self.is_host_placeholder(entry))
            .then(|| self.stored.slice(entry.payload.clone()))
    }

    pub fn read_one(&self, entry: &Entry) -> Result<Bytes> {
        Ok(self.read(&[entry])?.remove(0))
    }

    /// The entries' bytes. Decoding stops at the last one wanted, and each then owns just its own storage.
    pub fn read(&self, entries: &[&Entry]) -> Result<Vec<Bytes>> {
        let largest = entries
            .iter()
            .map(|entry| &entry.payload)
            .max_by_key(|payload| payload.len());
        let (Some(header), Some(largest)) = (&self.compression, largest) else {
            return entries
                .iter()
                .map(|entry| self.slice(&self.stored, entry))
                .collect();
        };
        let buffer = header
            .decode_start(&self.stored, end_of(entries))
            .map_err(|error| self.locate(error))?;
        // The largest stays where it was decoded; the others are copied out.
        let copy = |entry: &&Entry| {
            (entry.payload != *largest)
                .then(|| storage::copy(part(&buffer, entry)))
                .transpose()
        };
        let copies: Vec<Option<Bytes>> = entries.iter().map(copy).collect::<Result<_>>()?;
        let kept = if largest.is_empty() {
            Bytes::new()
        } else {
            buffer.keep(largest.clone())?
        };
        Ok(copies
            .into_iter()
            .map(|copy| copy.unwrap_or_else(|| kept.clone()))
            .collect())
    }

    /// Like [`Self::read`] but with no copy, for bytes that are soon dropped: they share one buffer.
    pub fn read_briefly(&self, entries: &[&Entry]) -> Result<Vec<Bytes>> {
        let content = match &self.compression {
            Some(header) => {
                let buffer = header
                    .decode_start(&self.stored, end_of(entries))
                    .map_err(|error| self.locate(error))?;
                buffer.share()
            }
            None => self.stored.clone(),
        };
        entries
            .iter()
            .map(|entry| self.slice(&content, entry))
            .collect()
    }

    /// The whole bundle, decompressed if need be and then checked against its stored size and hash.
    pub fn checked_content(&self) -> Result<Bytes> {
        match &self.compression {
            Some(header) => header
                .decode_checked(&self.stored)
                .map_err(|error| self.locate(error)),
            None => Ok(self.stored.clone()),
        }
    }

    /// Restates a fault inside this bundle as one in its file.
    pub fn locate(&self, error: Error) -> Error {
        within_member(error.shifted(self.offset), self.member.as_deref())
    }

    fn slice(&self, content: &Bytes, entry: &Entry) -> Result<Bytes> {
        match self.host_object(entry)? {
            Some(pieces) => storage::join(&pieces),
            None => Ok(content.slice_ref(part(content, entry))),
        }
    }

    /// It has a zero byte for each object that `ld -r` joined.
    pub fn is_host_placeholder(&self, entry: &Entry) -> bool {
        self.format == Format::Object
            && entry.is_host()
            && part(&self.stored, entry).iter().all(|&byte| byte == 0)
    }

    fn host_object(&self, entry: &Entry) -> Result<Option<Vec<Bytes>>> {
        let stripped = self
            .is_host_placeholder(entry)
            .then(|| object_bundle::without_entries(&self.stored));
        stripped.transpose().map_err(|error| self.locate(error))
    }
}

pub(super) fn within_member(error: Error, member: Option<&Member>) -> Error {
    match member {
        Some(member) => error.within(format_args!(
            "member {}",
            String::from_utf8_lossy(&member.name)
        )),
        None => error,
    }
}

/// An empty entry may lie beyond what was decoded.
fn part<'a>(content: &'a [u8], entry: &Entry) -> &'a [u8] {
    if entry.payload.is_empty() {
        &[]
    } else {
        &content[entry.payload.clone()]
    }
}

fn end_of(entries: &[&Entry]) -> usize {
    entries
        .iter()
        .filter(|entry| !entry.payload.is_empty())
        .map(|entry| entry.payload.end)
        .max()
        .unwrap_or(0)
}
