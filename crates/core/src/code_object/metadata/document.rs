//! A metadata tree in two flat arrays. It owns its storage, and a node is just an index.

use std::cmp::Ordering;
use std::ops::Range;

use super::scalar::{LONGEST_NUMBER, Scalar};
use crate::{Error, Result};

pub type NodeId = u32;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    Signed,
    Unsigned,
    Nil,
    Bool,
    Float,
    Text,
    List,
    /// Its children are keys and values in turn, sorted by key.
    Map,
}

/// A scalar's run of the document's text, or a container's run of its nodes.
#[derive(Clone, Copy)]
pub(super) struct Node {
    kind: Kind,
    start: u32,
    end: u32,
}

/// Node 0 is the root.
pub struct Document {
    pub(super) nodes: Vec<Node>,
    pub(super) text: Vec<u8>,
    /// YAML notes print booleans as words, MessagePack ones as digits.
    pub(super) spells_booleans: bool,
}

#[derive(Clone, Copy)]
pub struct NodeRef<'a> {
    nodes: &'a [Node],
    text: &'a [u8],
    pub id: NodeId,
}

impl Node {
    const NIL: Self = Self::new(Kind::Nil, 0..0);

    /// The limit on the notes' size keeps the nodes within 32 bits, and [`Document::add_scalar`] the text.
    pub(super) const fn new(kind: Kind, range: Range<usize>) -> Self {
        Self {
            kind,
            start: range.start as u32,
            end: range.end as u32,
        }
    }

    fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    fn is_scalar(self) -> bool {
        !matches!(self.kind, Kind::List | Kind::Map)
    }

    fn scalar(self, text: &[u8]) -> Option<Scalar<'_>> {
        self.is_scalar()
            .then(|| Scalar::load(self.kind, &text[..self.end as usize], self.start as usize))?
    }
}

impl Document {
    pub(super) fn new() -> Self {
        Self {
            nodes: vec![Node::NIL],
            text: Vec::new(),
            spells_booleans: false,
        }
    }

    pub(super) fn with_map_at_root(self) -> Result<Self> {
        if self.root().kind() == Kind::Map {
            Ok(self)
        } else {
            Err(Error::malformed(0, "the root is not a map"))
        }
    }

    pub fn root(&self) -> NodeRef<'_> {
        self.node(0)
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> NodeRef<'_> {
        NodeRef {
            nodes: &self.nodes,
            text: &self.text,
            id,
        }
    }

    #[inline(always)]
    pub(super) fn add_scalar(&mut self, scalar: Scalar<'_>) -> Result<Node> {
        let room = if let Scalar::Text(text) = scalar {
            text.len()
        } else {
            LONGEST_NUMBER
        };
        if self.text.len() + room > u32::MAX as usize {
            return Err(Error::unsupported("the metadata prints as more than 4 GiB"));
        }
        self.text.try_reserve(room)?;
        let (kind, start) = scalar.store(&mut self.text, self.spells_booleans);
        Ok(Node::new(kind, start..self.text.len()))
    }

    pub(super) fn add_text(&mut self, text: &str) -> Result<Node> {
        self.add_scalar(Scalar::Text(text.as_bytes()))
    }

    /// Appends `count` nodes for the caller to fill in.
    #[inline]
    pub(super) fn reserve(&mut self, count: usize) -> Result<Range<usize>> {
        let start = self.nodes.len();
        self.nodes.try_reserve(count)?;
        self.nodes.resize(start + count, Node::NIL);
        Ok(start..start + count)
    }

    pub(super) fn add_children(&mut self, children: &[Node]) -> Result<Range<usize>> {
        let slots = self.reserve(children.len())?;
        self.nodes[slots.clone()].copy_from_slice(children);
        Ok(slots)
    }

    /// Makes a map of the keys and values in `children`, by sorting them.
    #[inline]
    pub(super) fn seal_map(&mut self, children: Range<usize>) -> Result<Node> {
        let Self { nodes, text, .. } = self;
        let (pairs, _) = nodes[children.clone()].as_chunks_mut::<2>();
        // Compilers write sorted text keys, which mostly differ within their first bytes.
        let is_in_order = |[a, _]: &[Node; 2], [b, _]: &[Node; 2]| {
            a.kind == Kind::Text
                && b.kind == Kind::Text
                && text[a.range()].iter().lt(&text[b.range()])
        };
        if pairs.len() < 2 || !pairs.is_sorted_by(is_in_order) {
            sort_pairs(pairs, text)?;
        }
        Ok(Node::new(Kind::Map, children))
    }

    /// A copy of `source` that refers to this document's storage alone.
    pub(super) fn deep_copy(&mut self, source: NodeRef<'_>) -> Result<Node> {
        if let Some(scalar) = source.scalar() {
            return self.add_scalar(scalar);
        }
        let slots = self.reserve(source.children().len())?;
        for (slot, child) in slots.clone().zip(source.children()) {
            self.nodes[slot] = self.deep_copy(child)?;
        }
        Ok(Node::new(source.kind(), slots))
    }
}

#[cold]
fn sort_pairs(pairs: &mut [[Node; 2]], text: &[u8]) -> Result<()> {
    let key = |pair: &[Node; 2]| pair[0].scalar(text);
    let is_key = |pair: &[Node; 2]| {
        key(pair).is_some_and(|key| !matches!(key, Scalar::Float(x) if x.is_nan()))
    };
    if !pairs.iter().all(is_key) {
        return Err(Error::malformed(0, "a map key is not a plain value"));
    }
    pairs.sort_unstable_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal));
    if !pairs.is_sorted_by(|a, b| key(a) < key(b)) {
        return Err(Error::malformed(0, "a map has the same key twice"));
    }
    Ok(())
}

impl<'a> NodeRef<'a> {
    /// Stands in where there is no node yet. It must not be read.
    pub const NOWHERE: Self = Self {
        nodes: &[],
        text: &[],
        id: 0,
    };

    /// Another node of the same document.
    #[inline]
    pub fn at(self, id: NodeId) -> Self {
        Self { id, ..self }
    }

    #[inline]
    pub(super) fn raw(self) -> Node {
        self.nodes[self.id as usize]
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.raw().kind
    }

    pub fn scalar(self) -> Option<Scalar<'a>> {
        self.raw().scalar(self.text)
    }

    /// A scalar as COMGR prints it.
    #[inline]
    pub fn printed(self) -> Option<&'a [u8]> {
        let node = self.raw();
        node.is_scalar().then(|| &self.text[node.range()])
    }

    /// The children, if this is a container of that kind.
    #[inline]
    pub fn child_ids(self, container: Kind) -> Option<Range<NodeId>> {
        let node = self.raw();
        (node.kind == container && !node.is_scalar()).then_some(node.start..node.end)
    }

    fn children(self) -> impl ExactSizeIterator<Item = Self> {
        self.child_ids(self.kind())
            .unwrap_or_default()
            .map(move |id| self.at(id))
    }

    /// The items, if this is a list.
    pub fn items(self) -> Option<impl ExactSizeIterator<Item = Self>> {
        (self.kind() == Kind::List).then(|| self.children())
    }

    /// The keys with their values, if this is a map.
    pub fn pairs(self) -> Option<impl ExactSizeIterator<Item = (Self, Self)>> {
        Some(
            self.child_ids(Kind::Map)?
                .step_by(2)
                .map(move |id| (self.at(id), self.at(id + 1))),
        )
    }

    /// The value whose key prints as `key`.
    pub fn get(self, key: impl AsRef<[u8]>) -> Option<Self> {
        self.pairs()?
            .find(|(name, _)| name.printed() == Some(key.as_ref()))
            .map(|(_, value)| value)
    }

    pub fn count(self) -> Option<u64> {
        match self.scalar()? {
            Scalar::Unsigned(number) => Some(number),
            Scalar::Signed(number) => number.try_into().ok(),
            _ => None,
        }
    }
}

/// Nodes compare by content, whichever documents they are in.
impl PartialEq for NodeRef<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind()
            && self.scalar() == other.scalar()
            && self.children().eq(other.children())
    }
}
