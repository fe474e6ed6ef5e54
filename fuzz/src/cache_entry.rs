//! The target for the compile cache's entries, which a HIP program reads as it starts.

use offloadkit_comgr::Output;
use offloadkit_comgr::cache::{Entry, FORMAT};

/// The content of every output that can pass for sound.
const CONTENT: &[u8] = b"bitcode";
/// Stands in a table for the digest of [`CONTENT`], which no fuzzer would guess.
const DIGEST_MARK: &[u8; blake3::OUT_LEN] = b"<the digest of the content here>";
/// The most outputs with content that a table is tried with.
const MOST_CONTENTS: usize = 3;

/// Reads the input as an entry, as what follows an entry's first line, and as an entry's table.
pub fn read(input: &[u8]) {
    check_file(input.to_vec());
    check_file([FORMAT.as_bytes(), input].concat());
    for file in files_with_table(input) {
        check_file(file);
    }
}

/// Entries that have `table` under a right digest, so that the reader goes on to parse it.
fn files_with_table(table: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut head = Vec::from(FORMAT);
    head.extend((table.len() as u64).to_le_bytes());
    head.extend(with_marks_filled(table));
    head.extend(*blake3::hash(&head).as_bytes());
    (0..=MOST_CONTENTS).map(move |count| [head.clone(), CONTENT.repeat(count)].concat())
}

fn with_marks_filled(table: &[u8]) -> Vec<u8> {
    let digest = blake3::hash(CONTENT);
    let mut filled = table.to_vec();
    for start in memchr::memmem::find_iter(table, DIGEST_MARK) {
        filled[start..][..DIGEST_MARK.len()].copy_from_slice(digest.as_bytes());
    }
    filled
}

/// An entry that is taken has the bytes that end its file, and passes on only inputs that exist.
fn check_file(file: Vec<u8>) {
    let Some(entry) = Entry::decode(&file.clone().into()) else {
        return;
    };
    let mut contents = Vec::new();
    for output in &entry.outputs {
        match output {
            Output::New(data) => contents.extend(data.content().unwrap()),
            Output::Input(index) => assert!(!entry.fits(*index)),
        }
    }
    assert!(file.ends_with(&contents));

    let mut longer = file;
    longer.push(0);
    assert!(Entry::decode(&longer.into()).is_none());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::seeds;

    #[test]
    fn each_seed_is_a_sound_table() {
        for seed in seeds("cache_entry") {
            let entries = files_with_table(&seed).filter_map(|file| Entry::decode(&file.into()));
            assert_eq!(entries.count(), 1);
        }
    }
}
