//! What was written against release 0.1, or by it, still works.
//!
//! The release comes from the repository's history and is built here, so nothing of it is a copy
//! that could be brought up to date by mistake.

mod clients;
mod reports;

use std::fs;
use std::sync::LazyLock;

use crate::support::{BUILD_TIME_LIMIT, ROOT, Scratch};

const COMMIT: &str = "1ad5322";

static CHECKOUT: LazyLock<String> = LazyLock::new(unpack_and_build);

/// A file of the release's checkout, in which `cargo build` has been run.
fn in_release(path: &str) -> String {
    format!("{}/{path}", *CHECKOUT)
}

fn unpack_and_build() -> String {
    let scratch = Scratch::new();
    let archive = scratch.absolute("release.tar");
    scratch
        .step("git")
        .args(&["-C", ROOT, "archive", "--output", &archive, COMMIT])
        .succeeds();

    let checkout = format!("{}/release-{COMMIT}", env!("CARGO_TARGET_TMPDIR"));
    fs::create_dir_all(&checkout).unwrap();
    scratch
        .step("tar")
        .args(&["--extract", "--file", &archive, "--directory", &checkout])
        .succeeds();

    scratch
        .step(env!("CARGO"))
        .words("build --locked --quiet")
        .arg(format!("--manifest-path={checkout}/Cargo.toml"))
        .arg(format!("--target-dir={checkout}/target"))
        .within(BUILD_TIME_LIMIT)
        .succeeds();
    checkout
}
