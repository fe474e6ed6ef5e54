//! The dynamic loader that this process runs under, and how it was set up.
//!
//! The system's own loader might not find, or not be able to load, the libraries of this process.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::environment::is_privileged;
use crate::loaded_library::find_map_loaded;

const PATH_OPTION: &str = "--library-path";
const PATH_VARIABLE: &[u8] = b"LD_LIBRARY_PATH=";
/// The loader's other options each have a value.
const SWITCH: &str = "--inhibit-cache";

/// The loader's file.
pub fn path() -> io::Result<PathBuf> {
    let Some(address) = address_if_implicit() else {
        return env::current_exe();
    };
    let found =
        find_map_loaded(|library| library.contains(address).then(|| library.path().to_owned()));
    Ok(found.ok_or(io::ErrorKind::NotFound)?)
}

/// A command for this program, with no arguments yet.
///
/// If it was started as `ld.so --library-path FOLDERS PROGRAM`, then so is the command.
pub fn own_command() -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args(own_words());
    Ok(command)
}

/// The folders of `--library-path` or `LD_LIBRARY_PATH`, as they were when the process started.
pub fn library_path() -> Vec<PathBuf> {
    let words = own_words();
    let mut from_option = words.iter().skip_while(|word| *word != PATH_OPTION);
    let list = from_option.nth(1).cloned().or_else(first_path_variable);
    let program = env::current_exe().unwrap_or_default();
    folders_in(&list.unwrap_or_default(), &program)
}

/// The folders of a search path that belongs to the file `owner`.
pub(crate) fn folders_in(list: &OsStr, owner: &Path) -> Vec<PathBuf> {
    if list.is_empty() {
        return Vec::new();
    }
    let origin = owner.parent().unwrap_or(owner);
    let expand = |folder: PathBuf| {
        let spellings = ["$ORIGIN", "${ORIGIN}"].iter();
        let mut rests = spellings.filter_map(|spelling| folder.strip_prefix(spelling).ok());
        let expanded = rests.next().map(|rest| origin.join(rest));
        expanded.unwrap_or(folder)
    };
    env::split_paths(list).map(expand).collect()
}

/// Where the kernel has put the loader. It has not if the loader was itself the command.
fn address_if_implicit() -> Option<usize> {
    // SAFETY: the call has no preconditions.
    let address = unsafe { libc::getauxval(libc::AT_BASE) };
    (address != 0).then_some(address as usize)
}

/// If the loader was the command, its options and the program's name.
fn own_words() -> Vec<OsString> {
    if address_if_implicit().is_some() {
        return Vec::new();
    }
    let mut rest = texts_in("/proc/self/cmdline").into_iter().skip(1);
    let mut words = Vec::new();
    while let Some(word) = rest.next() {
        let is_program = !word.as_bytes().starts_with(b"--");
        let has_value = !is_program && word != SWITCH;
        words.push(word);
        if is_program {
            break;
        }
        words.extend(rest.by_ref().take(has_value.into()));
    }
    words
}

/// The loader read it once, and the program may have changed it since for its own children.
fn first_path_variable() -> Option<OsString> {
    if is_privileged() {
        return None;
    }
    let settings = texts_in("/proc/self/environ");
    // A program that shows a title in `ps` has written over them all.
    if !settings.iter().any(|text| text.as_bytes().contains(&b'=')) {
        return env::var_os("LD_LIBRARY_PATH");
    }
    let mut values = settings
        .iter()
        .filter_map(|setting| setting.as_bytes().strip_prefix(PATH_VARIABLE));
    values
        .next_back()
        .map(|value| OsStr::from_bytes(value).into())
}

fn texts_in(file: &str) -> Vec<OsString> {
    let content = fs::read(file).unwrap_or_default();
    let texts = content.split(|&byte| byte == 0);
    texts.map(|text| OsStr::from_bytes(text).into()).collect()
}
