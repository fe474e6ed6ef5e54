//! Chooses entries for requests, for COMGR, the bundler and runtimes alike.

use std::collections::{BTreeMap, BTreeSet};

use super::{Bundle, Entry, Named, Scope, archive, walk};
use crate::storage::Bytes;
use crate::target::{EntryId, Rules, TargetId};
use crate::text::{base_name, printable, split_extension};
use crate::{Error, Result};

/// An entry's place in a file: its bundle's index, and its own within that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub bundle: usize,
    pub entry: usize,
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.bundle, self.entry)
    }
}

impl std::str::FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.split_once('.').and_then(|(bundle, entry)| {
            Some(Self {
                bundle: bundle.parse().ok()?,
                entry: entry.parse().ok()?,
            })
        });
        parsed.ok_or("expected an address such as 3.1, as `list --entries` shows")
    }
}

impl Address {
    pub fn of(self, bundles: &[Bundle]) -> (&Bundle, &Entry) {
        (
            &bundles[self.bundle],
            &bundles[self.bundle].entries[self.entry],
        )
    }
}

pub fn entries(bundles: &[Bundle]) -> impl Iterator<Item = (Address, &Entry)> {
    bundles
        .iter()
        .enumerate()
        .flat_map(|(bundle, Bundle { entries, .. })| {
            entries.iter().enumerate().map(move |(index, entry)| {
                (
                    Address {
                        bundle,
                        entry: index,
                    },
                    entry,
                )
            })
        })
}

/// The entries of clang's bundle formats that serve `request`, in file order.
pub fn serving(
    bundles: &[Bundle],
    request: &EntryId,
    rules: Rules,
) -> impl Iterator<Item = Address> {
    let serves = move |entry: &Entry| {
        entry
            .parsed
            .as_ref()
            .is_some_and(|id| id.serves(request, rules))
    };
    entries(bundles)
        .filter(move |(address, entry)| {
            bundles[address.bundle].format.is_clang_bundle() && serves(entry)
        })
        .map(|(address, _)| address)
}

/// The entry that a HIP runtime would load on `device`: the first of those that fit best.
pub fn best(bundles: &[Bundle], device: &TargetId) -> Option<Address> {
    let with_code = entries(bundles).filter(|(_, entry)| !entry.payload.is_empty());
    let fitting = with_code.filter_map(|(address, entry)| {
        Some((bundles[address.bundle].fit(entry, device)?, address))
    });
    fitting
        .min_by_key(|(fit, _)| std::cmp::Reverse(*fit))
        .map(|(_, address)| address)
}

/// The names of the targets that have code.
pub fn targets(bundles: &[Bundle]) -> BTreeSet<String> {
    let with_code = entries(bundles).filter(|(_, entry)| entry.is_device_code());
    with_code.map(|(_, entry)| entry.target_name()).collect()
}

/// Completes "it has ...", for a message about a target that is missing.
pub fn describe(targets: &BTreeSet<String>) -> String {
    if targets.is_empty() {
        "no device code".into()
    } else {
        targets.iter().map(printable).collect::<Vec<_>>().join(", ")
    }
}

/// The bytes at each address. A bundle is decoded once, however many of its entries are wanted.
pub fn read(
    bundles: &[Bundle],
    addresses: impl IntoIterator<Item = Address>,
) -> Result<BTreeMap<Address, Bytes>> {
    let addresses: Vec<Address> = addresses
        .into_iter()
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    let mut contents = BTreeMap::new();
    for group in addresses.chunk_by(|a, b| a.bundle == b.bundle) {
        let wanted: Vec<&Entry> = group.iter().map(|address| address.of(bundles).1).collect();
        contents.extend(
            group
                .iter()
                .copied()
                .zip(bundles[group[0].bundle].read(&wanted)?),
        );
    }
    Ok(contents)
}

/// For each request, the device entries that serve it from an archive's members, and an archive of them.
pub fn device_archives(
    bundles: &[Bundle],
    requests: &[EntryId],
    rules: Rules,
) -> Result<Vec<(usize, Vec<Bytes>)>> {
    let is_device = |address: &Address| !address.of(bundles).1.is_host();
    let served: Vec<Vec<Address>> = requests
        .iter()
        .map(|request| serving(bundles, request, rules).filter(is_device).collect())
        .collect();
    let contents = read(bundles, served.iter().flatten().copied())?;
    (served.iter())
        .map(|addresses| {
            Ok((
                addresses.len(),
                archive_of(bundles, addresses, &contents, device_member_name)?,
            ))
        })
        .collect()
}

pub fn archive_of(
    bundles: &[Bundle],
    addresses: &[Address],
    contents: &BTreeMap<Address, Bytes>,
    name: impl Fn(&[u8], &Entry) -> Vec<u8>,
) -> Result<Vec<Bytes>> {
    let names: Vec<Vec<u8>> = (addresses.iter().map(|address| address.of(bundles)))
        .map(|(bundle, entry)| {
            name(
                bundle
                    .member
                    .as_ref()
                    .map_or(&[][..], |member| base_name(&member.name)),
                entry,
            )
        })
        .collect();
    let members = names.iter().zip(addresses).map(|(name, address)| Named {
        name,
        content: contents[address].clone(),
    });
    archive::write(&members.collect::<Vec<_>>())
}

/// `STEM-IDSTEM.EXT`, odd as it is: build scripts know these names.
fn device_member_name(member: &[u8], entry: &Entry) -> Vec<u8> {
    let (stem, extension) = split_extension(member);
    let extension = match entry.parsed.as_ref().map_or("", |id| id.target.as_str()) {
        target if target.contains("gfx") => b"bc",
        target if target.contains("sm_") => &b"cubin"[..],
        _ => extension,
    };
    let dot = &b"."[..extension.len().min(1)];
    [stem, b"-", &entry.id, stem, dot, extension]
        .concat()
        .into_iter()
        .map(|byte| {
            if matches!(byte, b':' | b'/') {
                b'_'
            } else {
                byte
            }
        })
        .collect()
}

/// The bundles in the members of `file`, which must be an archive.
pub fn archive_bundles(file: &Bytes, scope: Scope<'_>) -> Result<Vec<Bundle>> {
    if !archive::is_archive(file) {
        return Err(Error::malformed(0, "not an archive"));
    }
    Ok(walk(file, scope)?.bundles)
}

/// The bytes chosen for each request, or none. A file that serves no request at all is taken to be the host's code.
pub fn read_or_default(
    file: &Bytes,
    bundles: &[Bundle],
    requests: &[EntryId],
    chosen: &[Option<Address>],
) -> Result<Vec<Bytes>> {
    let found = read(bundles, chosen.iter().flatten().copied())?;
    let content = |(request, address): (&EntryId, &Option<Address>)| match (address, bundles) {
        (Some(address), _) => Ok(found[address].clone()),
        _ if !found.is_empty() || !request.is_host() => Ok(Bytes::new()),
        // LLVM 22 gives it back decompressed.
        (None, [only]) if only.stored.len() == file.len() => only.checked_content(),
        _ => Ok(file.clone()),
    };
    requests.iter().zip(chosen).map(content).collect()
}
