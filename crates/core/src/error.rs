//! The error of every reader and writer: what went wrong, and where.

use std::collections::TryReserveError;
use std::path::Path;
use std::sync::Arc;
use std::{error, fmt, io};

use crate::text::printable;

/// The result of anything that can fail with an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong, for callers that react to some errors and not to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input ends before its structure does.
    Cut,
    /// The input breaks the rules of its format.
    Malformed,
    /// The input asks for more than a limit allows. The limits are far above real files.
    LimitExceeded,
    /// The input may be sound, but this job cannot be done on it.
    Unsupported,
    /// The caller asked for something that makes no sense.
    InvalidArgument,
    /// The input is sound, but has nothing that fits the request.
    NotFound,
    /// OffloadKit itself is at fault.
    Internal,
    /// An allocation failed.
    OutOfMemory,
    /// The operating system refused; [`Error::raw_os_error`] may say why.
    Io,
}

/// A failure, with the file, the place inside it and the offset, as far as they are known.
///
/// Its text is one line that is safe to print. That line already includes the source's message.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    /// The file and whatever inside it holds the fault, innermost first.
    places: Vec<String>,
    /// The outermost of them that is a file.
    file: Option<Box<Path>>,
    offset: Option<u64>,
    cause: String,
    source: Option<Arc<dyn error::Error + Send + Sync>>,
}

impl Error {
    /// An error with no place or offset yet.
    #[cold]
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            kind,
            places: Vec::new(),
            file: None,
            offset: None,
            cause: cause.to_string(),
            source: None,
        }))
    }

    /// The bytes at `offset` break the rules of their format.
    #[doc(hidden)]
    pub fn malformed(offset: u64, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Malformed, cause).at(offset)
    }

    /// The input may be sound, but this job cannot be done on it.
    #[doc(hidden)]
    pub fn unsupported(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, cause)
    }

    /// The caller asked for something that makes no sense.
    #[doc(hidden)]
    pub fn invalid_argument(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, cause)
    }

    /// The input has nothing that fits the request.
    #[doc(hidden)]
    pub fn not_found(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::NotFound, cause)
    }

    /// OffloadKit itself is at fault.
    #[doc(hidden)]
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, cause)
    }

    /// `size` bytes could not be allocated.
    #[doc(hidden)]
    pub fn out_of_memory(size: usize) -> Self {
        let cause = format_args!("cannot allocate {size} bytes");
        Self::new(ErrorKind::OutOfMemory, cause)
    }

    /// What sort of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where in the file the fault lies, if that is known.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// The `errno` of the system call that failed, if one did.
    pub fn raw_os_error(&self) -> Option<i32> {
        let source = self.0.source.as_deref()?;
        source.downcast_ref::<io::Error>()?.raw_os_error()
    }

    /// Records the lower-level error that led to this one.
    #[doc(hidden)]
    pub fn caused_by(mut self, source: impl error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    /// Says where the fault lies.
    #[doc(hidden)]
    pub fn at(mut self, offset: u64) -> Self {
        self.0.offset = Some(offset);
        self
    }

    /// Restates the offset, if there is one, for a structure that holds the faulty one at `base`.
    #[doc(hidden)]
    pub fn shifted(mut self, base: u64) -> Self {
        self.0.offset = self.0.offset.map(|offset| offset.saturating_add(base));
        self
    }

    /// Restates a fault in decompressed bytes, whose offsets mean nothing in the file.
    ///
    /// The offset moves into the text, and the error then points at the compressed bundle's start.
    #[doc(hidden)]
    pub fn after_decompression(mut self) -> Self {
        if let Some(offset) = self.0.offset {
            self.0.cause += &format!(" (at offset {offset} of the decompressed bundle)");
            self.0.offset = Some(0);
        }
        self
    }

    /// Names the part of a file, such as a section or a member, that holds the fault.
    #[doc(hidden)]
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.0.places.push(place.to_string());
        self
    }

    /// Names the file that holds the fault.
    #[doc(hidden)]
    pub fn in_file(mut self, path: &Path) -> Self {
        self.0.file = Some(path.into());
        self.within(path.display())
    }

    /// The file that was named last.
    #[doc(hidden)]
    pub fn path(&self) -> Option<&Path> {
        self.0.file.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for place in self.0.places.iter().rev() {
            write!(out, "{}: ", printable(place))?;
        }
        if let Some(offset) = self.0.offset {
            write!(out, "at offset {offset}: ")?;
        }
        out.write_str(&printable(&self.0.cause))
    }
}

impl error::Error for Error {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        let source = self.0.source.as_deref()?;
        Some(source)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
            _ => ErrorKind::Io,
        };
        Self::new(kind, &error).caused_by(error)
    }
}

#[doc(hidden)]
impl From<TryReserveError> for Error {
    fn from(error: TryReserveError) -> Self {
        Self::new(ErrorKind::OutOfMemory, &error).caused_by(error)
    }
}

#[doc(hidden)]
impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        let cause = format_args!("the file is cut or damaged: {error}");
        Self::new(ErrorKind::Malformed, cause).caused_by(error)
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn the_text_names_the_file_the_place_the_offset_and_the_cause() {
        let error = Error::malformed(4, "bad version").shifted(100);
        let error = error.within("member a.o").in_file(Path::new("lib.a"));
        let expected = "lib.a: member a.o: at offset 104: bad version";
        assert_eq!(error.to_string(), expected);
    }

    #[test]
    fn an_error_without_an_offset_is_given_none() {
        let error = Error::out_of_memory(8).after_decompression().shifted(100);
        assert_eq!(error.offset(), None);
        assert_eq!(error.to_string(), "cannot allocate 8 bytes");
    }

    #[test]
    fn a_system_error_keeps_its_source_and_number() {
        const ENOENT: i32 = 2;
        let error = Error::from(io::Error::from_raw_os_error(ENOENT)).within("a file");
        assert_eq!(error.kind(), ErrorKind::Io);
        assert_eq!(error.raw_os_error(), Some(ENOENT));
        assert!(error.source().unwrap().is::<io::Error>());
    }

    #[test]
    fn names_from_an_input_cannot_steer_a_terminal() {
        let error = Error::unsupported("no").within("a\x1b[2J");
        assert_eq!(error.to_string(), "a\\u{1b}[2J: no");
    }
}
