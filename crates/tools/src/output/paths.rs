//! Where an output's path leads.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;

/// How many links Linux follows in one path.
const MOST_LINKS: u32 = 40;

/// Whether `path` is a pipe, a device, or a name for something that the process has open.
pub fn is_stream(path: &Path) -> bool {
    const OPEN_FILES: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    if OPEN_FILES.iter().any(|prefix| path.starts_with(prefix)) {
        return true;
    }
    let status = path.metadata();
    status.is_ok_and(|status| !status.is_file() && !status.is_dir())
}

/// The absolute path, free of links, of the file that writing to `path` would reach.
///
/// That file and its folders need not exist, so a dangling link is followed too.
pub fn behind_links(path: &Path) -> io::Result<PathBuf> {
    // This also respects the system's refusal to follow a stranger's link in a shared folder.
    unless_missing(path.metadata())?;
    if path.as_os_str().as_bytes().ends_with(b"/") {
        return Err(Errno::ISDIR.into());
    }
    let mut reached = PathBuf::new();
    let mut links_left = MOST_LINKS;
    follow(&std::path::absolute(path)?, &mut reached, &mut links_left)?;
    Ok(reached)
}

/// Moves `reached` along `path`.
fn follow(path: &Path, reached: &mut PathBuf, links_left: &mut u32) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(reached.pop()),
            _ => reached.push(component),
        }
        if let Ok(target) = fs::read_link(&reached) {
            *links_left = links_left.checked_sub(1).ok_or(Errno::LOOP)?;
            reached.pop();
            follow(&target, reached, links_left)?;
        }
    }
    Ok(())
}

/// The folder that holds `path`, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    }
}

/// The innermost folder above `path` that exists already.
pub fn existing_folder_of(path: &Path) -> &Path {
    let mut folder = folder_of(path);
    while !folder.is_dir() && folder != folder_of(folder) {
        folder = folder_of(folder);
    }
    folder
}

/// Turns the error for a file that does not exist into `None`.
pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
