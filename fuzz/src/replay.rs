//! Runs the targets on fixed inputs, without libFuzzer or a sanitizer.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;
use std::{env, fs};

use crate::{Target, calls};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn inputs_that_once_failed_pass() {
    let mut count = 0;
    for folder in children(&Path::new(PACKAGE).join("regressions")) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let target = ready_target(name);
        for file in children(&folder) {
            // This is shown on a failure, and its last line names the input at fault.
            println!("{}", file.display());
            target(&fs::read(file).unwrap());
            count += 1;
        }
    }
    assert!(count > 0);
}

#[test]
fn every_call_survives_null_handles_and_zeros() {
    let target = ready_target("calls");
    // A script's first byte chooses a call, and the arguments that it lacks are read as zeros.
    for call in 0..=u8::MAX {
        target(&[call]);
    }
}

#[test]
fn made_up_seeds_pass_with_a_byte_inverted() {
    /// In a longer seed, just so many bytes at each end are tried. A zip file has its tables there.
    const REACH: usize = 200;
    for name in ["aks2", "cache_entry", "embedded", "tar", "tensile", "wheel"] {
        let target = ready_target(name);
        for (number, seed) in seeds(name).into_iter().enumerate() {
            target(&seed);
            let is_near_an_end = |position: &usize| *position.min(&(seed.len() - position)) < REACH;
            for position in (0..seed.len()).filter(is_near_an_end) {
                println!("{name}, seed {number}, byte {position}");
                let mut input = seed.clone();
                input[position] ^= u8::MAX;
                target(&input);
            }
        }
    }
}

/// What `seeds.py` makes for the target of this name, in the order of the files' names.
pub fn seeds(name: &str) -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let mut python = Command::new("python3");
    python.arg(Path::new(PACKAGE).join("seeds.py")).arg(name);
    python.current_dir(&folder);
    assert!(python.status().unwrap().success(), "{python:?} failed");

    let files = children(folder.path());
    assert!(!files.is_empty());
    files.iter().map(|file| fs::read(file).unwrap()).collect()
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The target of this name, with what it loads built.
fn ready_target(name: &str) -> Target {
    static LIBRARY: Once = Once::new();
    if name == "calls" {
        LIBRARY.call_once(build_library);
    }
    crate::target(name).unwrap_or_else(|| panic!("no target is named {name}"))
}

/// Builds `liboffloadkit.so` in the same folder and profile as this test.
fn build_library() {
    let profile_folder = calls::profile_folder();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(Path::new(PACKAGE).join(".."));
    cargo.args(["build", "--lib", "--quiet", "--target-dir"]);
    cargo.arg(profile_folder.parent().unwrap());
    if profile_folder.ends_with("release") {
        cargo.arg("--release");
    }
    // Cargo sets these for a test, and some build scripts run again when one changes.
    for (name, _) in env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    assert!(cargo.status().unwrap().success(), "{cargo:?} failed");
}
