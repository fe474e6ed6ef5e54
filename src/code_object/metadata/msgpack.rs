//! MessagePack notes.

use rmp::Marker;

use super::document::{Document, Node, Span};
use crate::{Error, Result, limits, storage};

/// Parses one map. Bytes after it are ignored.
pub fn parse(note: &[u8]) -> Result<Document> {
    // Strings stay where they are in this copy, which is quicker than gathering them.
    let mut document = Document { text: storage::to_vec(note)?, ..Document::new() };
    // Real notes have a node for every eight bytes or so; room that is never touched costs nothing.
    document.nodes.try_reserve(note.len() / 6)?;
    let mut parser = Parser { note, position: 0, document };
    let root @ Node::Map(_) = parser.value(0)? else {
        return Err(Error::malformed(0, "the root is not a map"));
    };
    parser.document.nodes[0] = root;
    Ok(parser.document)
}

struct Parser<'a> {
    note: &'a [u8],
    position: usize,
    document: Document,
}

impl Parser<'_> {
    #[inline(always)]
    fn value(&mut self, depth: u64) -> Result<Node> {
        match Marker::from_u8(self.array::<1>()?[0]) {
            Marker::FixStr(length) => self.text(length.into()),
            Marker::FixPos(number) => Ok(Node::Unsigned(number.into())),
            marker => self.rarer_value(marker, depth),
        }
    }

    fn rarer_value(&mut self, marker: Marker, depth: u64) -> Result<Node> {
        Ok(match marker {
            Marker::Null => Node::Nil,
            Marker::True | Marker::False => Node::Bool(marker == Marker::True),
            Marker::FixNeg(number) => Node::Signed(number.into()),
            Marker::U8 | Marker::U16 | Marker::U32 => Node::Unsigned(self.length(marker)? as u64),
            Marker::U64 => Node::Unsigned(u64::from_be_bytes(self.array()?)),
            Marker::I8 => Node::Signed(i8::from_be_bytes(self.array()?).into()),
            Marker::I16 => Node::Signed(i16::from_be_bytes(self.array()?).into()),
            Marker::I32 => Node::Signed(i32::from_be_bytes(self.array()?).into()),
            Marker::I64 => Node::Signed(i64::from_be_bytes(self.array()?)),
            Marker::F32 => Node::Float(f32::from_be_bytes(self.array()?).into()),
            Marker::F64 => Node::Float(f64::from_be_bytes(self.array()?)),
            Marker::Str8 | Marker::Str16 | Marker::Str32 | Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => {
                let length = self.length(marker)?;
                self.text(length)?
            }
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
                let count = self.length(marker)?;
                Node::List(self.children(count, depth)?)
            }
            Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
                let count = self.length(marker)?;
                let children = self.children(count * 2, depth)?;
                self.document.seal_map(children)?
            }
            _ => return Err(Error::malformed(self.position as u64 - 1, "an extension value has no meaning here")),
        })
    }

    fn children(&mut self, count: usize, depth: u64) -> Result<Span> {
        limits::METADATA_DEPTH.check(depth + 1)?;
        // Every node takes a byte at least, so a count cannot make us allocate beyond the note's size.
        if self.document.nodes.len() + count > self.note.len() {
            return Err(self.cut());
        }
        let slots = self.document.reserve(count)?;
        for slot in slots.clone() {
            self.document.nodes[slot] = self.value(depth + 1)?;
        }
        Ok(Span::of(slots))
    }

    #[inline]
    fn length(&mut self, marker: Marker) -> Result<usize> {
        Ok(match marker {
            Marker::FixArray(count) | Marker::FixMap(count) => count.into(),
            Marker::U8 | Marker::Str8 | Marker::Bin8 => self.array::<1>()?[0].into(),
            Marker::U16 | Marker::Str16 | Marker::Bin16 | Marker::Array16 | Marker::Map16 => {
                u16::from_be_bytes(self.array()?).into()
            }
            _ => u32::from_be_bytes(self.array()?) as usize,
        })
    }

    #[inline(always)]
    fn text(&mut self, length: usize) -> Result<Node> {
        if length > self.note.len() - self.position {
            return Err(self.cut());
        }
        self.position += length;
        Ok(Node::Text(Span::of(self.position - length..self.position)))
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.note[self.position..].first_chunk().ok_or_else(|| self.cut())?;
        self.position += N;
        Ok(*bytes)
    }

    #[cold]
    fn cut(&self) -> Error {
        Error::malformed(self.position as u64, "the note ends inside a value")
    }
}
