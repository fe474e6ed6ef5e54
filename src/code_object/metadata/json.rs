//! Metadata as JSON, with numbers and booleans kept as such.

use serde::{Serialize, Serializer};

use super::{Document, NodeRef, Scalar, Value};
use crate::Error;

impl Document {
    pub fn to_json(&self) -> crate::Result<Vec<u8>> {
        serde_json::to_vec(&self.root()).map_err(Error::refused)
    }
}

impl Serialize for NodeRef<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.value() {
            Value::List(_) => out.collect_seq(self.items().into_iter().flatten()),
            Value::Map(_) => out.collect_map(self.pairs().into_iter().flatten().map(|(key, value)| {
                (key.print(|text| String::from_utf8_lossy(text).into_owned()).unwrap_or_default(), value)
            })),
            Value::Scalar(Scalar::Signed(number)) => out.serialize_i64(number),
            Value::Scalar(Scalar::Unsigned(number)) => out.serialize_u64(number),
            Value::Scalar(Scalar::Nil) => out.serialize_unit(),
            Value::Scalar(Scalar::Bool(truth)) => out.serialize_bool(truth),
            Value::Scalar(Scalar::Float(number)) => out.serialize_f64(number),
            Value::Scalar(Scalar::Text(text)) => out.serialize_str(&String::from_utf8_lossy(text)),
        }
    }
}
