//! `list`: what is in some files, and what each target costs.

mod breakdown;
mod zipped;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use offloadkit_core::Result;
use offloadkit_core::code_object::code_object_version;
use offloadkit_core::format::ccob::Method;
use offloadkit_core::format::{Bundle, Contents, Entry, Storage, kpack, select};
use offloadkit_core::target::Vendor;
use offloadkit_core::target::order::sort_key;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::scan::{Found, Problems, scan};
use crate::{Input, kernels, threads};
pub use breakdown::{Aspect, Row};
use zipped::{MemberSizes, Zipped};

/// Which entries' code object versions are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Versions {
    /// Those that need no decompressing beyond a bundle's table. That reaches its first entry.
    AtHand,
    /// Every entry's.
    All,
}

/// All the device code in some files.
#[derive(Serialize, JsonSchema)]
pub struct Inventory {
    /// What takes the room in the input, with what is no device code too. The most stored comes first.
    pub breakdown: Vec<Row>,
    /// What each target costs, with the most stored first.
    pub targets: Vec<TargetCost>,
    /// What they cost together.
    pub total: Cost,
    /// The files that have, or had, device code.
    pub files: Vec<FileReport>,
    /// The code object versions that were seen.
    pub code_object_versions: BTreeSet<u8>,
    /// What could not be read.
    #[serde(flatten)]
    pub problems: Problems,
}

/// What one target costs.
#[derive(Serialize, JsonSchema)]
pub struct TargetCost {
    /// Its name.
    pub target: String,
    /// The cost of its entries.
    #[serde(flatten)]
    pub cost: Cost,
}

/// The room that some entries take.
#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Cost {
    /// How many they are.
    pub entries: u64,
    /// Their size after decompression.
    pub bytes: u64,
    /// Their size on disk. A compressed bundle's is shared among its entries, by their sizes.
    pub stored_bytes: u64,
}

/// One file's device code.
#[derive(Serialize, JsonSchema)]
pub struct FileReport {
    /// Its path.
    pub path: String,
    /// Its whole size.
    pub bytes: u64,
    /// Set if it is a member of a zip file.
    #[serde(skip)]
    zipped: Option<Zipped>,
    /// Set if its code was moved to kpack archives.
    pub kpack: Option<kpack::Reference>,
    /// A sentence for each kind of container in it that cannot be looked into.
    pub unread: Vec<String>,
    /// Its bundles, in file order.
    pub bundles: Vec<BundleReport>,
}

/// One bundle.
#[derive(Serialize, JsonSchema)]
pub struct BundleReport {
    /// How it lays out its entries.
    pub format: &'static str,
    /// The archive member that holds it.
    pub member: Option<String>,
    /// The section that holds it.
    pub section: Option<&'static str>,
    /// Its key in kpack archives.
    pub kpack_key: Option<String>,
    /// Where it starts in the file.
    pub offset: u64,
    /// Its size in the file.
    pub stored_bytes: u64,
    /// Set if it is compressed.
    pub compression: Option<Compression>,
    /// Its entries.
    pub entries: Vec<EntryReport>,
}

/// How a bundle is compressed.
#[derive(Serialize, JsonSchema)]
pub struct Compression {
    /// The version of its header.
    pub version: u16,
    /// `zstd` or `zlib`.
    pub method: &'static str,
    /// The bundle's size after decompression.
    pub bytes: u64,
}

/// One entry.
#[derive(Serialize, JsonSchema)]
pub struct EntryReport {
    /// Its address, such as `3.1`.
    pub address: String,
    /// Its ID, as stored.
    pub id: String,
    /// Its target's name.
    pub target: String,
    /// Its size after decompression.
    pub bytes: u64,
    /// Its version, if it is an AMDGPU code object whose header was read.
    pub code_object_version: Option<u8>,
    /// How it is compressed, by itself or with its bundle.
    pub compression: Option<&'static str>,
    /// The kpack archive that it lies in, if that is another file.
    pub kpack_archive: Option<String>,
    /// Its size in its file. What is compressed together is shared out by size.
    pub stored_bytes: u64,
    /// Its target, with its form where that tells PTX from a cubin.
    #[serde(skip)]
    label: String,
    /// Its kernels' names and sizes, if the breakdown is by those.
    #[serde(skip)]
    kernels: Vec<(String, u64)>,
}

impl Cost {
    fn add_entry(&mut self, bytes: u64, stored_bytes: u64) {
        self.entries += 1;
        self.bytes += bytes;
        self.stored_bytes += stored_bytes;
    }
}

/// Takes stock of files, folders and packages, and breaks their size down by each of `aspects` in turn.
pub fn take(inputs: &[Input], versions: Versions, aspects: &[Aspect]) -> Result<Inventory> {
    let members = MemberSizes::of(inputs);
    let scan = scan(inputs, |found, tree| {
        let mut file = describe_file(found, &tree, versions)?;
        file.zipped = members.of_file(found, &tree);
        if aspects.contains(&Aspect::Kernel) {
            add_kernels(&mut file, found, &tree)?;
        }
        Ok(file)
    })?;
    let files = scan.summaries;
    let takes_all = inputs
        .iter()
        .all(|input| input.filter().is_empty() && input.package().is_none());
    let whole = takes_all.then(|| Cost {
        entries: 0,
        bytes: scan.size + members.saved_bytes(),
        stored_bytes: scan.size,
    });

    let mut code_object_versions = BTreeSet::new();
    let mut by_target = BTreeMap::<&str, Cost>::new();
    let mut total = Cost::default();
    for bundle in files.iter().flat_map(|file| &file.bundles) {
        for entry in &bundle.entries {
            let cost = by_target.entry(&entry.target).or_default();
            cost.add_entry(entry.bytes, entry.stored_bytes);
            total.add_entry(entry.bytes, entry.stored_bytes);
            code_object_versions.extend(entry.code_object_version);
        }
    }

    let mut targets = Vec::new();
    for (target, cost) in by_target {
        let target = target.into();
        targets.push(TargetCost { target, cost });
    }
    targets.sort_by(|a, b| sort_key(&a.target).cmp(&sort_key(&b.target)));
    targets.sort_by_key(|row| Reverse(row.cost.stored_bytes));
    Ok(Inventory {
        breakdown: breakdown::rows(&files, whole, aspects),
        targets,
        total,
        files,
        code_object_versions,
        problems: scan.problems,
    })
}

/// As much of `amount` as `part` is of `whole`.
fn share(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part) / u128::from(whole.max(1))) as u64
}

/// Each entry's size in its file.
pub(crate) fn stored_sizes(bundle: &Bundle) -> impl Iterator<Item = u64> {
    let size_of = |entry: &Entry| entry.payload.len() as u64;
    let content_size = bundle.entries.iter().map(size_of).sum();
    bundle
        .entries
        .iter()
        .map(move |entry| match entry.stream() {
            _ if bundle.compression.is_some() => {
                share(bundle.stored_size(), size_of(entry), content_size)
            }
            Some(stream) => share(
                stream.stored().len() as u64,
                size_of(entry),
                stream.size() as u64,
            ),
            None => size_of(entry),
        })
}

fn add_kernels(file: &mut FileReport, found: &Found, tree: &Contents) -> Result<()> {
    threads::start();
    for kernel in kernels::survey_file(found, tree, &kernels::Query::ALL)?.kernels {
        if let Some(address) = select::Address::parse(&kernel.address) {
            let entry = &mut file.bundles[address.bundle].entries[address.entry];
            entry
                .kernels
                .push((kernel.demangled_name, kernel.code_bytes));
        }
    }
    Ok(())
}

fn describe_file(found: &Found, contents: &Contents, versions: Versions) -> Result<FileReport> {
    let mut bundles = Vec::new();
    for (index, bundle) in contents.bundles.iter().enumerate() {
        bundles.push(describe_bundle(index, bundle)?);
    }
    let is_compressed = |bundle: &Bundle| {
        bundle.container.vendor != Some(Vendor::Nvidia) && bundle.is_any_compressed()
    };
    if versions == Versions::All && contents.bundles.iter().any(is_compressed) {
        threads::start();
        let pairs = bundles.par_iter_mut().zip(&contents.bundles);
        pairs.for_each(|(report, bundle)| decode_versions(report, bundle));
    }
    Ok(FileReport {
        path: found.path.display().to_string(),
        unread: contents.unread.iter().map(ToString::to_string).collect(),
        bytes: contents.root.bytes.len() as u64,
        zipped: None,
        kpack: contents.kpack.clone(),
        bundles,
    })
}

/// Decompresses a bundle as far as its last AMD entry, for the versions that were not at hand.
fn decode_versions(report: &mut BundleReport, bundle: &Bundle) {
    const ELF_HEADER_SIZE: usize = 64;
    let mut reports = Vec::new();
    let mut entries: Vec<&Entry> = Vec::new();
    for (report, entry) in report.entries.iter_mut().zip(&bundle.entries) {
        let is_amd = entry.is_device_code() && entry.vendor() == Some(Vendor::Amd);
        if !is_amd || report.code_object_version.is_some() {
            continue;
        }
        if let Storage::Kpack(stream, _) = &entry.storage {
            let start = stream.expand_start(ELF_HEADER_SIZE).unwrap_or_default();
            report.code_object_version = code_object_version(&start);
        } else {
            reports.push(report);
            entries.push(entry);
        }
    }
    // A damaged stream leaves the versions unknown. Its table is still worth listing.
    let contents = bundle.read_briefly(&entries).unwrap_or_default();
    for (report, content) in reports.into_iter().zip(contents) {
        report.code_object_version = code_object_version(&content);
    }
}

fn describe_bundle(index: usize, bundle: &Bundle) -> Result<BundleReport> {
    let mut entries = Vec::new();
    for ((address, entry), stored_bytes) in
        select::entries_of(index, bundle).zip(stored_sizes(bundle))
    {
        entries.push(EntryReport {
            address: address.to_string(),
            id: String::from_utf8_lossy(&entry.id).into(),
            target: entry.target_name(),
            bytes: bundle.size_of(entry)? as u64,
            code_object_version: bundle.version_at_hand(entry),
            compression: bundle.method_of(entry).map(Method::name),
            kpack_archive: entry.kpack_archive().map(|path| path.display().to_string()),
            stored_bytes,
            label: entry.label(),
            kernels: Vec::new(),
        });
    }
    let compression = bundle.compression.map(|header| Compression {
        version: header.version,
        method: header.method.name(),
        bytes: header.content_size,
    });
    Ok(BundleReport {
        format: bundle.container.name,
        member: bundle.member.as_ref().map(ToString::to_string),
        section: bundle.section,
        kpack_key: bundle.kpack_key.clone(),
        offset: bundle.offset,
        stored_bytes: bundle.stored_size(),
        compression,
        entries,
    })
}
