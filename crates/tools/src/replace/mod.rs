//! `replace`: puts other code in one entry of a file.
//!
//! The job judges the code, rewrites the file's tree, and reads the result back. Only then does the
//! result get its name. Where it goes, and with what rights, is as for [`prune`](crate::prune).

mod audit;

use std::collections::BTreeSet;

use offloadkit_core::format::select::Address;
use offloadkit_core::format::{self, Bundle, Contents, Edit, Edits, Entry, FileKind};
use offloadkit_core::format::{InTurn, Role, Scope};
use offloadkit_core::storage::{Bytes, total_size};
use offloadkit_core::text::printable;
use offloadkit_core::{Error, Result};
use serde::Serialize;

use crate::Input;
use crate::prune::{Destination, Placement, Refusal};

/// What was replaced.
#[derive(Serialize)]
pub struct Report {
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

/// Gives the entry at `address` of `input` the bytes of `source`.
pub fn replace(
    input: &Input,
    address: Address,
    source: &Input,
    destination: &Destination,
) -> Result<Report, Refusal> {
    let locate = |error| input.locate(error);
    let placement = Placement::new(input, destination)?;
    let tree = input.walk(Scope::EVERYTHING)?;
    let (bundle, entry) = replaceable_entry(&tree, address).map_err(locate)?;
    let target = entry.target_name();

    let code = source.read()?;
    // Code that cannot be read any more may be just what is to be replaced.
    let old_code = bundle.read_one(entry).unwrap_or_default();
    let is_linked = tree.kind == FileKind::Linked;
    if let Err(reason) = bundle.check_replacement(entry, &old_code, &code, is_linked) {
        let cause =
            format_args!("cannot replace entry {address}, for {target}: this file {reason}");
        return Err(source.locate(Error::invalid_argument(cause)).into());
    }
    let pieces = rewritten(&tree, address, &code).map_err(locate)?;

    let losses = placement.write(&pieces, |file| {
        let written = input.files().read_range(file, 0, total_size(&pieces));
        let compared = written.and_then(|written| audit::compare(&tree, address, &code, &written));
        let context = "the new file did not read back right, so nothing was written";
        compared.map_err(|error| locate(error.within(context)))
    })?;
    Ok(Report {
        address: address.to_string(),
        target,
        entry_bytes_before: entry.payload.len() as u64,
        entry_bytes_after: code.len() as u64,
        bytes_before: tree.root.bytes.len() as u64,
        bytes_after: total_size(&pieces) as u64,
        lost_kernels: lost_kernels(entry, &old_code, &code).unwrap_or_default(),
        losses,
    })
}

fn replaceable_entry(tree: &Contents, address: Address) -> Result<(&Bundle, &Entry)> {
    if tree.kind == FileKind::Wheel {
        let cause = "a wheel's code cannot be replaced; unpack it, and name the library";
        return Err(Error::unsupported(cause));
    }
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
