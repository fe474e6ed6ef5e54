//! Outputs that appear whole, all of them, or not at all.

mod claim;
mod draft;
mod moves;
mod paths;
mod rights;
mod staging;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::mem;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{Resource, getrlimit, setrlimit};

pub(crate) use claim::Claim;
use draft::{Draft, Spool};
pub(crate) use draft::{nameless_file_near, write_pieces};
pub(crate) use moves::Moves;
pub(crate) use paths::{behind_links, existing_folder_of, folder_of};
use paths::{is_stream, unless_missing};
pub(crate) use rights::{Rights, Succession};
pub(crate) use staging::{Staging, is_leftover};

/// Starts the name of a staging folder, and of a file for the instant before it replaces another.
const TEMPORARY_PREFIX: &str = ".offloadkit-";

/// More open files than this would only burden the system.
const MOST_OPEN_FILES: u64 = 1 << 15;

/// How many outputs may each wait in an open file. The other half of the limit is for inputs.
static MOST_DRAFTS: LazyLock<usize> = LazyLock::new(|| open_file_limit() as usize / 2);

/// Held while outputs get their names, so that an interrupt cannot fall between two of them.
static NAMING: Mutex<()> = Mutex::new(());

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
    pub(crate) fn regular_file(&self) -> Result<Option<PathBuf>> {
        match self {
            Self::Path(path) if !is_stream(path) => {
                behind_links(path).map(Some).map_err(unwritable(path))
            }
            _ => Ok(None),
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
/// No file has a name, and no folder is made, before [`Self::commit`]. So there is nothing to
/// remove if the job fails or the process is killed.
#[derive(Default)]
pub struct Outputs {
    drafts: Mutex<Vec<Draft>>,
    /// Takes the files beyond [`MOST_DRAFTS`].
    spool: Mutex<Option<Spool>>,
    /// For existing files that must be written into, rather than replaced.
    overwrites: Vec<Draft>,
    /// Pipes and devices cannot be staged, so they get their bytes when all else has worked.
    streams: Vec<PendingStream>,
    /// The folders to make. Each sorts after those above it.
    folders: BTreeSet<PathBuf>,
}

struct PendingStream {
    output: Output,
    pieces: Vec<Bytes>,
}

/// A file that has been written, and has no name yet.
pub(crate) struct Staged {
    /// For reading it back.
    pub file: File,
    /// The rights that it could not be given.
    pub lost_rights: Vec<String>,
}

impl Outputs {
    /// Adds `folder`, and any above it that are missing.
    pub fn create_folder(&mut self, folder: &Path) -> Result<()> {
        let is_missing = |path: &&Path| !path.as_os_str().is_empty() && !path.is_dir();
        for path in folder.ancestors().take_while(is_missing) {
            if path.symlink_metadata().is_ok() {
                return Err(write_failure(Errno::NOTDIR.into(), path));
            }
            self.folders.insert(path.into());
        }
        Ok(())
    }

    /// Adds an output that the job's caller chose. It is written through any kind of link.
    pub fn write(&mut self, output: Output, pieces: Vec<Bytes>) -> Result<()> {
        let Some(path) = output.regular_file()? else {
            self.streams.push(PendingStream { output, pieces });
            return Ok(());
        };
        let written = self.add_chosen(&path, &pieces);
        written.map_err(unwritable(output.name()))
    }

    /// Writes a regular file that will replace whatever is at `path`, even a link.
    pub fn stage(&self, path: &Path, pieces: &[Bytes]) -> Result<()> {
        self.add_new(path, pieces).map_err(unwritable(path))
    }

    /// Like [`Self::stage`], for a file that takes over the `rights` of another.
    pub(crate) fn stage_with(
        &self,
        path: &Path,
        pieces: &[Bytes],
        rights: Option<Rights>,
    ) -> Result<Staged> {
        let staged = self.add_with(path, pieces, rights);
        staged.map_err(unwritable(path))
    }

    /// Writes the streams, and then gives every file its name.
    pub fn commit(mut self) -> Result<()> {
        for PendingStream { output, pieces } in &mut self.streams {
            let written = output.write_as_stream(pieces);
            written.map_err(unwritable(output.name()))?;
        }
        let _naming = NAMING.lock();
        let mut made = Vec::new();
        let published = self.publish(&mut made);
        if published.is_err() {
            for path in made.iter().rev() {
                let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
            }
        }
        published
    }

    /// Adds each name that did not exist before to `made`.
    fn publish(self, made: &mut Vec<PathBuf>) -> Result<()> {
        for folder in self.folders {
            match fs::create_dir(&folder) {
                Ok(()) => made.push(folder),
                // Someone else has just made it, so it is not ours to remove.
                Err(_) if folder.is_dir() => {}
                Err(error) => return Err(write_failure(error, &folder)),
            }
        }
        let mut publish = |draft: Draft| -> Result<()> {
            if draft.publish().map_err(unwritable(&draft.destination))? {
                made.push(draft.destination);
            }
            Ok(())
        };
        for draft in self.drafts.into_inner() {
            publish(draft)?;
        }
        if let Some(mut spool) = self.spool.into_inner() {
            while let Some(path) = spool.last_destination() {
                let draft = Draft::new(&path).map_err(unwritable(&path))?;
                spool.pop(&draft).map_err(unwritable(&path))?;
                publish(draft)?;
            }
        }
        for draft in self.overwrites {
            let written = draft.write_through();
            written.map_err(unwritable(&draft.destination))?;
        }
        Ok(())
    }

    fn add_chosen(&mut self, path: &Path, pieces: &[Bytes]) -> io::Result<()> {
        let Some(old) = path.metadata().ok().filter(|old| old.is_file()) else {
            return self.add_new(path, pieces);
        };
        if old.nlink() == 1 {
            let rights = Rights::of(path, Succession::Replacement)?;
            match self.add_with(path, pieces, Some(rights)) {
                // A file may be writable in a folder that is not.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                added => return added.map(drop),
            }
        }

        // A file that we may not write fails the job now, and not half way through the commit.
        File::options().write(true).open(path)?;
        // The pieces may be views of this very file, so they are set aside first.
        let draft = Draft {
            file: nameless_file_near(path).or_else(|_| tempfile::tempfile())?,
            destination: path.into(),
            rights: None,
        };
        write_pieces(&draft.file, pieces)?;
        self.overwrites.push(draft);
        Ok(())
    }

    fn add_new(&self, path: &Path, pieces: &[Bytes]) -> io::Result<()> {
        self.check_destination(path)?;
        if self.drafts.lock().len() < *MOST_DRAFTS {
            match Draft::new(path) {
                Ok(draft) => {
                    write_pieces(&draft.file, pieces)?;
                    self.drafts.lock().push(draft);
                    return Ok(());
                }
                Err(error) if Errno::from_io_error(&error) != Some(Errno::MFILE) => {
                    return Err(error);
                }
                // Other files have taken more than their half.
                Err(_) => {}
            }
        }
        match &mut *self.spool.lock() {
            Some(spool) => spool.push(path, pieces),
            absent => absent.insert(self.new_spool(path)?).push(path, pieces),
        }
    }

    /// If no file can be opened even for the spool, the last draft gives up its place.
    fn new_spool(&self, path: &Path) -> io::Result<Spool> {
        Spool::near(path).or_else(|error| match self.drafts.lock().pop() {
            Some(draft) => Ok(Spool::from(draft)),
            None => Err(error),
        })
    }

    fn add_with(
        &self,
        path: &Path,
        pieces: &[Bytes],
        rights: Option<Rights>,
    ) -> io::Result<Staged> {
        self.check_destination(path)?;
        let mut draft = Draft::new(path)?;
        write_pieces(&draft.file, pieces)?;
        let lost_rights = match &rights {
            Some(rights) => rights.give(&draft.file)?,
            None => Vec::new(),
        };
        draft.rights = rights;
        let file = draft.file.try_clone()?;
        self.drafts.lock().push(draft);
        Ok(Staged { file, lost_rights })
    }

    /// Finds now what would otherwise stop the commit half way.
    fn check_destination(&self, path: &Path) -> io::Result<()> {
        let folder = folder_of(path);
        match unless_missing(path.symlink_metadata())? {
            Some(status) if status.is_dir() => Err(Errno::ISDIR.into()),
            None if !self.folders.contains(folder) && !folder.is_dir() => Err(Errno::NOENT.into()),
            _ => Ok(()),
        }
    }
}

/// Lets a job keep thousands of outputs open, which spares it copying them.
///
/// Call this before starting a thread. After that, Linux stalls whenever its table of files grows.
pub fn prepare_for_many() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    let _ = setrlimit(Resource::Nofile, limit);
    // The table grows to hold this copy, and never shrinks.
    let _ = fcntl_dupfd_cloexec(io::stderr(), *MOST_DRAFTS as i32);
}

fn open_file_limit() -> u64 {
    let limit = getrlimit(Resource::Nofile).current;
    limit.unwrap_or(u64::MAX).min(MOST_OPEN_FILES)
}

/// Waits for a commit that has begun and lets no other begin, for a process about to die.
///
/// It then removes the staging folders.
pub fn abandon_all() {
    mem::forget(NAMING.lock());
    staging::remove_all();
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

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| write_failure(error, path)
}
