//! The pruned folder while it is being put together, under a hidden name.
//!
//! For a new folder it holds copies, and is renamed at the end. For an update it holds hard links to
//! what stays, just so that it can be checked whole, and only its changed files are moved out.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::path::{Path, PathBuf};

use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, Result};
use parking_lot::Mutex;
use rayon::prelude::*;
use rustix::fs::{CWD, FileType, Mode, SeekFrom, seek};
use rustix::io::Errno;

use super::commit::{Differences, set_times};
use super::decision::{Decision, Outcome};
use super::listing::{Link, Listing, Node};
use crate::Progress;
use crate::output::{Rights, Staging, Succession, existing_folder_of, write_failure, write_pieces};

/// What the mirror is for.
pub enum Purpose {
    /// To become the folder at this path.
    Copy(PathBuf),
    /// To replace files of the input.
    Update,
}

/// The result, out of sight.
pub struct Mirror<'a> {
    listing: &'a Listing,
    purpose: Purpose,
    staging: Staging,
    warnings: Mutex<BTreeSet<String>>,
}

impl<'a> Mirror<'a> {
    /// Makes the mirror's folders, on the file system where its files will end up.
    pub fn new(listing: &'a Listing, purpose: Purpose) -> Result<Self> {
        let (parent, name) = match &purpose {
            Purpose::Copy(output) if output.is_dir() => (output.as_path(), output),
            Purpose::Copy(output) => (existing_folder_of(output), output),
            Purpose::Update => (listing.top.as_path(), &listing.top),
        };
        let staging = Staging::new(parent).map_err(|error| write_failure(error, name))?;
        let mirror = Self {
            listing,
            purpose,
            staging,
            warnings: Mutex::default(),
        };
        for folder in &listing.folders[1..] {
            mirror.make(&folder.path, |path| fs::create_dir(path))?;
        }
        Ok(mirror)
    }

    pub fn path(&self) -> &Path {
        self.staging.path()
    }

    /// Gives a file new content, and returns it for reading back.
    pub fn write(&self, index: usize, pieces: &[Bytes]) -> Result<File> {
        self.make(&self.listing.items[index].path, |path| {
            let file = File::create_new(path)?;
            write_pieces(&file, pieces)?;
            self.finish_file(index, &file, path)?;
            Ok(file)
        })
    }

    /// Adds everything that stays as it is.
    pub fn complete(&self, outcomes: &[Outcome], progress: &dyn Progress) -> Result<()> {
        let items = &self.listing.items;
        let sizes = items.iter().zip(outcomes);
        let sizes: Vec<u64> = sizes
            .map(|(item, outcome)| outcome.decision.size_after(item))
            .collect();
        progress.begin("Writing", sizes.iter().sum());
        let numbered = outcomes.par_iter().enumerate().with_max_len(1);
        numbered.try_for_each(|(index, outcome)| -> Result<()> {
            self.add_file(index, &outcome.decision)?;
            progress.advance(sizes[index]);
            Ok(())
        })?;

        let gone = Differences::new(self.listing, outcomes).gone;
        for link in &self.listing.links {
            if !gone.contains(link.node.path.as_path()) {
                self.make(&link.node.path, |path| self.add_link(link, path))?;
            }
        }
        for node in &self.listing.special_files {
            self.add_special_file(node);
        }
        Ok(())
    }

    /// Puts the result in its place, and says what could not be carried over.
    pub fn commit(self, outcomes: &[Outcome]) -> Result<BTreeSet<String>> {
        let differences = Differences::new(self.listing, outcomes);
        match &self.purpose {
            Purpose::Copy(output) => differences.publish(self.staging, output)?,
            Purpose::Update => differences.update(self.staging)?,
        }
        Ok(self.warnings.into_inner())
    }

    /// Runs `make` on the mirror's own path for `path`. An error names the place that it stands for.
    fn make<T>(&self, path: &Path, make: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
        let top = match &self.purpose {
            Purpose::Copy(output) => output,
            Purpose::Update => &self.listing.top,
        };
        make(&self.path().join(path)).map_err(|error| write_failure(error, &top.join(path)))
    }

    fn warn(&self, path: &Path, text: &str) {
        self.warnings
            .lock()
            .insert(format!("{}: {text}", path.display()));
    }

    fn add_file(&self, index: usize, decision: &Decision) -> Result<()> {
        let item = &self.listing.items[index];
        match decision {
            Decision::Remove(_) => return Ok(()),
            Decision::Rewrite { .. } | Decision::UpdatedRecord(_) => {}
            Decision::NoCode | Decision::Keep | Decision::Skip(_) => self.add_unchanged(index)?,
        }
        let first = self.path().join(&item.path);
        for name in &item.hard_links {
            self.make(name, |path| fs::hard_link(&first, path))?;
        }
        Ok(())
    }

    fn add_unchanged(&self, index: usize) -> Result<()> {
        let name = &self.listing.items[index].path;
        let original = self.listing.top.join(name);
        // Linux lets us link only the files that we own or may write. Any other is copied.
        let is_update = matches!(self.purpose, Purpose::Update);
        if is_update && fs::hard_link(&original, self.path().join(name)).is_ok() {
            return Ok(());
        }
        let opened = File::open(&original).map_err(Error::from);
        let source = opened.map_err(|error| error.in_file(&original))?;
        self.make(name, |path| {
            let copy = File::create_new(path)?;
            copy_with_holes(&source, &copy)?;
            set_times(path, &self.listing.statuses[index])?;
            Rights::of(&original, Succession::Twin)?
                .give(&copy)
                .map(drop)
        })
    }

    /// Gives a changed file the original's rights and times.
    fn finish_file(&self, index: usize, file: &File, path: &Path) -> io::Result<()> {
        let item = &self.listing.items[index];
        let status = &self.listing.statuses[index];
        let original = self.listing.top.join(&item.path);
        set_times(path, status)?;
        if let Purpose::Copy(_) = self.purpose {
            return Rights::of(&original, Succession::Twin)?
                .give(file)
                .map(drop);
        }
        for lost in Rights::of(&original, Succession::Revision)?.give(file)? {
            self.warn(&item.path, &format!("could not keep {lost}"));
        }
        if status.nlink() > 1 + item.hard_links.len() as u64 {
            self.warn(
                &item.path,
                "its hard links outside the folder keep the old bytes",
            );
        }
        Ok(())
    }

    fn add_link(&self, link: &Link, path: &Path) -> io::Result<()> {
        let original = self.listing.top.join(&link.node.path);
        let mut target = fs::read_link(&original)?;
        let leads_outside = self.listing.leads_outside(link);
        match &self.purpose {
            // The mirror lies deeper than the input, so the same text would lead elsewhere.
            Purpose::Update if leads_outside => target = original,
            Purpose::Copy(_) if leads_outside && target.is_relative() => {
                self.warn(&link.node.path, "the link leads out of the folder");
            }
            Purpose::Copy(_) if target.starts_with(&self.listing.top) => {
                self.warn(
                    &link.node.path,
                    "the link is absolute, and still leads into the input",
                );
            }
            _ => {}
        }
        symlink(target, path)?;
        give_owner_and_times(path, &link.node.status)
    }

    fn add_special_file(&self, node: &Node) {
        if let Purpose::Update = self.purpose {
            return;
        }
        let path = self.path().join(&node.path);
        let status = &node.status;
        let kind = FileType::from_raw_mode(status.mode());
        let mode = Mode::from_raw_mode(status.mode());
        let made =
            rustix::fs::mknodat(CWD, &path, kind, mode, status.rdev()).map_err(io::Error::from);
        let made = made.and_then(|()| fs::set_permissions(&path, status.permissions()));
        if let Err(error) = made.and_then(|()| give_owner_and_times(&path, status)) {
            self.warn(&node.path, &format!("could not be copied: {error}"));
        }
    }
}

/// A sparse file's copy takes no more of the disk than it does.
fn copy_with_holes(source: &File, mut copy: &File) -> io::Result<()> {
    let length = source.metadata()?.len();
    let mut end = 0;
    while end < length {
        let start = match seek(source, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => break,
            start => start?,
        };
        end = seek(source, SeekFrom::Hole(start))?;
        seek(source, SeekFrom::Start(start))?;
        seek(copy, SeekFrom::Start(start))?;
        io::copy(&mut source.take(end - start), &mut copy)?;
    }
    copy.set_len(length)
}

fn give_owner_and_times(path: &Path, original: &Metadata) -> io::Result<()> {
    // Only root may give a file away.
    let _ = lchown(path, Some(original.uid()), Some(original.gid()));
    set_times(path, original)
}
