//! The note that ROCm's kpack leaves in a binary whose device code it has moved out.

use std::fmt;

use serde::Serialize;

use crate::code_object::metadata::{Document, NodeRef};
use crate::text::printable;

/// A wrapper's magic once its code has moved.
pub const WRAPPER_MAGIC: u32 = 0x4b50_4948;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Reference {
    /// Where the runtime looks for the archives, if the file says.
    pub search_paths: Vec<String>,
}

impl Reference {
    pub fn read(section: &[u8]) -> Self {
        let document = Document::from_messagepack(section).ok();
        let paths = document
            .as_ref()
            .and_then(|document| document.root().get("kpack_search_paths")?.items());
        let paths = paths.into_iter().flatten().filter_map(NodeRef::printed);
        Self {
            search_paths: paths
                .map(|path| String::from_utf8_lossy(path).into_owned())
                .collect(),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("its device code was moved to kpack archives")?;
        if self.search_paths.is_empty() {
            Ok(())
        } else {
            write!(f, " ({})", printable(self.search_paths.join(", ")))
        }
    }
}
