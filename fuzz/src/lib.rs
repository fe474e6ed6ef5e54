//! Fuzz targets. Each takes any bytes, and panics only where the product is wrong. `fuzz/run` drives them.

mod code_objects;
mod containers;
mod names;

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 7] = [
    ("walker", containers::walk),
    ("prune", containers::prune),
    ("ids", names::entry_ids),
    ("demangle", names::demangle),
    ("metadata", code_objects::notes),
    ("code_object", code_objects::code_object),
    ("calls", calls),
];

fn calls(input: &[u8]) {
    unsafe extern "C" {
        fn make_calls(script: *const u8, size: usize);
    }
    // SAFETY: the pointer and length are those of a slice.
    unsafe { make_calls(input.as_ptr(), input.len()) }
}

#[test]
fn inputs_that_once_failed_pass() {
    let folders = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/regressions")).unwrap();
    let mut count = 0;
    for folder in folders.map(Result::unwrap) {
        let (_, target) = TARGETS
            .iter()
            .find(|(name, _)| folder.file_name() == *name)
            .unwrap();
        for file in std::fs::read_dir(folder.path())
            .unwrap()
            .map(|file| file.unwrap().path())
        {
            println!("{}", file.display());
            target(&std::fs::read(file).unwrap());
            count += 1;
        }
    }
    assert!(count > 0);
}
