//! What the paths on a command line mean: `-` is standard input or standard output.

use std::io;
use std::path::{Path, PathBuf};

use offloadkit_core::Result;
use offloadkit_core::storage::{self, FileReader};
use offloadkit_tools::{Filter, Input, Output, Pattern, read_member};

const STANDARD_STREAM: &str = "-";

// SAFETY: the manual says that a file must not change while a command reads it.
pub const FILES: FileReader = unsafe { FileReader::mapping() };

/// Which files of a folder or a package a command takes.
#[derive(clap::Args)]
pub struct Patterns {
    /// Take only the files that match, or lie under a match: '*.so', 'torch/lib'
    #[arg(long, value_name = "PATTERN", value_parser = Pattern::parse)]
    include: Vec<Pattern>,
    /// Leave out the files that match, or lie under a match
    #[arg(long, value_name = "PATTERN", value_parser = Pattern::parse)]
    exclude: Vec<Pattern>,
}

impl Patterns {
    /// An input for a job that scans.
    pub fn input(&self, path: &Path) -> Result<Input> {
        Ok(self.apply_to(input(path)?))
    }

    /// One for each path.
    pub fn inputs(&self, paths: &[PathBuf]) -> Result<Vec<Input>> {
        paths.iter().map(|path| self.input(path)).collect()
    }

    pub fn apply_to(&self, input: Input) -> Input {
        input.filtered(Filter {
            include: self.include.clone(),
            exclude: self.exclude.clone(),
            ..Filter::default()
        })
    }
}

/// An input for a job that does not scan. A package's member is read at once.
pub fn whole_input(path: &Path) -> Result<Input> {
    read_member(input(path)?)
}

/// An input for a job. Standard input is read at once, and a file only when the job needs it.
pub fn input(path: &Path) -> Result<Input> {
    if !is_standard_stream(path) {
        return Ok(Input::at(path, FILES));
    }
    let content = storage::read_stream(io::stdin().lock())?;
    Ok(Input::in_memory(path, content, FILES))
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
