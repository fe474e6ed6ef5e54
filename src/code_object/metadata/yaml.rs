//! The YAML notes of code object version 2, read as events so that nesting costs no stack.

use yaml_rust2::parser::{Event, Parser};

use super::document::{Document, Node};
use crate::text::until_nul;
use crate::{Error, Result, limits};

pub fn parse(note: &[u8]) -> Result<Document> {
    let text = String::from_utf8_lossy(until_nul(note));
    let mut parser = Parser::new_from_str(&text);
    let mut document = Document { spells_booleans: true, ..Document::new() };
    // The children so far of every open container, and where each container's own begin.
    let mut children = Vec::new();
    let mut starts = Vec::new();
    loop {
        let (event, mark) =
            parser.next_token().map_err(|error| Error::malformed(error.marker().index() as u64, error))?;
        let node = match event {
            Event::Scalar(text, ..) => typed(&text).map_or_else(|| document.add_text(text.as_bytes()), Ok)?,
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                starts.push(children.len());
                limits::METADATA_DEPTH.check(starts.len() as u64)?;
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let start = starts.pop().unwrap_or(0);
                let span = document.add_children(&children[start..])?;
                children.truncate(start);
                if event == Event::MappingEnd { document.seal_map(span)? } else { Node::List(span) }
            }
            Event::Alias(_) => return Err(Error::malformed(mark.index() as u64, "an alias has no meaning here")),
            Event::DocumentEnd | Event::StreamEnd => break,
            Event::Nothing | Event::StreamStart | Event::DocumentStart => continue,
        };
        children.try_reserve(1)?;
        children.push(node);
    }
    let [root @ Node::Map(_)] = children[..] else {
        return Err(Error::malformed(0, "the root is not a map"));
    };
    document.nodes[0] = root;
    Ok(document)
}

/// The number or boolean that LLVM takes a scalar for, quoted or not.
fn typed(text: &str) -> Option<Node> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(Node::Bool(true)),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(Node::Bool(false)),
        _ => (unsigned(text).map(Node::Unsigned))
            .or_else(|| 0i64.checked_sub_unsigned(unsigned(text.strip_prefix('-')?)?).map(Node::Signed))
            .or_else(|| text.parse().ok().map(Node::Float)),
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
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}
