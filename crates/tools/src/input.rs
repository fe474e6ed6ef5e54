//! What a job reads: a file or a folder, or bytes that its caller already has.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use offloadkit_core::format::wheel::Spool;
use offloadkit_core::format::{self, Contents, Origin, Scope};
use offloadkit_core::storage::{Bytes, FileReader};
use offloadkit_core::{Error, Result};

use crate::Filter;

/// One input of a job.
#[derive(Clone)]
pub struct Input {
    path: PathBuf,
    files: FileReader,
    /// If set, `path` is only a name for these bytes.
    content: Option<Bytes>,
    filter: Arc<Filter>,
    /// Set if it is a wheel that will be read more than once.
    spool: Option<Arc<dyn Spool>>,
}

impl Input {
    /// The file or folder at `path`, to be read with `files`.
    pub fn at(path: impl Into<PathBuf>, files: FileReader) -> Self {
        Self {
            path: path.into(),
            files,
            content: None,
            filter: Arc::default(),
            spool: None,
        }
    }

    /// Bytes that reports call `name`. Any other file that the job needs is read with `files`.
    pub fn in_memory(name: impl Into<PathBuf>, content: Bytes, files: FileReader) -> Self {
        Self {
            content: Some(content),
            ..Self::at(name, files)
        }
    }

    /// The same, of which a job takes only the files that `filter` does.
    pub fn filtered(self, filter: Filter) -> Self {
        let filter = Arc::new(filter);
        Self { filter, ..self }
    }

    pub(crate) fn with_spool(self, spool: Option<Arc<dyn Spool>>) -> Self {
        Self { spool, ..self }
    }

    pub(crate) fn spool(&self) -> Option<Arc<dyn Spool>> {
        self.spool.clone()
    }

    pub(crate) fn filter(&self) -> &Filter {
        &self.filter
    }

    /// The file on disk that the path leads through, as `a.whl/a/liba.so` does.
    pub(crate) fn package(&self) -> Option<&Path> {
        let package = self.path.ancestors().skip(1).find(|above| above.is_file());
        package.filter(|_| self.is_on_disk())
    }

    /// What reports call it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// All its bytes.
    pub fn read(&self) -> Result<Bytes> {
        self.read_unnamed().map_err(|error| self.locate(error))
    }

    /// The same, but an error does not name the input.
    pub(crate) fn read_unnamed(&self) -> Result<Bytes> {
        match &self.content {
            Some(content) => Ok(content.clone()),
            None => self.files.read_whole(&self.path),
        }
    }

    pub(crate) fn is_on_disk(&self) -> bool {
        self.content.is_none()
    }

    pub(crate) fn files(&self) -> FileReader {
        self.files
    }

    /// `scope`, with the members of a thin archive looked for beside this input.
    pub(crate) fn beside<'a>(&'a self, scope: Scope<'a>) -> Scope<'a> {
        let origin = Some(Origin {
            path: &self.path,
            files: self.files,
        });
        Scope { origin, ..scope }
    }

    /// Names this input as the place of a fault.
    pub(crate) fn locate(&self, error: Error) -> Error {
        error.in_file(&self.path)
    }

    /// Reads it, and finds its container tree.
    pub(crate) fn walk(&self, scope: Scope<'_>) -> Result<Contents> {
        let file = self.read()?;
        format::walk(&file, self.beside(scope)).map_err(|error| self.locate(error))
    }
}
