//! Finding the device code in files, folders and Python wheels.

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use offloadkit_core::Result;
use offloadkit_core::format::wheel::Wheel;
use offloadkit_core::format::{Contents, FileKind, Scope};
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::{Input, threads};

/// For files that nobody named. Text that merely quotes a bundle's markers is common among them.
const WITHOUT_TEXT: Scope = Scope {
    text: false,
    ..Scope::EVERYTHING
};

/// A file to look into.
struct Candidate {
    input: Input,
    /// Whether the caller named it, rather than a folder that holds it.
    is_named: bool,
}

/// What `summarise` makes of each file that has, or had, device code, in a fixed order.
///
/// A wheel's member goes by the wheel's path with its own appended.
pub fn scan<T: Send>(
    inputs: &[Input],
    summarise: impl Fn(&Path, Contents) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let candidates = candidates(inputs)?;
    // One file is the usual case, and then starting threads costs more than the work.
    if let [only] = &candidates[..] {
        return scan_file(only, &summarise);
    }
    threads::start();
    let scan_one = |candidate| scan_file(candidate, &summarise);
    flatten_in_order(candidates.par_iter().map(scan_one).collect())
}

fn scan_file<T: Send>(
    candidate: &Candidate,
    summarise: &(impl Fn(&Path, Contents) -> Result<T> + Sync),
) -> Result<Vec<T>> {
    let input = &candidate.input;
    let locate = |error| input.locate(error);
    let scope = if candidate.is_named {
        Scope::EVERYTHING
    } else {
        WITHOUT_TEXT
    };
    let contents = input.walk(scope)?;
    if contents.kind == FileKind::Wheel {
        let wheel = Wheel::open(&contents.root.bytes).map_err(locate)?;
        return scan_wheel(input, wheel, summarise);
    }
    if candidate.is_named {
        contents.check_recognised().map_err(locate)?;
    }
    summary_if_any(input.path(), contents, summarise)
}

fn scan_wheel<T: Send>(
    input: &Input,
    wheel: Wheel,
    summarise: &(impl Fn(&Path, Contents) -> Result<T> + Sync),
) -> Result<Vec<T>> {
    let scan_member = |wheel: &mut Wheel, index| {
        let member = wheel.walk_member(index, WITHOUT_TEXT);
        let member = member.map_err(|error| input.locate(error))?;
        // Not `join`, which would let a member with an absolute name hide the wheel's path.
        let path = PathBuf::from(format!("{}/{}", input.path().display(), member.name));
        match member.contents.map_err(|error| error.in_file(&path))? {
            Some(contents) => summary_if_any(&path, contents, summarise),
            None => Ok(Vec::new()),
        }
    };
    threads::start();
    let indexes = (0..wheel.member_count()).into_par_iter();
    flatten_in_order(indexes.map_with(wheel, scan_member).collect())
}

/// One summary, or none if the file has nothing to do with device code.
fn summary_if_any<T>(
    path: &Path,
    contents: Contents,
    summarise: impl Fn(&Path, Contents) -> Result<T>,
) -> Result<Vec<T>> {
    if contents.bundles.is_empty() && contents.kpack.is_none() {
        return Ok(Vec::new());
    }
    let summary = summarise(path, contents).map_err(|error| error.in_file(path))?;
    Ok(vec![summary])
}

/// All the summaries, or the first error in the files' order, whichever thread met one first.
fn flatten_in_order<T>(results: Vec<Result<Vec<T>>>) -> Result<Vec<T>> {
    let mut summaries = Vec::new();
    for result in results {
        summaries.extend(result?);
    }
    Ok(summaries)
}

/// Each file once, however many names it has.
fn candidates(inputs: &[Input]) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    let mut links = Vec::new();
    for input in inputs {
        if !input.is_on_disk() || !input.path().is_dir() {
            candidates.push(Candidate {
                input: input.clone(),
                is_named: true,
            });
            continue;
        }
        for entry in WalkDir::new(input.path()).sort_by_file_name() {
            let entry = entry.map_err(io::Error::from)?;
            if !entry.path().is_file() {
                continue;
            }
            let found = Candidate {
                input: Input::at(entry.path(), input.files()),
                is_named: false,
            };
            if entry.path_is_symlink() {
                links.push(found);
            } else {
                candidates.push(found);
            }
        }
    }

    // Links come last, so that a file is reported under its own name.
    candidates.extend(links);
    let mut seen = HashSet::new();
    candidates.retain(|candidate| match candidate.input.path().metadata() {
        Ok(status) => seen.insert((status.dev(), status.ino())),
        Err(_) => true,
    });
    Ok(candidates)
}
