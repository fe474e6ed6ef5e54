//! Extracting the one entry that a selection picks, for a caller that has room for no more.

use std::slice;

use offloadkit_core::format::Contents;
use offloadkit_core::format::select::Address;
use offloadkit_core::storage::Bytes;
use offloadkit_core::text::printable;
use offloadkit_core::{Error, Result};
use parking_lot::Mutex;

use super::{Extraction, Selection, Taken, as_a_file};
use crate::Input;
use crate::scan::{Found, scan};

/// How many of the entries an error names, when there are too many.
const MOST_NAMED: usize = 4;

/// The selected entry, as [`extract`](super::extract) would write it. Several are an error.
///
/// There is no content unless the whole selection matched and everything could be read, since the
/// entry might otherwise not be the one meant.
pub fn extract_one(
    input: &Input,
    selection: &Selection<'_>,
) -> Result<(Extraction, Option<Bytes>)> {
    let content = Mutex::new(None);
    let take = |found: &Found, tree: Contents| {
        let choice = selection.choose(&tree);
        let chosen: Vec<Address> = choice.addresses.iter().copied().collect();
        let mut size = 0;
        if let [only] = chosen[..] {
            let bytes = read(&tree, only)?;
            size = bytes.len() as u64;
            *content.lock() = Some(bytes);
        }
        let names = chosen.iter().map(|&address| name(found, &tree, address));
        let names: Vec<String> = names.take(MOST_NAMED).collect();
        Ok((Taken::new(choice, size, found, &tree), names))
    };
    let scan = scan(slice::from_ref(input), take)?;
    let (taken, names): (Vec<Taken>, Vec<Vec<String>>) = scan.summaries.into_iter().unzip();
    let report = Extraction::of(selection, taken, scan.problems)?;

    if report.files > 1 {
        return Err(input.locate(too_many(report.files, &names.concat())));
    }
    let is_certain = report.unmatched.is_empty() && report.problems.errors.is_empty();
    Ok((report, content.into_inner().filter(|_| is_certain)))
}

fn read(tree: &Contents, address: Address) -> Result<Bytes> {
    let (bundle, entry) = address.of(&tree.bundles);
    let content = bundle.read_briefly(&[entry])?.swap_remove(0);
    Ok(as_a_file(bundle, entry, content).content)
}

fn name(found: &Found, tree: &Contents, address: Address) -> String {
    let (_, entry) = address.of(&tree.bundles);
    let mut name = format!("{address} ({})", entry.target_name());
    if !found.is_named() {
        name += &format!(" of {}", found.path.display());
    }
    printable(name)
}

fn too_many(count: usize, names: &[String]) -> Error {
    let mut list = names[..names.len().min(MOST_NAMED)].join(", ");
    if count > MOST_NAMED {
        list += ", ...";
    }
    let cause = format!("{count} entries are chosen, but only one can be written: {list}");
    Error::invalid_argument(cause)
}
