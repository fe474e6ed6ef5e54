//! Metadata as JSON, with numbers and booleans kept as such.

use serde::{Serialize, Serializer};

use super::document::Document;
use super::node_ref::NodeRef;
use super::scalar::Scalar;
use crate::Error;

impl Document {
    /// The whole document on one line. Keys that are not text appear as COMGR prints them.
    pub fn to_json(&self) -> crate::Result<Vec<u8>> {
        serde_json::to_vec(&self.root()).map_err(|error| Error::internal(&error).caused_by(error))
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
            (String::from_utf8_lossy(key), value)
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
            Self::Text(text) => out.serialize_str(&String::from_utf8_lossy(text)),
        }
    }
}
