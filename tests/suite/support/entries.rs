//! Reading a file's entries with the product's own walker.

use offloadkit_core::Result;
use offloadkit_core::format::{Scope, walk};

/// One entry of a file, decompressed.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Such as `gfx90a:xnack+`, or `host`.
    pub target: String,
    pub content: Vec<u8>,
}

impl Entry {
    pub fn new(target: &str, content: Vec<u8>) -> Self {
        let target = target.to_owned();
        Self { target, content }
    }
}

/// Every entry of a file, in order.
pub fn read_all(file: &[u8]) -> Result<Vec<Entry>> {
    let contents = walk(&file.to_vec().into(), Scope::EVERYTHING)?;
    let mut entries = Vec::new();
    for bundle in contents.into_bundles()? {
        for entry in &bundle.entries {
            let content = bundle.read_one(entry)?.to_vec();
            entries.push(Entry::new(&entry.target_name(), content));
        }
    }
    Ok(entries)
}
