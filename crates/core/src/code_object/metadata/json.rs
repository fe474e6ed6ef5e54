//! Metadata as JSON, with numbers and booleans kept as such.

use std::fmt::{self, Write as _};
use std::io;

use serde::{Serialize, Serializer};

use super::document::Document;
use super::node_ref::NodeRef;
use super::scalar::Scalar;
use crate::text::lossy_characters;

impl Document {
    /// The whole document on one line. Keys that are not text appear as COMGR prints them.
    pub fn to_json(&self) -> crate::Result<Vec<u8>> {
        let mut json = FallibleOutput(Vec::new());
        serde_json::to_writer(&mut json, &self.root()).map_err(io::Error::from)?;
        Ok(json.0)
    }
}

/// Fails, where a plain vector would abort, when memory runs out.
struct FallibleOutput(Vec<u8>);

impl io::Write for FallibleOutput {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(bytes.len())?;
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Text with its invalid bytes replaced as it is written, so that it needs no copy.
struct Lossy<'a>(&'a [u8]);

impl fmt::Display for Lossy<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        lossy_characters(self.0).try_for_each(|character| out.write_char(character))
    }
}

impl Serialize for Lossy<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(self.0) {
            Ok(text) => out.serialize_str(text),
            Err(_) => out.collect_str(self),
        }
    }
}

impl Serialize for NodeRef<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if let Some(scalar) = self.scalar() {
            return scalar.serialize(out);
        }
        let Some(pairs) = self.pairs() else {
            return out.collect_seq(self.children());
        };
        out.collect_map(pairs.map(|(key, value)| {
            let key = key.printed().unwrap_or_default();
            (Lossy(key), value)
        }))
    }
}

impl Serialize for Scalar<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Signed(number) => out.serialize_i64(number),
            Self::Unsigned(number) => out.serialize_u64(number),
            Self::Nil => out.serialize_unit(),
            Self::Bool(truth) => out.serialize_bool(truth),
            Self::Float(number) => out.serialize_f64(number),
            Self::Text(text) => Lossy(text).serialize(out),
        }
    }
}
