//! Gives the library its symbol versions, generates its headers, and builds the COMGR stand-in.

#[path = "scripts/build/comgr_exports.rs"]
mod comgr_exports;
#[path = "scripts/build/enums.rs"]
mod enums;
#[path = "scripts/build/exports.rs"]
mod exports;
#[path = "scripts/build/headers.rs"]
mod headers;
#[path = "scripts/build/link.rs"]
mod link;
#[path = "scripts/build/stand_in.rs"]
mod stand_in;

use std::fs;
use std::path::{Path, PathBuf};

use syn::Item;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    let comgr_modules = comgr_exports::list()?;
    link::configure(&out, &comgr_modules)?;
    enums::generate(&out)?;
    exports::generate(&out)?;
    headers::generate(&out)?;
    let comgr_exports: Vec<_> = comgr_modules
        .iter()
        .flat_map(|module| &module.exports)
        .collect();
    stand_in::build(&out, &comgr_exports)
}

/// The Rust files of a folder, in a fixed order. The script runs again when they change.
fn sources(folder: &str) -> Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={folder}");
    let mut files = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    files.retain(|file| {
        file.extension().is_some_and(|extension| extension == "rs") && !file.ends_with("mod.rs")
    });
    files.sort();
    Ok(files)
}

/// The items of a Rust file. The script runs again when it changes.
fn items(file: &Path) -> Result<Vec<Item>> {
    println!("cargo::rerun-if-changed={}", file.display());
    Ok(syn::parse_file(&fs::read_to_string(file)?)
        .map_err(|error| format!("{}: {error}", file.display()))?
        .items)
}
