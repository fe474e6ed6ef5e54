//! Deciding which entries go, before any work is done.

use std::collections::{BTreeMap, BTreeSet};

use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Bundle, Contents, Edit, Edits, Entry, FileKind, Format};
use offloadkit_core::target::TargetId;
use offloadkit_core::{Error, Result};

use super::Choice;
use crate::targets::check_meaningful;

/// A file, and the edits that prune it.
pub struct Plan<'a> {
    pub tree: &'a Contents,
    pub edits: Edits,
}

impl<'a> Plan<'a> {
    /// Fails for a file that cannot be pruned, and for a target that is likely a slip.
    pub fn new(tree: &'a Contents, choice: &Choice<'_>) -> Result<Self> {
        check_prunable(tree)?;
        check_meaningful(choice.keep, &select::targets(&tree.bundles))?;
        let mut entries = BTreeMap::new();
        for (address, entry) in select::entries(&tree.bundles) {
            if !is_needed(&tree.bundles[address.bundle], entry, choice.keep) {
                entries.insert(address, Edit::Drop);
            }
        }
        let edits = Edits {
            entries,
            compress: choice.compress,
            level: choice.level,
        };
        Ok(Self { tree, edits })
    }

    /// Whether the entry at `address` stays.
    pub fn keeps(&self, address: Address) -> bool {
        *self.edits.of(address) != Edit::Drop
    }

    pub fn kept_targets(&self) -> BTreeSet<String> {
        let kept = self.code().filter(|(address, _)| self.keeps(*address));
        kept.map(|(_, entry)| entry.target_name()).collect()
    }

    pub fn removed_targets(&self) -> BTreeSet<String> {
        let removed = self.code().filter(|(address, _)| !self.keeps(*address));
        removed.map(|(_, entry)| entry.target_name()).collect()
    }

    /// The names of those `targets` that nothing in the file serves.
    pub fn unserved(&self, targets: &[TargetId]) -> Vec<String> {
        let bundles = &self.tree.bundles;
        let mut unserved = Vec::new();
        for target in targets {
            let mut code = self.code();
            if !code.any(|(address, entry)| serves(&bundles[address.bundle], entry, target)) {
                unserved.push(target.to_string());
            }
        }
        unserved
    }

    /// The bundles that have device code now, and would have none.
    pub fn emptied_bundles(&self) -> Vec<usize> {
        let mut with_code = BTreeSet::new();
        let mut with_kept_code = BTreeSet::new();
        for (address, _) in self.code() {
            with_code.insert(address.bundle);
            if self.keeps(address) {
                with_kept_code.insert(address.bundle);
            }
        }
        with_code.difference(&with_kept_code).copied().collect()
    }

    /// Fails, with the first such bundle's targets, if any would be left without device code.
    pub fn check_nothing_is_emptied(&self) -> Result<()> {
        let emptied = self.emptied_bundles();
        let Some(&first) = emptied.first() else {
            return Ok(());
        };
        let bundles = &self.tree.bundles;
        let count = emptied.len();
        let total = bundles.len();
        let present = select::describe(&select::targets(&bundles[first..=first]));
        Err(Error::invalid_argument(format_args!(
            "{count} of {total} bundles would be left without device code; \
             bundle {first} has {present}"
        )))
    }

    fn code(&self) -> impl Iterator<Item = (Address, &'a Entry)> {
        select::entries(&self.tree.bundles).filter(|(_, entry)| entry.is_device_code())
    }
}

fn check_prunable(tree: &Contents) -> Result<()> {
    tree.check_recognised()?;
    if let Some(reference) = &tree.kpack {
        return Err(Error::unsupported(reference));
    }
    for bundle in &tree.bundles {
        if bundle.format == Format::OffloadBinary {
            let advice = if tree.kind == FileKind::Linked {
                "build the file again with fewer --offload-arch targets"
            } else {
                "HIP code can be once it is linked, but OpenMP code must be built again with \
                 fewer --offload-arch targets"
            };
            let cause = format!("LLVM offload binaries cannot be pruned; {advice}");
            return Err(bundle.locate(Error::unsupported(cause)));
        }
    }
    if tree.kind == FileKind::CodeObject {
        return Err(Error::unsupported("a code object has just one target"));
    }
    let mut formats = tree.bundles.iter().map(|bundle| bundle.format);
    if !formats.any(Format::is_clang_bundle) {
        return Err(Error::unsupported("the file has no bundles to prune"));
    }
    Ok(())
}

fn is_needed(bundle: &Bundle, entry: &Entry, targets: &[TargetId]) -> bool {
    // There is no telling who needs an entry whose ID we cannot read.
    let stays_anyway =
        entry.is_host() || entry.parsed.is_none() || !bundle.format.is_clang_bundle();
    stays_anyway || targets.is_empty() || targets.iter().any(|target| serves(bundle, entry, target))
}

/// Whether `entry` is for `target`, under any setting of the features that it leaves open.
fn serves(bundle: &Bundle, entry: &Entry, target: &TargetId) -> bool {
    if entry.is_picked_by(std::slice::from_ref(target)) || entry.may_compile_for(target) {
        return true;
    }
    let devices = target.variants();
    devices
        .iter()
        .any(|device| bundle.fit(entry, device).is_some())
}
