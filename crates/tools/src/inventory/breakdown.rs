//! Accounting for every byte of the input, by file, by target and by kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use offloadkit_core::target::order::sort_key;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Cost, EntryReport, FileReport, share};

const NO_DEVICE_CODE: &str = "(host code, headers and padding)";
const OTHER_FILES: &str = "(other files)";
const NO_KERNELS_CODE: &str = "(PTX, metadata and other functions)";

/// What sizes can be broken down by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aspect {
    /// The file or member.
    File,
    /// The target, and whether it is PTX.
    Target,
    /// The kernel's instructions.
    Kernel,
}

/// All that is alike in each of the aspects.
#[derive(Serialize, JsonSchema)]
pub struct Row {
    /// One for each aspect. What is no file, target or kernel has one in parentheses.
    pub labels: Vec<String>,
    /// What it takes. In a wheel, the stored bytes are about those of the wheel itself.
    #[serde(flatten)]
    pub cost: Cost,
}

struct Table<'a> {
    aspects: &'a [Aspect],
    costs: BTreeMap<Vec<&'a str>, Cost>,
}

/// `whole` is the cost of all the input, if all of it was looked at.
pub fn rows(files: &[FileReport], whole: Option<Cost>, aspects: &[Aspect]) -> Vec<Row> {
    let mut table = Table {
        aspects,
        costs: BTreeMap::new(),
    };
    for file in files {
        table.add_file(file);
    }
    if let Some(whole) = whole {
        let in_files: u64 = files.iter().map(|file| file.bytes).sum();
        let costs = table.costs.values();
        let rest = Cost {
            // Rows count code as it is once decompressed, which is more than their files hold.
            bytes: whole.bytes.saturating_sub(in_files),
            ..costs.fold(whole, |rest, cost| rest.without(*cost))
        };
        table.add_rest([OTHER_FILES; 3], rest);
    }
    let as_row = |(labels, cost): (Vec<&str>, Cost)| Row {
        labels: labels.into_iter().map(String::from).collect(),
        cost,
    };
    let mut rows: Vec<Row> = table.costs.into_iter().map(as_row).collect();
    rows.sort_by(|a, b| {
        a.labels
            .iter()
            .map(|label| sort_key(label))
            .cmp(b.labels.iter().map(|label| sort_key(label)))
    });
    rows.sort_by_key(|row| Reverse(row.cost.stored_bytes));
    rows
}

impl<'a> Table<'a> {
    fn add_file(&mut self, file: &'a FileReport) {
        let in_bundles = file.bundles.iter().map(|bundle| bundle.stored_bytes).sum();
        let mut rest = Cost {
            entries: 0,
            bytes: file.bytes,
            stored_bytes: file.zipped.map_or(file.bytes, |zipped| zipped.whole),
        };
        for entry in file.bundles.iter().flat_map(|bundle| &bundle.entries) {
            let stored_bytes = file.zipped.map_or(entry.stored_bytes, |zipped| {
                share(zipped.bundles, entry.stored_bytes, in_bundles)
            });
            self.add_entry(
                file,
                entry,
                Cost {
                    entries: 1,
                    bytes: entry.bytes,
                    stored_bytes,
                },
            );
            if entry.kpack_archive.is_none() {
                rest = rest.without(Cost {
                    entries: 0,
                    bytes: entry.stored_bytes,
                    stored_bytes,
                });
            }
        }
        self.add_rest([&file.path, NO_DEVICE_CODE, NO_DEVICE_CODE], rest);
    }

    fn add_entry(&mut self, file: &'a FileReport, entry: &'a EntryReport, whole: Cost) {
        let mut rest = whole;
        for (name, bytes) in &entry.kernels {
            let own = Cost {
                entries: 1,
                bytes: *bytes,
                stored_bytes: share(whole.stored_bytes, *bytes, whole.bytes),
            };
            self.add([&file.path, &entry.label, name], own);
            rest = rest.without(own);
        }
        self.add([&file.path, &entry.label, NO_KERNELS_CODE], rest);
    }

    fn add_rest(&mut self, labels: [&'a str; 3], rest: Cost) {
        if rest.stored_bytes > 0 {
            self.add(labels, rest);
        }
    }

    fn add(&mut self, [file, target, kernel]: [&'a str; 3], cost: Cost) {
        let label_for = |aspect: &Aspect| match aspect {
            Aspect::File => file,
            Aspect::Target => target,
            Aspect::Kernel => kernel,
        };
        let sum = self
            .costs
            .entry(self.aspects.iter().map(label_for).collect())
            .or_default();
        *sum = sum.plus(cost);
    }
}

impl Cost {
    /// Both together.
    pub fn plus(self, other: Self) -> Self {
        Self {
            entries: self.entries + other.entries,
            bytes: self.bytes.saturating_add(other.bytes),
            stored_bytes: self.stored_bytes.saturating_add(other.stored_bytes),
        }
    }

    fn without(self, part: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(part.bytes),
            stored_bytes: self.stored_bytes.saturating_sub(part.stored_bytes),
            ..self
        }
    }
}
