//! The build script. It reads the exports from the sources, and from them makes what cargo cannot:
//! the library's symbol versions, the repetitive parts of the C API, the headers and their twin
//! for Python, the thin stand-ins and the auditor. Each step is a module in `scripts/build`.

#[path = "scripts/build/auditor.rs"]
mod auditor;
#[path = "scripts/build/comgr_exports.rs"]
mod comgr_exports;
#[path = "scripts/build/enums.rs"]
mod enums;
#[path = "scripts/build/exports.rs"]
mod exports;
#[path = "scripts/build/headers.rs"]
mod headers;
#[path = "scripts/build/hiprtc.rs"]
mod hiprtc;
#[path = "scripts/build/liboffload_23.rs"]
mod liboffload_23;
#[path = "scripts/build/link.rs"]
mod link;
#[path = "scripts/build/python.rs"]
mod python;
#[path = "scripts/build/stand_in.rs"]
mod stand_in;

use std::path::{Path, PathBuf};
use std::{env, fs};

use syn::Item;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let comgr_modules = comgr_exports::list()?;
    link::configure(&out, &comgr_modules)?;
    enums::generate(&out)?;

    // The order matters: the headers declare the generated exports, and each stand-in includes one.
    exports::generate(&out)?;
    headers::generate(&out)?;
    python::generate(&out)?;
    stand_in::build(&out, &comgr_modules)?;
    hiprtc::build(&out)?;
    liboffload_23::build(&out)?;
    auditor::build(&out)?;
    stand_in::publish(&out)
}

/// The Rust files of a folder other than `mod.rs`, in order of their names.
fn sources(folder: &str) -> Result<Vec<PathBuf>> {
    rerun_if_changed(Path::new(folder));
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let is_rust = path.extension().is_some_and(|extension| extension == "rs");
        if is_rust && !path.ends_with("mod.rs") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// The top-level items of a Rust file.
fn items(file: &Path) -> Result<Vec<Item>> {
    // Only generated files have absolute paths. Watching one would run this script at every build.
    if file.is_relative() {
        rerun_if_changed(file);
    }
    let text = fs::read_to_string(file).map_err(|error| format!("{}: {error}", file.display()))?;
    let parsed = syn::parse_file(&text).map_err(|error| format!("{}: {error}", file.display()))?;
    Ok(parsed.items)
}

fn rerun_if_changed(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
