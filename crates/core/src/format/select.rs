//! Addressing a file's entries, naming their targets, and reading several at once.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::{Bundle, Entry};
use crate::Result;
use crate::storage::Bytes;
use crate::target::{EntryId, Rules, order};
use crate::text::printable;

/// An entry's place in a file, written `BUNDLE.ENTRY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// The bundle's index in the file.
    pub bundle: usize,
    /// The entry's index in that bundle.
    pub entry: usize,
}

impl Address {
    /// Reads the written form, such as `3.1`.
    pub fn parse(text: &str) -> Option<Self> {
        let (bundle, entry) = text.split_once('.')?;
        Some(Self {
            bundle: bundle.parse().ok()?,
            entry: entry.parse().ok()?,
        })
    }

    /// The bundle and the entry at this address, which must have come from `bundles`.
    pub fn of(self, bundles: &[Bundle]) -> (&Bundle, &Entry) {
        let bundle = &bundles[self.bundle];
        (bundle, &bundle.entries[self.entry])
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.bundle, self.entry)
    }
}

/// Every entry with its address, in file order.
pub fn entries(bundles: &[Bundle]) -> impl Iterator<Item = (Address, &Entry)> {
    let numbered = bundles.iter().enumerate();
    numbered.flat_map(|(index, bundle)| entries_of(index, bundle))
}

/// The entries of the bundle that has this index in its file, with their addresses.
pub fn entries_of(index: usize, bundle: &Bundle) -> impl Iterator<Item = (Address, &Entry)> {
    let addresses = (0..).map(move |entry| Address {
        bundle: index,
        entry,
    });
    addresses.zip(&bundle.entries)
}

/// The entries of clang's bundle formats that serve `request`, in file order.
pub fn serving(
    bundles: &[Bundle],
    request: &EntryId,
    rules: Rules,
) -> impl Iterator<Item = Address> {
    entries(bundles).filter_map(move |(address, entry)| {
        let id = entry.parsed.as_ref()?;
        let is_in_clang_bundle = bundles[address.bundle].container.is_clang_bundle;
        (is_in_clang_bundle && id.serves(request, rules)).then_some(address)
    })
}

/// The names of the targets that have code.
pub fn targets(bundles: &[Bundle]) -> BTreeSet<String> {
    let all = bundles.iter().flat_map(|bundle| &bundle.entries);
    let with_code = all.filter(|entry| entry.is_device_code());
    with_code.map(name_as_offered).collect()
}

/// The entry's target, with its kind if no GPU can load that: `sm_90 (lto_ir)`.
fn name_as_offered(entry: &Entry) -> String {
    if entry.is_opaque() {
        entry.label()
    } else {
        entry.target_name()
    }
}

/// Completes "it has ...", for a message about a target that is missing.
pub fn describe(targets: &BTreeSet<String>) -> String {
    if targets.is_empty() {
        return "no device code".into();
    }
    let names: Vec<String> = order::sorted(targets).into_iter().map(printable).collect();
    names.join(", ")
}

/// The bytes at each address. A bundle is decoded once, however many of its entries are wanted.
pub fn read(
    bundles: &[Bundle],
    addresses: impl IntoIterator<Item = Address>,
) -> Result<BTreeMap<Address, Bytes>> {
    let mut addresses: Vec<Address> = addresses.into_iter().collect();
    addresses.sort_unstable();
    addresses.dedup();

    let mut contents = BTreeMap::new();
    for group in addresses.chunk_by(|a, b| a.bundle == b.bundle) {
        let bundle = &bundles[group[0].bundle];
        let wanted: Vec<&Entry> = group.iter().map(|at| &bundle.entries[at.entry]).collect();
        let payloads = bundle.read(&wanted)?;
        contents.extend(group.iter().copied().zip(payloads));
    }
    Ok(contents)
}
