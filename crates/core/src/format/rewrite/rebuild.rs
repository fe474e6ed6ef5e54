//! Building one bundle again from the entries that it keeps.

use std::num::NonZeroU64;

use super::{Edit, Edits};
use crate::format::fat_section::SectionKind;
use crate::format::{Bundle, Format, Named, ccob, fatbin, plain, select, text};
use crate::storage::{Bytes, total_size};
use crate::{Error, Result};

/// The task of rebuilding one bundle. It shares nothing with the others, so any thread may run it.
pub struct Rebuild<'a> {
    /// The bundle as it is now.
    pub bundle: &'a Bundle,
    /// One for each of its entries.
    pub(super) entry_edits: Vec<&'a Edit>,
    /// See [`Edits::leave_alone`].
    pub(super) is_left_alone: bool,
    edits: &'a Edits,
}

/// A bundle's new bytes.
pub enum Rebuilt {
    /// Pieces that are mostly views of the input, and so take little memory of their own.
    Views(Vec<Bytes>),
    /// A newly compressed bundle, all of it in memory.
    Compressed(Bytes),
}

impl Rebuilt {
    /// The bytes, wherever they lie.
    pub fn into_pieces(self) -> Vec<Bytes> {
        match self {
            Self::Views(pieces) => pieces,
            Self::Compressed(bundle) => vec![bundle],
        }
    }
}

impl<'a> Rebuild<'a> {
    pub(super) fn new(index: usize, bundle: &'a Bundle, edits: &'a Edits) -> Self {
        let entries = select::entries_of(index, bundle);
        Self {
            bundle,
            entry_edits: entries.map(|(address, _)| edits.of(address)).collect(),
            is_left_alone: edits.leave_alone(index, bundle),
            edits,
        }
    }

    /// Does the work. A compressed bundle's hash is checked first, even if nothing in it changes.
    pub fn run(&self) -> Result<Rebuilt> {
        if self.is_left_alone {
            return Ok(self.unchanged());
        }
        match self.bundle.format {
            Format::Plain | Format::Text => self.repack(),
            // Its entries are sections of a host file, and change along with that.
            Format::Object => Ok(self.unchanged()),
            Format::Kpack => Err(Error::unsupported("a kpack archive cannot be rewritten")),
            Format::Fatbin => fatbin::edited(&self.bundle.stored, &self.entry_edits)
                .map(Rebuilt::Views)
                .map_err(|error| self.bundle.locate(error)),
            _ => {
                let cause = "only the entries of clang's bundles and of fatbins can be changed";
                Err(self.bundle.locate(Error::unsupported(cause)))
            }
        }
    }

    /// The entries that are not dropped, with their new bytes. `content` has their old ones.
    pub(super) fn new_entries(&self, content: &Bytes) -> Vec<Named<'a>> {
        let mut entries = Vec::new();
        for (entry, edit) in self.bundle.entries.iter().zip(&self.entry_edits) {
            let content = match edit {
                Edit::Drop => continue,
                Edit::Keep => content.slice(entry.payload.clone()),
                Edit::Replace(new) => new.clone(),
            };
            let name = &entry.id;
            entries.push(Named { name, content });
        }
        entries
    }

    pub(super) fn replaces_any(&self) -> bool {
        let mut edits = self.entry_edits.iter();
        edits.any(|edit| matches!(edit, Edit::Replace(_)))
    }

    fn keeps_all(&self) -> bool {
        self.entry_edits.iter().all(|edit| **edit == Edit::Keep)
    }

    fn unchanged(&self) -> Rebuilt {
        Rebuilt::Views(vec![self.bundle.stored.clone()])
    }

    fn repack(&self) -> Result<Rebuilt> {
        let content = self.bundle.checked_content()?;
        let compresses = self.bundle.compression.is_some() || self.edits.compress;
        if self.keeps_all() && !self.edits.change_form_of(self.bundle) {
            return Ok(self.unchanged());
        }

        let entries = self.new_entries(&content);
        let comment_sign = match self.bundle.format {
            Format::Text => text::comment_sign(&content),
            _ => None,
        };
        let pieces = match comment_sign {
            Some(sign) => text::write(&entries, sign),
            None => plain::write(&entries, payload_alignment(self.bundle))?,
        };
        if !compresses {
            return Ok(Rebuilt::Views(pieces));
        }

        let version = self.version_for(total_size(&pieces));
        let level = self.edits.level.unwrap_or(ccob::DEFAULT_LEVEL);
        let compressed = ccob::write(&pieces, version, level, ccob::Threads::One)?;
        Ok(Rebuilt::Compressed(compressed))
    }

    /// More runtimes read version 2, so 3 is written only if the input had it or the size needs it.
    fn version_for(&self, size: usize) -> ccob::Version {
        let old_version = self.bundle.compression.map(|header| header.version);
        if old_version == Some(3) {
            ccob::Version::Three
        } else {
            ccob::Version::oldest_for(size)
        }
    }
}

/// The largest power of two, up to a page, that divides the start of every payload.
fn payload_alignment(bundle: &Bundle) -> NonZeroU64 {
    let mut alignment = SectionKind::HIP.alignment;
    for entry in &bundle.entries {
        while !entry.payload.is_empty() && !(entry.payload.start as u64).is_multiple_of(alignment) {
            alignment /= 2;
        }
    }
    NonZeroU64::new(alignment).unwrap_or(NonZeroU64::MIN)
}
