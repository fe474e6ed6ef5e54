//! What a scan could not read, and how much that matters.

use offloadkit_core::Error;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

/// The files that a job went on without.
#[derive(Default, Serialize, JsonSchema)]
pub struct Problems {
    /// Those that may hold device code. If there are any, the job's answer is incomplete.
    #[serde(serialize_with = "as_messages")]
    #[schemars(with = "Vec<String>")]
    pub errors: Vec<Error>,
    /// Those that are unlikely to, such as a link that leads nowhere.
    #[serde(serialize_with = "as_messages")]
    #[schemars(with = "Vec<String>")]
    pub warnings: Vec<Error>,
}

impl Problems {
    pub(crate) fn append(&mut self, mut other: Self) {
        self.errors.append(&mut other.errors);
        self.warnings.append(&mut other.warnings);
    }
}

fn as_messages<S: Serializer>(errors: &[Error], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(errors.iter().map(Error::to_string))
}
