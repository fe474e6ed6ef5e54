//! The command that starts a worker: this process's own loader, with `liboffloadkit.so` as its program.
//!
//! So a worker needs no file of its own, and finds the libraries that this process would have found.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use offloadkit_sys::fork::SetOnce;
use offloadkit_sys::loaded_library::{filter_map_loaded, find_map_loaded};
use offloadkit_sys::loader;

use super::Setting;
use crate::cache::preloads;
use crate::vendor::is_offloadkit;

/// The loader ends an item of either list at each of these.
const SEPARATORS: &[u8] = b": ";

const LOG_VARIABLE: &str = "AMD_COMGR_REDIRECT_LOGS";

static OWN_LIBRARY: SetOnce<PathBuf> = SetOnce::new();

/// Notes the file that this code was loaded from. Its path may be relative, so this must come at once.
pub fn use_this_library() {
    let found = find_map_loaded(|library| {
        library
            .contains(own_address())
            .then(|| path::absolute(library.path()))
    });
    if let Some(Ok(path)) = found {
        OWN_LIBRARY.get_or_init(|| path);
    }
}

fn own_address() -> usize {
    (&raw const OWN_LIBRARY).addr()
}

pub fn command(setting: &Setting) -> io::Result<Command> {
    let library = OWN_LIBRARY.get().ok_or(io::ErrorKind::Unsupported)?;
    let loader = loader::path()?;
    let mut command = Command::new(&loader);
    command.arg(library);
    command
        .env_clear()
        .envs(setting.environment.iter().cloned());
    // The auditor of `offloadkit run` would answer with our stand-ins again.
    command.env_remove("LD_AUDIT");
    command.env("LD_LIBRARY_PATH", list_of(library_path(setting)));
    command.env("LD_PRELOAD", list_of(libraries_to_preload(&loader)));
    // LLVM flushes its own stream only at exit. A file that COMGR opens is closed after each action.
    let logs_to_stdout = (LOG_VARIABLE.into(), "stdout".into());
    if setting.environment.contains(&logs_to_stdout) {
        command.env(LOG_VARIABLE, "/proc/self/fd/1");
    }
    Ok(command)
}

/// A run path of the old kind that leads to COMGR would have served for what COMGR needs, too.
fn library_path(setting: &Setting) -> Vec<PathBuf> {
    let home = setting.candidates.first().and_then(|file| file.parent());
    let home = home.and_then(|folder| fs::canonicalize(folder).ok());
    let is_home = |folder: &PathBuf| home.is_some() && fs::canonicalize(folder).ok() == home;
    let mut run_paths = filter_map_loaded(|library| Some(library.rpath())).into_iter();
    let inherited = run_paths.find(|folders| folders.iter().any(is_home));
    [inherited.unwrap_or_default(), loader::library_path()].concat()
}

/// Those of this process. Then come the C library and the like, which must be the ones that suit this
/// loader, and which only the program's own run path may lead to.
fn libraries_to_preload(loader: &Path) -> Vec<PathBuf> {
    let preloads = preloads::all().iter().map(|preload| preload.path.clone());
    let mut libraries: Vec<PathBuf> = preloads.filter(|path| !is_offloadkit(path)).collect();

    let needed: Option<Vec<OsString>> = find_map_loaded(|library| {
        let names = || library.needed().into_iter().map(Into::into).collect();
        library.contains(own_address()).then(names)
    });
    for name in needed.unwrap_or_default() {
        libraries.extend(find_map_loaded(|library| {
            (library.soname() == Some(&name)).then(|| library.path().to_owned())
        }));
    }
    let is_listable = |path: &Path| {
        let mut bytes = path.as_os_str().as_bytes().iter();
        !bytes.any(|byte| SEPARATORS.contains(byte))
    };
    libraries.retain(|path| path.file_name() != loader.file_name() && is_listable(path));
    libraries
}

fn list_of(paths: Vec<PathBuf>) -> OsString {
    let items: Vec<OsString> = paths.into_iter().map(Into::into).collect();
    items.join(":".as_ref())
}
