//! The libraries that were preloaded into this process, and so may take the place of the compiler's.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use memchr::memmem;
use offloadkit_sys::fork::SetOnce;
use offloadkit_sys::loaded_library::{LoadedLibrary, find_map_loaded};

const C_LIBRARY: &str = "libc.so.6";
/// Parts of the names of LLVM's, clang's and lld's symbols.
const COMPILER_SYMBOLS: [&str; 4] = ["4llvm", "5clang", "3lld", "\0LLVM"];

/// A library that the loader was told to load first.
pub struct Preload {
    /// With its links resolved.
    pub path: PathBuf,
    pub build_id: Option<Vec<u8>>,
    /// Whether it may define some of the compiler's functions.
    pub touches_llvm: bool,
}

/// They are loaded before the program starts, and never unloaded.
pub fn all() -> &'static [Preload] {
    static ALL: SetOnce<Vec<Preload>> = SetOnce::new();
    ALL.get_or_init(find)
}

/// The loader's list has the program, the preloads, and then what the program needs, which ends with
/// the C library. Unlike `LD_PRELOAD`, that also shows the loader's own option and its file in /etc.
fn find() -> Vec<Preload> {
    let variable = env::var_os("LD_PRELOAD").unwrap_or_default();
    let mut needed_by_program = None;
    let mut preloads = Vec::new();
    find_map_loaded(|library| {
        let Some(needed) = &needed_by_program else {
            let names = library.needed().into_iter().map(OsStr::to_owned);
            needed_by_program = Some(Vec::<OsString>::from_iter(names));
            return None;
        };
        let soname = library.soname().unwrap_or_default();
        // One with no soname is asked for by its file's name, or by its path.
        let file_name = library.path().file_name();
        let is_needed = needed
            .iter()
            .any(|name| name == soname || Path::new(name).file_name() == file_name);
        if !is_needed || names(&variable, library.path()) {
            preloads.extend(describe(&library));
        }
        (soname == C_LIBRARY).then_some(())
    });
    preloads
}

fn names(variable: &OsStr, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    memmem::find(variable.as_encoded_bytes(), name.as_encoded_bytes()).is_some()
}

/// Gives `None` for what the kernel maps into each process, which has no file.
fn describe(library: &LoadedLibrary<'_>) -> Option<Preload> {
    let has_symbol = |part: &&str| memmem::find(library.symbol_names(), part.as_bytes()).is_some();
    Some(Preload {
        path: fs::canonicalize(library.path()).ok()?,
        build_id: library.build_id().map(Vec::from),
        touches_llvm: COMPILER_SYMBOLS.iter().any(has_symbol),
    })
}
