//! A folder in which a result is put together, and which is gone again unless that works.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::{NAMING, TEMPORARY_PREFIX};

const OWNER_ONLY: u32 = 0o700;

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
        let _ = fs::remove_dir_all(&self.path);
        live.retain(|path| *path != self.path);
    }
}

/// Removes every staging folder and lets no other be made, for a process about to die.
pub(super) fn remove_all() {
    let live = LIVE.lock();
    for path in live.iter() {
        // Other threads are still adding files, which they cannot do once the path has changed.
        let doomed = path.with_extension("interrupted");
        let _ = fs::rename(path, &doomed);
        let _ = fs::remove_dir_all(doomed);
    }
    std::mem::forget(live);
}
