//! The jobs of `clang-offload-bundler`.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use super::input;
use super::output::Outputs;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{
    self, Bundle, FileKind, Named, Scope, Sections, ccob, object_bundle, plain, text,
};
use offloadkit_core::storage::Bytes;
use offloadkit_core::target::{EntryId, Rules};
use offloadkit_core::{Error, Result, unbundle};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileType {
    /// With its comment sign.
    Text(&'static str),
    Plain,
    /// An object bundle where there is a host object, and otherwise a plain one.
    Object,
    Archive,
}

/// An entry ID, and the file that goes into it or comes out of it.
pub struct Target {
    pub id: EntryId,
    pub file: PathBuf,
}

pub struct Bundling {
    pub file_type: FileType,
    pub alignment: NonZeroU64,
    pub compression: Option<(ccob::Version, i32)>,
    /// `-###`: LLVM then prints the command that would write an object bundle, and writes none.
    pub skips_objects: bool,
}

pub struct Unbundling {
    pub file_type: FileType,
    pub rules: Rules,
    pub allows_missing: bool,
    pub checks_archive: bool,
}

/// What `-verbose` prints of a compressed bundle: its header, and its length.
pub type Figures = (ccob::Header, usize);

pub enum Bundled {
    Written(Option<Figures>),
    SkippedObject,
}

pub fn parse_targets(texts: &[String]) -> Result<Vec<EntryId>> {
    let mut ids = Vec::new();
    let mut stored = HashSet::new();
    for text in texts {
        let invalid =
            |why: &str| Error::unsupported(format_args!("invalid target '{text}', {why}"));
        let id = EntryId::parse(text.as_bytes())
            .ok_or_else(|| invalid("expected <offload kind>-<target triple>[-<target id>]"))?;
        if !["host", "hip", "hipv4", "openmp"].contains(&id.kind.as_str()) {
            return Err(invalid(&format!("unknown offloading kind '{}'", id.kind)));
        }
        if !id.triple.has_known_architecture() {
            return Err(invalid(&format!("unknown target triple '{}'", id.triple)));
        }
        if !stored.insert((
            id.kind.clone(),
            id.triple.to_string(),
            id.target.canonical(),
        )) {
            return Err(Error::unsupported(format_args!(
                "Duplicate targets are not allowed: '{text}' repeats an earlier one"
            )));
        }
        ids.push(id);
    }
    match conflict(&ids.iter().collect::<Vec<_>>()) {
        Some(pair) => Err(Error::unsupported(format_args!(
            "Cannot bundle inputs with conflicting targets: {pair}"
        ))),
        None => Ok(ids),
    }
}

fn conflict(ids: &[&EntryId]) -> Option<String> {
    let mut ids = ids.to_vec();
    // Conflict is a difference within a group, so if any two of a group conflict, two neighbours do.
    ids.sort_by_cached_key(|id| {
        (
            id.kind.clone(),
            id.triple.to_string(),
            id.target.processor().to_owned(),
        )
    });
    ids.windows(2)
        .find(|pair| pair[0].conflicts_with(pair[1]))
        .map(|pair| format!("'{}' and '{}'", pair[0], pair[1]))
}

pub fn bundle(job: &Bundling, targets: &[Target], output: &Path) -> Result<Bundled> {
    let hosts = targets.iter().filter(|target| target.id.is_host()).count();
    if hosts != 1 && !targets.iter().all(|target| target.id.is_hip()) {
        return Err(Error::unsupported(format_args!(
            "expecting exactly one host target but got {hosts}"
        )));
    }
    let ids: Vec<String> = targets.iter().map(|target| target.id.to_string()).collect();
    let entries = ids.iter().zip(targets).map(|(id, target)| {
        Ok(Named {
            name: id.as_bytes(),
            content: read_payload(&target.file)?,
        })
    });
    let mut entries: Vec<Named> = entries.collect::<Result<_>>()?;
    let host = targets.iter().position(|target| target.id.is_host());

    let mut figures = None;
    let pieces = match host
        .filter(|&host| job.file_type == FileType::Object && is_object(&entries[host].content))
    {
        Some(_) if job.skips_objects => return Ok(Bundled::SkippedObject),
        Some(host) => {
            let object =
                std::mem::replace(&mut entries[host].content, object_bundle::HOST_PLACEHOLDER);
            object_bundle::write(&object, |_| true, &entries)
                .map_err(|error| error.in_file(&targets[host].file))?
        }
        None => {
            let pieces = match job.file_type {
                FileType::Text(comment) => text::write(&entries, comment),
                _ => plain::write(&entries, job.alignment)?,
            };
            match job.compression {
                Some((version, level)) => {
                    let compressed = ccob::write(&pieces, version, level, ccob::Threads::All)?;
                    figures = Some((ccob::Header::read(&compressed[..])?, compressed.len()));
                    vec![compressed]
                }
                None => pieces,
            }
        }
    };
    write_all([(output, pieces)])?;
    Ok(Bundled::Written(figures))
}

/// Mach-O counts, so that it is refused rather than wrapped in a bundle that no linker reads.
fn is_object(bytes: &[u8]) -> bool {
    format::is_host_file(bytes) || matches!(bytes, [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..])
}

/// Scripts from Windows name its null device for the empty host entry.
fn read_payload(path: &Path) -> Result<Bytes> {
    if path.as_os_str().eq_ignore_ascii_case("nul") && !path.exists() {
        Ok(Bytes::new())
    } else {
        input::read(path)
    }
}

/// The stored IDs, each once.
pub fn list(file_type: FileType, input: &Path) -> Result<(Vec<Vec<u8>>, Vec<Figures>)> {
    let bundles = own_bundles(&input::read(input)?, scope(file_type, input, Sections::All))
        .map_err(|error| error.in_file(input))?;
    let mut seen = HashSet::new();
    let ids = select::entries(&bundles)
        .map(|(_, entry)| &entry.id)
        .filter(|id| seen.insert(*id))
        .cloned()
        .collect();
    Ok((ids, figures(&bundles)))
}

pub fn unbundle(job: &Unbundling, input: &Path, targets: &[Target]) -> Result<Vec<Figures>> {
    let file = input::read(input)?;
    // clang passes ordinary objects through here too, and their finished code must stay where it is.
    let scope = scope(job.file_type, input, Sections::OfLinkedFiles);
    let requests: Vec<EntryId> = targets.iter().map(|target| target.id.clone()).collect();
    let take = || {
        if job.file_type == FileType::Archive {
            let bundles = unbundle::archive_bundles(&file, scope)?;
            Ok((from_archive(job, &bundles, &requests)?, figures(&bundles)))
        } else {
            let bundles = own_bundles(&file, scope)?;
            Ok((
                from_bundles(job, &file, &bundles, &requests)?,
                figures(&bundles),
            ))
        }
    };
    let (contents, figures) = take().map_err(|error: Error| error.in_file(input))?;
    write_all(
        targets
            .iter()
            .map(|target| target.file.as_path())
            .zip(contents),
    )?;
    Ok(figures)
}

fn from_bundles(
    job: &Unbundling,
    file: &Bytes,
    bundles: &[Bundle],
    requests: &[EntryId],
) -> Result<Vec<Vec<Bytes>>> {
    // As in LLVM, an entry goes to one target at most.
    let mut taken = BTreeSet::new();
    let chosen: Vec<Option<Address>> = requests
        .iter()
        .map(|request| {
            select::serving(bundles, request, job.rules).find(|address| taken.insert(*address))
        })
        .collect();
    let missing: Vec<String> = requests
        .iter()
        .zip(&chosen)
        .filter(|(_, address)| address.is_none())
        .map(|(id, _)| id.to_string())
        .collect();
    if !missing.is_empty() && !job.allows_missing {
        let present = select::describe(&select::targets(bundles));
        return Err(Error::unsupported(format_args!(
            "Can't find bundles for {}; the file has {present}",
            missing.join(" and ")
        )));
    }
    Ok(unbundle::read_or_default(file, bundles, requests, &chosen)?
        .into_iter()
        .map(|content| vec![content])
        .collect())
}

fn from_archive(
    job: &Unbundling,
    bundles: &[Bundle],
    requests: &[EntryId],
) -> Result<Vec<Vec<Bytes>>> {
    for bundle in bundles.iter().filter(|_| job.checks_archive) {
        if let Some(pair) = conflict(
            &bundle
                .entries
                .iter()
                .filter_map(|entry| entry.parsed.as_ref())
                .collect::<Vec<_>>(),
        ) {
            return Err(bundle.locate(Error::unsupported(format_args!(
                "conflicting TargetIDs {pair}"
            ))));
        }
    }
    let archives = unbundle::device_archives(bundles, requests, job.rules)?
        .into_iter()
        .zip(requests);
    archives
        .map(|(archive, request)| match archive.member_count {
            0 if !job.allows_missing => Err(Error::unsupported(format_args!(
                "no compatible code object found for the target '{request}'; the archive has {}",
                select::describe(&select::targets(bundles))
            ))),
            _ => Ok(archive.pieces),
        })
        .collect()
}

fn scope(file_type: FileType, input: &Path, sections: Sections) -> Scope<'_> {
    Scope {
        origin: Some(crate::input::origin(input)),
        sections,
        text: matches!(file_type, FileType::Text(_)),
        ignores_tail: true,
    }
}

/// The file's bundles in the bundler's own formats. An archive's members do not count as the file's.
fn own_bundles(file: &Bytes, scope: Scope<'_>) -> Result<Vec<Bundle>> {
    let contents = format::walk(file, scope)?;
    if matches!(
        contents.kind,
        FileKind::Archive | FileKind::Unrecognised | FileKind::Wheel
    ) {
        return Ok(Vec::new());
    }
    Ok(contents
        .into_bundles()?
        .into_iter()
        .filter(|bundle| bundle.format.is_clang_bundle())
        .collect())
}

fn figures(bundles: &[Bundle]) -> Vec<Figures> {
    bundles
        .iter()
        .filter_map(|bundle| Some((bundle.compression?, bundle.stored.len())))
        .collect()
}

fn write_all<'a>(files: impl IntoIterator<Item = (&'a Path, Vec<Bytes>)>) -> Result<()> {
    let outputs = Outputs::default();
    files
        .into_iter()
        .try_for_each(|(path, pieces)| outputs.write(path, pieces))?;
    outputs.commit()
}
