//! MessagePack notes.

use std::ops::Range;

use rmp::Marker;

use super::document::{Document, Kind, Node};
use super::scalar::Scalar;
use crate::{Error, Result, limits, storage};

/// Parses one map. Bytes after it are ignored.
pub fn parse(note: &[u8]) -> Result<Document> {
    // Strings stay where they are in a copy of the note, which is quicker than gathering them; numbers go behind it.
    // Real notes have a node for every eight bytes or so. Room that is never touched costs nothing.
    let mut document = Document {
        text: storage::with_capacity(note.len() + note.len() / 4)?,
        ..Document::new()
    };
    document.text.extend_from_slice(note);
    document.nodes.try_reserve(note.len() / 6)?;
    let mut parser = Parser {
        note,
        position: 0,
        document,
        printed: [None; 128],
    };
    parser.fill(0..1, 0)?;
    parser.document.with_map_at_root()
}

struct Parser<'a> {
    note: &'a [u8],
    position: usize,
    document: Document,
    /// Sizes and offsets repeat, so each one-byte number is printed once.
    printed: [Option<Node>; 128],
}

impl Parser<'_> {
    /// Reads a value into each slot. Most are short strings, for which the position stays in a register.
    fn fill(&mut self, slots: Range<usize>, depth: u64) -> Result<()> {
        let (note, mut position) = (self.note, self.position);
        for slot in slots {
            let Some(&byte) = note.get(position) else {
                return Err(cut(position));
            };
            position += 1;
            self.document.nodes[slot] = match Marker::from_u8(byte) {
                Marker::FixStr(length) => text(note, &mut position, length.into())?,
                Marker::FixPos(number) => self.small_number(number)?,
                marker => {
                    self.position = position;
                    let node = self.longer_value(marker, depth)?;
                    position = self.position;
                    node
                }
            };
        }
        self.position = position;
        Ok(())
    }

    #[inline(always)]
    fn longer_value(&mut self, marker: Marker, depth: u64) -> Result<Node> {
        match marker {
            Marker::Str8
            | Marker::Str16
            | Marker::Str32
            | Marker::Bin8
            | Marker::Bin16
            | Marker::Bin32 => {
                let length = self.length(marker)?;
                text(self.note, &mut self.position, length)
            }
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
                let count = self.length(marker)?;
                Ok(Node::new(Kind::List, self.children(count, depth)?))
            }
            Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
                let count = self.length(marker)?;
                let children = self.children(count * 2, depth)?;
                self.document.seal_map(children)
            }
            _ => self.number(marker),
        }
    }

    #[inline(always)]
    fn small_number(&mut self, number: u8) -> Result<Node> {
        Ok(match &mut self.printed[usize::from(number)] {
            Some(node) => *node,
            unseen => *unseen.insert(self.document.add_scalar(Scalar::Unsigned(number.into()))?),
        })
    }

    #[inline(never)]
    fn number(&mut self, marker: Marker) -> Result<Node> {
        let scalar = match marker {
            Marker::Null => Scalar::Nil,
            Marker::True | Marker::False => Scalar::Bool(marker == Marker::True),
            Marker::FixNeg(number) => Scalar::Signed(number.into()),
            Marker::U8 | Marker::U16 | Marker::U32 => Scalar::Unsigned(self.length(marker)? as u64),
            Marker::U64 => Scalar::Unsigned(u64::from_be_bytes(self.array()?)),
            Marker::I8 => Scalar::Signed(i8::from_be_bytes(self.array()?).into()),
            Marker::I16 => Scalar::Signed(i16::from_be_bytes(self.array()?).into()),
            Marker::I32 => Scalar::Signed(i32::from_be_bytes(self.array()?).into()),
            Marker::I64 => Scalar::Signed(i64::from_be_bytes(self.array()?)),
            Marker::F32 => Scalar::Float(f32::from_be_bytes(self.array()?).into()),
            Marker::F64 => Scalar::Float(f64::from_be_bytes(self.array()?)),
            _ => {
                return Err(Error::malformed(
                    self.position as u64 - 1,
                    "an extension value has no meaning here",
                ));
            }
        };
        self.document.add_scalar(scalar)
    }

    #[inline(always)]
    fn children(&mut self, count: usize, depth: u64) -> Result<Range<usize>> {
        limits::METADATA_DEPTH.check(depth + 1)?;
        // Every node takes a byte at least, so a count cannot make us allocate beyond the note's size.
        if self.document.nodes.len() + count > self.note.len() {
            return Err(cut(self.position));
        }
        let slots = self.document.reserve(count)?;
        self.fill(slots.clone(), depth + 1).map(|()| slots)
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
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.note[self.position..]
            .first_chunk()
            .ok_or_else(|| cut(self.position))?;
        self.position += N;
        Ok(*bytes)
    }
}

#[inline(always)]
fn text(note: &[u8], position: &mut usize, length: usize) -> Result<Node> {
    if length > note.len() - *position {
        return Err(cut(*position));
    }
    *position += length;
    Ok(Node::new(Kind::Text, *position - length..*position))
}

#[cold]
fn cut(position: usize) -> Error {
    Error::malformed(position as u64, "the note ends inside a value")
}
