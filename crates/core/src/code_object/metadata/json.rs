//! Metadata as JSON, with numbers and booleans kept as such.

use serde::{Serialize, Serializer};

use super::scalar::Scalar;
use super::{Document, NodeRef};
use crate::Error;

impl Document {
    pub fn to_json(&self) -> crate::Result<Vec<u8>> {
        serde_json::to_vec(&self.root()).map_err(Error::unsupported)
    }
}

impl Serialize for NodeRef<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match (self.scalar(), self.pairs()) {
            (Some(Scalar::Signed(number)), _) => out.serialize_i64(number),
            (Some(Scalar::Unsigned(number)), _) => out.serialize_u64(number),
            (Some(Scalar::Nil), _) => out.serialize_unit(),
            (Some(Scalar::Bool(truth)), _) => out.serialize_bool(truth),
            (Some(Scalar::Float(number)), _) => out.serialize_f64(number),
            (Some(Scalar::Text(text)), _) => out.serialize_str(&String::from_utf8_lossy(text)),
            (None, Some(pairs)) => out.collect_map(pairs.map(|(key, value)| {
                (
                    String::from_utf8_lossy(key.printed().unwrap_or_default()),
                    value,
                )
            })),
            (None, None) => out.collect_seq(self.items().into_iter().flatten()),
        }
    }
}
