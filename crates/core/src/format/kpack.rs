//! The note that ROCm's kpack leaves in a binary whose device code it has moved out.

use std::fmt;

use serde::Serialize;

use crate::code_object::metadata::{Document, NodeRef};
use crate::text::printable;

/// A wrapper's magic once its code has moved.
pub const WRAPPER_MAGIC: u32 = 0x4b50_4948;

/// Where a file's device code has gone. It prints as the end of a sentence about that file.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Reference {
    /// Where the runtime looks for the archives, if the file says.
    pub search_paths: Vec<String>,
}

impl Reference {
    /// Reads the note's section, which is MessagePack. A damaged one gives no paths.
    pub fn read(section: &[u8]) -> Self {
        let search_paths = search_paths(section).unwrap_or_default();
        Self { search_paths }
    }
}

fn search_paths(section: &[u8]) -> Option<Vec<String>> {
    let document = Document::from_messagepack(section).ok()?;
    let items = document.root().get("kpack_search_paths")?.items()?;
    let paths = items.filter_map(NodeRef::printed);
    Some(
        paths
            .map(|path| String::from_utf8_lossy(path).into())
            .collect(),
    )
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("its device code was moved to kpack archives")?;
        if !self.search_paths.is_empty() {
            write!(out, " ({})", printable(self.search_paths.join(", ")))?;
        }
        Ok(())
    }
}
