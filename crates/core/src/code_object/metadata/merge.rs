//! Joins the notes that a linker gathered from several objects, in time linear in their size.

use std::collections::HashSet;

use super::document::{Document, Kind, Node, NodeId, NodeRef};
use crate::Result;

const KERNELS: &str = "amdhsa.kernels";
const PRINTF: &str = "amdhsa.printf";
const VERSION: &str = "amdhsa.version";

/// The first note, and what later ones add to its two lists.
pub struct Merger {
    merged: Document,
    /// Where the first note has its version, if it has both that and kernels as lists.
    version: Option<NodeId>,
    kernels: Vec<Node>,
    /// `None` until a later note has a `printf` list.
    formats: Option<Vec<Node>>,
    known_formats: HashSet<Vec<u8>>,
}

impl Merger {
    pub fn new(first: Document) -> Self {
        let version = list(&first, KERNELS)
            .and(list(&first, VERSION))
            .map(|version| version.id);
        let known_formats = items(&first, PRINTF)
            .filter_map(NodeRef::printed)
            .map(<[u8]>::to_vec)
            .collect();
        Self {
            merged: first,
            version,
            kernels: Vec::new(),
            formats: None,
            known_formats,
        }
    }

    pub fn add(&mut self, note: &Document) -> Result<()> {
        if list(note, PRINTF).is_some() {
            let formats = self.formats.get_or_insert_default();
            for format in items(note, PRINTF) {
                if format
                    .printed()
                    .is_some_and(|text| self.known_formats.insert(text.to_vec()))
                {
                    formats.push(self.merged.deep_copy(format)?);
                }
            }
        }
        // Kernels of another metadata version would be misread, so they are left out, as in COMGR.
        if self
            .version
            .is_some_and(|id| list(note, VERSION) == Some(self.merged.node(id)))
        {
            for kernel in items(note, KERNELS) {
                self.kernels.try_reserve(1)?;
                self.kernels.push(self.merged.deep_copy(kernel)?);
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Document> {
        let mut merged = self.merged;
        if !self.kernels.is_empty() {
            extend_list(&mut merged, KERNELS, &self.kernels)?;
        }
        if let Some(formats) = self.formats {
            extend_list(&mut merged, PRINTF, &formats)?;
        }
        Ok(merged)
    }
}

fn list<'a>(document: &'a Document, key: &str) -> Option<NodeRef<'a>> {
    document
        .root()
        .get(key)
        .filter(|node| node.kind() == Kind::List)
}

fn items<'a>(document: &'a Document, key: &str) -> impl Iterator<Item = NodeRef<'a>> + use<'a> {
    document
        .root()
        .get(key)
        .and_then(NodeRef::items)
        .into_iter()
        .flatten()
}

/// Appends to the root's list under `key`, adding the key if need be.
fn extend_list(document: &mut Document, key: &str, more: &[Node]) -> Result<()> {
    let all: Vec<Node> = items(document, key)
        .map(NodeRef::raw)
        .chain(more.iter().copied())
        .collect();
    let longer = Node::new(Kind::List, document.add_children(&all)?);
    if let Some(id) = document.root().get(key).map(|node| node.id) {
        document.nodes[id as usize] = longer;
    } else {
        let pairs = document.root().pairs().into_iter().flatten();
        let mut children: Vec<Node> = pairs
            .flat_map(|(key, value)| [key.raw(), value.raw()])
            .collect();
        children.extend([document.add_text(key)?, longer]);
        let children = document.add_children(&children)?;
        document.nodes[0] = document.seal_map(children)?;
    }
    Ok(())
}
