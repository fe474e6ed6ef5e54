//! `verify`: checks every bundle against its stored size and hash, and every entry against its ID.

use std::path::PathBuf;

use offloadkit_core::family::Flaw;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Bundle, Contents, Entry, FileKind};
use offloadkit_core::{Error, ErrorKind, Result};
use rayon::prelude::*;

use crate::scan::{Found, Problems, code_out_of_reach, scan_to_judge};
use crate::{Input, Progress, Unwatched, damage, threads};

/// What was found in all the inputs.
pub struct Report {
    /// The files that have device code, or ought to.
    pub files: Vec<Verification>,
    /// What could not be read.
    pub problems: Problems,
}

/// What was found in one file.
#[derive(Default)]
pub struct Verification {
    /// Its path.
    pub path: PathBuf,
    /// How many bundles it has.
    pub bundles: usize,
    /// How many of those have a hash.
    pub compressed: usize,
    /// What is damaged. Each names the file.
    pub faults: Vec<Error>,
    /// Whether all its device code could be read.
    pub was_read_whole: bool,
    /// What is doubtful, and what was not read.
    problems: Problems,
}

/// Checks files, folders and wheels. Damage inside a bundle is a finding, and not an error.
pub fn verify(inputs: &[Input], progress: &dyn Progress) -> Result<Report> {
    progress.begin("Verifying", 0);
    // A file that is named gets an answer, even if that is "no device code".
    let is_wanted = |found: &Found, tree: Option<&Contents>| {
        found.is_named() || damage::should_have_code(found, tree)
    };
    let mut scan = scan_to_judge(inputs, &Unwatched, is_wanted, |found, tree| {
        verify_file(found, tree, progress)
    })?;
    for file in &mut scan.summaries {
        scan.problems.append(std::mem::take(&mut file.problems));
    }
    Ok(Report {
        files: scan.summaries,
        problems: scan.problems,
    })
}

fn verify_file(found: &Found, tree: Contents, progress: &dyn Progress) -> Result<Verification> {
    let mut file = Verification {
        path: found.path.clone(),
        bundles: tree.bundles.len(),
        ..Verification::default()
    };
    let finding = |cause: String| Error::new(ErrorKind::Malformed, cause).in_file(&found.path);
    if let Some(damage) = damage::of_file(&tree)? {
        file.faults.push(finding(damage));
    } else if tree.kind == FileKind::Unrecognised && tree.unread.is_empty() {
        if found.is_named() {
            tree.check_recognised()?;
        }
        file.problems.warnings.push(finding(damage::NO_CODE.into()));
    }
    file.problems.errors = code_out_of_reach(found, &tree);
    file.was_read_whole = file.problems.errors.is_empty();

    progress.extend(tree.bundles.iter().map(Bundle::content_size).sum());
    let verify_one = |index| verify_bundle(&tree, index, progress);
    threads::start();
    let indexes = (0..tree.bundles.len()).into_par_iter();
    let results: Vec<Findings> = indexes.map(verify_one).collect::<Result<_>>()?;
    for (bundle, findings) in tree.bundles.iter().zip(results) {
        file.compressed += usize::from(bundle.compression.is_some());
        let in_file = |error: Error| error.in_file(&found.path);
        file.faults.extend(findings.faults.into_iter().map(in_file));
        let doubts = findings.doubts.into_iter().map(in_file);
        file.problems.warnings.extend(doubts);
    }
    Ok(file)
}

/// What is wrong with one bundle, and what may be.
#[derive(Default)]
struct Findings {
    faults: Vec<Error>,
    doubts: Vec<Error>,
}

fn verify_bundle(tree: &Contents, index: usize, progress: &dyn Progress) -> Result<Findings> {
    let bundle = &tree.bundles[index];
    let mut findings = Findings::default();
    let offered = select::entries_of(index, bundle).filter(|(_, entry)| bundle.offers_code(entry));
    let (addresses, entries): (Vec<Address>, Vec<&Entry>) = offered.unzip();
    let content = bundle.read_checked(&entries);
    progress.advance(bundle.content_size());
    let content = match content.map_err(|error| error.within(format_args!("bundle {index}"))) {
        Ok(content) => content,
        Err(error) if error.kind() == ErrorKind::Malformed => {
            findings.faults.push(error);
            return Ok(findings);
        }
        Err(error) => return Err(error),
    };

    for (address, code) in addresses.into_iter().zip(&content) {
        let entry = &bundle.entries[address.entry];
        let Some(id) = &entry.parsed else {
            continue;
        };
        let inspection = bundle.inspect(entry, code, tree.kind == FileKind::Linked);
        let Err(flaw) = inspection.and_then(|seen| entry.check_runs_on(&seen, &id.target)) else {
            continue;
        };
        let cause = format!("entry {address}, labelled {}, {flaw}", id.target_name());
        let finding = Error::new(ErrorKind::Malformed, cause);
        match flaw {
            // LLVM's containers may hold any file, so this may be just what its maker meant.
            Flaw::NotCode if bundle.container.is_llvms => findings.doubts.push(finding),
            _ => findings.faults.push(finding),
        }
    }
    Ok(findings)
}
