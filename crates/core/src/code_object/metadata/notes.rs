//! Finds the metadata notes of a code object, and makes one document of them.

use super::document::Document;
use super::merge::Merger;
use super::{msgpack, yaml};
use crate::code_object::elf::{Elf, Note};
use crate::{Error, ErrorKind, Result, limits};

/// The YAML of code object version 2.
const NT_AMD_HSA_METADATA: u32 = 10;
/// The MessagePack of graphics code.
const NT_AMD_PAL_METADATA: u32 = 13;
/// The MessagePack of code object version 3 and later.
const NT_AMDGPU_METADATA: u32 = 32;

impl Elf<'_> {
    /// The code object's metadata notes, merged.
    pub fn metadata(&self) -> Result<Document> {
        match self.metadata_if_any()? {
            Some(document) => Ok(document),
            None => Err(Error::unsupported("the code object has no metadata note")),
        }
    }

    /// Like [`Self::metadata`], but having no note is not an error. Having only damaged ones is.
    pub fn metadata_if_any(&self) -> Result<Option<Document>> {
        let mut last_fault = None;
        // Segments and sections describe the same notes, but an object file has no segments.
        if let Some(document) = merge(self.segment_notes()?, &mut last_fault)? {
            return Ok(Some(document));
        }
        if let Some(document) = merge(self.section_notes()?, &mut last_fault)? {
            return Ok(Some(document));
        }
        match last_fault {
            Some(fault) => Err(fault),
            None => Ok(None),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    MessagePack,
    Yaml,
}

fn encoding_of(note: &Note<'_>) -> Option<Encoding> {
    match (note.owner, note.kind) {
        (b"AMDGPU", NT_AMDGPU_METADATA) => Some(Encoding::MessagePack),
        (b"AMD" | b"AMDGPU", NT_AMD_PAL_METADATA) => Some(Encoding::MessagePack),
        (b"AMD", NT_AMD_HSA_METADATA) => Some(Encoding::Yaml),
        _ => None,
    }
}

/// Passes over notes that cannot be parsed, as COMGR does, and leaves the reason in `last_fault`.
fn merge<'a>(
    notes: impl Iterator<Item = Note<'a>>,
    last_fault: &mut Option<Error>,
) -> Result<Option<Document>> {
    let mut merger: Option<Merger> = None;
    let mut total_size = 0;
    for note in notes {
        total_size += note.content.len() as u64;
        limits::METADATA_SIZE.check(total_size)?;

        // YAML is never merged: it counts only if it comes first, and is then the whole metadata.
        let encoding = encoding_of(&note);
        let parsed = match encoding {
            Some(Encoding::MessagePack) => msgpack::parse(note.content),
            Some(Encoding::Yaml) if merger.is_none() => yaml::parse(note.content),
            _ => continue,
        };
        let document = match parsed {
            Ok(document) => document,
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
            Err(error) => {
                *last_fault = Some(error.within("metadata note"));
                continue;
            }
        };
        if encoding == Some(Encoding::Yaml) {
            return Ok(Some(document));
        }
        match &mut merger {
            Some(merger) => merger.add(&document)?,
            None => merger = Some(Merger::new(document)?),
        }
    }
    merger.map(Merger::finish).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code_object::test_files::{ElfFile, note};

    const SOUND: &[u8] = b"\x81\xa1a\x01";
    const DAMAGED: &[u8] = b"\x81\xa5ab";

    fn json_of(notes: &[Vec<u8>]) -> Result<String> {
        let file = ElfFile {
            section_type: object::elf::SHT_NOTE,
            section: &notes.concat(),
            ..ElfFile::default()
        };
        let json = Elf::parse(&file.to_bytes())?.metadata()?.to_json()?;
        Ok(String::from_utf8(json).unwrap())
    }

    fn messagepack(content: &[u8]) -> Vec<u8> {
        note("AMDGPU", NT_AMDGPU_METADATA, content)
    }

    #[test]
    fn a_damaged_note_beside_a_sound_one_is_passed_over() {
        let json = json_of(&[messagepack(DAMAGED), messagepack(SOUND)]);
        assert_eq!(json.unwrap(), r#"{"a":1}"#);
    }

    #[test]
    fn a_damaged_note_alone_is_an_error() {
        let error = json_of(&[messagepack(DAMAGED)]).unwrap_err();
        let expected = "metadata note: at offset 2: the note ends inside a value";
        assert_eq!(error.to_string(), expected);
    }

    #[test]
    fn another_owners_note_is_not_metadata() {
        let error = json_of(&[note("GNU", NT_AMDGPU_METADATA, SOUND)]).unwrap_err();
        assert_eq!(error.to_string(), "the code object has no metadata note");
    }

    #[test]
    fn yaml_counts_only_if_it_comes_first() {
        let mut notes = [
            note("AMD", NT_AMD_HSA_METADATA, b"b: 2"),
            messagepack(SOUND),
        ];
        assert_eq!(json_of(&notes).unwrap(), r#"{"b":2}"#);
        notes.reverse();
        assert_eq!(json_of(&notes).unwrap(), r#"{"a":1}"#);
    }
}
