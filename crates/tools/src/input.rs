//! Reads a file that was named on a command line.

use std::path::Path;

use offloadkit_core::Result;
use offloadkit_core::format::{self, Bundle, Contents, Scope};
use offloadkit_core::storage::{self, Bytes};

// SAFETY: the manual says that a file must not change while a job reads it.
pub const FILES: storage::FileReader = unsafe { storage::FileReader::mapping() };

pub fn origin(path: &Path) -> format::Origin<'_> {
    format::Origin { path, files: FILES }
}

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Bytes> {
    if path == Path::new("-") {
        storage::read_stream(std::io::stdin().lock())
    } else {
        FILES.read(path)
    }
}

pub fn bundles(path: &Path) -> Result<Vec<Bundle>> {
    let contents = format::walk(
        &read(path)?,
        Scope {
            origin: Some(crate::input::origin(path)),
            ..Scope::EVERYTHING
        },
    );
    contents
        .and_then(Contents::into_bundles)
        .map_err(|error| error.in_file(path))
}
