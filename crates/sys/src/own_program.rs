//! Starting this program again, under the loader that it was started with.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::{env, fs, io};

/// A command for this program, with no arguments yet.
///
/// If it was started as `ld.so --library-path FOLDERS PROGRAM`, then so is the command. The system's
/// own loader might not find, or not be able to load, the same libraries.
pub fn command() -> io::Result<Command> {
    let line = fs::read("/proc/self/cmdline")?;
    let words = line
        .strip_suffix(b"\0")
        .unwrap_or(&line)
        .split(|&byte| byte == 0);
    let words: Vec<OsString> = words.map(|word| OsStr::from_bytes(word).into()).collect();
    // The loader takes its own words out of the program's arguments.
    let loader_word_count = words.len().saturating_sub(env::args_os().len());

    let mut command = Command::new(env::current_exe()?);
    command.args(words.iter().skip(1).take(loader_word_count));
    Ok(command)
}
