//! Deciding which entries go, before any work is done.

use std::collections::{BTreeMap, BTreeSet};

use offloadkit_core::code_object::is_nvidia_stub;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Bundle, Contents, Edit, Edits, Entry, FileKind, Format};
use offloadkit_core::target::{EntryId, TargetId, Vendor};
use offloadkit_core::{Error, Result};

use super::Choice;
use crate::check::first_flaw;

/// A file, and the edits that prune it.
pub struct Plan<'a> {
    pub tree: &'a Contents,
    pub edits: Edits,
    /// The entries that no kept GPU needs, even where they cannot be dropped.
    unwanted: BTreeSet<Address>,
}

impl<'a> Plan<'a> {
    pub fn new(tree: &'a Contents, choice: &Choice<'_>) -> Self {
        let mut unwanted = BTreeSet::new();
        let mut exempt = BTreeSet::new();
        let mut entries = BTreeMap::new();
        for (index, bundle) in tree.bundles.iter().enumerate() {
            if is_another_vendors(bundle, choice.keep) {
                exempt.insert(index);
                continue;
            }
            for (address, entry) in select::entries_of(index, bundle) {
                if is_needed(bundle, entry, choice.keep) {
                    continue;
                }
                unwanted.insert(address);
                if can_change(bundle) {
                    entries.insert(address, Edit::Drop);
                }
            }
        }
        let edits = Edits {
            entries,
            exempt,
            compress: choice.compress,
            level: choice.level,
        };
        Self {
            tree,
            edits,
            unwanted,
        }
    }

    /// Fails for a kind of file that cannot be pruned.
    pub fn check_prunable(&self) -> Result<()> {
        check_prunable(self.tree, &self.edits.exempt)
    }

    /// Whether the file has device code, and all its entries with any bytes are unwanted.
    pub fn wants_nothing(&self) -> bool {
        let entries = select::entries(&self.tree.bundles);
        let mut with_bytes = entries.filter(|(_, entry)| !entry.payload.is_empty());
        self.code().next().is_some()
            && with_bytes.all(|(address, _)| self.unwanted.contains(&address))
    }

    /// Whether any bundle is compressed anew, even if all its entries stay.
    pub fn compresses_anything(&self) -> bool {
        let mut bundles = self.tree.bundles.iter().enumerate();
        bundles.any(|(index, bundle)| {
            !self.edits.leave_alone(index, bundle) && self.edits.change_form_of(bundle)
        })
    }

    /// Whether AMD code that is stored plainly would be compressed.
    pub fn newly_compresses_amd_code(&self) -> bool {
        let is_newly_compressed = |(address, entry): (Address, &Entry)| {
            let bundle = self.bundle_at(address);
            matches!(bundle.format, Format::Plain | Format::Text)
                && bundle.compression.is_none()
                && !self.edits.exempt.contains(&address.bundle)
                && self.keeps(address)
                && Vendor::of_entry(&entry.id) == Some(Vendor::Amd)
        };
        self.edits.compress && self.code().any(is_newly_compressed)
    }

    pub fn all_targets(&self) -> BTreeSet<String> {
        self.labels(|_| true)
    }

    pub fn unwanted_targets(&self) -> BTreeSet<String> {
        self.labels(|address| self.unwanted.contains(&address))
    }

    /// Whether the entry at `address` stays.
    pub fn keeps(&self, address: Address) -> bool {
        *self.edits.of(address) != Edit::Drop
    }

    pub fn kept_targets(&self) -> BTreeSet<String> {
        self.labels(|address| self.keeps(address))
    }

    pub fn removed_targets(&self) -> BTreeSet<String> {
        self.labels(|address| !self.keeps(address))
    }

    /// The targets in the bundles of a vendor whose GPUs were not named.
    pub fn targets_left_alone(&self) -> BTreeSet<String> {
        self.labels(|address| self.edits.exempt.contains(&address.bundle))
    }

    /// What the report calls the entries with code that are `wanted`.
    fn labels(&self, wanted: impl Fn(Address) -> bool) -> BTreeSet<String> {
        let entries = self.code().filter(|(address, _)| wanted(*address));
        let label = |(address, entry): (Address, _)| label(self.bundle_at(address), entry);
        entries.map(label).collect()
    }

    /// The names of those `targets` that nothing in the file serves.
    pub fn unserved(&self, targets: &[TargetId]) -> Vec<String> {
        let is_unserved = |target: &&TargetId| {
            let mut code = self.code();
            !code.any(|(address, entry)| has_functions_for(self.bundle_at(address), entry, target))
        };
        let unserved = targets.iter().filter(is_unserved);
        unserved.map(TargetId::to_string).collect()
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

    /// Fails if kernels that the `targets` need would be left without code.
    pub fn check_enough_is_left(&self, targets: &[TargetId]) -> Result<()> {
        self.check_no_bundle_is_emptied()?;
        self.check_a_fatbin_serves(targets)?;
        self.check_sound_code_stays(targets)
    }

    /// Fails if sound code would go, while a kept GPU is left with code that it cannot load.
    ///
    /// A bundle may hold any files, so one with no sound code at all is not judged.
    fn check_sound_code_stays(&self, targets: &[TargetId]) -> Result<()> {
        if self.edits.entries.is_empty() {
            return Ok(());
        }
        let Some(flaw) = first_flaw(self.tree, targets)? else {
            return Ok(());
        };
        let is_sound = |address: &Address| {
            let (bundle, entry) = address.of(&self.tree.bundles);
            let code = bundle.read_one(entry);
            code.is_ok_and(|code| bundle.inspect(entry, &code, false).is_ok())
        };
        if !self.edits.entries.keys().any(is_sound) {
            return Ok(());
        }
        Err(Error::invalid_argument(format_args!(
            "the code that would stay cannot be loaded: {flaw}"
        )))
    }

    /// HIP needs code in every one of clang's bundles.
    fn check_no_bundle_is_emptied(&self) -> Result<()> {
        let bundles = &self.tree.bundles;
        let mut emptied = self.emptied_bundles();
        emptied.retain(|&index| bundles[index].format != Format::Fatbin);
        let Some(&first) = emptied.first() else {
            return Ok(());
        };
        let count = emptied.len();
        let total = bundles.len();
        let present = select::describe(&select::targets(&bundles[first..=first]));
        Err(Error::invalid_argument(format_args!(
            "{count} of {total} bundles would be left without device code; \
             bundle {first} has {present}"
        )))
    }

    /// A CUDA library has fatbins for some GPUs alone, so its fatbins are judged together.
    fn check_a_fatbin_serves(&self, targets: &[TargetId]) -> Result<()> {
        let is_in_fatbin = |address| self.bundle_at(address).format == Format::Fatbin;
        let is_lost = |address| is_in_fatbin(address) && !self.keeps(address);
        let code = || {
            let in_fatbins = self.code().filter(|(address, _)| is_in_fatbin(*address));
            in_fatbins.map(|(address, entry)| (self.bundle_at(address), entry))
        };
        // A stub is enough only where there is nothing else, as in a file of variables alone.
        let are_all_stubs = code().all(|(bundle, entry)| is_stub(bundle, entry));
        let is_enough = if are_all_stubs {
            serves
        } else {
            has_functions_for
        };
        let is_served = |target| code().any(|(bundle, entry)| is_enough(bundle, entry, target));
        if !self.edits.entries.keys().copied().any(is_lost) || targets.iter().any(is_served) {
            return Ok(());
        }
        let lost = select::describe(&self.labels(is_lost));
        Err(Error::invalid_argument(format_args!(
            "no fatbin would be left with code for a kept GPU; pruning would remove {lost}"
        )))
    }

    fn bundle_at(&self, address: Address) -> &'a Bundle {
        &self.tree.bundles[address.bundle]
    }

    fn code(&self) -> impl Iterator<Item = (Address, &'a Entry)> {
        select::entries(&self.tree.bundles).filter(|(_, entry)| entry.is_device_code())
    }
}

/// An offload binary is refused unless it is `exempt`, and the file has something else to prune.
fn check_prunable(tree: &Contents, exempt: &BTreeSet<usize>) -> Result<()> {
    const KPACK_ADVICE: &str =
        "prune the whole folder or wheel, which removes other GPUs' archives";
    tree.check_recognised()?;
    if let Some(reference) = &tree.kpack {
        return Err(Error::unsupported(format_args!(
            "{reference}; {KPACK_ADVICE}"
        )));
    }
    if tree
        .bundles
        .iter()
        .any(|bundle| bundle.format == Format::Kpack)
    {
        let cause = format_args!("a kpack archive cannot be pruned; {KPACK_ADVICE}");
        return Err(Error::unsupported(cause));
    }
    let has_bundles = tree.bundles.iter().any(can_change);
    for (index, bundle) in tree.bundles.iter().enumerate() {
        let is_passed_over = has_bundles && exempt.contains(&index);
        if bundle.format == Format::OffloadBinary && !is_passed_over {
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
    if !has_bundles {
        return Err(Error::unsupported("the file has no bundles to prune"));
    }
    Ok(())
}

fn can_change(bundle: &Bundle) -> bool {
    bundle.format.is_clang_bundle() || bundle.format == Format::Fatbin
}

/// Whether `targets` name some vendor's GPUs, and all the code in `bundle` is other vendors'.
fn is_another_vendors(bundle: &Bundle, targets: &[TargetId]) -> bool {
    let named: Vec<Vendor> = targets.iter().filter_map(Vendor::of_target).collect();
    let is_foreign = |entry: &Entry| {
        let vendor = Vendor::of_entry(&entry.id);
        vendor.is_some_and(|vendor| !named.contains(&vendor)) && !entry.is_picked_by(targets)
    };
    let entries = bundle.entries.iter();
    let mut code = entries.filter(|entry| entry.is_device_code()).peekable();
    !named.is_empty() && code.peek().is_some() && code.all(is_foreign)
}

fn is_needed(bundle: &Bundle, entry: &Entry, targets: &[TargetId]) -> bool {
    // There is no telling who needs an entry whose ID we cannot read, or whose kind is closed to us.
    let is_opaque = entry
        .parsed
        .as_ref()
        .is_none_or(EntryId::is_nvidia_intermediate);
    let stays_anyway = entry.is_host() || is_opaque;
    stays_anyway || targets.is_empty() || targets.iter().any(|target| serves(bundle, entry, target))
}

/// An entry's target. A fatbin may keep `sm_80 (ptx)` and lose the cubin, which is plain `sm_80`.
fn label(bundle: &Bundle, entry: &Entry) -> String {
    let target = entry.target_name();
    match &entry.parsed {
        Some(id) if bundle.format == Format::Fatbin && id.kind != "cubin" => {
            format!("{target} ({})", id.kind)
        }
        _ => target,
    }
}

fn has_functions_for(bundle: &Bundle, entry: &Entry, target: &TargetId) -> bool {
    serves(bundle, entry, target) && !is_stub(bundle, entry)
}

/// nvcc's link step adds a cubin for its default GPU, whichever GPUs the kernels are for.
fn is_stub(bundle: &Bundle, entry: &Entry) -> bool {
    bundle.format == Format::Fatbin
        && bundle
            .read_one(entry)
            .is_ok_and(|code| is_nvidia_stub(&code))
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
