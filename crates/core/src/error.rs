//! The error of every reader and writer: a cause, and where it lies.

use std::fmt;

use crate::text::printable;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The input ends before its structure does.
    Cut,
    Malformed,
    /// Well formed, perhaps, but past a limit or not something this job can do.
    Refused,
    OutOfMemory,
    Io,
}

#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    /// The file and whatever inside it holds the fault, innermost first.
    places: Vec<String>,
    offset: Option<u64>,
    cause: String,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            kind,
            places: Vec::new(),
            offset: None,
            cause: cause.to_string(),
        }))
    }

    pub fn malformed(offset: u64, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Malformed, cause).at(offset)
    }

    pub fn refused(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Refused, cause)
    }

    pub fn out_of_memory(size: usize) -> Self {
        Self::new(
            ErrorKind::OutOfMemory,
            format_args!("cannot allocate {size} bytes"),
        )
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn at(mut self, offset: u64) -> Self {
        self.0.offset = Some(offset);
        self
    }

    /// Restates an offset for the structure that holds the faulty one at `base`.
    pub fn shifted(self, base: u64) -> Self {
        let offset = self.0.offset.unwrap_or(0).saturating_add(base);
        self.at(offset)
    }

    /// Moves the offset into the cause, for a fault in bytes that are not the file's own.
    pub fn after_decompression(mut self) -> Self {
        if let Some(offset) = self.0.offset.take() {
            self.0.cause = format!(
                "{} (at offset {offset} of the decompressed bundle)",
                self.0.cause
            );
        }
        self.at(0)
    }

    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.0.places.push(place.to_string());
        self
    }

    pub fn in_file(self, path: &std::path::Path) -> Self {
        self.within(path.display())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for place in self.0.places.iter().rev() {
            write!(f, "{}: ", printable(place))?;
        }
        if let Some(offset) = self.0.offset {
            write!(f, "at offset {offset}: ")?;
        }
        f.write_str(&printable(&self.0.cause))
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        let exhausted = error.kind() == std::io::ErrorKind::OutOfMemory;
        Self::new(
            if exhausted {
                ErrorKind::OutOfMemory
            } else {
                ErrorKind::Io
            },
            error,
        )
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(error: std::collections::TryReserveError) -> Self {
        Self::new(ErrorKind::OutOfMemory, error)
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::malformed(0, format_args!("the file is cut or damaged: {error}"))
    }
}
