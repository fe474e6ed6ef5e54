//! Building `liboffloadkit.so`, which `cargo test` does not do for a package whose only library is
//! a C library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::ROOT;

/// The library, built once from the same sources, and in the same profile, as the command.
pub static LIBRARY: LazyLock<PathBuf> = LazyLock::new(build);

fn build() -> PathBuf {
    let profile_folder = Path::new(env!("CARGO_BIN_EXE_offloadkit"))
        .parent()
        .unwrap();
    // A build for another processor lies one folder deeper.
    let depth = if std::env::var_os("CARGO_BUILD_TARGET").is_some() {
        2
    } else {
        1
    };
    let target_folder = profile_folder.ancestors().nth(depth).unwrap();

    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(ROOT);
    cargo.args(["build", "--lib", "--quiet", "--target-dir"]);
    cargo.arg(target_folder);
    if profile_folder.ends_with("release") {
        cargo.arg("--release");
    }
    // Cargo sets these for a test, and some build scripts run again when one changes.
    for (name, _) in std::env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    assert!(cargo.status().unwrap().success(), "{cargo:?} failed");
    profile_folder.join("liboffloadkit.so")
}
