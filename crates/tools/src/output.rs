//! Outputs that appear whole, all of them, or not at all.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, ErrorKind, Result};
use parking_lot::Mutex;

/// What a new file gets, less the umask.
const NEW_FILE_MODE: u32 = 0o666;
/// Joins the small pieces of an output into fewer writes.
const BUFFER_SIZE: usize = 64 << 10;

/// Every temporary file and new folder of this process that is not yet committed.
static UNFINISHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Where a job's caller wants some bytes.
pub enum Output {
    /// A file, a pipe or a device. A link is followed.
    Path(PathBuf),
    /// Something that is open already.
    Writer {
        /// What errors call it.
        name: PathBuf,
        /// What takes the bytes.
        writer: Box<dyn Write + Send + Sync>,
    },
}

impl Output {
    /// What errors call it.
    pub(crate) fn name(&self) -> &Path {
        match self {
            Self::Path(name) | Self::Writer { name, .. } => name,
        }
    }

    /// The regular file that it is or will be, behind any links. `None` if it is a stream.
    pub(crate) fn regular_file(&self) -> Option<PathBuf> {
        match self {
            Self::Path(path) if !is_stream(path) => Some(behind_links(path)),
            _ => None,
        }
    }

    fn write_as_stream(&mut self, pieces: &[Bytes]) -> io::Result<()> {
        match self {
            Self::Path(path) => write_pieces(File::options().append(true).open(path)?, pieces),
            Self::Writer { writer, .. } => write_pieces(writer, pieces),
        }
    }
}

/// The outputs of one job.
///
/// Each file is written beside its destination, and renamed by [`Self::commit`]. If this is dropped
/// first, they are removed.
#[derive(Default)]
pub(crate) struct Outputs {
    files: Mutex<Vec<StagedFile>>,
    /// Pipes and devices cannot be staged, so they get their bytes when all else has worked.
    streams: Vec<PendingStream>,
    /// The folders that were made for the files, outermost first.
    folders: Vec<PathBuf>,
}

struct StagedFile {
    temporary: PathBuf,
    destination: PathBuf,
}

struct PendingStream {
    output: Output,
    pieces: Vec<Bytes>,
}

impl Outputs {
    /// Makes `folder`, and any above it that are missing.
    pub fn create_folder(&mut self, folder: &Path) -> Result<()> {
        let is_missing = |path: &&Path| !path.as_os_str().is_empty() && !path.is_dir();
        let missing: Vec<&Path> = folder.ancestors().take_while(is_missing).collect();
        let mut unfinished = UNFINISHED.lock();
        for path in missing.into_iter().rev() {
            match fs::create_dir(path) {
                Ok(()) => {
                    unfinished.insert(path.into());
                    self.folders.push(path.into());
                }
                // Someone else has just made it, so it is not ours to remove.
                Err(_) if path.is_dir() => {}
                Err(error) => return Err(write_failure(error, path)),
            }
        }
        Ok(())
    }

    /// Adds an output that the job's caller chose.
    pub fn write(&mut self, output: Output, pieces: Vec<Bytes>) -> Result<()> {
        match output.regular_file() {
            Some(path) => drop(self.stage(&path, &pieces)?),
            None => self.streams.push(PendingStream { output, pieces }),
        }
        Ok(())
    }

    /// Writes a regular file that will replace whatever is at `path`, even a link.
    pub fn stage(&self, path: &Path, pieces: &[Bytes]) -> Result<File> {
        let unwritable = |error| write_failure(error, path);
        let file = self.create_temporary(path).map_err(unwritable)?;
        write_pieces(&file, pieces).map_err(unwritable)?;
        Ok(file)
    }

    /// Writes the streams, and then gives every file its name.
    pub fn commit(mut self) -> Result<()> {
        for PendingStream { output, pieces } in &mut self.streams {
            let written = output.write_as_stream(pieces);
            written.map_err(|error| write_failure(error, output.name()))?;
        }
        // Holding this keeps an interrupt from falling between two renames.
        let mut unfinished = UNFINISHED.lock();
        for file in self.files.get_mut() {
            let renamed = fs::rename(&file.temporary, &file.destination);
            renamed.map_err(|error| write_failure(error, &file.destination))?;
            unfinished.remove(&file.temporary);
        }
        for folder in &self.folders {
            unfinished.remove(folder);
        }
        Ok(())
    }

    fn create_temporary(&self, destination: &Path) -> io::Result<File> {
        let status = destination.symlink_metadata();
        if status.is_ok_and(|status| status.is_dir()) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let mut builder = tempfile::Builder::new();
        builder.prefix(".offloadkit-");
        builder.permissions(Permissions::from_mode(NEW_FILE_MODE));

        // Holding this keeps an interrupt from missing the new file.
        let mut unfinished = UNFINISHED.lock();
        let (file, temporary) = builder.tempfile_in(folder_of(destination))?.keep()?;
        unfinished.insert(temporary.clone());
        self.files.lock().push(StagedFile {
            temporary,
            destination: destination.into(),
        });
        Ok(file)
    }
}

impl Drop for Outputs {
    fn drop(&mut self) {
        let mut unfinished = UNFINISHED.lock();
        for file in self.files.get_mut() {
            if unfinished.remove(&file.temporary) {
                let _ = fs::remove_file(&file.temporary);
            }
        }
        for folder in self.folders.iter().rev() {
            if unfinished.remove(folder) {
                let _ = fs::remove_dir(folder);
            }
        }
    }
}

/// Removes all unfinished outputs and lets no more be made, for a process about to die of a signal.
pub fn abandon_all() {
    let unfinished = UNFINISHED.lock();
    // Files first, and then the folders from the inside out.
    for path in unfinished.iter() {
        let _ = fs::remove_file(path);
    }
    for path in unfinished.iter().rev() {
        let _ = fs::remove_dir(path);
    }
    std::mem::forget(unfinished);
}

/// Whether `path` is a pipe, a device, or a name for something that the process has open.
fn is_stream(path: &Path) -> bool {
    const OPEN_FILES: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    if OPEN_FILES.iter().any(|prefix| path.starts_with(prefix)) {
        return true;
    }
    let status = path.metadata();
    status.is_ok_and(|status| !status.is_file() && !status.is_dir())
}

/// The file that `path` leads to, or `path` itself if there is none yet.
pub(crate) fn behind_links(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// The folder that holds `path`, which is `.` for a bare name.
pub(crate) fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    }
}

fn write_pieces(writer: impl Write, pieces: &[Bytes]) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(BUFFER_SIZE, writer);
    for piece in pieces {
        writer.write_all(piece)?;
    }
    writer.flush()
}

/// Says that `path` cannot be written, and why.
pub(crate) fn write_failure(error: io::Error, path: &Path) -> Error {
    // `tempfile` adds the temporary name to its errors, which would only confuse.
    let cause = match error.raw_os_error() {
        Some(_) => format!("cannot write: {error}"),
        None => format!("cannot write: {}", error.kind()),
    };
    let error = Error::new(ErrorKind::Io, cause).caused_by(error);
    error.in_file(path)
}
