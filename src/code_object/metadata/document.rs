//! A metadata tree in two flat arrays. It owns its storage, and a node is just an index.

use std::cmp::Ordering;
use std::ops::Range;

use crate::{Error, Result};

pub type NodeId = u32;

/// A run of the document's text or nodes. The limit on the notes' size keeps it within 32 bits.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: u32,
    pub length: u32,
}

impl Span {
    pub(super) fn of(range: Range<usize>) -> Self {
        Self { start: range.start as u32, length: range.len() as u32 }
    }

    fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.length) as usize
    }
}

#[derive(Clone, Copy)]
pub(super) enum Node {
    Signed(i64),
    Unsigned(u64),
    Nil,
    Bool(bool),
    Float(f64),
    Text(Span),
    List(Span),
    /// Keys and values in turn, sorted by key.
    Map(Span),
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
    document: &'a Document,
    pub id: NodeId,
}

/// The variants are in the order in which COMGR sorts keys.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Scalar<'a> {
    Signed(i64),
    Unsigned(u64),
    Nil,
    Bool(bool),
    Float(f64),
    Text(&'a [u8]),
}

pub enum Value<'a> {
    Scalar(Scalar<'a>),
    List(Range<NodeId>),
    /// Keys and values in turn.
    Map(Range<NodeId>),
}

impl Document {
    pub(super) fn new() -> Self {
        Self { nodes: vec![Node::Nil], text: Vec::new(), spells_booleans: false }
    }

    pub fn root(&self) -> NodeRef<'_> {
        self.node(0)
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> NodeRef<'_> {
        NodeRef { document: self, id }
    }

    pub(super) fn add_text(&mut self, text: &[u8]) -> Result<Node> {
        let start = self.text.len();
        self.text.try_reserve(text.len())?;
        self.text.extend_from_slice(text);
        Ok(Node::Text(Span::of(start..self.text.len())))
    }

    /// Appends `count` nodes for the caller to fill in.
    #[inline]
    pub(super) fn reserve(&mut self, count: usize) -> Result<Range<usize>> {
        let start = self.nodes.len();
        self.nodes.try_reserve(count)?;
        self.nodes.resize(start + count, Node::Nil);
        Ok(start..start + count)
    }

    pub(super) fn add_children(&mut self, children: &[Node]) -> Result<Span> {
        let slots = self.reserve(children.len())?;
        self.nodes[slots.clone()].copy_from_slice(children);
        Ok(Span::of(slots))
    }

    /// Makes a map of the keys and values in `children`, by sorting them.
    pub(super) fn seal_map(&mut self, children: Span) -> Result<Node> {
        let Self { nodes, text, .. } = self;
        let (pairs, _) = nodes[children.range()].as_chunks_mut::<2>();
        // Compilers write sorted text keys, which mostly differ within their first bytes.
        let is_in_order = |a: &[Node; 2], b: &[Node; 2]| match (a[0], b[0]) {
            (Node::Text(a), Node::Text(b)) => text[a.range()].iter().lt(&text[b.range()]),
            _ => false,
        };
        if pairs.len() > 1 && pairs.is_sorted_by(is_in_order) {
            return Ok(Node::Map(children));
        }
        let key = |pair: &[Node; 2]| pair[0].scalar(text);
        let is_key = |pair: &[Node; 2]| key(pair).is_some_and(|key| !matches!(key, Scalar::Float(x) if x.is_nan()));
        if !pairs.iter().all(is_key) {
            return Err(Error::malformed(0, "a map key is not a plain value"));
        }
        pairs.sort_unstable_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal));
        if !pairs.is_sorted_by(|a, b| key(a) < key(b)) {
            return Err(Error::malformed(0, "a map has the same key twice"));
        }
        Ok(Node::Map(children))
    }

    /// A copy of `source` that refers to this document's storage alone.
    pub(super) fn deep_copy(&mut self, source: NodeRef<'_>) -> Result<Node> {
        Ok(match source.raw() {
            Node::Text(span) => self.add_text(&source.document.text[span.range()])?,
            Node::List(children) => Node::List(self.copy_children(source.document, children)?),
            Node::Map(children) => Node::Map(self.copy_children(source.document, children)?),
            number => number,
        })
    }

    fn copy_children(&mut self, source: &Self, children: Span) -> Result<Span> {
        let slots = self.reserve(children.length as usize)?;
        for (slot, child) in slots.clone().zip(children.range()) {
            self.nodes[slot] = self.deep_copy(source.node(child as NodeId))?;
        }
        Ok(Span::of(slots))
    }
}

impl Node {
    #[inline]
    fn scalar(self, text: &[u8]) -> Option<Scalar<'_>> {
        Some(match self {
            Self::Signed(number) => Scalar::Signed(number),
            Self::Unsigned(number) => Scalar::Unsigned(number),
            Self::Nil => Scalar::Nil,
            Self::Bool(truth) => Scalar::Bool(truth),
            Self::Float(number) => Scalar::Float(number),
            Self::Text(span) => Scalar::Text(&text[span.range()]),
            Self::List(_) | Self::Map(_) => return None,
        })
    }
}

impl<'a> NodeRef<'a> {
    #[inline]
    pub(super) fn raw(self) -> Node {
        self.document.nodes[self.id as usize]
    }

    #[inline]
    pub fn value(self) -> Value<'a> {
        match self.raw() {
            Node::List(span) => Value::List(span.start..span.start + span.length),
            Node::Map(span) => Value::Map(span.start..span.start + span.length),
            node => Value::Scalar(node.scalar(&self.document.text).unwrap_or(Scalar::Nil)),
        }
    }

    /// The items, if this is a list.
    pub fn items(self) -> Option<impl ExactSizeIterator<Item = Self>> {
        let Value::List(ids) = self.value() else { return None };
        Some(ids.map(move |id| self.document.node(id)))
    }

    /// The keys with their values, if this is a map.
    pub fn pairs(self) -> Option<impl ExactSizeIterator<Item = (Self, Self)>> {
        let Value::Map(ids) = self.value() else { return None };
        Some(ids.step_by(2).map(move |id| (self.document.node(id), self.document.node(id + 1))))
    }

    /// The value whose key prints as `key`.
    pub fn get(self, key: impl AsRef<[u8]>) -> Option<Self> {
        let key = key.as_ref();
        self.pairs()?.find(|(name, _)| name.print(|text| text == key) == Some(true)).map(|(_, value)| value)
    }

    pub fn text(self) -> Option<&'a [u8]> {
        if let Value::Scalar(Scalar::Text(text)) = self.value() { Some(text) } else { None }
    }

    pub fn count(self) -> Option<u64> {
        match self.raw() {
            Node::Unsigned(number) => Some(number),
            Node::Signed(number) => number.try_into().ok(),
            _ => None,
        }
    }

    /// Hands `consume` a scalar as COMGR prints it.
    #[inline(always)]
    pub fn print<R>(self, consume: impl FnOnce(&[u8]) -> R) -> Option<R> {
        let mut digits = itoa::Buffer::new();
        let float;
        Some(consume(match self.raw().scalar(&self.document.text)? {
            Scalar::Text(text) => text,
            Scalar::Unsigned(number) => digits.format(number).as_bytes(),
            Scalar::Signed(number) => digits.format(number).as_bytes(),
            Scalar::Nil => b"",
            Scalar::Bool(truth) if self.document.spells_booleans => [&b"false"[..], b"true"][usize::from(truth)],
            Scalar::Bool(truth) => [b"0", b"1"][usize::from(truth)],
            Scalar::Float(number) => {
                float = scientific(number);
                float.as_bytes()
            }
        }))
    }
}

/// Nodes compare by content, whichever documents they are in.
impl PartialEq for NodeRef<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self.value(), other.value()) {
            (Value::Scalar(a), Value::Scalar(b)) => a == b,
            (Value::List(a), Value::List(b)) | (Value::Map(a), Value::Map(b)) => {
                a.map(|id| self.document.node(id)).eq(b.map(|id| other.document.node(id)))
            }
            _ => false,
        }
    }
}

/// C's `%e`, with LLVM's words for the values that are not finite.
fn scientific(number: f64) -> String {
    let text = format!("{number:.6e}");
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>().unwrap_or(0))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if number.is_nan() => "nan".into(),
        None => text.to_uppercase(),
    }
}
