//! The bundler's errors, in the words of LLVM's, on which scripts match.

use std::path::Path;
use std::{fmt, io};

use offloadkit_core::Error;

/// Why a job of the bundler failed.
#[derive(Debug)]
pub struct Failure {
    /// What LLVM's bundler says in this case, if it has words for it.
    pub message: String,
    /// What we know besides.
    pub note: Option<String>,
}

impl Failure {
    pub(super) fn new(message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self {
            message,
            note: None,
        }
    }

    pub(super) fn with_note(self, note: impl fmt::Display) -> Self {
        let note = Some(note.to_string());
        Self { note, ..self }
    }

    /// Restates a failure to read or write the file at `path`.
    pub(super) fn of_file(path: &Path, error: Error) -> Self {
        let Some(number) = error.raw_os_error() else {
            return error.into();
        };
        let cause = io::Error::from_raw_os_error(number).to_string();
        let cause = cause.trim_end_matches(&format!(" (os error {number})"));
        Self::new(format_args!("'{}': {cause}", path.display()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
