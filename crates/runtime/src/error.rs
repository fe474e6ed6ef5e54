//! The error of every call of the runtime.

use std::borrow::Cow;
use std::sync::Arc;
use std::{error, fmt};

use offloadkit_core::text::printable;

/// The result of anything that can fail with an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong, for callers that react to some errors and not to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The runtime has not been [started](crate::lifecycle::start).
    #[doc(hidden)]
    NotStarted,
    /// The runtime was started again by a driver that it was still loading.
    #[doc(hidden)]
    Reentered,
    /// An address or a set of arguments does not suit the call.
    InvalidArgument,
    /// A size in bytes is too large for the call.
    InvalidSize,
    /// A launch's dimensions are out of range, or a driver rejects a value.
    InvalidValue,
    /// The image is damaged, or has no code for the device.
    InvalidBinary,
    /// The objects of one call belong to different devices, or the driver has no such device.
    InvalidDevice,
    /// The queue has been destroyed, or belongs to the parent of this forked process.
    InvalidQueue,
    /// A variable was given where a kernel is needed.
    #[doc(hidden)]
    WrongSymbolKind,
    /// There is no such symbol or allocation.
    NotFound,
    /// Memory, threads or a device's resources have run out.
    OutOfResources,
    /// The request makes sense, but cannot be carried out here.
    Unsupported,
    /// The operating system refused.
    Io,
    /// A driver failed in a way that has no kind of its own, as when a kernel crashes.
    Driver,
    /// OffloadKit itself is at fault.
    Internal,
}

/// A failure. Its text is one line that is safe to print, and includes the source's message.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    /// Never holds an address: the C API keeps each distinct message for the life of the process.
    message: Cow<'static, str>,
    source: Option<Arc<dyn error::Error + Send + Sync>>,
}

impl Error {
    /// An error that has no source.
    #[cold]
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            source: None,
        }))
    }

    /// The image is damaged, or has no code for the device.
    pub(crate) fn invalid_binary(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(ErrorKind::InvalidBinary, message)
    }

    /// A program lacks a symbol. `noun` says of which sort, such as "kernel".
    pub(crate) fn no_such_symbol(noun: &str, name: &[u8]) -> Self {
        let message = format!("the program has no {noun} named {}", printable(name));
        Self::new(ErrorKind::NotFound, message)
    }

    /// Records the lower-level error that led to this one.
    #[doc(hidden)]
    pub fn caused_by(mut self, source: impl error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    /// What sort of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.message)
    }
}

impl error::Error for Error {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        let source = self.0.source.as_deref()?;
        Some(source)
    }
}

#[doc(hidden)]
impl From<offloadkit_core::Error> for Error {
    #[cold]
    fn from(error: offloadkit_core::Error) -> Self {
        let kind = match error.kind() {
            offloadkit_core::ErrorKind::OutOfMemory => ErrorKind::OutOfResources,
            // The runtime asks the core crate only to allocate and to read images.
            _ => ErrorKind::InvalidBinary,
        };
        Self::new(kind, error.to_string()).caused_by(error)
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn a_reader_s_error_is_an_invalid_binary_and_stays_the_source() {
        let error = Error::from(offloadkit_core::Error::malformed(8, "bad version"));
        assert_eq!(error.kind(), ErrorKind::InvalidBinary);
        assert_eq!(error.to_string(), "at offset 8: bad version");
        assert!(error.source().unwrap().is::<offloadkit_core::Error>());
    }

    #[test]
    fn a_failed_allocation_is_not_blamed_on_the_image() {
        let error = Error::from(offloadkit_core::Error::out_of_memory(8));
        assert_eq!(error.kind(), ErrorKind::OutOfResources);
    }
}
