//! `list`: what is in some files, and what each target costs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::scan::scan;
use offloadkit_core::Result;
use offloadkit_core::format::select::Address;
use offloadkit_core::format::{Bundle, Contents, kpack};

#[derive(Serialize)]
pub struct Inventory {
    /// Largest first.
    pub targets: Vec<TargetCost>,
    pub total: Cost,
    pub files: Vec<FileReport>,
}

#[derive(Serialize)]
pub struct TargetCost {
    pub target: String,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Cost {
    pub entries: u64,
    pub bytes: u64,
    /// A compressed bundle's size is shared among its entries in proportion to theirs.
    pub stored_bytes: u64,
}

#[derive(Serialize)]
pub struct FileReport {
    pub path: String,
    pub kpack: Option<kpack::Reference>,
    pub bundles: Vec<BundleReport>,
}

#[derive(Serialize)]
pub struct BundleReport {
    pub format: &'static str,
    pub member: Option<String>,
    pub section: Option<&'static str>,
    pub offset: u64,
    pub stored_bytes: u64,
    pub compression: Option<Compression>,
    pub entries: Vec<EntryReport>,
}

#[derive(Serialize)]
pub struct Compression {
    pub version: u16,
    pub method: &'static str,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct EntryReport {
    pub address: String,
    pub id: String,
    pub target: String,
    pub bytes: u64,
}

pub fn take(paths: &[PathBuf]) -> Result<Inventory> {
    let files = scan(paths, describe_file)?;
    let mut by_target = BTreeMap::<&str, Cost>::new();
    let mut total = Cost::default();
    for bundle in files.iter().flat_map(|file| &file.bundles) {
        let content: u128 = bundle
            .entries
            .iter()
            .map(|entry| u128::from(entry.bytes))
            .sum();
        for entry in &bundle.entries {
            let share = || {
                (u128::from(entry.bytes) * u128::from(bundle.stored_bytes) / content.max(1)) as u64
            };
            let stored_bytes = if bundle.compression.is_some() {
                share()
            } else {
                entry.bytes
            };
            for cost in [by_target.entry(&entry.target).or_default(), &mut total] {
                cost.entries += 1;
                cost.bytes += entry.bytes;
                cost.stored_bytes += stored_bytes;
            }
        }
    }
    let mut targets: Vec<_> = by_target
        .into_iter()
        .map(|(target, cost)| TargetCost {
            target: target.into(),
            cost,
        })
        .collect();
    targets.sort_by_key(|row| std::cmp::Reverse(row.cost.bytes));
    Ok(Inventory {
        targets,
        total,
        files,
    })
}

fn describe_file(path: &Path, contents: Contents) -> Result<FileReport> {
    let bundles = contents
        .bundles
        .iter()
        .enumerate()
        .map(describe_bundle)
        .collect::<Result<_>>()?;
    Ok(FileReport {
        path: path.display().to_string(),
        kpack: contents.kpack,
        bundles,
    })
}

fn describe_bundle((index, bundle): (usize, &Bundle)) -> Result<BundleReport> {
    let entries = bundle.entries.iter().enumerate().map(|(position, entry)| {
        Ok(EntryReport {
            address: Address {
                bundle: index,
                entry: position,
            }
            .to_string(),
            id: String::from_utf8_lossy(&entry.id).into(),
            target: entry.target_name(),
            bytes: bundle.size_of(entry)? as u64,
        })
    });
    Ok(BundleReport {
        format: bundle.format.name(),
        member: bundle.member.as_ref().map(|member| member.to_string()),
        section: bundle.section,
        offset: bundle.offset,
        stored_bytes: bundle.stored.len() as u64,
        compression: bundle.compression.map(|header| Compression {
            version: header.version,
            method: header.method.name(),
            bytes: header.content_size,
        }),
        entries: entries.collect::<Result<_>>()?,
    })
}
