//! Outputs that appear whole, all of them, or not at all.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, Result};

/// Every temporary file and new folder of this process that is not yet committed.
static UNFINISHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Each file is written beside its destination, and renamed on [`Self::commit`]. Dropping this removes them.
#[derive(Default)]
pub struct Outputs {
    /// Temporary path and destination.
    staged: Mutex<Vec<(PathBuf, PathBuf)>>,
    /// Pipes and devices cannot be staged, so they get their bytes when all else has worked.
    streams: Mutex<Vec<(PathBuf, Vec<Bytes>)>>,
    folders: Vec<PathBuf>,
}

impl Outputs {
    pub fn create_folder(&mut self, folder: &Path) -> Result<()> {
        let missing: Vec<&Path> = folder
            .ancestors()
            .take_while(|path| !path.as_os_str().is_empty() && !path.is_dir())
            .collect();
        let mut unfinished = UNFINISHED.lock();
        for path in missing.into_iter().rev() {
            // Only what was really made here is ever removed again.
            match fs::create_dir(path) {
                Ok(()) => {
                    unfinished.insert(path.into());
                    self.folders.insert(0, path.into());
                }
                Err(_) if path.is_dir() => {}
                Err(error) => return Err(failure(error, path)),
            }
        }
        Ok(())
    }

    /// For a path that the user chose: `-` is standard output, and a link is followed.
    pub fn write(&self, path: &Path, pieces: Vec<Bytes>) -> Result<()> {
        if is_stream(path) {
            self.streams.lock().push((path.into(), pieces));
            return Ok(());
        }
        self.stage(&behind_links(path), &pieces).map(drop)
    }

    /// Writes a regular file that will replace whatever is at `path`, even a link.
    pub fn stage(&self, path: &Path, pieces: &[Bytes]) -> Result<File> {
        let stage = || {
            if path.symlink_metadata().is_ok_and(|status| status.is_dir()) {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            let mut unfinished = UNFINISHED.lock();
            let mut builder = tempfile::Builder::new();
            builder
                .prefix(".offloadkit-")
                .permissions(Permissions::from_mode(0o666));
            let (file, temporary) = builder.tempfile_in(folder_of(path))?.keep()?;
            unfinished.insert(temporary.clone());
            drop(unfinished);
            self.staged.lock().push((temporary, path.into()));
            write_pieces(&file, pieces)?;
            Ok(file)
        };
        stage().map_err(|error| failure(error, path))
    }

    pub fn commit(mut self) -> Result<()> {
        for (path, pieces) in self.streams.get_mut().iter() {
            let written = if path == Path::new("-") {
                write_pieces(io::stdout().lock(), pieces)
            } else {
                File::options()
                    .append(true)
                    .open(path)
                    .and_then(|stream| write_pieces(stream, pieces))
            };
            written.map_err(|error| failure(error, path))?;
        }
        // Holding this keeps an interrupt from falling between two renames.
        let mut unfinished = UNFINISHED.lock();
        for (temporary, path) in self.staged.get_mut().iter() {
            fs::rename(temporary, path).map_err(|error| failure(error, path))?;
            unfinished.remove(temporary);
        }
        for folder in self.folders.drain(..) {
            unfinished.remove(&folder);
        }
        Ok(())
    }
}

impl Drop for Outputs {
    fn drop(&mut self) {
        let mut unfinished = UNFINISHED.lock();
        let own = self
            .staged
            .get_mut()
            .iter()
            .map(|(temporary, _)| temporary)
            .chain(&self.folders);
        own.filter(|path| unfinished.remove(*path))
            .for_each(|path| remove(path));
    }
}

/// Removes all unfinished outputs and lets no more be made, for a process that is about to die of a signal.
pub fn abandon_all() {
    let unfinished = UNFINISHED.lock();
    // Files first, and then the folders from the inside out.
    unfinished
        .iter()
        .for_each(|path| drop(fs::remove_file(path)));
    unfinished.iter().rev().for_each(|path| remove(path));
    std::mem::forget(unfinished);
}

pub fn is_stream(path: &Path) -> bool {
    ["-", "/dev/stdout", "/dev/stderr"]
        .iter()
        .any(|name| path == Path::new(name))
        || ["/dev/fd", "/proc/self/fd"]
            .iter()
            .any(|folder| path.starts_with(folder))
        || path
            .metadata()
            .is_ok_and(|status| !status.is_file() && !status.is_dir())
}

pub fn behind_links(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
}

fn write_pieces(to: impl Write, pieces: &[Bytes]) -> io::Result<()> {
    let mut to = BufWriter::with_capacity(64 << 10, to);
    pieces.iter().try_for_each(|piece| to.write_all(piece))?;
    to.flush()
}

pub fn failure(error: io::Error, path: &Path) -> Error {
    // `tempfile` adds the temporary name to its errors, which would only confuse.
    let cause = if error.raw_os_error().is_some() {
        error.to_string()
    } else {
        error.kind().to_string()
    };
    Error::new(
        offloadkit_core::ErrorKind::Io,
        format_args!("cannot write: {cause}"),
    )
    .in_file(path)
}
