//! A metadata tree in two flat arrays, and the steps by which parsers build one.

use std::cmp::Ordering;
use std::ops::Range;

use super::node::{Kind, Node, NodeId};
use super::node_ref::NodeRef;
use super::scalar::{Booleans, Scalar};
use crate::{Error, ErrorKind, Result};

pub(super) const ROOT: NodeId = 0;

/// A tree of metadata whose root is a map. It owns its storage, so it outlives its code object.
pub struct Document {
    /// The root comes first. The children of each list or map lie side by side.
    pub(super) nodes: Vec<Node>,
    /// The printed form of every scalar.
    pub(super) text: Vec<u8>,
    booleans: Booleans,
}

/// A key of a map, and its value.
type Pair = [Node; 2];

impl Document {
    /// The map at the top.
    pub fn root(&self) -> NodeRef<'_> {
        self.node(ROOT)
    }

    /// The node with an ID that came from this document.
    #[inline]
    pub fn node(&self, id: NodeId) -> NodeRef<'_> {
        NodeRef::new(&self.nodes, &self.text, id)
    }

    /// A document whose root is still to be set.
    pub(super) fn new(booleans: Booleans) -> Self {
        Self {
            nodes: vec![Node::NIL],
            text: Vec::new(),
            booleans,
        }
    }

    /// Puts `node` in the place of another.
    pub(super) fn set(&mut self, id: NodeId, node: Node) {
        self.nodes[id as usize] = node;
    }

    pub(super) fn check_root_is_map(&self) -> Result<()> {
        if self.root().kind() != Kind::Map {
            return Err(Error::new(ErrorKind::Malformed, "the root is not a map"));
        }
        Ok(())
    }

    /// Stores a scalar's text. The caller gives the node its place in the tree.
    #[inline(always)]
    pub(super) fn add_scalar(&mut self, scalar: Scalar<'_>) -> Result<Node> {
        let room = scalar.most_stored_size();
        if self.text.len() + room > u32::MAX as usize {
            let cause = "the metadata prints as more than 4 GiB";
            return Err(Error::new(ErrorKind::LimitExceeded, cause));
        }
        self.text.try_reserve(room)?;
        Ok(scalar.store(&mut self.text, self.booleans))
    }

    pub(super) fn add_text(&mut self, text: &str) -> Result<Node> {
        self.add_scalar(Scalar::Text(text.as_bytes()))
    }

    /// Stores a list's items, and gives the list's own node.
    pub(super) fn add_list(&mut self, items: &[Node]) -> Result<Node> {
        let slots = self.add_children(items)?;
        Ok(Node::new(Kind::List, slots))
    }

    /// Stores keys and values, given in turn and in any order, and gives the map's own node.
    pub(super) fn add_map(&mut self, keys_and_values: &[Node]) -> Result<Node> {
        let slots = self.add_children(keys_and_values)?;
        self.finish_map(slots)
    }

    fn add_children(&mut self, children: &[Node]) -> Result<Range<usize>> {
        let slots = self.add_slots(children.len())?;
        self.nodes[slots.clone()].copy_from_slice(children);
        Ok(slots)
    }

    /// Appends `count` nodes for the caller to fill in.
    #[inline]
    pub(super) fn add_slots(&mut self, count: usize) -> Result<Range<usize>> {
        let start = self.nodes.len();
        self.nodes.try_reserve(count)?;
        self.nodes.resize(start + count, Node::NIL);
        Ok(start..start + count)
    }

    /// Sorts and checks the keys and values in `slots`, and gives the map's own node.
    #[inline]
    pub(super) fn finish_map(&mut self, slots: Range<usize>) -> Result<Node> {
        let (pairs, _) = self.nodes[slots.clone()].as_chunks_mut();
        if !has_ascending_text_keys(pairs, &self.text) {
            sort_and_check(pairs, &self.text)?;
        }
        Ok(Node::new(Kind::Map, slots))
    }

    /// Copies a node of another document, with all that lies under it.
    pub(super) fn deep_copy(&mut self, source: NodeRef<'_>) -> Result<Node> {
        if let Some(scalar) = source.scalar() {
            return self.add_scalar(scalar);
        }
        let slots = self.add_slots(source.children().len())?;
        for (slot, child) in slots.clone().zip(source.children()) {
            self.nodes[slot] = self.deep_copy(child)?;
        }
        Ok(Node::new(source.kind(), slots))
    }
}

/// Whether a map is as compilers write them, and so needs no more work.
#[inline]
fn has_ascending_text_keys(pairs: &[Pair], text: &[u8]) -> bool {
    // Most keys differ within their first bytes, where a loop is quicker than a call of `memcmp`.
    let is_ascending = |[first, _]: &Pair, [second, _]: &Pair| {
        first.kind == Kind::Text
            && second.kind == Kind::Text
            && text[first.range()].iter().lt(&text[second.range()])
    };
    // A lone key is compared with nothing, so its kind would go unchecked.
    pairs.len() >= 2 && pairs.is_sorted_by(is_ascending)
}

#[cold]
fn sort_and_check(pairs: &mut [Pair], text: &[u8]) -> Result<()> {
    let key_of = |[key, _]: &Pair| Scalar::load(*key, text);
    let can_be_sorted = |pair: &Pair| match key_of(pair) {
        Some(Scalar::Float(number)) => !number.is_nan(),
        Some(_) => true,
        None => false,
    };
    if !pairs.iter().all(can_be_sorted) {
        let cause = "a map key is not a plain value";
        return Err(Error::new(ErrorKind::Malformed, cause));
    }
    pairs.sort_unstable_by(|first, second| {
        let order = key_of(first).partial_cmp(&key_of(second));
        order.unwrap_or(Ordering::Equal)
    });
    if !pairs.is_sorted_by(|first, second| key_of(first) < key_of(second)) {
        let cause = "a map has the same key twice";
        return Err(Error::new(ErrorKind::Malformed, cause));
    }
    Ok(())
}
