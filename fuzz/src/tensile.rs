//! The target for Tensile's indexes: what `check` and `prune` make of the files that one names.

use offloadkit_core::code_object::metadata::Document;
use offloadkit_core::storage::Bytes;
use offloadkit_core::target::TargetId;
use offloadkit_tools::Unwatched;
use offloadkit_tools::check::{Question, check};
use offloadkit_tools::prune::Destination;

use crate::wheel;

const CODE: &[u8] = include_bytes!("../../capi-tests/fixtures/gfx1100.co");
/// The GPU that the index and [`CODE`] are for.
const GPU: &str = "gfx1100";
const OTHER_GPU: &str = "gfx90a";
const INDEX_NAME: &str = "TensileLibrary_lazy_gfx1100.dat";
/// The files of one stem of each kind. The seeds name these stems.
const FILES: [(&str, &[u8]); 4] = [
    ("TensileLibrary_SS_gfx1100.dat", b"data"),
    ("TensileLibrary_SS_gfx1100.co", CODE),
    ("TensileLibrary_HH_fallback.dat", b"data"),
    ("TensileLibrary_HH_fallback_gfx1100.hsaco", CODE),
];

/// Takes the input for the index of a folder that is otherwise sound.
pub fn index(input: &[u8]) {
    let folder = folder_with(input);
    let runs = runs(&folder);
    if Document::from_messagepack(input).is_err() {
        assert!(!runs, "a damaged index was taken for a sound one");
        return;
    }

    let prune = |gpu| wheel::prune(&folder, gpu, &Destination::Nowhere).unwrap();
    assert!(prune(GPU).changes.is_empty());
    // Whatever the index says, all the code goes, and the data that other GPUs share stays.
    let changes = prune(OTHER_GPU).changes;
    for (name, content) in FILES {
        let goes = changes.iter().any(|change| change.path == name);
        assert_eq!(goes, content == CODE || name.contains(GPU), "{name}");
    }
}

/// It is a wheel, so that it can lie in memory.
fn folder_with(index: &[u8]) -> Bytes {
    let mut files = vec![(INDEX_NAME, index)];
    files.extend(FILES);
    wheel::stored(files).unwrap()
}

fn runs(folder: &Bytes) -> bool {
    let question = Question::about(&[TargetId::new(GPU)]);
    let report = check(&[wheel::as_input(folder)], &question, &Unwatched).unwrap();
    wheel::check_problems(&report.problems);
    report.runs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::seeds;

    #[test]
    fn one_seed_names_the_files_that_are_there_and_the_other_names_more() {
        let seeds = seeds("tensile");
        let verdicts: Vec<bool> = seeds.iter().map(|seed| runs(&folder_with(seed))).collect();
        assert_eq!(verdicts, [true, false]);
    }
}
