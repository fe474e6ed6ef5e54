//! `prune`: keeps the code for some GPUs, and perhaps compresses it.

mod audit;
mod rebuild;
mod rewrite;

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use serde::Serialize;

use super::output::{self, Outputs};
use super::{Progress, input};
use offloadkit_core::format::{self, Bundle, Contents, Entry, FileKind, Format, Scope, select};
use offloadkit_core::storage::{Bytes, total_size};
use offloadkit_core::target::TargetId;
use offloadkit_core::{Error, Result};

pub struct Choice<'a> {
    /// None at all keeps every target.
    pub keep: &'a [TargetId],
    pub compress: bool,
    pub level: i32,
    pub allows_empty: bool,
}

#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// A dry run.
    Nowhere,
    File(&'a Path),
    InPlace,
}

#[derive(Serialize)]
pub struct Report {
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub bundles: usize,
    pub kept: BTreeSet<String>,
    pub removed: BTreeSet<String>,
    /// The targets asked for that nothing in the file serves.
    pub unserved: Vec<String>,
    /// The bundles left without device code.
    pub emptied: Vec<usize>,
    /// Set if the new bundles would not fit where the old ones are. The output is then a copy of the input.
    pub unchanged: bool,
}

impl Choice<'_> {
    /// An entry whose ID we cannot read is kept, since there is no telling who needs it.
    fn keeps(&self, bundle: &Bundle, entry: &Entry) -> bool {
        self.keep.is_empty()
            || entry.is_host()
            || entry.parsed.is_none()
            || self.keep.iter().any(|target| serves(bundle, entry, target))
    }
}

/// Under any setting of the features that the target leaves open.
fn serves(bundle: &Bundle, entry: &Entry, target: &TargetId) -> bool {
    entry.parsed.as_ref().is_some_and(|id| {
        id.is_picked_by(target)
            || target
                .variants()
                .iter()
                .any(|device| bundle.fit(entry, device).is_some())
    })
}

pub fn prune(
    path: &Path,
    choice: &Choice<'_>,
    destination: Destination<'_>,
    progress: &dyn Progress,
) -> Result<Report> {
    let in_input = |error: Error| error.in_file(path);
    let output = output_path(path, destination)?;
    let file = input::read(path)?;
    let contents = format::walk(
        &file,
        Scope {
            origin: Some(crate::input::origin(path)),
            ..Scope::EVERYTHING
        },
    )
    .map_err(in_input)?;
    let mut report = plan(&file, &contents, choice).map_err(in_input)?;

    let work = contents.bundles.iter().map(rebuild::content_size).sum();
    progress.begin("Pruning", work);
    let rebuilt =
        rebuild::all(&contents.bundles, choice, output.as_deref(), progress).map_err(in_input)?;
    let pieces = rewrite::rewrite(&file, &contents, choice, rebuilt).map_err(in_input)?;
    if pieces.is_none() {
        report.kept.append(&mut report.removed);
        report.emptied.clear();
        report.unchanged = true;
    }
    let pieces = pieces.unwrap_or_else(|| vec![file.clone()]);
    report.bytes_after = total_size(&pieces) as u64;

    if let Some(output) = output {
        let outputs = Outputs::default();
        let written = outputs.stage(&output, &pieces)?;
        progress.begin("Checking", work);
        let kept = Choice {
            keep: if report.unchanged { &[] } else { choice.keep },
            ..*choice
        };
        (input::FILES
            .read_range(&written, 0, report.bytes_after as usize)
            .and_then(|copy| audit::compare(&file, &contents, &copy, &kept, progress)))
        .map_err(|error| {
            error
                .within("the pruned file did not read back right, so nothing was written")
                .in_file(path)
        })?;
        inherit(&written, path, destination).map_err(|error| output::failure(error, &output))?;
        outputs.commit()?;
    }
    Ok(report)
}

fn output_path(input: &Path, destination: Destination<'_>) -> Result<Option<std::path::PathBuf>> {
    let path = match destination {
        Destination::Nowhere => return Ok(None),
        Destination::File(path) if output::behind_links(path) == output::behind_links(input) => {
            return Err(Error::unsupported(
                "the output is the input; use --in-place to replace it",
            )
            .in_file(path));
        }
        Destination::File(path) => path,
        Destination::InPlace => input,
    };
    if output::is_stream(path) {
        return Err(Error::unsupported(
            "the output must be a regular file, since it is read back and checked",
        )
        .in_file(path));
    }
    Ok(Some(output::behind_links(path)))
}

/// Refuses what cannot or should not be pruned, before any work is done.
fn plan(file: &Bytes, contents: &Contents, choice: &Choice<'_>) -> Result<Report> {
    contents.check_recognised()?;
    let bundles = &contents.bundles;
    if let Some(reference) = &contents.kpack {
        return Err(Error::unsupported(reference));
    }
    if let Some(binary) = bundles
        .iter()
        .find(|bundle| bundle.format == Format::OffloadBinary)
    {
        return Err(binary.locate(Error::unsupported(
            "LLVM offload binaries cannot be pruned; prune the file that they are linked into",
        )));
    }
    if !bundles.iter().any(|bundle| bundle.format.is_clang_bundle()) {
        let is_bare = contents.kind == FileKind::CodeObject;
        return Err(Error::unsupported(if is_bare {
            "a code object has just one target"
        } else {
            "the file has no bundles to prune"
        }));
    }
    let code = || {
        select::entries(bundles)
            .map(|(address, _)| address.of(bundles))
            .filter(|(_, entry)| entry.is_device_code())
    };
    let is_emptied = |bundle: &Bundle| {
        let mut code = bundle
            .entries
            .iter()
            .filter(|entry| entry.is_device_code())
            .peekable();
        bundle.format.is_clang_bundle()
            && code.peek().is_some()
            && !code.any(|entry| choice.keeps(bundle, entry))
    };
    let emptied: Vec<usize> = (0..bundles.len())
        .filter(|&index| is_emptied(&bundles[index]))
        .collect();
    if let Some(&first) = emptied.first().filter(|_| !choice.allows_empty) {
        return Err(Error::unsupported(format_args!(
            "{} of {} bundles would be left without device code; bundle {first} has {}. Use --allow-empty to go on regardless",
            emptied.len(),
            bundles.len(),
            select::describe(&select::targets(&bundles[first..=first]))
        )));
    }
    Ok(Report {
        bytes_before: file.len() as u64,
        bytes_after: 0,
        bundles: bundles.len(),
        kept: code()
            .filter(|(bundle, entry)| choice.keeps(bundle, entry))
            .map(|(_, entry)| entry.target_name())
            .collect(),
        removed: code()
            .filter(|(bundle, entry)| !choice.keeps(bundle, entry))
            .map(|(_, entry)| entry.target_name())
            .collect(),
        unserved: choice
            .keep
            .iter()
            .filter(|target| !code().any(|(bundle, entry)| serves(bundle, entry, target)))
            .map(TargetId::to_string)
            .collect(),
        emptied,
        unchanged: false,
    })
}

fn inherit(written: &File, input: &Path, destination: Destination<'_>) -> std::io::Result<()> {
    let Some(original) = input.metadata().ok().filter(|status| status.is_file()) else {
        return Ok(());
    };
    if matches!(destination, Destination::InPlace) {
        // Only root may give a file away; anyone else becomes its owner, as with any editor.
        let _ = fchown(written, Some(original.uid()), Some(original.gid()));
        // The original is about to go, so a crash must not find the new file still unwritten.
        written.sync_all()?;
    }
    written.set_permissions(original.permissions())
}
