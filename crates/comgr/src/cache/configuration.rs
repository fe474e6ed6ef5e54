//! The files from which clang takes default options.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::key::Fields;
use super::options;
use super::reason::Reason;

const FILE_NAMES: [&str; 3] = [
    "clang.cfg",
    "amdgcn-amd-amdhsa.cfg",
    "amdgcn-amd-amdhsa-clang.cfg",
];

/// The files may include one another this deep.
const MOST_DEPTH: usize = 4;

/// Adds each file that the COMGR with these spellings of its path may read.
pub fn add_all(fields: &mut Fields, library_paths: [&Path; 2]) -> Result<(), Reason> {
    for folder in folders(library_paths) {
        for name in FILE_NAMES {
            let path = folder.join(name);
            add_file(fields, &path, 0).ok_or(Reason::Configuration(path))?;
        }
    }
    Ok(())
}

/// Every folder where some release of COMGR takes clang to be.
fn folders(library_paths: [&Path; 2]) -> BTreeSet<PathBuf> {
    // With no `LLVM_PATH`, COMGR 7.2 takes the root folder for it, and the newest the working one.
    let mut llvm_roots = vec![PathBuf::from("/"), PathBuf::from(".")];
    llvm_roots.extend(env::var_os("LLVM_PATH").map(PathBuf::from));

    // COMGR 7.0 goes by `ROCM_PATH`, or else by where it lies itself.
    let mut rocm_roots = Vec::new();
    rocm_roots.extend(env::var_os("ROCM_PATH").map(PathBuf::from));
    for folder in library_paths.into_iter().filter_map(Path::parent) {
        // The newest also looks beside and below its own folder.
        llvm_roots.push(folder.join("llvm"));
        llvm_roots.extend(folder.parent().map(Path::to_owned));

        // That folder is `ROOT/lib` or `ROOT/lib/ARCHITECTURE`.
        let parent = folder.parent();
        let grandparent = parent.and_then(Path::parent);
        rocm_roots.extend(parent.map(Path::to_owned));
        rocm_roots.extend(grandparent.map(Path::to_owned));
    }
    for root in rocm_roots {
        llvm_roots.push(root.join("llvm"));
        llvm_roots.push(root.join("lib/llvm"));
    }
    llvm_roots.iter().map(|root| root.join("bin")).collect()
}

/// Adds the file, if it exists, and those that it includes.
///
/// Gives `None` if one cannot be read, or has an option that may read another file.
fn add_file(fields: &mut Fields, path: &Path, depth: usize) -> Option<()> {
    let text = match fs::read_to_string(path) {
        Ok(text) if depth < MOST_DEPTH => text,
        Err(error) if is_absence(&error) => return Some(()),
        _ => return None,
    };
    fields.bytes(path.as_os_str().as_bytes());
    fields.bytes(&text);

    let mut options = Vec::new();
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    for word in lines.flat_map(str::split_whitespace) {
        if let Some(included) = word.strip_prefix('@') {
            let included = path.parent()?.join(included);
            // An included file must exist. A name with quotes or placeholders, which are not
            // understood here, would otherwise pass for a file that is absent.
            fs::metadata(&included).ok()?;
            add_file(fields, &included, depth + 1)?;
        } else if !is_rocms_own_option(word) {
            options.push(word);
        }
    }
    let names = options::possible_file_names(&options).ok()?;
    let names_a_file = names.iter().any(|name| Path::new(name).exists());
    (!names_a_file).then_some(())
}

fn is_absence(error: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory)
}

/// What ROCm's packages put in these files. None matters here, since COMGR brings its own device
/// libraries and links no host code.
fn is_rocms_own_option(option: &str) -> bool {
    option.starts_with("--rocm-path=")
        || matches!(option, "-frtlib-add-rpath" | "-Wl,--enable-new-dtags")
}
