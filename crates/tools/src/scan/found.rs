//! Where a file was found, and what its name suggests.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use offloadkit_core::format::{self, Scope};

/// The extensions of files that often hold device code among other things.
const CONTAINER_EXTENSIONS: [&str; 10] = [
    "a", "conda", "dll", "exe", "lib", "o", "obj", "pyd", "so", "whl",
];

/// Where a file was found.
#[derive(Clone)]
pub struct Found {
    /// Its path. A package's member goes by the package's path with its own appended.
    pub path: PathBuf,
    /// How many levels it lies below the input that led to it.
    pub depth: usize,
}

impl Found {
    /// A file that the caller named.
    pub fn named(path: &Path) -> Self {
        let path = path.into();
        Self { path, depth: 0 }
    }

    /// Whether the caller named it, rather than a folder or a package that holds it.
    pub fn is_named(&self) -> bool {
        self.depth == 0
    }

    /// The last part of its path.
    pub fn file_name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    /// Whether its extension says that it is nothing but device code.
    pub fn is_named_as_code(&self) -> bool {
        format::named_by_extension(&self.path).is_some()
    }

    /// How far to look. Text that merely quotes a bundle's markers is common in other files.
    pub fn scope(&self) -> Scope<'static> {
        Scope {
            text: self.is_named() || self.is_named_as_code(),
            ..Scope::EVERYTHING
        }
    }

    /// For a file whose content cannot be seen. An executable has no extension.
    pub(super) fn may_hold_code(&self) -> bool {
        let name = self.file_name();
        let mut extensions = name.split('.').skip(1).peekable();
        let is_plain_name = extensions.peek().is_none();
        self.is_named()
            || self.is_named_as_code()
            || is_plain_name
            || extensions.any(|extension| CONTAINER_EXTENSIONS.contains(&extension))
    }
}
