//! The section's new content, and where each bundle went in it.

use std::collections::BTreeMap;

use crate::format::elf_layout::Section;
use crate::format::plain::zeros;
use crate::storage::{Bytes, total_size};
use crate::{Error, Result};

/// The section in which clang stores a HIP program's bundles.
pub const NAME: &str = ".hip_fatbin";
/// What clang gives the section and its payloads, and what tools that walk it assume.
pub const ALIGNMENT: u64 = 4096;

/// What takes the place of one bundle.
pub struct Replacement {
    /// Where the old bundle starts in the file.
    pub old_offset: u64,
    /// The new bundle.
    pub pieces: Vec<Bytes>,
}

/// Where a new bundle lies in the section.
#[derive(Clone, Copy)]
pub struct Place {
    pub start: u64,
    pub size: u64,
}

/// The new bundles, one after another.
pub struct Packed {
    pub pieces: Vec<Bytes>,
    pub size: u64,
    /// By the old bundle's start in the section.
    places: BTreeMap<u64, Place>,
}

impl Packed {
    pub fn new(section: &Section, replacements: Vec<Replacement>) -> Self {
        let mut pieces = Vec::new();
        let mut places = BTreeMap::new();
        let mut end: u64 = 0;
        for replacement in replacements {
            let start = end.next_multiple_of(ALIGNMENT);
            let size = total_size(&replacement.pieces) as u64;
            pieces.extend(zeros((start - end) as usize));
            pieces.extend(replacement.pieces);
            let old_start = replacement.old_offset - section.offset;
            places.insert(old_start, Place { start, size });
            end = start + size;
        }
        Self {
            pieces,
            size: end,
            places,
        }
    }

    /// Where the bundle went that started `old_start` bytes into the section.
    ///
    /// If none started there, the error blames the pointer at the file offset `pointer_at`.
    pub fn place_of(&self, old_start: u64, pointer_at: u64) -> Result<Place> {
        let Some(&place) = self.places.get(&old_start) else {
            let cause =
                format!("something points {old_start} bytes into {NAME}, where no bundle starts");
            return Err(Error::unsupported(cause).at(pointer_at));
        };
        Ok(place)
    }
}
