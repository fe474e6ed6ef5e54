//! The target for kpack: an archive's index, a library's marker, and the way from one to the other.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use offloadkit_core::Result;
use offloadkit_core::choose::{Coverage, picked};
use offloadkit_core::format::kpack::{self, Finder, Source};
use offloadkit_core::format::{self, Scope};
use offloadkit_core::machine::Machine;
use offloadkit_core::storage::{Bytes, FileReader};
use offloadkit_core::target::TargetId;

use crate::containers;

/// The names in every folder. They fit the fixtures' markers.
const ARCHIVE_NAMES: [&str; 3] = [
    "demo_gfx1100.kpack",
    "demo_gfx11-generic.kpack",
    "demo_gfx90a:xnack-.kpack",
];
const DEVICES: [&str; 2] = ["gfx1100", "gfx90a:sramecc+:xnack-"];
/// A few bytes may rightly expand to more than a fuzzer has time for.
const MOST_DECODED: usize = 1 << 20;

/// Has the same archive at every path, so that no input leads to the disk.
struct Everywhere(Bytes);

impl Source for Everywhere {
    fn names_in(&self, _: &Path) -> Result<Vec<OsString>> {
        Ok(ARCHIVE_NAMES.map(OsString::from).into())
    }

    fn find(&self, path: &Path) -> Option<PathBuf> {
        Some(path.into())
    }

    fn read_archive(&self, _: &Path) -> Result<Option<Bytes>> {
        Ok(Some(self.0.clone()))
    }
}

/// Takes the input for a split library, and from kpack's magic on for its archive.
pub fn follow(input: &[u8]) {
    let mut windows = input.windows(kpack::MAGIC.len());
    let archive_start = windows.position(|window| window == kpack::MAGIC);
    let (library, archive) = input.split_at(archive_start.unwrap_or(input.len()));
    containers::walk(archive);

    let Ok(mut tree) = format::walk(&Bytes::copy_from_slice(library), Scope::EVERYTHING) else {
        return;
    };
    let source = Everywhere(Bytes::copy_from_slice(archive));
    let finder = Finder::new(FileReader::COPYING);
    let followed = finder.follow_within(&mut tree, Path::new("/lib/library"), &source);
    let (Ok(()), Some(reference)) = (followed, &tree.kpack) else {
        return;
    };
    // A split library never passes for one without device code.
    assert!(reference.has_code() || !reference.faults.is_empty());
    assert!(!reference.to_string().contains(char::is_control));

    for device in DEVICES.map(TargetId::new) {
        picked(&tree, std::slice::from_ref(&device));
        let reasons = reference.explain_miss(&device);
        assert!(reference.has_code() || !reasons.is_empty());

        let coverage = Coverage::of(&tree.bundles, &tree.units(), &Machine::new(device));
        let Some(address) = coverage.best(&tree.bundles) else {
            continue;
        };
        let (bundle, entry) = address.of(&tree.bundles);
        if entry.kpack_archive().is_some()
            && entry.payload.len() <= MOST_DECODED
            && let Ok(code) = bundle.read_one(entry)
        {
            assert_eq!(code.len(), entry.payload.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn a_seed_passes_with_any_byte_of_its_library_or_index_inverted() {
        const INDEX_REACH: usize = 512;
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../capi-tests/fixtures/kpack");
        let library = fs::read(format!("{folder}/lib/libtwo.so")).unwrap();
        let archive = fs::read(format!("{folder}/.kpack/demo_gfx1100.kpack")).unwrap();
        let seed = [&library[..], &archive].concat();
        for position in (0..library.len()).chain(seed.len() - INDEX_REACH..seed.len()) {
            let mut input = seed.clone();
            input[position] ^= u8::MAX;
            super::follow(&input);
        }
    }
}
