//! Listing a bundle, and taking a bundle or an archive of bundles apart.

use std::collections::{BTreeSet, HashSet};

use offloadkit_core::format::{self, Bundle, FileKind, Scope, Sections, archive, ccob, select};
use offloadkit_core::storage::Bytes;
use offloadkit_core::target::{EntryId, Rules};
use offloadkit_core::{Error, Result, unbundle};

use super::ids::{Conflict, find_conflict};
use super::{CompressedBundle, Failure, FileType};
use crate::output::Outputs;
use crate::{Input, Output};

/// How to unbundle.
pub struct Unbundling {
    /// What the input is.
    pub file_type: FileType,
    /// Which entries serve a request.
    pub rules: Rules,
    /// Whether a request that nothing serves gets an empty output, and not an error.
    pub allows_missing: bool,
    /// Whether an archive's member with conflicting targets is an error.
    pub checks_archive: bool,
}

/// One thing to take out.
pub struct Wanted {
    /// The request.
    pub id: EntryId,
    /// Where the code that serves it goes.
    pub output: Output,
}

/// What a file holds.
pub struct Listing {
    /// The stored IDs, each once.
    pub ids: Vec<Vec<u8>>,
    /// The bundles that are compressed.
    pub compressed: Vec<CompressedBundle>,
}

/// Lists the entries of a file's own bundles.
pub fn list(file_type: FileType, input: &Input) -> Result<Listing, Failure> {
    let scope = input.beside(scope(file_type, Sections::All));
    let file = read(input)?;
    let bundles = own_bundles(&file, scope).map_err(|error| unreadable(input, &file, error))?;

    let mut ids = Vec::new();
    let mut seen = HashSet::new();
    for (_, entry) in select::entries(&bundles) {
        if seen.insert(&entry.id) {
            ids.push(entry.id.clone());
        }
    }
    let compressed = compressed_bundles(&bundles);
    Ok(Listing { ids, compressed })
}

/// Writes every output or none, and gives the input's compressed bundles.
pub fn unbundle(
    job: &Unbundling,
    input: &Input,
    wanted: Vec<Wanted>,
) -> Result<Vec<CompressedBundle>, Failure> {
    let file = read(input)?;
    let locate = |error| unreadable(input, &file, error);
    // clang passes ordinary objects through here too, and their finished code must stay in them.
    let scope = input.beside(scope(job.file_type, Sections::OfLinkedFiles));
    let requests: Vec<EntryId> = wanted.iter().map(|wanted| wanted.id.clone()).collect();

    let bundles;
    let contents;
    if job.file_type == FileType::Archive {
        if !archive::is_archive(&file) {
            // LLVM says this of a file of any size.
            let note = format_args!("{}: not an archive", input.path().display());
            return Err(Failure::new("file too small to be an archive").with_note(note));
        }
        bundles = unbundle::archive_bundles(&file, scope).map_err(locate)?;
        contents = from_archive(job, input, &bundles, &requests)?;
    } else {
        bundles = own_bundles(&file, scope).map_err(locate)?;
        contents = from_bundles(job, input, &file, &bundles, &requests)?;
    }

    let mut outputs = Outputs::default();
    for (wanted, pieces) in wanted.into_iter().zip(contents) {
        let name = wanted.output.name().to_owned();
        let written = outputs.write(wanted.output, pieces);
        written.map_err(|error| Failure::of_file(&name, error))?;
    }
    outputs.commit()?;
    Ok(compressed_bundles(&bundles))
}

/// For each request, the first entry that serves it.
fn from_bundles(
    job: &Unbundling,
    input: &Input,
    file: &Bytes,
    bundles: &[Bundle],
    requests: &[EntryId],
) -> Result<Vec<Vec<Bytes>>, Failure> {
    // As in LLVM, an entry goes to one request at most.
    let mut taken = BTreeSet::new();
    let mut chosen = Vec::new();
    let mut missing = Vec::new();
    for request in requests {
        let mut serving = select::serving(bundles, request, job.rules);
        let address = serving.find(|address| taken.insert(*address));
        if address.is_none() {
            missing.push(request.to_string());
        }
        chosen.push(address);
    }
    if !missing.is_empty() && !job.allows_missing {
        let message = format!("Can't find bundles for {}", in_words(missing));
        return Err(not_found(message, input, bundles));
    }
    let contents = unbundle::read_or_default(file, bundles, requests, &chosen);
    let contents = contents.map_err(|error| unreadable(input, file, error))?;
    Ok(contents.into_iter().map(|content| vec![content]).collect())
}

/// For each request, an archive of all the entries that serve it.
fn from_archive(
    job: &Unbundling,
    input: &Input,
    bundles: &[Bundle],
    requests: &[EntryId],
) -> Result<Vec<Vec<Bytes>>, Failure> {
    if job.checks_archive {
        for bundle in bundles {
            refuse_conflicts(input, bundle)?;
        }
    }
    let archives = unbundle::device_archives(bundles, requests, job.rules);
    let archives = archives.map_err(|error| input.locate(error))?;
    for (archive, request) in archives.iter().zip(requests) {
        if archive.member_count == 0 && !job.allows_missing {
            let message = format!(
                "no compatible code object found for the target '{request}' \
                 in heterogeneous archive library: {}",
                input.path().display()
            );
            return Err(not_found(message, input, bundles));
        }
    }
    Ok(archives.into_iter().map(|archive| archive.pieces).collect())
}

fn refuse_conflicts(input: &Input, bundle: &Bundle) -> Result<(), Failure> {
    let ids = bundle.entries.iter().flat_map(|entry| &entry.parsed);
    let Some(Conflict { first, second }) = find_conflict(ids) else {
        return Ok(());
    };
    let member = bundle.member.as_ref().map(|member| &member.name[..]);
    let member = String::from_utf8_lossy(member.unwrap_or_default());
    let archive = input.path().display();
    Err(Failure::new(format_args!(
        "conflicting TargetIDs [{first}, {second}] found in {member} of {archive}"
    )))
}

fn read(input: &Input) -> Result<Bytes, Failure> {
    let file = input.read();
    file.map_err(|error| Failure::of_file(input.path(), error))
}

/// Restates a fault inside `file`, which is the content of `input`.
fn unreadable(input: &Input, file: &Bytes, error: Error) -> Failure {
    let error = input.locate(error);
    if file.starts_with(ccob::MAGIC) {
        return Failure::new(format_args!("Failed to decompress input: {error}"));
    }
    error.into()
}

fn not_found(message: String, input: &Input, bundles: &[Bundle]) -> Failure {
    let present = select::describe(&select::targets(bundles));
    let note = format!("{} has {present}", input.path().display());
    Failure::new(message).with_note(note)
}

/// `a and b`, or `a, b, and c`.
fn in_words(mut names: Vec<String>) -> String {
    names.sort();
    match &names[..] {
        [most @ .., last] if most.len() > 1 => format!("{}, and {last}", most.join(", ")),
        _ => names.join(" and "),
    }
}

fn scope(file_type: FileType, sections: Sections) -> Scope<'static> {
    Scope {
        origin: None,
        sections,
        text: matches!(file_type, FileType::Text(_)),
        ignores_tail: true,
        only_llvms: true,
    }
}

/// The file's bundles in the bundler's own formats. An archive's members do not count as its own.
fn own_bundles(file: &Bytes, scope: Scope<'_>) -> Result<Vec<Bundle>> {
    let contents = format::walk(file, scope)?;
    if let FileKind::Archive | FileKind::Wheel | FileKind::Unrecognised = contents.kind {
        return Ok(Vec::new());
    }
    let mut bundles = contents.into_bundles()?;
    bundles.retain(|bundle| bundle.container.is_clang_bundle);
    Ok(bundles)
}

fn compressed_bundles(bundles: &[Bundle]) -> Vec<CompressedBundle> {
    let mut compressed = Vec::new();
    for bundle in bundles {
        if let Some(header) = bundle.compression {
            let stored = bundle.stored.clone();
            compressed.push(CompressedBundle { header, stored });
        }
    }
    compressed
}
