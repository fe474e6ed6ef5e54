//! `replace`: puts other code in one entry of a file.
//!
//! The job judges the code, rewrites the file's tree, and reads the result back. Only then does the
//! result get its name. Where it goes, and with what rights, is as for [`prune`](crate::prune).

mod audit;

use std::collections::BTreeSet;
use std::path::Path;

use offloadkit_core::format::select::Address;
use offloadkit_core::format::{self, Bundle, Contents, Edit, Edits, Entry, FileKind};
use offloadkit_core::format::{InTurn, Role, Scope, fat_section};
use offloadkit_core::storage::{Bytes, total_size};
use offloadkit_core::text::printable;
use offloadkit_core::{Error, Result};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Input;
use crate::prune::{Destination, Placement, Refusal, SIGNED, install};

/// What was replaced.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// The file that has the entry.
    pub file: String,
    /// The entry's address, such as `0.1`.
    pub address: String,
    /// Its target, which stays as it was.
    pub target: String,
    /// The size of its old code.
    pub entry_bytes_before: u64,
    /// The size of the code that it was given.
    pub entry_bytes_after: u64,
    /// The input's size.
    pub bytes_before: u64,
    /// The result's size.
    pub bytes_after: u64,
    /// The kernels of the old code that the new code lacks, by their stored names.
    pub lost_kernels: Vec<String>,
    /// What the replaced file had and the new one has not, each as a clause.
    #[serde(skip)]
    pub losses: Vec<String>,
}

/// What to replace.
pub struct Request<'a> {
    /// The entry.
    pub address: Address,
    /// Its new code.
    pub code: &'a Input,
    /// Whether a signed file may change, and so lose its signature.
    pub drops_signature: bool,
}

/// A new file that has yet to be written.
pub(crate) struct Replacement<'a> {
    pub pieces: Vec<Bytes>,
    pub report: Report,
    tree: &'a Contents,
    path: &'a Path,
    address: Address,
    code: Bytes,
}

/// Carries out `request`. In a folder or a wheel, `member` is the end of the path of the file that is meant.
pub fn replace(
    input: &Input,
    member: Option<&Path>,
    request: &Request<'_>,
    destination: &Destination,
) -> Result<Report, Refusal> {
    if install::is_install(input) {
        return install::replace(input, member, request, destination);
    }
    if member.is_some() {
        return Err(input
            .locate(Error::invalid_argument(
                "it is one file, and has no others in it",
            ))
            .into());
    }
    let placement = Placement::new(input, destination)?;
    let tree = input.walk(Scope::EVERYTHING)?;
    let replacement = request.prepare(&tree, input.path())?;
    let losses = placement.write(&replacement.pieces, |file| {
        let written = input
            .files()
            .read_range(file, 0, total_size(&replacement.pieces))?;
        replacement.check_written(&written)
    })?;
    Ok(Report {
        losses,
        ..replacement.report
    })
}

impl Request<'_> {
    /// Judges the code, and rewrites `tree`, which is that of the file at `path`.
    pub(crate) fn prepare<'a>(
        &self,
        tree: &'a Contents,
        path: &'a Path,
    ) -> Result<Replacement<'a>, Refusal> {
        let locate = |error: Error| error.in_file(path);
        let address = self.address;
        let (bundle, entry) = replaceable_entry(tree, address).map_err(locate)?;
        if !self.drops_signature && fat_section::is_signed(&tree.root.bytes) {
            return Err(Refusal::Signed(locate(Error::unsupported(SIGNED))));
        }
        let target = entry.target_name();
        let code = self.code.read()?;
        // Code that cannot be read any more may be just what is to be replaced.
        let old_code = bundle.read_one(entry).unwrap_or_default();
        let is_linked = tree.kind == FileKind::Linked;
        if let Err(reason) = bundle.check_replacement(entry, &old_code, &code, is_linked) {
            let cause =
                format_args!("cannot replace entry {address}, for {target}: this file {reason}");
            return Err(self.code.locate(Error::invalid_argument(cause)).into());
        }

        let pieces = rewritten(tree, address, &code).map_err(locate)?;
        let report = Report {
            file: path.display().to_string(),
            address: address.to_string(),
            target,
            entry_bytes_before: entry.payload.len() as u64,
            entry_bytes_after: code.len() as u64,
            bytes_before: tree.root.bytes.len() as u64,
            bytes_after: total_size(&pieces) as u64,
            lost_kernels: lost_kernels(entry, &old_code, &code).unwrap_or_default(),
            losses: Vec::new(),
        };
        Ok(Replacement {
            pieces,
            report,
            tree,
            path,
            address,
            code,
        })
    }
}

impl Replacement<'_> {
    /// Fails unless `written` has the new code, and is in all else like the old file.
    pub fn check_written(&self, written: &Bytes) -> Result<()> {
        let context = "the new file did not read back right, so nothing was written";
        let compared = audit::compare(self.tree, self.address, &self.code, written);
        compared.map_err(|error| error.within(context).in_file(self.path))
    }
}

fn replaceable_entry(tree: &Contents, address: Address) -> Result<(&Bundle, &Entry)> {
    tree.check_recognised()?;
    if let Some(reference) = &tree.kpack {
        let cause = format_args!("{reference}, where it cannot be replaced");
        return Err(Error::unsupported(cause));
    }
    let missing =
        |what: String| Error::not_found(format_args!("there is no entry {address}: {what}"));
    let Some(bundle) = tree.bundles.get(address.bundle) else {
        return Err(missing(match tree.bundles.len().checked_sub(1) {
            Some(last) => format!("the last bundle is number {last}"),
            None => "the file has no bundles".into(),
        }));
    };
    let Some(entry) = bundle.entries.get(address.entry) else {
        return Err(missing(match bundle.entries.len().checked_sub(1) {
            Some(last) => format!("that bundle's last is {}.{last}", address.bundle),
            None => "that bundle is empty".into(),
        }));
    };

    let container = bundle.container;
    let obstacle = if entry.is_host() {
        "is the host's, not a GPU's".into()
    } else if bundle.role == Role::Embedded {
        "lies among the host's other data".into()
    } else if container.is_bare_code {
        "is a whole file".into()
    } else if !container.is_writable() {
        format!("is in {}", container.title)
    } else {
        return Ok((bundle, entry));
    };
    Err(Error::unsupported(format_args!(
        "entry {address} cannot be replaced, since it {obstacle}"
    )))
}

/// The file with `code` at `address`. Every other bundle is copied unread.
fn rewritten(tree: &Contents, address: Address, code: &Bytes) -> Result<Vec<Bytes>> {
    let mut edits = Edits::NONE;
    edits.entries.insert(address, Edit::Replace(code.clone()));
    edits.exempt.extend(0..tree.bundles.len());
    edits.exempt.remove(&address.bundle);
    let pieces = format::rewrite(tree, &edits, &InTurn)?;
    pieces.ok_or_else(|| Error::internal("the section was not made to grow"))
}

/// A program finds its kernels by name, so it cannot launch these any more.
fn lost_kernels(entry: &Entry, old_code: &[u8], code: &[u8]) -> Option<Vec<String>> {
    let family = entry.inspector()?;
    let old = BTreeSet::from_iter(family.kernel_names(old_code).ok()?);
    let new = BTreeSet::from_iter(family.kernel_names(code).ok()?);
    Some(old.difference(&new).map(printable).collect())
}
