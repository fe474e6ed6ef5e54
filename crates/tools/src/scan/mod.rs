//! Finding the device code in files, folders and Python wheels.
//!
//! A scan goes on past whatever it cannot read, and says what that was.

mod candidates;
mod problems;
mod split;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use offloadkit_core::format::wheel::Wheel;
use offloadkit_core::format::{self, CONTAINERS, Contents, FileKind, Scope, Unread, kpack};
use offloadkit_core::{Error, ErrorKind, Result};
use rayon::prelude::*;

use crate::{Input, threads};
use candidates::{Candidate, Listing};
pub use problems::Problems;
use split::{Follower, Home, OpenWheel, SharedCode};

/// For files that nobody named. Text that merely quotes a bundle's markers is common among them.
const WITHOUT_TEXT: Scope = Scope {
    text: false,
    ..Scope::EVERYTHING
};

/// A zip file may hold a wheel. No deeper one is opened, since a small file could nest without end.
pub const MOST_NESTED_ZIPS: usize = 2;

/// The extensions of files that often hold device code among other things.
const CONTAINER_EXTENSIONS: [&str; 11] = [
    "a", "cubin", "dll", "exe", "fatbin", "kpack", "lib", "o", "obj", "so", "whl",
];

/// Where a file was found.
#[derive(Clone)]
pub struct Found {
    /// Its path. A wheel's member goes by the wheel's path with its own appended.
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

    /// Whether the caller named it, rather than a folder or a wheel that holds it.
    pub fn is_named(&self) -> bool {
        self.depth == 0
    }

    /// The last part of its path.
    pub fn file_name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    /// Whether its extension says that it is nothing but device code.
    pub fn is_named_as_code(&self) -> bool {
        let extension = self.path.extension().unwrap_or_default();
        let mut known = CONTAINERS.iter().flat_map(|container| container.extensions);
        known.any(|known| extension == *known)
    }

    /// For a file whose content cannot be seen. An executable has no extension.
    fn may_hold_code(&self) -> bool {
        let name = self.file_name();
        let mut extensions = name.split('.').skip(1).peekable();
        let is_plain_name = extensions.peek().is_none();
        self.is_named()
            || self.is_named_as_code()
            || is_plain_name
            || extensions.any(|extension| CONTAINER_EXTENSIONS.contains(&extension))
    }
}

/// Every file's name, with the name under which the same file was looked into.
pub type Names = BTreeMap<PathBuf, PathBuf>;

/// What a scan found.
pub struct Scan<T> {
    /// What the job made of each file, in a fixed order.
    pub summaries: Vec<T>,
    pub names: Names,
    pub problems: Problems,
}

impl<T> Default for Scan<T> {
    fn default() -> Self {
        Self {
            summaries: Vec::new(),
            names: Names::new(),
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
/// That is given no tree for a wheel's member which its first bytes show to be no container.
pub fn scan_with<T: Send>(
    inputs: &[Input],
    is_wanted: impl Fn(&Found, Option<&Contents>) -> bool + Sync,
    summarise: impl Fn(&Found, Contents) -> Result<T> + Sync,
) -> Result<Scan<T>> {
    run(inputs, SharedCode::InArchive, &is_wanted, &summarise)
}

/// Like [`scan_with`], but a split library always has all its code, so that it can be judged.
pub fn scan_to_judge<T: Send>(
    inputs: &[Input],
    is_wanted: impl Fn(&Found, Option<&Contents>) -> bool + Sync,
    summarise: impl Fn(&Found, Contents) -> Result<T> + Sync,
) -> Result<Scan<T>> {
    run(inputs, SharedCode::InBoth, &is_wanted, &summarise)
}

fn run<T: Send>(
    inputs: &[Input],
    shared_code: SharedCode,
    is_wanted: &IsWanted<'_>,
    summarise: &Summarise<'_, T>,
) -> Result<Scan<T>> {
    let mut listing = Listing::of(inputs);
    let mut whole = Scan {
        summaries: Vec::new(),
        names: mem::take(&mut listing.names),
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
    let parts: Vec<_> = candidates.map(|file| scanner.file(file)).collect();
    for part in parts {
        whole.append(part);
    }
    Ok(whole)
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
    fn file(&self, Candidate { input, found }: &Candidate) -> Scan<T> {
        let bytes = match input.read_unnamed() {
            Ok(bytes) => bytes,
            Err(error) => return Scan::failed(error, found, found.may_hold_code()),
        };
        let scope = if found.is_named() {
            Scope::EVERYTHING
        } else {
            WITHOUT_TEXT
        };
        match format::walk(&bytes, input.beside(scope)) {
            Ok(contents) => self.tree(found, contents, Home::Input(input), 0),
            Err(error) => {
                let may_hold_code = found.may_hold_code() || format::has_clear_magic(&bytes);
                Scan::failed(error, found, may_hold_code)
            }
        }
    }

    /// `zip_depth` is the number of zip files around this one.
    fn tree(
        &self,
        found: &Found,
        mut contents: Contents,
        home: Home<'_>,
        zip_depth: usize,
    ) -> Scan<T> {
        if contents.kind == FileKind::Wheel {
            if zip_depth < MOST_NESTED_ZIPS {
                return self.wheel(found, &contents, zip_depth + 1);
            }
            contents.unread.insert(Unread::NestedZip);
        }
        if let Err(error) = self.follower.follow(found, &mut contents, home) {
            return Scan::failed(error, found, true);
        }
        let mut scan = Scan::default();
        if let Some(doubt) = contents
            .kpack
            .as_ref()
            .and_then(|kpack| kpack.doubt.as_ref())
        {
            let warning = Error::new(ErrorKind::Malformed, doubt).in_file(&found.path);
            scan.problems.warnings.push(warning);
        }
        if contents.has_any_sign_of_code() || (self.is_wanted)(found, Some(&contents)) {
            match (self.summarise)(found, contents) {
                Ok(summary) => scan.summaries.push(summary),
                Err(error) => return Scan::failed(error, found, true),
            }
        } else if found.is_named()
            && let Err(error) = contents.check_recognised()
        {
            return Scan::failed(error, found, true);
        }
        scan
    }

    fn wheel(&self, found: &Found, contents: &Contents, zip_depth: usize) -> Scan<T> {
        let wheel = match contents.open_wheel() {
            Ok(wheel) => wheel,
            Err(error) => return Scan::failed(error, found, found.may_hold_code()),
        };
        let outer = OpenWheel {
            found,
            wheel: &wheel,
            archives: OnceLock::new(),
        };
        threads::start();
        let indexes = (0..wheel.member_count()).into_par_iter();
        let scan_member = |wheel: &mut Wheel, index| self.member(wheel, index, &outer, zip_depth);
        let parts: Vec<_> = indexes.map_with(wheel.clone(), scan_member).collect();

        let mut whole = Scan::default();
        for part in parts {
            whole.append(part);
        }
        whole
    }

    fn member(
        &self,
        wheel: &mut Wheel,
        index: usize,
        outer: &OpenWheel<'_>,
        zip_depth: usize,
    ) -> Scan<T> {
        let name = wheel.member_name(index);
        if name.ends_with('/') {
            return Scan::default();
        }
        let found = Found {
            // Not `join`, which would let a member with an absolute name hide the wheel's path.
            path: format!("{}/{name}", outer.found.path.display()).into(),
            depth: outer.found.depth + name.split('/').count(),
        };
        let mut has_clear_magic = false;
        let content = wheel.read_member(index, |start| {
            has_clear_magic = format::has_clear_magic(start);
            format::may_hold_code(start) || (self.is_wanted)(&found, None)
        });
        let walk = |content| format::walk_within(&content, WITHOUT_TEXT, wheel.budget());
        let mut scan = match content.and_then(|content| content.map(walk).transpose()) {
            Ok(Some(contents)) => self.tree(&found, contents, Home::Wheel(outer), zip_depth),
            Ok(None) => Scan::default(),
            Err(error) => Scan::failed(error, &found, has_clear_magic || found.may_hold_code()),
        };
        scan.names.insert(found.path.clone(), found.path);
        scan
    }
}
