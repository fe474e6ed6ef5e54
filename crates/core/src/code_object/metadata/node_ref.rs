//! Reading a metadata tree. HIP reads every node of every kernel, so these calls are hot.

use std::ops::Range;

use super::node::{Kind, Node, NodeId};
use super::scalar::Scalar;

/// One node, with the document that it lies in.
#[derive(Clone, Copy)]
pub struct NodeRef<'a> {
    nodes: &'a [Node],
    text: &'a [u8],
    /// Which of the document's nodes this is.
    pub id: NodeId,
}

impl<'a> NodeRef<'a> {
    /// Stands in where there is no node yet. Reading it panics.
    pub const NOWHERE: Self = Self::new(&[], &[], 0);

    #[inline]
    pub(super) const fn new(nodes: &'a [Node], text: &'a [u8], id: NodeId) -> Self {
        Self { nodes, text, id }
    }

    /// Another node of the same document.
    #[inline]
    pub fn at(self, id: NodeId) -> Self {
        Self { id, ..self }
    }

    /// The node as it is stored, which has a meaning in its own document only.
    #[inline]
    pub(super) fn stored(self) -> Node {
        self.nodes[self.id as usize]
    }

    /// What sort of value it is.
    #[inline]
    pub fn kind(self) -> Kind {
        self.stored().kind
    }

    /// Its value, unless it is a list or a map.
    pub fn scalar(self) -> Option<Scalar<'a>> {
        Scalar::load(self.stored(), self.text)
    }

    /// Its value, if that is an integer and not negative.
    pub fn count(self) -> Option<u64> {
        match self.scalar()? {
            Scalar::Unsigned(number) => Some(number),
            Scalar::Signed(number) => number.try_into().ok(),
            _ => None,
        }
    }

    /// Its value as COMGR prints it, unless it is a list or a map.
    #[inline]
    pub fn printed(self) -> Option<&'a [u8]> {
        let node = self.stored();
        if !node.is_scalar() {
            return None;
        }
        Some(&self.text[node.range()])
    }

    /// Its children, if it is a `container`: [`Kind::List`] or [`Kind::Map`].
    #[inline]
    pub fn child_ids(self, container: Kind) -> Option<Range<NodeId>> {
        let node = self.stored();
        if node.kind != container || node.is_scalar() {
            return None;
        }
        Some(node.start..node.end)
    }

    /// A list's items, or a map's keys and values in turn. A scalar has none.
    pub(super) fn children(self) -> impl ExactSizeIterator<Item = Self> {
        let ids = self.child_ids(self.kind()).unwrap_or_default();
        ids.map(move |id| self.at(id))
    }

    /// Its items, if it is a list.
    pub fn items(self) -> Option<impl ExactSizeIterator<Item = Self>> {
        let ids = self.child_ids(Kind::List)?;
        Some(ids.map(move |id| self.at(id)))
    }

    /// Its keys with their values, if it is a map.
    pub fn pairs(self) -> Option<impl ExactSizeIterator<Item = (Self, Self)>> {
        let key_ids = self.child_ids(Kind::Map)?.step_by(2);
        Some(key_ids.map(move |id| (self.at(id), self.at(id + 1))))
    }

    /// The value whose key prints as `key`, if this is a map that has one.
    pub fn get(self, key: impl AsRef<[u8]>) -> Option<Self> {
        let wanted = Some(key.as_ref());
        let (_, value) = self.pairs()?.find(|(key, _)| key.printed() == wanted)?;
        Some(value)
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
