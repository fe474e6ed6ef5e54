//! Listing the files under some folders: through links, each file once, and with an end.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use offloadkit_core::Error;
use offloadkit_core::storage::Bytes;

use super::{Found, Names, Problems};
use crate::Input;
use crate::walk::{Inode, LEFTOVER, Node, walk};

/// A file to look into.
pub struct Candidate {
    pub input: Input,
    pub found: Found,
    /// The input that led to it.
    pub root: Input,
    pub size: u64,
}

/// What is under the inputs.
#[derive(Default)]
pub struct Listing {
    pub candidates: Vec<Candidate>,
    pub names: Names,
    pub problems: Problems,
    seen_folders: HashSet<Inode>,
    /// The first name of each file.
    seen_files: HashMap<Inode, PathBuf>,
}

/// A name that is yet to be looked at.
struct Pending<'a> {
    /// The folder, among the inputs, that it was found under.
    root: &'a Input,
    found: Found,
}

impl Listing {
    /// Lists `inputs`. Links come after everything else, so that a file goes by its own name.
    pub fn of(inputs: &[Input]) -> Self {
        let mut listing = Self::default();
        let mut links = VecDeque::new();
        for input in inputs {
            if let Some(package) = input.package() {
                // Several of one package's members may be named.
                let whole = Input::at(package, input.files());
                listing.add_file(input, whole, Found::named(package), None);
                continue;
            }
            let found = Found::named(input.path());
            let status = fs::metadata(input.path()).ok();
            match status.filter(|_| input.is_on_disk()) {
                Some(status) if status.is_dir() => {
                    listing.add_tree(Pending { root: input, found }, &mut links);
                }
                _ if input.filter().excludes(input.path(), 0) => {}
                status => listing.add_file(input, input.clone(), found, status.as_ref()),
            }
        }
        while let Some(link) = links.pop_front() {
            if leads_above(&link.found.path, link.root.path()) {
                let cause = "not followed, since it leads to a folder above the one being scanned";
                listing.warn(Error::unsupported(cause), &link.found.path);
            } else {
                listing.add_tree(link, &mut links);
            }
        }
        listing
    }

    /// Whether the file at `path` is among the candidates, under any name.
    pub fn has_file(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|status| self.seen_files.contains_key(&Inode::of(&status)))
    }

    /// Adds a file, or a folder with all under it but its links, which are left in `links`.
    fn add_tree<'a>(&mut self, top: Pending<'a>, links: &mut VecDeque<Pending<'a>>) {
        let Pending { root, found: top } = top;
        match fs::metadata(&top.path) {
            Err(error) => return self.note_unreachable(error, &top.path),
            Ok(status) if status.is_file() => return self.add_found_file(root, top, &status),
            Ok(status) if status.is_dir() && self.seen_folders.insert(Inode::of(&status)) => {}
            Ok(_) => return,
        }
        let is_excluded = |node: &Node| root.filter().excludes(&node.path, top.depth + node.depth);
        let enters =
            |node: &Node| !is_excluded(node) && self.seen_folders.insert(Inode::of(&node.status));
        for node in walk(&top.path, enters) {
            let node = match node {
                Ok(node) if is_excluded(&node) => continue,
                Ok(node) => node,
                Err(error) => {
                    self.problems.errors.push(error);
                    continue;
                }
            };
            let found = Found {
                path: node.path,
                depth: top.depth + node.depth,
            };
            if node.is_leftover {
                self.warn(Error::unsupported(LEFTOVER), &found.path);
            } else if node.status.is_symlink() {
                links.push_back(Pending { root, found });
            } else if node.status.is_file() {
                self.add_found_file(root, found, &node.status);
            }
        }
    }

    fn add_found_file(&mut self, root: &Input, found: Found, status: &Metadata) {
        // Reading one of the kernel's files, which claim to be empty, might never end.
        let input = match status.len() {
            0 => Input::in_memory(&found.path, Bytes::new(), root.files()),
            _ => Input::at(&found.path, root.files()),
        };
        self.add_file(root, input, found, Some(status));
    }

    fn add_file(&mut self, root: &Input, input: Input, found: Found, status: Option<&Metadata>) {
        if let Some(status) = status {
            match self.seen_files.entry(Inode::of(status)) {
                Entry::Occupied(first) => {
                    self.names.insert(found.path, first.get().clone());
                    return;
                }
                Entry::Vacant(place) => place.insert(found.path.clone()),
            };
        }
        self.names.insert(found.path.clone(), found.path.clone());
        let root = root.clone();
        let size = status.map_or(0, Metadata::len);
        self.candidates.push(Candidate {
            input,
            found,
            root,
            size,
        });
    }

    /// A link that leads nowhere hides no code. What we are not allowed to see may.
    fn note_unreachable(&mut self, error: io::Error, path: &Path) {
        if error.kind() == io::ErrorKind::PermissionDenied {
            self.problems.errors.push(Error::from(error).in_file(path));
        } else {
            self.warn(error.into(), path);
        }
    }

    fn warn(&mut self, warning: Error, path: &Path) {
        self.problems.warnings.push(warning.in_file(path));
    }
}

/// Whether `link` leads to a folder that holds `root`, and so to all that lies beside it.
fn leads_above(link: &Path, root: &Path) -> bool {
    match (link.canonicalize(), root.canonicalize()) {
        (Ok(target), Ok(root)) => root != target && root.starts_with(target),
        _ => false,
    }
}
