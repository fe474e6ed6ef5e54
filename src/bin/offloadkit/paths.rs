//! What the paths on a command line mean: `-` is standard input or standard output.

use std::io;
use std::path::{Path, PathBuf};

use offloadkit_core::Result;
use offloadkit_core::storage::{self, FileReader};
use offloadkit_tools::{Input, Output};

const STANDARD_STREAM: &str = "-";

// SAFETY: the manual says that a file must not change while a command reads it.
pub const FILES: FileReader = unsafe { FileReader::mapping() };

/// An input for a job. Standard input is read at once, and a file only when the job needs it.
pub fn input(path: &Path) -> Result<Input> {
    if !is_standard_stream(path) {
        return Ok(Input::at(path, FILES));
    }
    let content = storage::read_stream(io::stdin().lock())?;
    Ok(Input::in_memory(path, content, FILES))
}

/// An input for each path.
pub fn inputs(paths: &[PathBuf]) -> Result<Vec<Input>> {
    paths.iter().map(|path| input(path)).collect()
}

/// Whether `path` stands for standard input or standard output.
pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new(STANDARD_STREAM)
}

/// An output for a job.
pub fn output(path: &Path) -> Output {
    if !is_standard_stream(path) {
        return Output::Path(path.into());
    }
    Output::Writer {
        name: path.into(),
        writer: Box::new(io::stdout()),
    }
}
