//! The list of what a worker can be asked.

use offloadkit_core::Result as CoreResult;
use offloadkit_sys::helper::Caller;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::wire;
use crate::Result;
use crate::hiprtc::{Compile, Link};
use crate::vendor::{
    Act, CacheIdentifier, IsaMetadata, IsaName, Load, MangledNames, NameExpressions, Rewrite,
    SymbolForExpression,
};

/// A question that needs one of the vendor's libraries. It holds all that the answer depends on.
pub trait Job: Into<AnyJob> {
    type Answer: Serialize + DeserializeOwned;

    /// Works the answer out in this process.
    fn run(self) -> Result<Self::Answer>;
}

macro_rules! jobs {
    ($($job:ident),*) => {
        #[derive(Serialize, Deserialize)]
        pub enum AnyJob {
            $($job($job),)*
        }

        $(impl From<$job> for AnyJob {
            fn from(job: $job) -> Self {
                Self::$job(job)
            }
        })*

        impl AnyJob {
            pub(super) fn answer(self, caller: &Caller) -> CoreResult<()> {
                match self {
                    $(Self::$job(job) => answer(job, caller),)*
                }
            }
        }
    };
}

jobs!(
    Load,
    Act,
    MangledNames,
    NameExpressions,
    SymbolForExpression,
    IsaName,
    IsaMetadata,
    Rewrite,
    CacheIdentifier,
    Compile,
    Link
);

fn answer(job: impl Job, caller: &Caller) -> CoreResult<()> {
    let answer = job.run();
    caller.end_call()?;
    wire::send(&caller.socket, &answer)
}
