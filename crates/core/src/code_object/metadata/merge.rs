//! Joins the notes that a linker gathered from several objects, in time linear in their size.
//!
//! As in COMGR, the first note is kept whole. Later ones add only to its list of kernels and its
//! list of `printf` formats.

use std::collections::HashSet;

use super::document::{Document, ROOT};
use super::node::{Kind, Node, NodeId};
use super::node_ref::NodeRef;
use crate::{Result, storage};

const KERNELS: &str = "amdhsa.kernels";
const PRINTF: &str = "amdhsa.printf";
const VERSION: &str = "amdhsa.version";

/// The first note, and what later ones add to it.
///
/// A list's items lie side by side, so growing one means storing it again. New items therefore
/// wait here, and each list is stored just once more, by [`Self::finish`].
pub struct Merger {
    merged: Document,
    /// The first note's version. `None` unless it has both that and a list of kernels.
    version: Option<NodeId>,
    new_kernels: Vec<Node>,
    /// `None` until a later note has a list of formats, even an empty one.
    new_formats: Option<Vec<Node>>,
    known_formats: HashSet<Vec<u8>>,
}

impl Merger {
    pub fn new(first: Document) -> Result<Self> {
        let version = match (list(&first, VERSION), list(&first, KERNELS)) {
            (Some(version), Some(_)) => Some(version.id),
            _ => None,
        };
        let mut known_formats = HashSet::new();
        for text in items(&first, PRINTF).filter_map(NodeRef::printed) {
            known_formats.try_reserve(1)?;
            known_formats.insert(storage::to_vec(text)?);
        }
        Ok(Self {
            merged: first,
            version,
            new_kernels: Vec::new(),
            new_formats: None,
            known_formats,
        })
    }

    /// Copies what a later note adds, so that the note may then be dropped.
    pub fn add(&mut self, note: &Document) -> Result<()> {
        self.add_formats(note)?;
        // Kernels of another metadata version would be misread.
        if self.has_version_of(note) {
            self.add_kernels(note)?;
        }
        Ok(())
    }

    fn has_version_of(&self, note: &Document) -> bool {
        match (self.version, list(note, VERSION)) {
            (Some(ours), Some(theirs)) => self.merged.node(ours) == theirs,
            _ => false,
        }
    }

    fn add_formats(&mut self, note: &Document) -> Result<()> {
        let Some(formats) = list(note, PRINTF) else {
            return Ok(());
        };
        let new_formats = self.new_formats.get_or_insert_default();
        for format in formats.children() {
            let Some(text) = format.printed() else {
                continue;
            };
            self.known_formats.try_reserve(1)?;
            let is_new = self.known_formats.insert(storage::to_vec(text)?);
            if is_new {
                storage::push(new_formats, self.merged.deep_copy(format)?)?;
            }
        }
        Ok(())
    }

    fn add_kernels(&mut self, note: &Document) -> Result<()> {
        for kernel in items(note, KERNELS) {
            let copy = self.merged.deep_copy(kernel)?;
            self.new_kernels.try_reserve(1)?;
            self.new_kernels.push(copy);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Document> {
        let mut merged = self.merged;
        if !self.new_kernels.is_empty() {
            extend_list(&mut merged, KERNELS, &self.new_kernels)?;
        }
        if let Some(formats) = self.new_formats {
            extend_list(&mut merged, PRINTF, &formats)?;
        }
        Ok(merged)
    }
}

/// The root's value under `key`, if that is a list.
fn list<'a>(document: &'a Document, key: &str) -> Option<NodeRef<'a>> {
    let value = document.root().get(key);
    value.filter(|value| value.kind() == Kind::List)
}

/// The items of that list, or none.
fn items<'a>(document: &'a Document, key: &str) -> impl Iterator<Item = NodeRef<'a>> + use<'a> {
    list(document, key).into_iter().flat_map(NodeRef::children)
}

/// Appends to the root's list under `key`, adding the key if need be.
fn extend_list(document: &mut Document, key: &str, new_items: &[Node]) -> Result<()> {
    let old_items = items(document, key).map(NodeRef::stored);
    let all_items = storage::collect(old_items.chain(new_items.iter().copied()).map(Ok))?;
    let longer_list = document.add_list(&all_items)?;

    if let Some(old_list) = document.root().get(key) {
        document.set(old_list.id, longer_list);
        return Ok(());
    }
    let old_children = document.root().children().map(NodeRef::stored);
    let mut keys_and_values = storage::with_capacity(old_children.len() + 2)?;
    keys_and_values.extend(old_children);
    keys_and_values.push(document.add_text(key)?);
    keys_and_values.push(longer_list);
    let root = document.add_map(&keys_and_values)?;
    document.set(ROOT, root);
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::code_object::metadata::yaml;

    /// JSON is also YAML, which is the easiest way to a document. Each note is dropped once added.
    fn merged(notes: &[Value]) -> Value {
        let parse = |note: &Value| yaml::parse(note.to_string().as_bytes()).unwrap();
        let mut merger = Merger::new(parse(&notes[0])).unwrap();
        for note in &notes[1..] {
            merger.add(&parse(note)).unwrap();
        }
        let json = merger.finish().unwrap().to_json().unwrap();
        serde_json::from_slice(&json).unwrap()
    }

    fn note_with_kernel(name: &str, minor_version: u32) -> Value {
        let kernel = json!({".name": name, ".args": [{".size": 8}]});
        json!({VERSION: [1, minor_version], KERNELS: [kernel]})
    }

    #[test]
    fn kernels_are_joined_whole_and_in_order() {
        let notes = ["c", "a", "b"].map(|name| note_with_kernel(name, 2));
        let kernels = notes.each_ref().map(|note| &note[KERNELS][0]);
        assert_eq!(merged(&notes)[KERNELS], json!(kernels));
    }

    #[test]
    fn kernels_of_another_version_are_left_out() {
        let notes = [note_with_kernel("a", 2), note_with_kernel("b", 1)];
        assert_eq!(merged(&notes), notes[0]);
    }

    #[test]
    fn a_first_note_without_kernels_gains_none() {
        let notes = [json!({VERSION: [1, 2]}), note_with_kernel("a", 2)];
        assert_eq!(merged(&notes), notes[0]);
    }

    #[test]
    fn a_format_is_added_only_once() {
        let notes = [["a", "b"], ["b", "c"], ["c", "a"]].map(|formats| json!({PRINTF: formats}));
        assert_eq!(merged(&notes), json!({PRINTF: ["a", "b", "c"]}));
    }

    #[test]
    fn formats_are_all_that_a_later_note_may_add_to_the_root() {
        let notes = [json!({"z": 1}), json!({PRINTF: ["a"], "z": 2, "other": 3})];
        assert_eq!(merged(&notes), json!({PRINTF: ["a"], "z": 1}));
    }
}
