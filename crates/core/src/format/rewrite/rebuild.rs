//! Building one bundle again from the entries that it keeps.

use super::Edits;
use crate::format::container::{Revision, Writer};
use crate::format::{Bundle, Edit, ccob, select};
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
        let container = self.bundle.container;
        match container.writer {
            Writer::Entries(write) => self.repack(write),
            // Its entries change along with their host file.
            Writer::HostSections => Ok(self.unchanged()),
            Writer::None { .. } => {
                let cause = format_args!("{} cannot be rewritten", container.title);
                Err(self.bundle.locate(Error::unsupported(cause)))
            }
        }
    }

    /// What a writer is given. `content` is the bundle, decompressed.
    pub(super) fn revision(&'a self, content: &'a Bytes) -> Revision<'a> {
        Revision {
            content,
            entries: &self.bundle.entries,
            edits: &self.entry_edits,
        }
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

    fn repack(&self, write: fn(&Revision<'_>) -> Result<Vec<Bytes>>) -> Result<Rebuilt> {
        let content = self.bundle.checked_content()?;
        if self.keeps_all() && !self.edits.change_form_of(self.bundle) {
            return Ok(self.unchanged());
        }

        let pieces = write(&self.revision(&content)).map_err(|error| self.bundle.locate(error))?;
        let newly_compresses = self.edits.compress && self.bundle.container.is_clang_bundle;
        if self.bundle.compression.is_none() && !newly_compresses {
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
