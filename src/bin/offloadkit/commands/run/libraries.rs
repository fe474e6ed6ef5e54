//! Finds the libraries that were built or installed with this command.

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};

use glob::{Pattern, glob};

use crate::terminal::printable_path;

/// `scripts/build/auditor.rs` gives it this name. It expects the others beside it.
const AUDITOR: &str = "liboffloadkit_auditor.so";
const OTHERS: [&str; 5] = [
    "liboffloadkit.so",
    "libhiprtc.so.6",
    "libhiprtc.so.7",
    "libamd_comgr.so.3",
    "libLLVMOffload.so.23.1",
];

/// Where each way of installing puts them, from the command's folder.
const FOLDERS: [&str; 6] = [
    // cargo build
    "stand-in",
    // CMake
    "../lib*/offloadkit/stand-in",
    "../lib/*/offloadkit/stand-in",
    // pip, also with `--target`
    "../lib*/python*/*-packages/offloadkit",
    "../lib*/pypy*/*-packages/offloadkit",
    "../offloadkit",
];

/// The loader silently passes over an auditor with a longer path.
const LONGEST_AUDITOR_PATH: usize = 254;

/// The absolute path of the auditor.
pub fn auditor() -> Result<PathBuf, Box<dyn Error>> {
    let command = env::current_exe()?;
    let folder = find_folder(&command).ok_or_else(|| advice(&command))?;
    let auditor = folder.canonicalize()?.join(AUDITOR);

    let spelling = auditor.as_os_str().as_encoded_bytes();
    if spelling.len() > LONGEST_AUDITOR_PATH || spelling.contains(&b':') {
        let path = printable_path(&auditor);
        let rule = format!("no ':', and at most {LONGEST_AUDITOR_PATH} bytes");
        return Err(format!(
            "{path}: install elsewhere, since the loader needs a path with {rule}"
        )
        .into());
    }
    Ok(auditor)
}

fn find_folder(command: &Path) -> Option<PathBuf> {
    let start = Pattern::escape(command.parent()?.to_str()?);
    let searches = FOLDERS
        .iter()
        .flat_map(|folder| glob(&format!("{start}/{folder}")));
    searches.flatten().flatten().find(|folder| {
        let mut names = OTHERS.into_iter().chain([AUDITOR]);
        names.all(|name| folder.join(name).is_file())
    })
}

fn advice(command: &Path) -> String {
    format!(
        "{} has no libraries beside it, and `run` needs them. `cargo install` copies only the command. \
         In a checkout, use `pip install .`, install with CMake, \
         or `cargo build --release` and run target/release/offloadkit",
        printable_path(command)
    )
}
