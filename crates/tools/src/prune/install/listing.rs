//! Everything under a folder, as it is on disk. No link is followed.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use offloadkit_core::{Error, Result};

use super::Item;
use crate::walk::{Inode, walk};

/// A folder's content. Paths are from its top.
#[derive(Default)]
pub struct Listing {
    /// Its absolute path, free of links.
    pub top: PathBuf,
    /// The regular files.
    pub items: Vec<Item>,
    /// The status of each of those.
    pub statuses: Vec<Metadata>,
    /// Each comes after the folder that holds it. The first is the top, whose path is empty.
    pub folders: Vec<Node>,
    pub links: Vec<Link>,
    /// Pipes, sockets and devices.
    pub special_files: Vec<Node>,
    /// What interrupted runs have left.
    pub leftovers: Vec<PathBuf>,
}

/// Something with a name.
pub struct Node {
    pub path: PathBuf,
    pub status: Metadata,
}

/// A symbolic link.
pub struct Link {
    pub node: Node,
    /// What it ends at, with every link followed. `None` if it leads nowhere.
    pub real_target: Option<PathBuf>,
}

impl Listing {
    /// Fails if any part of the folder cannot be listed, since a copy would then lack it.
    pub fn of(folder: &Path) -> Result<Self> {
        let unreadable = |error| Error::from(error).in_file(folder);
        let top = folder.canonicalize().map_err(unreadable)?;
        let status = top.metadata().map_err(unreadable)?;
        let path = PathBuf::new();
        let mut listing = Self {
            top,
            folders: vec![Node { path, status }],
            ..Self::default()
        };

        let mut item_by_inode = HashMap::new();
        for found in walk(folder, |_| true) {
            let found = found?;
            let path = found
                .path
                .strip_prefix(folder)
                .unwrap_or(&found.path)
                .into();
            if found.is_leftover {
                listing.leftovers.push(path);
            } else {
                let status = found.status;
                listing.add(Node { path, status }, &mut item_by_inode);
            }
        }
        listing.attach_links();
        Ok(listing)
    }

    fn add(&mut self, node: Node, item_by_inode: &mut HashMap<Inode, usize>) {
        let status = &node.status;
        if status.is_dir() {
            self.folders.push(node);
        } else if status.is_symlink() {
            let real_target = self.top.join(&node.path).canonicalize().ok();
            self.links.push(Link { node, real_target });
        } else if !status.is_file() {
            self.special_files.push(node);
        } else {
            match item_by_inode.entry(Inode::of(status)) {
                Entry::Occupied(first) => self.items[*first.get()].hard_links.push(node.path),
                Entry::Vacant(place) => {
                    place.insert(self.items.len());
                    self.items.push(Item::new(node.path, status.len()));
                    self.statuses.push(node.status);
                }
            }
        }
    }

    /// Tells each file of the symbolic links that lead to it.
    fn attach_links(&mut self) {
        let mut item_by_path = HashMap::new();
        for (index, item) in self.items.iter().enumerate() {
            item_by_path.extend(item.names().map(|path| (self.top.join(path), index)));
        }
        for link in &self.links {
            let index = link
                .real_target
                .as_ref()
                .and_then(|path| item_by_path.get(path));
            if let Some(&index) = index {
                self.items[index]
                    .symbolic_links
                    .push(link.node.path.clone());
            }
        }
    }

    /// Whether `link` leads to something that is not under the top.
    pub fn leads_outside(&self, link: &Link) -> bool {
        let target = link.real_target.as_ref();
        target.is_some_and(|target| !target.starts_with(&self.top))
    }
}
