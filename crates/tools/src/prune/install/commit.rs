//! The last step for a folder: putting the checked mirror, or its changed files, in place.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use offloadkit_core::{Error, Result};
use rustix::fs::{Access, AtFlags, CWD, Timespec, Timestamps};

use super::fate::{Fate, Outcome};
use super::listing::Listing;
use crate::output::{Rights, Staging, Succession, folder_of, write_failure};

/// The paths that differ between the input and the result.
pub struct Differences<'a> {
    listing: &'a Listing,
    /// Every hard link of the files that change.
    changed: Vec<&'a Path>,
    /// Every name of the files that go.
    pub gone: BTreeSet<&'a Path>,
}

impl<'a> Differences<'a> {
    pub fn new(listing: &'a Listing, outcomes: &[Outcome]) -> Self {
        let mut changed = Vec::new();
        let mut gone = BTreeSet::new();
        for (item, outcome) in listing.items.iter().zip(outcomes) {
            match outcome.fate {
                Fate::Goes(_) => gone.extend(item.names()),
                Fate::Changes { .. } => {
                    changed.push(item.path.as_path());
                    changed.extend(item.hard_links.iter().map(AsRef::<Path>::as_ref));
                }
                Fate::HasNoCode | Fate::Stays | Fate::NotPruned(_) => {}
            }
        }
        Self {
            listing,
            changed,
            gone,
        }
    }

    /// Makes `mirror` the folder `output`, in one step.
    pub fn publish(&self, mirror: Staging, output: &Path) -> Result<()> {
        let published = mirror.commit(|top| {
            let emptied = self.remove_emptied_folders(top);
            // The innermost come first, since a folder's mode may bar the way to them.
            for folder in self.listing.folders.iter().rev() {
                if !emptied.contains(folder.path.as_path()) {
                    let copy = top.join(&folder.path);
                    let rights =
                        Rights::of(&self.listing.top.join(&folder.path), Succession::Twin)?;
                    set_times(&copy, &folder.status)?;
                    rights.give(&File::open(copy)?)?;
                }
            }
            fs::create_dir_all(folder_of(output))?;
            fs::rename(top, output)
        });
        published.map_err(|error| write_failure(error, output))
    }

    /// Moves the changed files of `mirror` over the input's, and removes what goes.
    ///
    /// Each step leaves every file whole, and takes nothing that a kept GPU needs.
    pub fn update(&self, mirror: Staging) -> Result<()> {
        self.check_can_update()?;
        let top = &self.listing.top;
        mirror.commit(|mirror| -> Result<()> {
            for name in &self.changed {
                let path = top.join(name);
                let renamed = fs::rename(mirror.join(name), &path);
                renamed.map_err(|error| write_failure(error, &path))?;
            }
            for path in self.gone.iter().map(|name| top.join(name)) {
                fs::remove_file(&path).map_err(|error| write_failure(error, &path))?;
            }
            self.remove_emptied_folders(top);
            Ok(())
        })?;
        for folder in &self.listing.folders {
            // It may have gone, or belong to someone else.
            let _ = set_times(&top.join(&folder.path), &folder.status);
        }
        Ok(())
    }

    /// Finds now what would otherwise stop an update half way.
    fn check_can_update(&self) -> Result<()> {
        let top = &self.listing.top;
        for name in self.changed.iter().chain(&self.gone) {
            let path = top.join(name);
            let access = rustix::fs::access(folder_of(&path), Access::WRITE_OK);
            access.map_err(|error| write_failure(error.into(), &path))?;
        }
        let device = self.listing.folders[0].status.dev();
        for path in self.changed.iter().map(|name| top.join(name)) {
            if folder_of(&path).metadata()?.dev() != device {
                let cause = "it lies on another file system, so prune that by itself";
                return Err(Error::unsupported(cause).in_file(&path));
            }
        }
        Ok(())
    }

    /// Removes the folders under `top` that held only files which have gone, and names them.
    fn remove_emptied_folders(&self, top: &Path) -> HashSet<&'a Path> {
        let mut removed = HashSet::new();
        for name in &self.gone {
            for folder in name.ancestors().skip(1) {
                if folder.as_os_str().is_empty() || fs::remove_dir(top.join(folder)).is_err() {
                    break;
                }
                removed.insert(folder);
            }
        }
        removed
    }
}

/// Gives `path` the times of `original`. A link is not followed.
pub fn set_times(path: &Path, original: &Metadata) -> io::Result<()> {
    let times = Timestamps {
        last_access: Timespec {
            tv_sec: original.atime(),
            tv_nsec: original.atime_nsec(),
        },
        last_modification: Timespec {
            tv_sec: original.mtime(),
            tv_nsec: original.mtime_nsec(),
        },
    };
    Ok(rustix::fs::utimensat(
        CWD,
        path,
        &times,
        AtFlags::SYMLINK_NOFOLLOW,
    )?)
}
