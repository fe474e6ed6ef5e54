//! The section's new content, and where each bundle went in it.

use std::collections::BTreeMap;

use super::SectionKind;
use crate::format::plain::zeros;
use crate::storage::{Bytes, total_size};
use crate::{Error, Result};

/// What takes the place of one bundle.
pub struct Replacement {
    /// Where the old bundle starts in the file.
    pub old_offset: u64,
    /// The new bundle.
    pub pieces: Vec<Bytes>,
}

/// Where a new bundle lies in the section.
#[derive(Clone, Copy)]
pub struct Slot {
    pub start: u64,
    pub size: u64,
}

/// The new bundles, one after another.
pub struct Packed {
    pub kind: &'static SectionKind,
    pub pieces: Vec<Bytes>,
    pub size: u64,
    /// By the old bundle's start in the section.
    places: BTreeMap<u64, Slot>,
}

impl Packed {
    pub fn new(
        kind: &'static SectionKind,
        section_offset: u64,
        replacements: Vec<Replacement>,
    ) -> Self {
        let mut pieces = Vec::new();
        let mut places = BTreeMap::new();
        let mut end: u64 = 0;
        for replacement in replacements {
            let start = end.next_multiple_of(kind.alignment);
            let size = total_size(&replacement.pieces) as u64;
            pieces.extend(zeros((start - end) as usize));
            pieces.extend(replacement.pieces);
            let old_start = replacement.old_offset - section_offset;
            places.insert(old_start, Slot { start, size });
            end = start + size;
        }
        Self {
            kind,
            pieces,
            size: end,
            places,
        }
    }

    /// The old address of each bundle that gets another, given the section's old and new address.
    pub fn moved(&self, old_address: u64, new_address: u64) -> impl Iterator<Item = u64> {
        self.places.iter().filter_map(move |(old_start, place)| {
            let old = old_address + old_start;
            (old != new_address + place.start).then_some(old)
        })
    }

    /// Where the bundle went that started `old_start` bytes into the section.
    ///
    /// If none started there, the error blames the pointer at the file offset `pointer_at`.
    pub fn place_of(&self, old_start: u64, pointer_at: u64) -> Result<Slot> {
        let Some(&place) = self.places.get(&old_start) else {
            let name = self.kind.name;
            let cause =
                format!("something points {old_start} bytes into {name}, where no bundle starts");
            return Err(Error::unsupported(cause).at(pointer_at));
        };
        Ok(place)
    }
}
