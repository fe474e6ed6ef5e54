//! The YAML notes of code object version 2, read as events so that nesting costs no stack.

use yaml_rust2::parser::{Event, Parser};

use super::document::{Document, Kind, Node};
use super::scalar::Scalar;
use crate::text::until_nul;
use crate::{Error, Result, limits};

pub fn parse(note: &[u8]) -> Result<Document> {
    let text = String::from_utf8_lossy(until_nul(note));
    let mut parser = Parser::new_from_str(&text);
    let mut document = Document {
        spells_booleans: true,
        ..Document::new()
    };
    // The children so far of every open container, and where each container's own begin.
    let mut children = Vec::new();
    let mut starts = Vec::new();
    loop {
        let (event, mark) = parser
            .next_token()
            .map_err(|error| Error::malformed(error.marker().index() as u64, error))?;
        let node = match event {
            Event::Scalar(text, ..) => {
                document.add_scalar(typed(&text).unwrap_or(Scalar::Text(text.as_bytes())))?
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                starts.push(children.len());
                limits::METADATA_DEPTH.check(starts.len() as u64)?;
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let start = starts.pop().unwrap_or(0);
                let span = document.add_children(&children[start..])?;
                children.truncate(start);
                if event == Event::MappingEnd {
                    document.seal_map(span)?
                } else {
                    Node::new(Kind::List, span)
                }
            }
            Event::Alias(_) => {
                return Err(Error::malformed(
                    mark.index() as u64,
                    "an alias has no meaning here",
                ));
            }
            Event::DocumentEnd | Event::StreamEnd => break,
            Event::Nothing | Event::StreamStart | Event::DocumentStart => continue,
        };
        children.try_reserve(1)?;
        children.push(node);
    }
    if let [root] = children[..] {
        document.nodes[0] = root;
    }
    document.with_map_at_root()
}

/// The number or boolean that LLVM takes a scalar for, quoted or not.
fn typed(text: &str) -> Option<Scalar<'_>> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Some(Scalar::Bool(true))
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(Scalar::Bool(false))
        }
        _ => (unsigned(text).map(Scalar::Unsigned))
            .or_else(|| {
                0i64.checked_sub_unsigned(unsigned(text.strip_prefix('-')?)?)
                    .map(Scalar::Signed)
            })
            .or_else(|| text.parse().ok().map(Scalar::Float)),
    }
}

fn unsigned(text: &str) -> Option<u64> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', b'o', ..] => (&text[2..], 8),
        [b'0', _, ..] => (&text[1..], 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with('+'))
}
