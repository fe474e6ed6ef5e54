//! MessagePack notes.
//!
//! HIP parses the note of every code object that it loads, so this is a hot path. The document's
//! text starts as a copy of the whole note: a string's node then just points at it, which is quicker
//! than gathering the strings. Numbers are printed behind that copy.

use std::ops::Range;

use rmp::Marker;

use super::document::{Document, ROOT};
use super::node::{Kind, Node};
use super::scalar::{Booleans, Scalar};
use crate::{Error, Result, limits, storage};

/// Real notes have a node for every eight bytes or so. Room that is never touched costs nothing.
const BYTES_FOR_EACH_RESERVED_NODE: usize = 6;
/// The numbers below this are stored in their marker byte.
const SMALL_NUMBERS: usize = 128;

impl Document {
    /// Parses one MessagePack map. Bytes after it are ignored.
    pub fn from_messagepack(bytes: &[u8]) -> Result<Self> {
        limits::METADATA_SIZE.check(bytes.len() as u64)?;
        parse(bytes)
    }
}

/// Like [`Document::from_messagepack`], for a caller that has checked the note's size.
pub fn parse(note: &[u8]) -> Result<Document> {
    let mut document = Document::new(Booleans::Digits);
    let room_for_numbers = note.len() / 4;
    document.text = storage::with_capacity(note.len() + room_for_numbers)?;
    document.text.extend_from_slice(note);
    let likely_nodes = note.len() / BYTES_FOR_EACH_RESERVED_NODE;
    document.nodes.try_reserve(likely_nodes)?;

    let mut parser = Parser {
        note,
        position: 0,
        document,
        small_numbers: [None; SMALL_NUMBERS],
    };
    let root = ROOT as usize;
    parser.fill(root..root + 1, 0)?;
    parser.document.check_root_is_map()?;
    Ok(parser.document)
}

struct Parser<'a> {
    note: &'a [u8],
    position: usize,
    document: Document,
    /// Sizes and offsets repeat, so each small number is printed once and its node used again.
    small_numbers: [Option<Node>; SMALL_NUMBERS],
}

impl Parser<'_> {
    /// Reads a value into each of the document's `slots`, which lie inside `depth` containers.
    fn fill(&mut self, slots: Range<usize>, depth: u64) -> Result<()> {
        // Most values are short strings and small numbers. With local copies, the position stays
        // in a register for those.
        let note = self.note;
        let mut position = self.position;
        for slot in slots {
            let Some(&byte) = note.get(position) else {
                return Err(ends_early(position));
            };
            position += 1;
            self.document.nodes[slot] = match Marker::from_u8(byte) {
                Marker::FixStr(length) => read_text(note, &mut position, length.into())?,
                Marker::FixPos(number) => self.small_number(number)?,
                marker => {
                    self.position = position;
                    let node = self.read_value(marker, depth)?;
                    position = self.position;
                    node
                }
            };
        }
        self.position = position;
        Ok(())
    }

    #[inline(always)]
    fn small_number(&mut self, number: u8) -> Result<Node> {
        let known = &mut self.small_numbers[usize::from(number)];
        if let Some(node) = *known {
            return Ok(node);
        }
        let node = self.document.add_scalar(Scalar::Unsigned(number.into()))?;
        *known = Some(node);
        Ok(node)
    }

    /// Reads what follows any marker but those of a short string and a small number.
    #[inline(always)]
    fn read_value(&mut self, marker: Marker, depth: u64) -> Result<Node> {
        use Marker::*;
        match marker {
            Str8 | Str16 | Str32 | Bin8 | Bin16 | Bin32 => {
                let length = self.read_length(marker)?;
                read_text(self.note, &mut self.position, length)
            }
            FixArray(_) | Array16 | Array32 => {
                let item_count = self.read_length(marker)?;
                let slots = self.read_children(item_count, depth)?;
                Ok(Node::new(Kind::List, slots))
            }
            FixMap(_) | Map16 | Map32 => {
                let pair_count = self.read_length(marker)?;
                let slots = self.read_children(pair_count * 2, depth)?;
                self.document.finish_map(slots)
            }
            _ => self.read_scalar(marker),
        }
    }

    /// These are rarer, and stay out of line to keep [`Self::fill`] small.
    #[inline(never)]
    fn read_scalar(&mut self, marker: Marker) -> Result<Node> {
        let scalar = match marker {
            Marker::Null => Scalar::Nil,
            Marker::True => Scalar::Bool(true),
            Marker::False => Scalar::Bool(false),
            Marker::FixNeg(number) => Scalar::Signed(number.into()),
            Marker::U8 => Scalar::Unsigned(u8::from_be_bytes(self.take()?).into()),
            Marker::U16 => Scalar::Unsigned(u16::from_be_bytes(self.take()?).into()),
            Marker::U32 => Scalar::Unsigned(u32::from_be_bytes(self.take()?).into()),
            Marker::U64 => Scalar::Unsigned(u64::from_be_bytes(self.take()?)),
            Marker::I8 => Scalar::Signed(i8::from_be_bytes(self.take()?).into()),
            Marker::I16 => Scalar::Signed(i16::from_be_bytes(self.take()?).into()),
            Marker::I32 => Scalar::Signed(i32::from_be_bytes(self.take()?).into()),
            Marker::I64 => Scalar::Signed(i64::from_be_bytes(self.take()?)),
            Marker::F32 => Scalar::Float(f32::from_be_bytes(self.take()?).into()),
            Marker::F64 => Scalar::Float(f64::from_be_bytes(self.take()?)),
            _ => {
                let marker_offset = self.position as u64 - 1;
                let cause = "an extension value has no meaning here";
                return Err(Error::malformed(marker_offset, cause));
            }
        };
        self.document.add_scalar(scalar)
    }

    #[inline(always)]
    fn read_children(&mut self, count: usize, depth: u64) -> Result<Range<usize>> {
        limits::METADATA_DEPTH.check(depth + 1)?;
        // Every node takes at least a byte of the note, so a larger count is false. Believing it
        // would let a tiny note ask for gigabytes.
        if self.document.nodes.len() + count > self.note.len() {
            return Err(ends_early(self.position));
        }
        let slots = self.document.add_slots(count)?;
        self.fill(slots.clone(), depth + 1)?;
        Ok(slots)
    }

    /// The length of a string, list or map.
    #[inline]
    fn read_length(&mut self, marker: Marker) -> Result<usize> {
        use Marker::*;
        let length = match marker {
            FixArray(count) | FixMap(count) => count.into(),
            Str8 | Bin8 => u8::from_be_bytes(self.take()?).into(),
            Str16 | Bin16 | Array16 | Map16 => u16::from_be_bytes(self.take()?).into(),
            _ => u32::from_be_bytes(self.take()?) as usize,
        };
        Ok(length)
    }

    /// The next `N` bytes.
    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let Some(&bytes) = self.note[self.position..].first_chunk() else {
            return Err(ends_early(self.position));
        };
        self.position += N;
        Ok(bytes)
    }
}

/// Steps over a string. Its range in the note is also its range in the document's text.
#[inline(always)]
fn read_text(note: &[u8], position: &mut usize, length: usize) -> Result<Node> {
    let start = *position;
    if length > note.len() - start {
        return Err(ends_early(start));
    }
    *position = start + length;
    Ok(Node::new(Kind::Text, start..*position))
}

#[cold]
fn ends_early(position: usize) -> Error {
    Error::malformed(position as u64, "the note ends inside a value")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    /// A map whose one key, `k`, has this encoded value.
    fn note_with(value: &[u8]) -> Vec<u8> {
        [b"\x81\xa1k", value].concat()
    }

    fn printed(value: &[u8]) -> String {
        let document = parse(&note_with(value)).unwrap();
        let text = document.root().get("k").unwrap().printed().unwrap();
        String::from_utf8(text.to_vec()).unwrap()
    }

    fn json(note: &[u8]) -> String {
        String::from_utf8(parse(note).unwrap().to_json().unwrap()).unwrap()
    }

    fn error(note: &[u8]) -> Error {
        parse(note).err().unwrap()
    }

    #[test]
    fn integers_of_every_width_print_in_decimal() {
        assert_eq!(printed(b"\x7f"), "127");
        assert_eq!(printed(b"\xcc\xff"), "255");
        assert_eq!(printed(b"\xcd\x01\x00"), "256");
        assert_eq!(printed(b"\xce\x00\x01\x00\x00"), "65536");
        assert_eq!(printed(b"\xcf\0\0\0\x01\0\0\0\0"), "4294967296");
        assert_eq!(printed(b"\xff"), "-1");
        assert_eq!(printed(b"\xd0\x80"), "-128");
        assert_eq!(printed(b"\xd1\xff\x00"), "-256");
        assert_eq!(printed(b"\xd2\xff\xff\x00\x00"), "-65536");
        assert_eq!(printed(b"\xd3\xff\xff\xff\xff\0\0\0\0"), "-4294967296");
    }

    #[test]
    fn other_scalars_print_as_in_comgr() {
        assert_eq!(printed(b"\xc0"), "");
        assert_eq!(printed(b"\xc2"), "0");
        assert_eq!(printed(b"\xc3"), "1");
        assert_eq!(printed(b"\xca\x3f\xc0\0\0"), "1.500000e+00");
    }

    #[test]
    fn strings_and_binary_data_of_every_width_are_text() {
        assert_eq!(printed(b"\xa2hi"), "hi");
        assert_eq!(printed(b"\xd9\x02hi"), "hi");
        assert_eq!(printed(b"\xda\0\x02hi"), "hi");
        assert_eq!(printed(b"\xdb\0\0\0\x02hi"), "hi");
        assert_eq!(printed(b"\xc4\x02hi"), "hi");
    }

    #[test]
    fn lists_and_maps_nest() {
        let note = note_with(b"\x93\x08\x81\xa1a\xdc\0\x01\xc3\x08");
        assert_eq!(json(&note), r#"{"k":[8,{"a":[true]},8]}"#);
    }

    #[test]
    fn keys_are_sorted_with_numbers_before_text() {
        let note = b"\x84\xa1b\x01\x0a\x02\xa1a\x03\x09\x04";
        assert_eq!(json(note), r#"{"9":4,"10":2,"a":3,"b":1}"#);
    }

    #[test]
    fn bytes_after_the_map_are_ignored() {
        assert_eq!(json(b"\x80\xc1\xc1"), "{}");
    }

    #[test]
    fn a_repeated_key_is_an_error() {
        let text = error(b"\x82\xa1a\x01\xa1a\x02").to_string();
        assert_eq!(text, "a map has the same key twice");
    }

    #[test]
    fn a_list_cannot_be_a_key() {
        let text = error(b"\x81\x90\x01").to_string();
        assert_eq!(text, "a map key is not a plain value");
    }

    #[test]
    fn the_root_must_be_a_map() {
        assert_eq!(error(b"\x90").to_string(), "the root is not a map");
    }

    #[test]
    fn an_extension_is_an_error_at_its_marker() {
        assert_eq!(error(&note_with(b"\xd4\x01\x02")).offset(), Some(3));
    }

    #[test]
    fn a_note_that_is_cut_anywhere_is_an_error() {
        let note = note_with(b"\x92\xcd\x01\x00\xd9\x02hi");
        for length in 0..note.len() {
            let text = error(&note[..length]).to_string();
            assert!(text.ends_with("the note ends inside a value"), "{text}");
        }
    }

    #[test]
    fn a_count_larger_than_the_note_is_not_believed() {
        let error = error(&note_with(b"\xdd\xff\xff\xff\xff"));
        assert_eq!(error.kind(), ErrorKind::Malformed);
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let lists_in_the_root = |count| note_with(&[vec![0x91; count], vec![0]].concat());
        let most = limits::METADATA_DEPTH.most as usize;
        assert!(parse(&lists_in_the_root(most - 1)).is_ok());
        let error = error(&lists_in_the_root(most));
        assert_eq!(error.kind(), ErrorKind::LimitExceeded);
    }
}
