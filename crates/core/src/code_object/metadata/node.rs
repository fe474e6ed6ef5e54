//! How one value of a metadata tree is stored.

use std::ops::Range;

/// A node's index in its document.
pub type NodeId = u32;

/// What sort of value a node is. All but lists and maps are scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    /// An integer that was stored as signed, whatever its value.
    Signed,
    /// An integer that was stored as unsigned.
    Unsigned,
    /// No value.
    Nil,
    /// True or false.
    Bool,
    /// A floating-point number.
    Float,
    /// A string, or binary data.
    Text,
    /// Its children are its items.
    List,
    /// Its children are keys and values in turn, sorted by key.
    Map,
}

/// A kind and a range: of the document's text for a scalar, and of its nodes for a list or map.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
}

impl Node {
    pub const NIL: Self = Self::new(Kind::Nil, 0..0);

    /// Ranges fit in 32 bits. The limit on the notes' size sees to that for the nodes, and
    /// `Document::add_scalar` for the text.
    #[inline]
    pub const fn new(kind: Kind, range: Range<usize>) -> Self {
        Self {
            kind,
            start: range.start as u32,
            end: range.end as u32,
        }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn is_scalar(self) -> bool {
        !matches!(self.kind, Kind::List | Kind::Map)
    }
}
