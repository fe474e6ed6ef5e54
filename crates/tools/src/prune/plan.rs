//! Deciding which entries go, before any work is done.

use std::collections::{BTreeMap, BTreeSet};

use offloadkit_core::choose::{self, Coverage};
use offloadkit_core::family::nvidia_driver::FOR_TEGRA;
use offloadkit_core::format::container::Writer;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{
    self, Bundle, Contents, Edit, Edits, Entry, Role, Unit, fat_section,
};
use offloadkit_core::machine::{Machine, Stage};
use offloadkit_core::storage::Bytes;
use offloadkit_core::target::{Form, TargetId, Vendor};
use offloadkit_core::{Error, Result};

use super::schedule::Workshop;
use super::{Choice, recompress, work};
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
        let machines = Machine::all_meant_by(choice.keep);
        let chosen = (choice.best_only || choice.drops_ptx).then(|| chosen_by(tree, &machines));
        let mut unwanted = BTreeSet::new();
        let mut exempt = BTreeSet::new();
        let mut entries = BTreeMap::new();
        for (index, bundle) in tree.bundles.iter().enumerate() {
            if is_another_vendors(bundle, choice.keep) {
                exempt.insert(index);
                continue;
            }
            for (address, entry) in select::entries_of(index, bundle) {
                let is_needed = match &chosen {
                    _ if stays_anyway(entry) || choice.keep.is_empty() => true,
                    Some(chosen)
                        if entry.vendor().is_some()
                            && (choice.best_only || entry.form == Form::Ptx) =>
                    {
                        chosen.contains(&address)
                    }
                    _ => suits_any(bundle, entry, choice.keep, &machines),
                };
                if is_needed {
                    continue;
                }
                unwanted.insert(address);
                if bundle.can_change() {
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

    /// The new file, unless its bundles would not fit, and about how much more zstd would save.
    pub fn carry_out(
        &mut self,
        choice: &Choice<'_>,
        workshop: &Workshop<'_>,
    ) -> Result<(Option<Vec<Bytes>>, u64)> {
        workshop.progress.extend(work(self.tree));
        let zstd_would_save = recompress::run(self, choice, workshop)?;
        Ok((
            format::rewrite(self.tree, &self.edits, workshop)?,
            zstd_would_save,
        ))
    }

    /// Makes it the plan of a file that stays as it is.
    pub fn forget_edits(&mut self) {
        let exempt = std::mem::take(&mut self.edits.exempt);
        self.edits = Edits {
            exempt,
            ..Edits::NONE
        };
    }

    /// Whether the bundle with this index is a fatbin whose entries are to be compressed again.
    pub fn recompresses(&self, index: usize, bundle: &Bundle) -> bool {
        (self.edits.compress || self.edits.level.is_some())
            && bundle.container.is_loaded_whole
            && bundle.can_change()
            && !self.edits.exempt.contains(&index)
    }

    /// Whether a signed file would change without leave.
    pub fn loses_signature(&self, choice: &Choice<'_>) -> bool {
        let changes = !self.edits.entries.is_empty() || self.compresses_anything();
        changes && !choice.drops_signature && fat_section::is_signed(&self.tree.root.bytes)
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
            self.recompresses(index, bundle)
                || (!self.edits.leave_alone(index, bundle) && self.edits.change_form_of(bundle))
        })
    }

    /// Whether AMD code that is stored plainly would be compressed.
    pub fn newly_compresses_amd_code(&self) -> bool {
        let is_newly_compressed = |(address, entry): (Address, &Entry)| {
            let bundle = self.bundle_at(address);
            bundle.container.is_clang_bundle
                && !bundle.container.is_host_file()
                && bundle.can_change()
                && bundle.compression.is_none()
                && !self.edits.exempt.contains(&address.bundle)
                && self.keeps(address)
                && entry.vendor() == Some(Vendor::Amd)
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
        entries.map(|(_, entry)| entry.label()).collect()
    }

    /// The names of those `targets` that nothing in the file serves.
    pub fn unserved(&self, targets: &[TargetId]) -> Vec<String> {
        let units = self.tree.units();
        let unserved = targets.iter().filter(|target| !self.serves(&units, target));
        unserved.map(TargetId::to_string).collect()
    }

    /// Whether any of `units` has code for a GPU that `target` may mean, or is just what it names.
    fn serves(&self, units: &[Unit], target: &TargetId) -> bool {
        let has_code = |gpu| {
            let machine = Machine::new(gpu).starting_at(Stage::Linker);
            let coverage = Coverage::of(&self.tree.bundles, units, &machine);
            coverage.choices().next().is_some()
        };
        let is_no_gpu = target.vendor().is_none();
        target.variants().into_iter().any(has_code)
            || (is_no_gpu && self.code().any(|(_, entry)| entry.is_picked_by(target)))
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
        emptied.retain(|&index| !bundles[index].container.is_loaded_whole);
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
        let is_fatbin = |index: usize| self.tree.bundles[index].container.is_loaded_whole;
        let is_lost = |address: Address| is_fatbin(address.bundle) && !self.keeps(address);
        let mut fatbins = self.tree.units();
        fatbins.retain(|unit| {
            is_fatbin(unit.bundles.start) && self.tree.bundles[unit.bundles.start].can_change()
        });
        if !self.edits.entries.keys().copied().any(is_lost)
            || targets.iter().any(|target| self.serves(&fatbins, target))
        {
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

/// A container that cannot be written is refused unless it is `exempt` or bare code, and the file
/// has something else to prune.
fn check_prunable(tree: &Contents, exempt: &BTreeSet<usize>) -> Result<()> {
    tree.check_recognised()?;
    if let Some(reference) = &tree.kpack {
        let advice = "prune the whole folder or wheel, which removes other GPUs' archives";
        return Err(Error::unsupported(format_args!("{reference}; {advice}")));
    }
    if tree.bundles.is_empty() {
        return Err(Error::unsupported("the file has no bundles to prune"));
    }
    let has_others = tree.bundles.iter().any(Bundle::can_change);
    for (index, bundle) in tree.bundles.iter().enumerate() {
        let container = bundle.container;
        let is_embedded = bundle.role == Role::Embedded;
        let is_passed_over =
            has_others && (exempt.contains(&index) || container.is_bare_code || is_embedded);
        if is_embedded && !is_passed_over {
            let cause = "its device code lies among its other data, where it cannot be changed";
            return Err(Error::unsupported(cause));
        }
        if let Writer::None { advice } = container.writer
            && !is_passed_over
        {
            let cause = format_args!("{} cannot be pruned; {advice}", container.title);
            return Err(bundle.locate(Error::unsupported(cause)));
        }
    }
    Ok(())
}

/// Whether `targets` name some vendor's GPUs, and all the code in `bundle` is other vendors'.
fn is_another_vendors(bundle: &Bundle, targets: &[TargetId]) -> bool {
    let named: Vec<&TargetId> = targets
        .iter()
        .filter(|gpu| gpu.vendor().is_some())
        .collect();
    let is_foreign = |entry: &Entry| {
        named.iter().all(|gpu| entry.device.is_foreign_to(gpu)) && !is_named_in(entry, targets)
    };
    let entries = bundle.entries.iter();
    let mut code = entries.filter(|entry| entry.is_device_code()).peekable();
    !named.is_empty() && code.peek().is_some() && code.all(is_foreign)
}

fn is_named_in(entry: &Entry, targets: &[TargetId]) -> bool {
    targets.iter().any(|target| entry.is_picked_by(target))
}

/// There is no telling who needs an entry whose ID we cannot read, or whose kind is closed to us.
fn stays_anyway(entry: &Entry) -> bool {
    entry.is_host() || entry.is_opaque() || entry.parsed.is_none()
}

fn suits_any(bundle: &Bundle, entry: &Entry, targets: &[TargetId], machines: &[Machine]) -> bool {
    let suits = |machine| choose::fit(bundle, entry, machine).is_some();
    is_named_in(entry, targets) || machines.iter().any(suits)
}

/// The entries that any of `machines` may be given, under an old driver or a new one.
fn chosen_by(tree: &Contents, machines: &[Machine]) -> BTreeSet<Address> {
    let units = tree.units();
    let mut chosen = BTreeSet::new();
    for (machine, driver) in machines
        .iter()
        .flat_map(|machine| [(machine, None), (machine, Some(FOR_TEGRA.release))])
    {
        let machine = machine
            .clone()
            .with_driver(driver)
            .starting_at(Stage::Linker);
        chosen.extend(Coverage::of(&tree.bundles, &units, &machine).entries());
        // The driver is also given the inputs of a device link, so each keeps its best.
        let best = units.iter().filter_map(|unit| {
            choose::choose(&tree.bundles, &Unit::alone(unit.bundles.clone()), &machine)
        });
        chosen.extend(best.flat_map(|choice| choice.entries));
    }
    // Of two entries with one ID, we may not choose the same as the driver.
    let ids: BTreeSet<_> = chosen
        .iter()
        .map(|address| (address.bundle, &address.of(&tree.bundles).1.id))
        .collect();
    let twins = select::entries(&tree.bundles)
        .filter(|(address, entry)| ids.contains(&(address.bundle, &entry.id)));
    twins.map(|(address, _)| address).collect()
}
