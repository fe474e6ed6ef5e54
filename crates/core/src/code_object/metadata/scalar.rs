//! Scalars, and their conversion to and from a document's text.
//!
//! COMGR hands out every scalar as a string, and that is how nearly all are read. So a document
//! stores them already printed, and parses a number again in the rare case that it is wanted.

use super::node::{Kind, Node};

/// The most that [`Scalar::store`] appends for anything but text.
const LONGEST_NUMBER: usize = 32;

/// A value that is not a list or a map. The variants are in the order in which COMGR sorts keys.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Scalar<'a> {
    /// An integer that was stored as signed.
    Signed(i64),
    /// An integer that was stored as unsigned.
    Unsigned(u64),
    /// No value. It prints as nothing.
    Nil,
    /// True or false.
    Bool(bool),
    /// A floating-point number.
    Float(f64),
    /// A string, which need not be UTF-8.
    Text(&'a [u8]),
}

/// How COMGR prints booleans, which depends on the note that they came from.
#[derive(Clone, Copy)]
pub(super) enum Booleans {
    /// `1` and `0`, for MessagePack.
    Digits,
    /// `true` and `false`, for YAML.
    Words,
}

impl Booleans {
    fn print(self, truth: bool) -> &'static [u8] {
        match (self, truth) {
            (Self::Digits, true) => b"1",
            (Self::Digits, false) => b"0",
            (Self::Words, true) => b"true",
            (Self::Words, false) => b"false",
        }
    }
}

impl<'a> Scalar<'a> {
    /// The most that [`Self::store`] appends for this value.
    #[inline(always)]
    pub(super) fn most_stored_size(self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            _ => LONGEST_NUMBER,
        }
    }

    /// Appends the printed form to `text`, and gives the node that refers to it.
    #[inline(always)]
    pub(super) fn store(self, text: &mut Vec<u8>, booleans: Booleans) -> Node {
        let mut digits = itoa::Buffer::new();
        match self {
            Self::Signed(number) => append(text, Kind::Signed, digits.format(number)),
            Self::Unsigned(number) => append(text, Kind::Unsigned, digits.format(number)),
            Self::Nil => append(text, Kind::Nil, ""),
            Self::Bool(truth) => append(text, Kind::Bool, booleans.print(truth)),
            Self::Text(string) => append(text, Kind::Text, string),
            Self::Float(number) => {
                // Printing loses digits, so the exact number goes just before the node's range.
                text.extend_from_slice(&number.to_le_bytes());
                append(text, Kind::Float, scientific(number))
            }
        }
    }

    /// The value that `node` refers to in `text`. `None` for a list or a map.
    pub(super) fn load(node: Node, text: &'a [u8]) -> Option<Self> {
        let printed = || &text[node.range()];
        let scalar = match node.kind {
            Kind::List | Kind::Map => return None,
            Kind::Signed => Self::Signed(parse_integer(printed())?),
            Kind::Unsigned => Self::Unsigned(parse_integer(printed())?),
            Kind::Nil => Self::Nil,
            Kind::Bool => Self::Bool(matches!(printed(), b"1" | b"true")),
            Kind::Text => Self::Text(printed()),
            Kind::Float => {
                let exact = text[..node.start as usize].last_chunk()?;
                Self::Float(f64::from_le_bytes(*exact))
            }
        };
        Some(scalar)
    }
}

#[inline(always)]
fn append(text: &mut Vec<u8>, kind: Kind, printed: impl AsRef<[u8]>) -> Node {
    let start = text.len();
    text.extend_from_slice(printed.as_ref());
    Node::new(kind, start..text.len())
}

fn parse_integer<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// C's `%e`, with LLVM's words for the values that are not finite.
fn scientific(number: f64) -> String {
    if number.is_nan() {
        return "nan".into();
    }
    let text = format!("{number:.6e}");
    let Some((digits, exponent)) = text.split_once('e') else {
        // It is `inf` or `-inf`.
        return text.to_uppercase();
    };
    // Unlike Rust, C gives the exponent a sign and at least two digits.
    let exponent: i32 = exponent.parse().unwrap_or(0);
    format!("{digits}e{exponent:+03}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_scalar_is_loaded_as_it_was_stored() {
        for scalar in [
            Scalar::Signed(i64::MIN),
            Scalar::Unsigned(u64::MAX),
            Scalar::Nil,
            Scalar::Bool(true),
            Scalar::Bool(false),
            Scalar::Float(f64::MIN),
            Scalar::Float(1.0 / 3.0),
            Scalar::Text(b"12"),
        ] {
            let mut text = Vec::new();
            let node = scalar.store(&mut text, Booleans::Digits);
            assert_eq!(Scalar::load(node, &text), Some(scalar));
            assert!(text.len() <= scalar.most_stored_size());
        }
    }

    #[test]
    fn floats_print_as_in_llvm() {
        assert_eq!(scientific(1.5), "1.500000e+00");
        assert_eq!(scientific(-2.5e-120), "-2.500000e-120");
        assert_eq!(scientific(f64::NAN), "nan");
        assert_eq!(scientific(f64::NEG_INFINITY), "-INF");
    }
}
