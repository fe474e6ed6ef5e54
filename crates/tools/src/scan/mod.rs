//! Finding the device code in files, folders and packages.
//!
//! A scan goes on past whatever it cannot read, and says what that was.

mod candidates;
mod found;
mod packages;
mod problems;
mod split;

use std::collections::BTreeMap;
use std::mem;
use std::path::PathBuf;
use std::slice;

use offloadkit_core::format::{self, Budget, Contents, FileKind, kpack};
use offloadkit_core::{Error, ErrorKind, Result};
use rayon::prelude::*;

use crate::{Input, Progress, Unwatched, damage, tar_stream, threads};
use candidates::{Candidate, Listing};
pub use found::Found;
use packages::Descent;
pub use packages::is_conda_package;
pub use problems::Problems;
use split::{Follower, Home, SharedCode};

/// Every file's name, with the name under which the same file was looked into.
pub type Names = BTreeMap<PathBuf, PathBuf>;

/// What a scan found.
pub struct Scan<T> {
    /// What the job made of each file, in a fixed order.
    pub summaries: Vec<T>,
    pub names: Names,
    /// The size of all the files on disk that were looked into.
    pub size: u64,
    pub problems: Problems,
}

impl<T> Default for Scan<T> {
    fn default() -> Self {
        Self {
            summaries: Vec::new(),
            names: Names::new(),
            size: 0,
            problems: Problems::default(),
        }
    }
}

impl<T> Scan<T> {
    fn append(&mut self, other: Self) {
        self.summaries.extend(other.summaries);
        self.names.extend(other.names);
        self.problems.append(other.problems);
    }

    /// The scan of a file that begins with `start`, and could not be walked.
    fn unreadable(error: Error, found: &Found, start: &[u8]) -> Self {
        Self::failed(
            error,
            found,
            found.may_hold_code() || format::has_clear_magic(start),
        )
    }

    /// The scan of one file that could not be read.
    fn failed(error: Error, found: &Found, may_hold_code: bool) -> Self {
        let mut scan = Self::default();
        let problems = &mut scan.problems;
        if may_hold_code {
            problems.errors.push(error.in_file(&found.path));
        } else {
            problems.warnings.push(error.in_file(&found.path));
        }
        scan
    }
}

/// What `summarise` makes of each file that has any sign of device code.
///
/// Code in a kpack archive is met once: in the archive if that is among the files, and otherwise in
/// the library that it belongs to.
///
/// This fails only if the inputs are a single file, and that cannot be read at all.
pub fn scan<T: Send>(
    inputs: &[Input],
    summarise: impl Fn(&Found, Contents) -> Result<T> + Sync,
) -> Result<Scan<T>> {
    scan_with(inputs, |_, _| false, summarise)
}

/// Like [`scan`], but also for the files that `is_wanted` picks.
///
/// That is given no tree for a package's member which its first bytes show to be no container.
pub fn scan_with<T: Send>(
    inputs: &[Input],
    is_wanted: impl Fn(&Found, Option<&Contents>) -> bool + Sync,
    summarise: impl Fn(&Found, Contents) -> Result<T> + Sync,
) -> Result<Scan<T>> {
    run(
        inputs,
        SharedCode::InArchive,
        &Unwatched,
        &is_wanted,
        &summarise,
    )
}

/// Like [`scan_with`], but a split library always has all its code, so that it can be judged.
pub fn scan_to_judge<T: Send>(
    inputs: &[Input],
    progress: &dyn Progress,
    is_wanted: impl Fn(&Found, Option<&Contents>) -> bool + Sync,
    summarise: impl Fn(&Found, Contents) -> Result<T> + Sync,
) -> Result<Scan<T>> {
    run(inputs, SharedCode::InBoth, progress, &is_wanted, &summarise)
}

fn run<T: Send>(
    inputs: &[Input],
    shared_code: SharedCode,
    progress: &dyn Progress,
    is_wanted: &IsWanted<'_>,
    summarise: &Summarise<'_, T>,
) -> Result<Scan<T>> {
    let mut listing = Listing::of(inputs);
    let mut whole = Scan {
        summaries: Vec::new(),
        names: mem::take(&mut listing.names),
        size: listing.candidates.iter().map(|file| file.size).sum(),
        problems: mem::take(&mut listing.problems),
    };
    let scanner = Scanner {
        is_wanted,
        summarise,
        follower: Follower::new(inputs, &listing, shared_code),
    };
    // One file is the usual case, and then starting threads costs more than the work.
    if let [only] = &listing.candidates[..] {
        whole.append(scanner.file(only));
        let is_plain_file = inputs.len() == 1 && only.found.is_named() && whole.names.len() == 1;
        if is_plain_file && let Some(error) = whole.problems.errors.pop() {
            return Err(error);
        }
        return Ok(whole);
    }
    threads::start();
    let candidates = listing.candidates.par_iter();
    progress.begin("Reading", whole.size);
    let scan_one = |file: &Candidate| {
        let part = scanner.file(file);
        progress.advance(file.size);
        part
    };
    let parts: Vec<_> = candidates.map(scan_one).collect();
    for part in parts {
        whole.append(part);
    }
    Ok(whole)
}

/// The member that `input` names, if its path leads through a package. Otherwise `input` itself.
pub fn read_member(input: Input) -> Result<Input> {
    if input.package().is_none() {
        return Ok(input);
    }
    let is_named = |found: &Found, _: Option<&Contents>| found.is_named();
    let take = |found: &Found, tree: Contents| Ok(found.is_named().then_some(tree.root.bytes));
    let mut scan = scan_with(slice::from_ref(&input), is_named, take)?;
    match scan.summaries.into_iter().flatten().next() {
        Some(content) => Ok(Input::in_memory(input.path(), content, input.files())),
        None => {
            let no_file = || input.locate(Error::not_found("it is no single file"));
            Err(scan.problems.errors.pop().unwrap_or_else(no_file))
        }
    }
}

/// For jobs that need the code itself: an error for each part of it that `tree` does not have.
pub fn code_out_of_reach(found: &Found, tree: &Contents) -> Vec<Error> {
    let unread = tree.unread.iter().map(Error::unsupported);
    let moved = tree.kpack.iter().flat_map(kpack::Reference::complaints);
    let errors = unread.chain(moved.map(Error::unsupported));
    errors.map(|error| error.in_file(&found.path)).collect()
}

type IsWanted<'a> = dyn Fn(&Found, Option<&Contents>) -> bool + Sync + 'a;
type Summarise<'a, T> = dyn Fn(&Found, Contents) -> Result<T> + Sync + 'a;

/// What a job wants done with each file.
struct Scanner<'a, T> {
    is_wanted: &'a IsWanted<'a>,
    summarise: &'a Summarise<'a, T>,
    follower: Follower<'a>,
}

impl<T: Send> Scanner<'_, T> {
    fn file(&self, candidate: &Candidate) -> Scan<T> {
        let Candidate {
            input, found, root, ..
        } = candidate;
        let descent = Descent::new(root);
        let is_taken = root.filter().takes(&found.path, found.depth);
        let bytes = match input.read_unnamed() {
            Ok(bytes) => bytes,
            Err(_) if !is_taken && !found.is_named() => return Scan::default(),
            Err(error) => return Scan::failed(error, found, found.may_hold_code()),
        };
        let mut scan = Scan::default();
        if tar_stream::may_be(&bytes) {
            scan = self.stream(found, &bytes[..], &Budget::for_file(bytes.len()), descent);
        } else if is_taken || bytes.starts_with(format::wheel::MAGIC) {
            scan = match format::walk(&bytes, input.beside(found.scope())) {
                Ok(contents) => self.tree(found, contents, Home::Input(input), descent),
                Err(error) => Scan::unreadable(error, found, &bytes),
            };
        }
        if let Some(member) = descent.member()
            && scan.problems.errors.is_empty()
            && !scan.names.keys().any(|name| name.starts_with(member))
        {
            let error = Error::not_found("the package has no such file");
            return Scan::failed(error, &Found::named(member), true);
        }
        scan
    }

    fn tree(
        &self,
        found: &Found,
        mut contents: Contents,
        home: Home<'_>,
        descent: Descent<'_>,
    ) -> Scan<T> {
        if contents.kind == FileKind::Wheel {
            return self.zip(found, &contents, descent);
        }
        if let Err(error) = self.follower.follow(found, &mut contents, home) {
            return Scan::failed(error, found, true);
        }
        let mut scan = Scan::default();
        let mut warn = |cause: &str| {
            let warning = Error::new(ErrorKind::Malformed, cause).in_file(&found.path);
            scan.problems.warnings.push(warning);
        };
        if let Some(doubt) = contents
            .kpack
            .as_ref()
            .and_then(|kpack| kpack.doubt.as_ref())
        {
            warn(doubt);
        }
        if contents.has_any_sign_of_code() || (self.is_wanted)(found, Some(&contents)) {
            match (self.summarise)(found, contents) {
                Ok(summary) => scan.summaries.push(summary),
                Err(error) => return Scan::failed(error, found, true),
            }
        } else if let Err(error) = contents.check_recognised() {
            let why_empty = damage::of_content(&contents.root.bytes);
            if found.is_named() {
                let error = why_empty.map_or(error, |cause| Error::malformed(0, cause));
                return Scan::failed(error, found, true);
            } else if found.is_named_as_code() {
                warn(why_empty.unwrap_or(damage::NO_CODE));
            }
        }
        scan
    }
}
