//! A file with small changes laid over it, so that the rest is never copied.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::storage::Bytes;

/// A file and the changes to it. All offsets are those of the unchanged file.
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

    /// Lays `bytes` over the file, in place of any patches that start within them.
    pub fn set(&mut self, offset: u64, bytes: impl Into<Bytes>) {
        let bytes = bytes.into();
        let covered = offset..offset + bytes.len() as u64;
        while let Some((&start, _)) = self.patches.range(covered.clone()).next() {
            self.patches.remove(&start);
        }
        self.patches.insert(offset, bytes);
    }

    /// Sets a 64-bit little-endian word.
    pub fn set_word(&mut self, offset: u64, value: u64) {
        self.set(offset, value.to_le_bytes().to_vec());
    }

    /// The bytes of a range inside the file, with the patches that start within it.
    pub fn pieces(&self, range: Range<u64>) -> Vec<Bytes> {
        let mut pieces = Vec::new();
        let mut position = range.start as usize;
        let end = range.end as usize;
        for (&offset, patch) in self.patches.range(range) {
            let offset = offset as usize;
            // Patches overlap only in a damaged file, where one table overlaps another.
            if offset < position {
                continue;
            }
            let length = patch.len().min(end - offset);
            pieces.push(self.file.slice(position..offset));
            pieces.push(patch.slice(..length));
            position = offset + length;
        }
        pieces.push(self.file.slice(position..end));
        pieces
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static FILE: Bytes = Bytes::from_static(b"0123456789");

    #[test]
    fn a_patch_is_cut_at_the_end_of_the_range() {
        let mut patched = Patched::new(&FILE);
        patched.set(2, "ab");
        patched.set(6, "cde");
        assert_eq!(patched.pieces(1..8).concat(), b"1ab45cd");
    }

    #[test]
    fn a_patch_replaces_those_that_start_within_it() {
        let mut patched = Patched::new(&FILE);
        patched.set(3, "old");
        patched.set(2, "NE");
        assert_eq!(patched.pieces(3..10).concat(), b"3456789");
        assert_eq!(patched.pieces(0..10).concat(), b"01NE456789");
    }

    #[test]
    fn overlapping_patches_leave_the_length_as_it_is() {
        let mut patched = Patched::new(&FILE);
        patched.set(2, "abc");
        patched.set(4, "XYZ");
        assert_eq!(patched.pieces(0..10).concat(), b"01abc56789");
    }
}
