//! Scalars are stored as COMGR prints them, since that is how nearly all are read. This converts both ways.

use super::document::Kind;

/// The most that [`Scalar::store`] appends for anything but text.
pub(super) const LONGEST_NUMBER: usize = 32;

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

impl<'a> Scalar<'a> {
    /// Appends the printed form to `text`, and says where it starts.
    #[inline(always)]
    pub(super) fn store(self, text: &mut Vec<u8>, spells_booleans: bool) -> (Kind, usize) {
        let mut start = text.len();
        let mut put = |kind, printed: &[u8]| {
            text.extend_from_slice(printed);
            kind
        };
        let kind = match self {
            Self::Signed(number) => {
                put(Kind::Signed, itoa::Buffer::new().format(number).as_bytes())
            }
            Self::Unsigned(number) => put(
                Kind::Unsigned,
                itoa::Buffer::new().format(number).as_bytes(),
            ),
            Self::Nil => Kind::Nil,
            Self::Bool(truth) if spells_booleans => {
                put(Kind::Bool, if truth { b"true" } else { b"false" })
            }
            Self::Bool(truth) => put(Kind::Bool, if truth { b"1" } else { b"0" }),
            Self::Text(printed) => put(Kind::Text, printed),
            Self::Float(number) => {
                // Printing loses digits, so the number itself goes first.
                start += size_of::<f64>();
                put(
                    Kind::Float,
                    &[&number.to_le_bytes(), scientific(number).as_bytes()].concat(),
                )
            }
        };
        (kind, start)
    }

    /// What was stored at `start` of `text`, which ends with it. `None` for a list or a map.
    pub(super) fn load(kind: Kind, text: &'a [u8], start: usize) -> Option<Self> {
        let (before, printed) = text.split_at(start);
        Some(match kind {
            Kind::Signed => Self::Signed(str::from_utf8(printed).ok()?.parse().ok()?),
            Kind::Unsigned => Self::Unsigned(str::from_utf8(printed).ok()?.parse().ok()?),
            Kind::Nil => Self::Nil,
            Kind::Bool => Self::Bool(matches!(printed, b"1" | b"true")),
            Kind::Float => Self::Float(f64::from_le_bytes(*before.last_chunk()?)),
            Kind::Text => Self::Text(printed),
            Kind::List | Kind::Map => return None,
        })
    }
}

/// C's `%e`, with LLVM's words for the values that are not finite.
fn scientific(number: f64) -> String {
    let text = format!("{number:.6e}");
    match text
        .split_once('e')
        .map(|(digits, exponent)| (digits, exponent.parse::<i32>().unwrap_or(0)))
    {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if number.is_nan() => "nan".into(),
        None => text.to_uppercase(),
    }
}
