//! COMGR's data, sets and actions. Parsing is done here; compiling is forwarded to the vendor's library.

pub mod abi;
mod action;
pub mod cache;
mod data;
mod lookup;
mod names;
mod unbundle;
pub mod vendor;

pub use action::{ActionInfo, Output, perform};
pub use data::{Data, DataSet};
pub use lookup::lookup_code_objects;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Any status but success.
#[derive(Debug)]
pub enum Failure {
    InvalidArgument,
    OutOfResources,
    /// `ERROR` for a key or symbol that is not there, which callers expect and often meet.
    Absent,
    /// With the reason, for the log.
    Error(offloadkit_core::Error),
}

impl Failure {
    #[cold]
    pub fn error(reason: impl std::fmt::Display) -> Self {
        Self::Error(offloadkit_core::Error::unsupported(reason))
    }

    /// For the calls that answer unreadable content with `INVALID_ARGUMENT`.
    pub fn invalid(error: offloadkit_core::Error) -> Self {
        if error.kind() == offloadkit_core::ErrorKind::OutOfMemory {
            Self::OutOfResources
        } else {
            Self::InvalidArgument
        }
    }
}

impl From<offloadkit_core::Error> for Failure {
    fn from(error: offloadkit_core::Error) -> Self {
        if error.kind() == offloadkit_core::ErrorKind::OutOfMemory {
            Self::OutOfResources
        } else {
            Self::Error(error)
        }
    }
}

#[inline]
pub fn require(condition: bool) -> Result<()> {
    if condition {
        Ok(())
    } else {
        Err(Failure::InvalidArgument)
    }
}
