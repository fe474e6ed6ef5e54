//! Several renames that all happen, or none.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

/// What has been done so far. Dropping it undoes that, unless it has been [kept](Self::keep).
#[derive(Default)]
pub struct Moves {
    done: Vec<Done>,
}

enum Done {
    Renamed { from: PathBuf, to: PathBuf },
    MadeFolder(PathBuf),
}

impl Moves {
    /// `to` must be free.
    pub fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)?;
        self.note_rename(from, to);
        Ok(())
    }

    /// Puts `new` in the place of `path`, which is never without a file. The old one goes to `new`'s
    /// place, or else to `spare`.
    pub fn replace(&mut self, path: &Path, new: &Path, spare: &Path) -> io::Result<()> {
        match renameat_with(CWD, new, CWD, path, RenameFlags::EXCHANGE) {
            Ok(()) => self.note_rename(path, new),
            // NFS, for one, cannot exchange.
            Err(Errno::INVAL | Errno::NOSYS) => {
                fs::hard_link(path, spare).or_else(|_| fs::copy(path, spare).map(drop))?;
                fs::rename(new, path)?;
                self.note_rename(path, spare);
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Makes `folder`, and any above it that are missing.
    pub fn create_folders(&mut self, folder: &Path) -> io::Result<()> {
        let missing: Vec<&Path> = folder
            .ancestors()
            .take_while(|path| !path.is_dir())
            .collect();
        for path in missing.into_iter().rev() {
            fs::create_dir(path)?;
            self.done.push(Done::MadeFolder(path.into()));
        }
        Ok(())
    }

    /// Lets it all stand.
    pub fn keep(mut self) {
        self.done.clear();
    }

    fn note_rename(&mut self, from: &Path, to: &Path) {
        self.done.push(Done::Renamed {
            from: from.into(),
            to: to.into(),
        });
    }
}

impl Drop for Moves {
    fn drop(&mut self) {
        for done in self.done.iter().rev() {
            // Each has just worked the other way, and an error is on its way already.
            let _ = match done {
                Done::Renamed { from, to } => fs::rename(to, from),
                Done::MadeFolder(path) => fs::remove_dir(path),
            };
        }
    }
}
