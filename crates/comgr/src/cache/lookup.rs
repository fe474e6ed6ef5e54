//! Finding the stored answer to a request.

use std::io;
use std::path::{Path, PathBuf};

use super::compiler::Compiler;
use super::entry::Entry;
use super::folder::{self, Folder, Purpose};
use super::policy::Request;
use super::reason::Reason;
use super::survey::Survey;

/// The entry that the compiler in `library` made, if nothing about that compiler has changed since.
pub fn made_by(library: &Path, request: &Request) -> Result<Entry, Reason> {
    request.check_surroundings()?;
    let compiler = Compiler::identify(library)?;
    let cache = Cache::open().map_err(|reason| match reason {
        Reason::Folder(_, error) if error.kind() == io::ErrorKind::NotFound => Reason::NoEntry,
        other => other,
    })?;

    let prefix = folder::name_prefix_for(&request.digest, &compiler.digest);
    let mut miss = None;
    for name in cache.folder.names(&prefix) {
        let found = cache
            .read(&name, request)
            .and_then(|entry| check_compiler(entry, &compiler));
        match found {
            Ok(entry) => return Ok(entry),
            Err(reason) => miss = Some(reason),
        }
        if matches!(miss, Some(Reason::Damaged)) {
            // The compile that follows stores a sound one.
            let _ = cache.folder.remove(&name);
        }
    }
    Err(miss.unwrap_or_else(|| match cache.names_for(request)[..] {
        [] => Reason::NoEntry,
        _ => Reason::OtherCompiler,
    }))
}

fn check_compiler(entry: Entry, compiler: &Compiler) -> Result<Entry, Reason> {
    if entry.compiler != compiler.digest {
        return Err(Reason::OtherCompiler);
    }
    match entry
        .libraries
        .iter()
        .find(|library| !library.is_unchanged())
    {
        Some(changed) => Err(Reason::LibraryChanged(changed.path.clone())),
        None => Ok(entry),
    }
}

/// Any compiler's entry. With no compiler to disagree with, that is better than a failure.
pub fn made_by_any(request: &Request) -> Result<Entry, Reason> {
    let cache = Cache::open()?;
    let mut entries = Vec::new();
    let mut miss = None;
    for name in cache.names_for(request) {
        match cache.read(&name, request) {
            Ok(entry) => entries.push(entry),
            Err(reason) => miss = Some(reason),
        }
    }

    // Only some of the answers may have their later steps stored.
    if entries
        .windows(2)
        .any(|pair| pair[0].result() != pair[1].result())
    {
        let complete = Survey::of(&cache.folder).complete_results();
        entries.sort_by_cached_key(|entry| !complete.contains(&entry.result()));
    }
    let best = entries.into_iter().next();
    best.ok_or_else(|| miss.unwrap_or_else(|| cache.what_it_serves()))
}

struct Cache {
    path: PathBuf,
    folder: Folder,
}

impl Cache {
    fn open() -> Result<Self, Reason> {
        let path = folder::location().ok_or(Reason::NoFolder)?;
        match Folder::open(&path) {
            Ok(folder) => Ok(Self { path, folder }),
            Err(error) => Err(Reason::Folder(path, error)),
        }
    }

    fn names_for(&self, request: &Request) -> Vec<String> {
        self.folder.names(&folder::name_prefix(&request.digest))
    }

    fn read(&self, name: &str, request: &Request) -> Result<Entry, Reason> {
        let file = self.folder.read(name, Purpose::Replay);
        let file = file.map_err(|error| Reason::Entry(self.path.join(name), error))?;
        // The file's name has only a part of the digest.
        let answers =
            |entry: &Entry| entry.request == request.digest && entry.fits(request.input_count);
        Entry::decode(&file).filter(answers).ok_or(Reason::Damaged)
    }

    fn what_it_serves(&self) -> Reason {
        let gpus = Survey::of(&self.folder).gpus();
        Reason::OnlyFor(
            self.path.clone(),
            gpus.iter().map(ToString::to_string).collect(),
        )
    }
}
