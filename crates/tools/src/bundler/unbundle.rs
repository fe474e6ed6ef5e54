//! Listing a bundle, and taking a bundle or an archive of bundles apart.

use std::collections::{BTreeSet, HashSet};

use offloadkit_core::format::{self, Bundle, FileKind, Scope, Sections, select};
use offloadkit_core::storage::Bytes;
use offloadkit_core::target::{EntryId, Rules};
use offloadkit_core::{Error, Result, unbundle};

use super::ids::find_conflict;
use super::{CompressedBundle, FileType};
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
pub fn list(file_type: FileType, input: &Input) -> Result<Listing> {
    let scope = input.beside(scope(file_type, Sections::All));
    let bundles = own_bundles(&input.read()?, scope).map_err(|error| input.locate(error))?;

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
) -> Result<Vec<CompressedBundle>> {
    let locate = |error| input.locate(error);
    let file = input.read()?;
    // clang passes ordinary objects through here too, and their finished code must stay in them.
    let scope = input.beside(scope(job.file_type, Sections::OfLinkedFiles));
    let requests: Vec<EntryId> = wanted.iter().map(|wanted| wanted.id.clone()).collect();

    let bundles;
    let contents;
    if job.file_type == FileType::Archive {
        bundles = unbundle::archive_bundles(&file, scope).map_err(locate)?;
        contents = from_archive(job, &bundles, &requests).map_err(locate)?;
    } else {
        bundles = own_bundles(&file, scope).map_err(locate)?;
        contents = from_bundles(job, &file, &bundles, &requests).map_err(locate)?;
    }

    let mut outputs = Outputs::default();
    for (wanted, pieces) in wanted.into_iter().zip(contents) {
        outputs.write(wanted.output, pieces)?;
    }
    outputs.commit()?;
    Ok(compressed_bundles(&bundles))
}

/// For each request, the first entry that serves it.
fn from_bundles(
    job: &Unbundling,
    file: &Bytes,
    bundles: &[Bundle],
    requests: &[EntryId],
) -> Result<Vec<Vec<Bytes>>> {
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
        let missing = missing.join(" and ");
        let present = select::describe(&select::targets(bundles));
        let cause = format!("Can't find bundles for {missing}; the file has {present}");
        return Err(Error::not_found(cause));
    }
    let contents = unbundle::read_or_default(file, bundles, requests, &chosen)?;
    Ok(contents.into_iter().map(|content| vec![content]).collect())
}

/// For each request, an archive of all the entries that serve it.
fn from_archive(
    job: &Unbundling,
    bundles: &[Bundle],
    requests: &[EntryId],
) -> Result<Vec<Vec<Bytes>>> {
    if job.checks_archive {
        bundles.iter().try_for_each(refuse_conflicts)?;
    }
    let archives = unbundle::device_archives(bundles, requests, job.rules)?;
    for (archive, request) in archives.iter().zip(requests) {
        if archive.member_count == 0 && !job.allows_missing {
            let present = select::describe(&select::targets(bundles));
            return Err(Error::not_found(format_args!(
                "no compatible code object found for the target '{request}'; \
                 the archive has {present}"
            )));
        }
    }
    Ok(archives.into_iter().map(|archive| archive.pieces).collect())
}

fn refuse_conflicts(bundle: &Bundle) -> Result<()> {
    let ids = bundle.entries.iter().flat_map(|entry| &entry.parsed);
    match find_conflict(ids) {
        Some(pair) => {
            let cause = format_args!("conflicting TargetIDs {pair}");
            Err(bundle.locate(Error::unsupported(cause)))
        }
        None => Ok(()),
    }
}

fn scope(file_type: FileType, sections: Sections) -> Scope<'static> {
    Scope {
        origin: None,
        sections,
        text: matches!(file_type, FileType::Text(_)),
        ignores_tail: true,
    }
}

/// The file's bundles in the bundler's own formats. An archive's members do not count as its own.
fn own_bundles(file: &Bytes, scope: Scope<'_>) -> Result<Vec<Bundle>> {
    let contents = format::walk(file, scope)?;
    if let FileKind::Archive | FileKind::Wheel | FileKind::Unrecognised = contents.kind {
        return Ok(Vec::new());
    }
    let mut bundles = contents.into_bundles()?;
    bundles.retain(|bundle| bundle.format.is_clang_bundle());
    Ok(bundles)
}

fn compressed_bundles(bundles: &[Bundle]) -> Vec<CompressedBundle> {
    let mut compressed = Vec::new();
    for bundle in bundles {
        if let Some(header) = bundle.compression {
            let length = bundle.stored.len();
            compressed.push(CompressedBundle { header, length });
        }
    }
    compressed
}
