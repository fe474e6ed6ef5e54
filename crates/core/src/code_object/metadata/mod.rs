//! The metadata notes of a code object, merged into one [`Document`].

mod document;
mod isa;
mod json;
mod merge;
mod msgpack;
mod scalar;
mod yaml;

pub use document::{Document, Kind, NodeId, NodeRef};
pub use isa::describe_isa;
use object::read::elf::Note;

use super::Elf;
use super::elf::Header;
use crate::{Error, ErrorKind, Result, limits};
use merge::Merger;

const NOTE_YAML: u32 = 10;
const NOTE_PAL: u32 = 13;
const NOTE_MESSAGEPACK: u32 = 32;

impl Document {
    pub fn from_messagepack(bytes: &[u8]) -> Result<Self> {
        limits::METADATA_SIZE.check(bytes.len() as u64)?;
        msgpack::parse(bytes)
    }
}

impl Elf<'_> {
    pub fn metadata(&self) -> Result<Document> {
        self.metadata_if_any()?
            .ok_or_else(|| Error::malformed(0, "the code object has no metadata note"))
    }

    /// Having no note is not an error here; having only damaged ones is.
    pub fn metadata_if_any(&self) -> Result<Option<Document>> {
        let mut fault = None;
        let document = match self.merge_notes(self.segment_notes()?, &mut fault)? {
            None => self.merge_notes(self.section_notes()?, &mut fault)?,
            document => document,
        };
        fault
            .filter(|_| document.is_none())
            .map_or(Ok(document), Err)
    }

    /// Notes that cannot be used are passed over, as COMGR does; `fault` keeps the last one's reason.
    fn merge_notes<'a>(
        &self,
        notes: impl Iterator<Item = Note<'a, Header>>,
        fault: &mut Option<Error>,
    ) -> Result<Option<Document>> {
        let mut merger: Option<Merger> = None;
        let mut total_size = 0;
        for note in notes {
            total_size += note.desc().len() as u64;
            limits::METADATA_SIZE.check(total_size)?;
            let parsed = match (note.name(), note.n_type(self.order)) {
                (b"AMDGPU", NOTE_MESSAGEPACK) | (b"AMD" | b"AMDGPU", NOTE_PAL) => {
                    msgpack::parse(note.desc())
                }
                (b"AMD", NOTE_YAML) if merger.is_none() => match yaml::parse(note.desc()) {
                    Ok(document) => return Ok(Some(document)),
                    failure => failure,
                },
                _ => continue,
            };
            match (parsed, &mut merger) {
                (Ok(document), Some(merger)) => merger.add(&document)?,
                (Ok(document), None) => merger = Some(Merger::new(document)),
                (Err(error), _) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
                (Err(error), _) => *fault = Some(error.within("metadata note")),
            }
        }
        merger.map(Merger::finish).transpose()
    }
}
