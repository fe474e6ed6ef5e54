//! A folder in which a result is put together, and which is gone again unless that works.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::{NAMING, TEMPORARY_PREFIX};

const OWNER_ONLY: u32 = 0o700;
/// How many letters and digits `tempfile` puts after the prefix.
const RANDOM_LENGTH: usize = 6;
const DOOMED_ENDING: &str = ".interrupted";

/// The staging folders of this process, for an interrupt to remove.
static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A hidden folder that only its owner can enter. Dropping it removes it, with all that it holds.
pub struct Staging {
    path: PathBuf,
}

impl Staging {
    /// Makes one in `parent`.
    pub fn new(parent: &Path) -> io::Result<Self> {
        let mut live = LIVE.lock();
        let mut builder = tempfile::Builder::new();
        let path = builder.prefix(TEMPORARY_PREFIX).tempdir_in(parent)?.keep();
        fs::set_permissions(&path, Permissions::from_mode(OWNER_ONLY))?;
        live.push(path.clone());
        Ok(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs `commit`, which moves the result to its place. An interrupt waits for that.
    pub fn commit<T>(self, commit: impl FnOnce(&Path) -> T) -> T {
        let _naming = NAMING.lock();
        let outcome = commit(&self.path);
        drop(self);
        outcome
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let mut live = LIVE.lock();
        remove_tree(&self.path);
        live.retain(|path| *path != self.path);
    }
}

/// Removes every staging folder and lets no other be made, for a process about to die.
pub(super) fn remove_all() {
    let live = LIVE.lock();
    for path in live.iter() {
        // Other threads are still adding files, which they cannot do once the path has changed.
        let doomed = PathBuf::from(OsString::from_iter([
            path.as_os_str(),
            DOOMED_ENDING.as_ref(),
        ]));
        let _ = fs::rename(path, &doomed);
        remove_tree(&doomed);
    }
    std::mem::forget(live);
}

/// Also removes folders that have been given a read-only mode.
fn remove_tree(top: &Path) {
    if fs::remove_dir_all(top).is_ok() {
        return;
    }
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(OWNER_ONLY));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let is_folder = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
        pending.extend(entries.filter(is_folder).map(|entry| entry.path()));
    }
    let _ = fs::remove_dir_all(top);
}

/// Whether a file or folder of this name was left by a job that was killed.
///
/// A word such as `.offloadkit-backup` is the user's: 199 in 200 of ours have a capital or a digit.
pub fn is_leftover(name: &str) -> bool {
    let Some(rest) = name.strip_prefix(TEMPORARY_PREFIX) else {
        return false;
    };
    let random = rest.strip_suffix(DOOMED_ENDING).unwrap_or(rest).as_bytes();
    random.len() == RANDOM_LENGTH
        && random.iter().all(u8::is_ascii_alphanumeric)
        && !random.iter().all(u8::is_ascii_lowercase)
}
