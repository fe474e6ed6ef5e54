//! The YAML notes of code object version 2, read as events so that nesting costs no stack.

use std::cell::Cell;

use yaml_rust2::ScanError;
use yaml_rust2::parser::{Event, Parser};

use super::document::{Document, ROOT};
use super::node::Node;
use super::scalar::{Booleans, Scalar};
use crate::storage;
use crate::text::{lossy_characters, until_nul};
use crate::{Error, Result, limits};

const TRUE_WORDS: [&str; 11] = [
    "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON",
];
const FALSE_WORDS: [&str; 11] = [
    "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF",
];

/// The most that the parser's queue of tokens takes for a character, while it grows.
const MEMORY_FOR_A_CHARACTER: usize = 512;
/// After how many characters without an event the parser's memory is checked.
const CHECK_INTERVAL: usize = 4096;

/// Parses the note's first YAML document, which must be a map. The text ends at a NUL.
pub fn parse(note: &[u8]) -> Result<Document> {
    // The parser aborts if memory runs out, so its input is ended before it reads too far ahead.
    let lookahead = Cell::new(0);
    let refusal = Cell::new(None);
    let characters = lossy_characters(until_nul(note)).take_while(|_| {
        lookahead.set(lookahead.get() + 1);
        let checked = check_lookahead(lookahead.get());
        checked.map_err(|error| refusal.set(Some(error))).is_ok()
    });
    let mut parser = Parser::new(characters);
    let mut builder = Builder {
        document: Document::new(Booleans::Words),
        children: Vec::new(),
        starts: Vec::new(),
    };
    loop {
        lookahead.set(0);
        let next = parser.next_token();
        if let Some(error) = refusal.take() {
            return Err(error);
        }
        let (event, marker) = next.map_err(syntax_error)?;
        if let Event::Scalar(_, _, anchor, _)
        | Event::SequenceStart(anchor, _)
        | Event::MappingStart(anchor, _) = event
        {
            limits::YAML_ANCHORS.check(anchor as u64)?;
        }
        match event {
            Event::Scalar(text, ..) => builder.add_scalar(&text)?,
            Event::SequenceStart(..) | Event::MappingStart(..) => builder.open()?,
            Event::SequenceEnd => builder.close(Document::add_list)?,
            Event::MappingEnd => builder.close(Document::add_map)?,
            Event::Alias(_) => {
                let cause = "an alias has no meaning here";
                return Err(Error::malformed(marker.index() as u64, cause));
            }
            Event::DocumentEnd | Event::StreamEnd => return builder.finish(),
            Event::Nothing | Event::StreamStart | Event::DocumentStart => {}
        }
    }
}

fn check_lookahead(count: usize) -> Result<()> {
    if !count.is_multiple_of(CHECK_INTERVAL) {
        return Ok(());
    }
    limits::YAML_LOOKAHEAD.check(count as u64)?;
    storage::check_free(count * MEMORY_FOR_A_CHARACTER)
}

fn syntax_error(error: ScanError) -> Error {
    let offset = error.marker().index() as u64;
    Error::malformed(offset, &error).caused_by(error)
}

/// Gathers each container's children until it ends, since YAML does not say how many will come.
struct Builder {
    document: Document,
    /// The children so far of all open containers, those of the outermost first.
    children: Vec<Node>,
    /// Where in `children` each open container's own begin.
    starts: Vec<usize>,
}

impl Builder {
    fn add_scalar(&mut self, text: &str) -> Result<()> {
        let node = self.document.add_scalar(interpret(text))?;
        self.add_child(node)
    }

    fn open(&mut self) -> Result<()> {
        self.starts.push(self.children.len());
        limits::METADATA_DEPTH.check(self.starts.len() as u64)
    }

    /// Ends the innermost container, which `store` makes a list or a map.
    fn close(&mut self, store: fn(&mut Document, &[Node]) -> Result<Node>) -> Result<()> {
        let start = self.starts.pop().unwrap_or(0);
        let container = store(&mut self.document, &self.children[start..])?;
        self.children.truncate(start);
        self.add_child(container)
    }

    fn add_child(&mut self, node: Node) -> Result<()> {
        self.children.try_reserve(1)?;
        self.children.push(node);
        Ok(())
    }

    fn finish(mut self) -> Result<Document> {
        if let [root] = self.children[..] {
            self.document.set(ROOT, root);
        }
        self.document.check_root_is_map()?;
        Ok(self.document)
    }
}

/// What LLVM takes a scalar for. It pays no heed to quotes, so `'0x10'` is a number too.
fn interpret(text: &str) -> Scalar<'_> {
    if TRUE_WORDS.contains(&text) {
        Scalar::Bool(true)
    } else if FALSE_WORDS.contains(&text) {
        Scalar::Bool(false)
    } else if let Some(number) = parse_unsigned(text) {
        Scalar::Unsigned(number)
    } else if let Some(number) = parse_negative(text) {
        Scalar::Signed(number)
    } else if let Ok(number) = text.parse() {
        Scalar::Float(number)
    } else {
        Scalar::Text(text.as_bytes())
    }
}

fn parse_unsigned(text: &str) -> Option<u64> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', b'o', ..] => (&text[2..], 8),
        [b'0', _, ..] => (&text[1..], 8),
        _ => (text, 10),
    };
    // Rust would accept this sign, and LLVM does not.
    if digits.starts_with('+') {
        return None;
    }
    u64::from_str_radix(digits, radix).ok()
}

fn parse_negative(text: &str) -> Option<i64> {
    let magnitude = parse_unsigned(text.strip_prefix('-')?)?;
    0i64.checked_sub_unsigned(magnitude)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn json(note: &str) -> String {
        let document = parse(note.as_bytes()).unwrap();
        String::from_utf8(document.to_json().unwrap()).unwrap()
    }

    fn error(note: &str) -> Error {
        parse(note.as_bytes()).err().unwrap()
    }

    #[test]
    fn lists_and_maps_nest_and_keys_are_sorted() {
        let note = "---\nVersion: [ 1, 0 ]\nKernels:\n  - Name: add\n    Args: []\n...\n";
        let expected = r#"{"Kernels":[{"Args":[],"Name":"add"}],"Version":[1,0]}"#;
        assert_eq!(json(note), expected);
    }

    #[test]
    fn the_text_ends_at_a_nul() {
        assert_eq!(json("a: 1\n\0b: ["), r#"{"a":1}"#);
    }

    #[test]
    fn booleans_print_as_words() {
        let document = parse(b"a: Yes\nb: off").unwrap();
        let printed = |key| document.root().get(key).unwrap().printed().unwrap();
        assert_eq!(printed("a"), b"true");
        assert_eq!(printed("b"), b"false");
    }

    #[test]
    fn integers_may_be_in_any_of_llvms_radixes() {
        for text in ["16", "0x10", "0b10000", "0o20", "020"] {
            assert_eq!(interpret(text), Scalar::Unsigned(16));
        }
        assert_eq!(interpret("-0x10"), Scalar::Signed(-16));
    }

    #[test]
    fn other_numbers_are_floats() {
        assert_eq!(interpret("+16"), Scalar::Float(16.0));
        assert_eq!(interpret("1.5e3"), Scalar::Float(1500.0));
    }

    #[test]
    fn quotes_do_not_make_a_number_text() {
        assert_eq!(json("a: '0x10'\nb: '0xg'"), r#"{"a":16,"b":"0xg"}"#);
    }

    #[test]
    fn an_alias_is_an_error() {
        let text = error("a: &x 1\nb: *x").to_string();
        assert_eq!(text, "at offset 11: an alias has no meaning here");
    }

    #[test]
    fn the_root_must_be_a_map() {
        for note in ["", "text", "[1]"] {
            assert_eq!(error(note).to_string(), "the root is not a map");
        }
    }

    #[test]
    fn a_value_that_the_parser_would_hold_whole_stops_at_the_limit() {
        let items = "a,".repeat(limits::YAML_LOOKAHEAD.most as usize);
        let note = format!("{{a: [{items}]}}");
        assert_eq!(error(&note).kind(), ErrorKind::LimitExceeded);
    }

    #[test]
    fn bad_syntax_is_an_error() {
        assert_eq!(error("a: [1").kind(), ErrorKind::Malformed);
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let note = "- ".repeat(limits::METADATA_DEPTH.most as usize + 1);
        assert_eq!(error(&note).kind(), ErrorKind::LimitExceeded);
    }
}
