//! The runtime's errors, which carry the code that liboffload would give.

use std::borrow::Cow;
use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    Unknown,
    HostIo,
    InvalidBinary,
    InvalidNullPointer,
    InvalidArgument,
    NotFound,
    OutOfResources,
    InvalidSize,
    InvalidEnumeration,
    InvalidValue,
    Unsupported,
    BackendFailure,
    Uninitialized,
    InvalidNullHandle,
    InvalidPlatform,
    InvalidDevice,
    InvalidQueue,
    InvalidEvent,
    SymbolKind,
}

/// The details never hold an address: the C API keeps each distinct text for good.
#[derive(Clone, Debug)]
pub struct Error(Box<(Code, Cow<'static, str>)>);

impl Code {
    #[cold]
    pub fn because(self, details: impl Into<Cow<'static, str>>) -> Error {
        Error(Box::new((self, details.into())))
    }

    /// Fails with this code unless `condition` holds.
    #[inline]
    pub fn unless(self, condition: bool, details: &'static str) -> Result<()> {
        if condition {
            Ok(())
        } else {
            Err(self.because(details))
        }
    }
}

impl Error {
    pub fn code(&self) -> Code {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

/// The only bytes that the runtime parses are images.
impl From<offloadkit_core::Error> for Error {
    fn from(error: offloadkit_core::Error) -> Self {
        let code = if error.kind() == offloadkit_core::ErrorKind::OutOfMemory {
            Code::OutOfResources
        } else {
            Code::InvalidBinary
        };
        code.because(error.to_string())
    }
}
