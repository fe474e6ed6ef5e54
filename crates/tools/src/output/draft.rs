//! Files that have no name until they are whole, so that the system removes them if we are killed.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use offloadkit_core::storage::Bytes;
use rustix::fs::{AtFlags, CWD, linkat};

use super::TEMPORARY_PREFIX;
use super::paths::{existing_folder_of, folder_of};
use super::rights::{Rights, drop_privileges};

/// What a new file gets, less the umask.
const NEW_FILE_MODE: u32 = 0o666;
/// Joins the small pieces of an output into fewer writes.
const BUFFER_SIZE: usize = 64 << 10;

/// A file without a name, on the file system that `destination` will be on.
pub fn nameless_file_near(destination: &Path) -> io::Result<File> {
    tempfile::tempfile_in(existing_folder_of(destination))
}

/// One output, written and waiting for its name.
pub struct Draft {
    pub file: File,
    pub destination: PathBuf,
    /// What `file` has been given, if it is not simply a new file.
    pub rights: Option<Rights>,
}

impl Draft {
    /// An empty one.
    pub fn new(destination: &Path) -> io::Result<Self> {
        Ok(Self {
            file: nameless_file_near(destination)?,
            destination: destination.into(),
            rights: None,
        })
    }

    /// Gives it its name, and tells whether that name is new.
    pub fn publish(&self) -> io::Result<bool> {
        if self.link_as(&self.destination).is_ok() {
            return Ok(true);
        }
        let is_new = self.destination.symlink_metadata().is_err();
        // A link cannot replace a file, but a rename can.
        let folder = folder_of(&self.destination);
        match temporary().make_in(folder, |path| self.link_as(path)) {
            Ok(link) => link.persist(&self.destination)?,
            Err(_) => self.publish_a_copy()?,
        }
        Ok(is_new)
    }

    /// Copies it into the existing file at its destination, so that every name of that sees it.
    pub fn write_through(&self) -> io::Result<()> {
        let target = File::create(&self.destination)?;
        drop_privileges(&target)?;
        copy_from(&self.file, 0, &target)
    }

    fn link_as(&self, path: &Path) -> io::Result<()> {
        let open_file = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        Ok(linkat(CWD, open_file, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    /// For a system without `/proc`, and for file systems, such as NFS, without `O_TMPFILE`.
    fn publish_a_copy(&self) -> io::Result<()> {
        let mut builder = temporary();
        if self.rights.is_none() {
            builder.permissions(Permissions::from_mode(NEW_FILE_MODE));
        }
        let copy = builder.tempfile_in(folder_of(&self.destination))?;
        copy_from(&self.file, 0, copy.as_file())?;
        if let Some(rights) = &self.rights {
            rights.give(copy.as_file())?;
        }
        copy.persist(&self.destination)?;
        Ok(())
    }
}

/// Outputs that wait in one file, because the process may not keep a file open for each.
pub struct Spool {
    file: File,
    outputs: Vec<Spooled>,
}

struct Spooled {
    start: u64,
    destination: PathBuf,
}

impl Spool {
    /// An empty one.
    pub fn near(destination: &Path) -> io::Result<Self> {
        let file = nameless_file_near(destination)?;
        let outputs = Vec::new();
        Ok(Self { file, outputs })
    }

    /// Adds an output.
    pub fn push(&mut self, destination: &Path, pieces: &[Bytes]) -> io::Result<()> {
        let start = self.file.seek(SeekFrom::End(0))?;
        if let Err(error) = write_pieces(&self.file, pieces) {
            self.file.set_len(start)?;
            return Err(error);
        }
        let destination = destination.into();
        self.outputs.push(Spooled { start, destination });
        Ok(())
    }

    /// Where the output that [`Self::pop`] takes next will go.
    pub fn last_destination(&self) -> Option<PathBuf> {
        Some(self.outputs.last()?.destination.clone())
    }

    /// Moves the last output to `draft`. The spool shrinks, so the disk need not hold both.
    pub fn pop(&mut self, draft: &Draft) -> io::Result<()> {
        if let Some(Spooled { start, .. }) = self.outputs.pop() {
            copy_from(&self.file, start, &draft.file)?;
            self.file.set_len(start)?;
        }
        Ok(())
    }
}

impl From<Draft> for Spool {
    fn from(
        Draft {
            file, destination, ..
        }: Draft,
    ) -> Self {
        let outputs = vec![Spooled {
            start: 0,
            destination,
        }];
        Self { file, outputs }
    }
}

/// Writes the pieces in turn.
pub fn write_pieces(writer: impl Write, pieces: &[Bytes]) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(BUFFER_SIZE, writer);
    for piece in pieces {
        writer.write_all(piece)?;
    }
    writer.flush()
}

fn copy_from(mut source: &File, start: u64, mut target: &File) -> io::Result<()> {
    source.seek(SeekFrom::Start(start))?;
    io::copy(&mut source, &mut target)?;
    Ok(())
}

fn temporary() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY_PREFIX);
    builder
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::super::rights::Succession;
    use super::*;

    #[test]
    fn a_draft_that_cannot_be_linked_is_copied_with_its_rights() {
        let folder = tempfile::tempdir().unwrap();
        let destination = folder.path().join("out");
        fs::write(&destination, "old").unwrap();
        fs::set_permissions(&destination, Permissions::from_mode(0o751)).unwrap();

        // A file that has lost its name can never get another.
        let mut file = tempfile::NamedTempFile::new().unwrap().into_file();
        file.write_all(b"new").unwrap();
        let draft = Draft {
            file,
            rights: Some(Rights::of(&destination, Succession::Revision).unwrap()),
            destination: destination.clone(),
        };
        assert!(!draft.publish().unwrap());

        assert_eq!(fs::read(&destination).unwrap(), b"new");
        let mode = destination.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o7777, 0o751);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
