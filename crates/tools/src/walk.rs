//! The one walk of a folder, for the jobs that read it and for those that change it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use offloadkit_core::{Error, Result};
use walkdir::WalkDir;

use crate::output::is_leftover;

/// What is said of something that a killed run of ours has left.
pub const LEFTOVER: &str = "passed over, since it is the leftover of an interrupted run";

/// Something in a folder.
pub struct Node {
    pub path: PathBuf,
    /// How many levels it lies below the top of the walk.
    pub depth: usize,
    /// Its own status, and not that of what a link leads to.
    pub status: Metadata,
    /// Whether a killed run of ours has left it. Such a folder is not entered.
    pub is_leftover: bool,
}

/// What two names of one file or folder have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Inode {
    device: u64,
    number: u64,
}

impl Inode {
    pub fn of(status: &Metadata) -> Self {
        Self {
            device: status.dev(),
            number: status.ino(),
        }
    }
}

/// Everything under `top`, by name, with a folder before its content. No link below `top` is
/// followed, and a folder is entered only if `enters` says so.
pub fn walk(top: &Path, mut enters: impl FnMut(&Node) -> bool) -> Vec<Result<Node>> {
    let mut nodes = Vec::new();
    let mut entries = WalkDir::new(top)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter();
    while let Some(entry) = entries.next() {
        let node = entry.and_then(|entry| {
            Ok(Node {
                depth: entry.depth(),
                status: entry.metadata()?,
                is_leftover: is_leftover(&entry.file_name().to_string_lossy()),
                path: entry.into_path(),
            })
        });
        if let Ok(node) = &node
            && node.status.is_dir()
            && (node.is_leftover || !enters(node))
        {
            entries.skip_current_dir();
        }
        nodes.push(node.map_err(|error| unreadable(error, top)));
    }
    nodes
}

fn unreadable(error: walkdir::Error, top: &Path) -> Error {
    let path = error.path().unwrap_or(top).to_owned();
    // Only a walk that follows links has errors of any other kind.
    let cause = error
        .into_io_error()
        .unwrap_or(std::io::ErrorKind::Other.into());
    Error::from(cause).in_file(&path)
}
