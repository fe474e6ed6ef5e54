//! A file with small changes laid over it, so that the rest is never copied.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::storage::Bytes;

pub struct Patched<'a> {
    file: &'a Bytes,
    /// By offset.
    patches: BTreeMap<u64, Bytes>,
}

impl<'a> Patched<'a> {
    pub fn new(file: &'a Bytes) -> Self {
        Self {
            file,
            patches: BTreeMap::new(),
        }
    }

    /// Replaces any patches that start within it.
    pub fn set(&mut self, offset: u64, bytes: impl Into<Bytes>) {
        let bytes = bytes.into();
        self.patches
            .extract_if(offset..offset + bytes.len() as u64, |_, _| true)
            .for_each(drop);
        self.patches.insert(offset, bytes);
    }

    pub fn set_word(&mut self, offset: u64, value: u64) {
        self.set(offset, value.to_le_bytes().to_vec());
    }

    /// The bytes of a range inside the file, with the patches that start within it.
    pub fn pieces(&self, range: Range<u64>) -> Vec<Bytes> {
        let mut pieces = Vec::new();
        let (mut position, end) = (range.start as usize, range.end as usize);
        for (&offset, patch) in self.patches.range(range) {
            // Only in a damaged file, where one table overlaps another, can patches overlap.
            if offset as usize >= position {
                let patch = patch.slice(..patch.len().min(end - offset as usize));
                pieces.push(self.file.slice(position..offset as usize));
                position = offset as usize + patch.len();
                pieces.push(patch);
            }
        }
        pieces.push(self.file.slice(position..end));
        pieces
    }
}
