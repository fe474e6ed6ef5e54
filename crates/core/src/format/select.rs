//! Choosing entries from a file's bundles, for COMGR, the commands and runtimes alike.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::{fmt, slice};

use super::{Bundle, Contents, Entry};
use crate::Result;
use crate::storage::Bytes;
use crate::target::{EntryId, Fit, Rules, TargetId};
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
        let is_in_clang_bundle = bundles[address.bundle].format.is_clang_bundle();
        (is_in_clang_bundle && id.serves(request, rules)).then_some(address)
    })
}

/// The entry that a HIP runtime would load on `device`: the first of those that fit best.
///
/// The device is taken to be real, so it gets SPIR-V even if it is newer than our table.
pub fn best(bundles: &[Bundle], device: &TargetId) -> Option<Address> {
    let mut best_address = None;
    let mut best_fit: Option<Fit> = None;
    for (address, entry) in entries(bundles) {
        if entry.payload.is_empty() {
            continue;
        }
        let last_resort = || entry.may_compile_for(device).then_some(Fit::SpirV);
        let fit = bundles[address.bundle].fit(entry, device);
        let fit = fit.or_else(last_resort);
        if fit > best_fit {
            best_address = Some(address);
            best_fit = fit;
        }
    }
    best_address
}

/// The best entry for `device` in a `group` of [alternatives](Contents::alternatives), and the
/// others with its ID: a linker puts the offload binaries of many source files in one row.
pub fn all_best(
    bundles: &[Bundle],
    group: Range<usize>,
    device: &TargetId,
) -> impl Iterator<Item = Address> {
    let offered = &bundles[group.clone()];
    let best_id = best(offered, device).map(|address| {
        let (_, entry) = address.of(offered);
        &entry.id
    });
    group.filter_map(move |index| {
        let bundle = &bundles[index];
        let own_best = best(slice::from_ref(bundle), device)?;
        let address = Address {
            bundle: index,
            entry: own_best.entry,
        };
        let is_as_good = Some(&bundle.entries[address.entry].id) == best_id;
        is_as_good.then_some(address)
    })
}

/// The entries that a person who asks for `target` means.
///
/// Those are the entries that are named for it, and whatever else a runtime would load on such a
/// GPU, as it does generic code.
pub fn picked(tree: &Contents, target: &TargetId) -> BTreeSet<Address> {
    let mut picked = BTreeSet::new();
    for (address, entry) in entries(&tree.bundles) {
        if entry.is_picked_by(slice::from_ref(target)) {
            picked.insert(address);
        }
    }
    let devices = target.variants();
    for group in tree.alternatives() {
        for device in &devices {
            if let Some(mut address) = best(&tree.bundles[group.clone()], device) {
                address.bundle += group.start;
                picked.insert(address);
            }
        }
    }
    picked
}

/// The names of the targets that have code.
pub fn targets(bundles: &[Bundle]) -> BTreeSet<String> {
    let all = bundles.iter().flat_map(|bundle| &bundle.entries);
    let with_code = all.filter(|entry| entry.is_device_code());
    with_code.map(name_as_offered).collect()
}

/// The entry's target, with its kind if no GPU can load that: `sm_90 (lto_ir)`.
fn name_as_offered(entry: &Entry) -> String {
    let target = entry.target_name();
    match &entry.parsed {
        Some(id) if id.is_nvidia_intermediate() => format!("{target} ({})", id.kind),
        _ => target,
    }
}

/// Completes "it has ...", for a message about a target that is missing.
pub fn describe(targets: &BTreeSet<String>) -> String {
    if targets.is_empty() {
        return "no device code".into();
    }
    let names: Vec<String> = targets.iter().map(printable).collect();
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::samples::{bundle_for, walked};

    #[test]
    fn a_gpu_newer_than_our_table_gets_spirv_and_a_slip_does_not() {
        let tree = walked(&bundle_for(&["gfx906", "amdgcnspirv"]));
        let best_for = |device| best(&tree.bundles, &TargetId::new(device));
        assert_eq!(best_for("gfx1400"), Address::parse("0.1"));
        assert_eq!(best_for("gfx1l00"), None);
    }
}
