//! Why a call failed, and which of COMGR's statuses its caller gets for that.

use std::ffi::CStr;
use std::{error, fmt};

use offloadkit_core::{Error as CoreError, ErrorKind};

/// The result of anything that can fail with an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The three ways in which COMGR tells a caller of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Status {
    /// The call was valid, but could not be done.
    Failed,
    /// An argument is bad, or data is of the wrong kind.
    InvalidArgument,
    /// An allocation failed.
    OutOfResources,
}

/// A status, and the reason for it.
#[derive(Clone, Debug)]
pub struct Error {
    status: Status,
    reason: Reason,
}

#[derive(Clone, Debug)]
enum Reason {
    /// Costs no allocation. That matters, since HIP often asks for metadata that is not there.
    Fixed(&'static CStr),
    Detailed(CoreError),
}

impl Error {
    /// An ISA name is misspelt, or neither we nor the vendor's library know its processor.
    pub const UNKNOWN_ISA: Self =
        Self::invalid_argument(c"the ISA name is not that of a known processor");

    /// A valid call could not be done.
    #[inline]
    pub const fn failed(reason: &'static CStr) -> Self {
        Self::fixed(Status::Failed, reason)
    }

    /// An argument is bad, or data is of the wrong kind.
    #[inline]
    pub const fn invalid_argument(reason: &'static CStr) -> Self {
        Self::fixed(Status::InvalidArgument, reason)
    }

    /// Like [`Error::from`], for the calls in which COMGR blames `source` on the arguments.
    #[cold]
    pub fn invalid_argument_from(source: CoreError) -> Self {
        Self::detailed(Status::InvalidArgument, source)
    }

    #[inline]
    pub(crate) const fn fixed(status: Status, reason: &'static CStr) -> Self {
        let reason = Reason::Fixed(reason);
        Self { status, reason }
    }

    /// Running out of memory has its own status, whatever the call.
    pub(crate) fn detailed(usual_status: Status, source: CoreError) -> Self {
        let status = match source.kind() {
            ErrorKind::OutOfMemory => Status::OutOfResources,
            _ => usual_status,
        };
        let reason = Reason::Detailed(source);
        Self { status, reason }
    }

    /// What the caller is told.
    #[inline]
    pub fn status(&self) -> Status {
        self.status
    }

    /// This error's text, if it is static and so can be kept without a copy.
    #[inline]
    pub fn static_text(&self) -> Option<&'static CStr> {
        match self.reason {
            Reason::Fixed(text) => Some(text),
            Reason::Detailed(_) => None,
        }
    }
}

impl From<CoreError> for Error {
    #[cold]
    fn from(source: CoreError) -> Self {
        Self::detailed(Status::Failed, source)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.reason {
            Reason::Fixed(text) => out.write_str(&text.to_string_lossy()),
            Reason::Detailed(source) => source.fmt(out),
        }
    }
}

impl error::Error for Error {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        match &self.reason {
            Reason::Fixed(_) => None,
            Reason::Detailed(source) => Some(source),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn unreadable_content_keeps_its_text_and_source_under_either_status() {
        let source = CoreError::malformed(4, "bad version");
        let failed = Error::from(source.clone());
        let invalid = Error::invalid_argument_from(source);
        assert_eq!(failed.status(), Status::Failed);
        assert_eq!(invalid.status(), Status::InvalidArgument);

        for error in [failed, invalid] {
            assert_eq!(error.to_string(), "at offset 4: bad version");
            assert!(error.source().unwrap().is::<CoreError>());
        }
    }

    #[test]
    fn a_failed_allocation_is_never_blamed_on_the_arguments() {
        let error = Error::invalid_argument_from(CoreError::out_of_memory(8));
        assert_eq!(error.status(), Status::OutOfResources);
    }

    #[test]
    fn a_fixed_reason_is_handed_on_without_a_copy() {
        let reason = c"no such key";
        let error = Error::failed(reason);
        assert_eq!(error.static_text().unwrap().as_ptr(), reason.as_ptr());
        assert_eq!(error.to_string(), "no such key");
    }
}
