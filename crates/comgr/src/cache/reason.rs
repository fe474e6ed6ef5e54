//! Why a step was not taken from the cache, or not stored in it.

use std::path::PathBuf;
use std::{fmt, io};

use offloadkit_core::storage::Bytes;

/// It prints as a clause, which may quote a caller's text.
pub enum Reason {
    /// This variable is set.
    Variable(&'static str),
    KindOfStep,
    Option(String),
    /// An option's value is the name of this file.
    NamesFile(PathBuf),
    /// The source has this text.
    Source(&'static str),
    /// An input's name has a `/`.
    InputIsPath(Bytes),
    /// The input of this name did not come from a cached step.
    UnknownInput(Bytes),
    /// This configuration file of clang's cannot be read, or has an option that is not cached.
    Configuration(PathBuf),
    CompilerUnclear,
    /// The compiler's files or settings are not those that it was loaded with.
    CompilerChanged,
    NoFolder,
    Folder(PathBuf, io::Error),
    Entry(PathBuf, io::Error),
    NoEntry,
    /// The folder has no answer, but can start these GPUs.
    OnlyFor(PathBuf, Vec<String>),
    Damaged,
    OtherCompiler,
    LibraryChanged(PathBuf),
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lossy = String::from_utf8_lossy;
        let text = match self {
            Self::Variable(name) => format!("{name} is set"),
            Self::KindOfStep => "only OpenCL source, bitcode and objects are cached".into(),
            Self::Option(option) => format!("the option {option} may read or write a file"),
            Self::NamesFile(path) => format!("an option may name the file {}", path.display()),
            Self::Source(text) => {
                format!("the source has '{text}', so it may read a file or the clock")
            }
            Self::InputIsPath(name) => format!("the input's name {} is a path", lossy(name)),
            Self::UnknownInput(name) => format!("no cached step made the input '{}'", lossy(name)),
            Self::Configuration(path) => {
                format!(
                    "{} cannot be read, or may make clang read another file",
                    path.display()
                )
            }
            Self::CompilerUnclear => "a file of the compiler cannot be identified".into(),
            Self::CompilerChanged => {
                "the compiler's files or variables have changed since it was loaded".into()
            }
            Self::NoFolder => "there is no cache folder: set OFFLOADKIT_CACHE_DIR".into(),
            Self::Folder(path, error) => {
                format!(
                    "the cache folder {} cannot be used: {error}",
                    path.display()
                )
            }
            Self::Entry(path, error) => {
                format!("the cache entry {} cannot be used: {error}", path.display())
            }
            Self::NoEntry => "the cache has no entry for it yet".into(),
            Self::OnlyFor(path, gpus) if gpus.is_empty() => {
                format!(
                    "the cache in {} has no complete set of steps",
                    path.display()
                )
            }
            Self::OnlyFor(path, gpus) => {
                format!(
                    "the cache in {} serves only {}",
                    path.display(),
                    gpus.join(", ")
                )
            }
            Self::Damaged => "its entry in the cache is damaged".into(),
            Self::OtherCompiler => "its entry is from another compiler, or other settings".into(),
            Self::LibraryChanged(path) => {
                format!(
                    "{} has changed, or another library is in its place",
                    path.display()
                )
            }
        };
        out.write_str(&text)
    }
}
