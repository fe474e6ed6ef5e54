//! Links the library with the symbol versions that existing programs ask for, and generates its headers.

#[path = "scripts/build/exports.rs"]
mod exports;
#[path = "scripts/build/headers.rs"]
mod headers;
#[path = "scripts/build/link.rs"]
mod link;

use std::path::PathBuf;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    link::declare_versions(&out)?;
    exports::generate(&out)?;
    headers::generate(&out)
}

/// The Rust files of a folder, in a fixed order. The script runs again when they change.
fn sources(folder: &str) -> Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={folder}");
    let mut files = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "rs") && !file.ends_with("mod.rs"));
    files.sort();
    Ok(files)
}
