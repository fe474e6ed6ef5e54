//! The last step for a folder: putting the checked mirror, or its changed files, in place.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use offloadkit_core::{Error, Result};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use super::decision::{Decision, Outcome};
use super::listing::{Listing, Node};
use crate::output::{Moves, Rights, Staging, Succession, folder_of, write_failure};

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
            match outcome.decision {
                Decision::Remove(_) => gone.extend(item.names()),
                Decision::Rewrite { .. } | Decision::UpdatedRecord(_) => {
                    changed.push(item.path.as_path());
                    changed.extend(item.hard_links.iter().map(AsRef::<Path>::as_ref));
                }
                Decision::NoCode | Decision::Keep | Decision::Skip(_) => {}
            }
        }
        Self {
            listing,
            changed,
            gone,
        }
    }

    /// Makes `mirror` the folder `output`. If that exists, it stays what it is and gets the content.
    pub fn publish(&self, mirror: Staging, output: &Path) -> Result<()> {
        let published = mirror.commit(|top| -> io::Result<()> {
            let emptied = self.remove_emptied_folders(top);
            // The innermost come first, since a folder's mode may bar the way to them.
            let folders = self.listing.folders.iter().rev();
            let folders = folders.filter(|folder| !emptied.contains(folder.path.as_path()));
            // Moving a folder takes the right to write to it, so those that move get their modes last.
            let moved_depth = usize::from(output.exists());
            let depth = |folder: &Node| folder.path.components().count();
            for folder in folders.clone().filter(|folder| depth(folder) > moved_depth) {
                self.finish_folder(folder, top)?;
            }
            // After a crash, the output must not have its names without its content.
            rustix::fs::syncfs(File::open(top)?)?;

            let mut moves = Moves::default();
            move_into_place(top, output, &mut moves)?;
            for folder in folders.filter(|folder| depth(folder) == moved_depth) {
                self.finish_folder(folder, output)?;
            }
            moves.keep();
            Ok(())
        });
        published.map_err(|error| write_failure(error, output))
    }

    /// Gives the copy of `folder` under `top` its rights and times.
    fn finish_folder(&self, folder: &Node, top: &Path) -> io::Result<()> {
        let copy = top.join(&folder.path);
        let rights = Rights::of(&self.listing.top.join(&folder.path), Succession::Twin)?;
        set_times(&copy, &folder.status)?;
        rights.give(&File::open(copy)?).map(drop)
    }

    /// Moves the changed files of `mirror` over the input's, and removes what goes, or does neither.
    ///
    /// Each step leaves every file whole, and takes nothing that a kept GPU needs.
    pub fn update(&self, mirror: Staging) -> Result<()> {
        let top = &self.listing.top;
        mirror.commit(|mirror| {
            // The old files wait here, and go with the mirror.
            let spares = tempfile::tempdir_in(mirror)?.keep();
            let mut spare_names = (0_usize..).map(|number| spares.join(number.to_string()));
            let mut moves = Moves::default();
            for (name, spare) in self.changed.iter().zip(&mut spare_names) {
                let path = top.join(name);
                let replaced = moves.replace(&path, &mirror.join(name), &spare);
                replaced.map_err(|error| update_failure(error, &path))?;
            }
            for (name, spare) in self.gone.iter().zip(spare_names) {
                let path = top.join(name);
                moves
                    .rename(&path, &spare)
                    .map_err(|error| update_failure(error, &path))?;
            }
            moves.keep();
            self.remove_emptied_folders(top);
            Ok(())
        })
    }

    /// Removes the folders under `top` that held only files which have gone, and names them.
    ///
    /// One that a link leads to stays, so that the link still leads somewhere.
    fn remove_emptied_folders(&self, top: &Path) -> HashSet<&'a Path> {
        let targets = self.listing.links.iter().flat_map(|link| &link.real_target);
        let linked: HashSet<&Path> = targets
            .flat_map(|path| path.strip_prefix(&self.listing.top))
            .collect();
        let mut removed = HashSet::new();
        for name in &self.gone {
            for folder in name.ancestors().skip(1) {
                let must_stay = folder.as_os_str().is_empty() || linked.contains(folder);
                if must_stay || fs::remove_dir(top.join(folder)).is_err() {
                    break;
                }
                removed.insert(folder);
            }
        }
        removed
    }
}

/// An empty folder at `output` is not replaced: it may be private, a mount point or a shell's own.
fn move_into_place(top: &Path, output: &Path, moves: &mut Moves) -> io::Result<()> {
    if !output.exists() {
        moves.create_folders(folder_of(output))?;
        return moves.rename(top, output);
    }
    let entries: Vec<_> = fs::read_dir(top)?.collect::<io::Result<_>>()?;
    for entry in entries {
        moves.rename(&entry.path(), &output.join(entry.file_name()))?;
    }
    Ok(())
}

fn update_failure(error: io::Error, path: &Path) -> Error {
    if error.kind() == io::ErrorKind::CrossesDevices {
        let cause = "it lies on another file system, so prune that by itself";
        return Error::unsupported(cause).in_file(path);
    }
    write_failure(error, path)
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
