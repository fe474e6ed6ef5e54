//! Reading the entries that GPUs would load, since a "yes" is earned from their bytes.

use std::collections::{BTreeMap, BTreeSet};

use offloadkit_core::choose::Coverage;
use offloadkit_core::family::{Flaw, Inspection};
use offloadkit_core::format::select::Address;
use offloadkit_core::format::{Bundle, Contents, Entry, FileKind, Unit};
use offloadkit_core::machine::{Machine, Stage};
use offloadkit_core::target::TargetId;
use offloadkit_core::{ErrorKind, Result};
use rayon::prelude::*;

use crate::threads;

type Inspected = (Address, Result<Inspection, Flaw>);

/// What each of some machines would load from one file, and what that turns out to be.
pub struct Evidence<'a> {
    pub tree: &'a Contents,
    pub units: Vec<Unit>,
    /// One for each machine.
    pub coverages: Vec<Coverage>,
    inspections: BTreeMap<Address, Result<Inspection, Flaw>>,
}

impl<'a> Evidence<'a> {
    /// Reads each chosen entry once, however many of `machines` choose it.
    pub fn gather(tree: &'a Contents, machines: &[Machine]) -> Result<Self> {
        let stage = match tree.kind {
            FileKind::Linked => Stage::Runtime,
            _ => Stage::Linker,
        };
        let units = tree.units();
        let coverage_for = |machine: &Machine| {
            Coverage::of(&tree.bundles, &units, &machine.clone().starting_at(stage))
        };
        let coverages: Vec<Coverage> = machines.iter().map(coverage_for).collect();
        let chosen: BTreeSet<Address> = coverages.iter().flat_map(Coverage::entries).collect();
        Ok(Self {
            inspections: inspect(tree, &Vec::from_iter(chosen))?,
            tree,
            units,
            coverages,
        })
    }

    /// What was learnt from a chosen entry, or why it would not load on `gpu`.
    pub fn of(&self, address: Address, gpu: &TargetId) -> Result<&Inspection, String> {
        let (_, entry) = address.of(&self.tree.bundles);
        let describe =
            |flaw: &Flaw| format!("entry {address}, labelled {}, {flaw}", entry.target_name());
        let seen = self.inspections[&address].as_ref().map_err(describe)?;
        entry
            .check_runs_on(seen, gpu)
            .map_err(|flaw| describe(&flaw))?;
        Ok(seen)
    }

    /// Whether any chosen entry is of no known kind.
    pub fn has_unknown_payload(&self) -> bool {
        let mut inspections = self.inspections.values();
        inspections.any(|inspection| matches!(inspection, Err(Flaw::NotCode)))
    }
}

/// Why the first entry that one of `targets` would choose and then fail to load does so.
pub fn first_flaw(tree: &Contents, targets: &[TargetId]) -> Result<Option<String>> {
    let machines = Machine::all_meant_by(targets);
    let evidence = Evidence::gather(tree, &machines)?;
    let mut answers = machines.iter().zip(&evidence.coverages);
    Ok(answers.find_map(|(machine, coverage)| {
        let mut chosen = coverage.entries();
        chosen.find_map(|address| evidence.of(address, &machine.target).err())
    }))
}

/// `addresses` are in order.
fn inspect(
    tree: &Contents,
    addresses: &[Address],
) -> Result<BTreeMap<Address, Result<Inspection, Flaw>>> {
    let stream_at = |address: &Address| address.of(&tree.bundles).1.stream_address();
    let are_decoded_together =
        |a: &Address, b: &Address| a.bundle == b.bundle && stream_at(a) == stream_at(b);
    let groups: Vec<&[Address]> = addresses.chunk_by(are_decoded_together).collect();
    let inspect_group = |group: &&[Address]| inspect_together(tree, group);
    // Without decompression, starting threads costs more than the work.
    let in_groups: Result<Vec<_>> =
        if groups.len() > 1 && tree.bundles.iter().any(Bundle::is_any_compressed) {
            threads::start();
            groups.par_iter().map(inspect_group).collect()
        } else {
            groups.iter().map(inspect_group).collect()
        };
    Ok(in_groups?.into_iter().flatten().collect())
}

/// Inspects entries that are decoded together. If that fails, it is a flaw of them all.
fn inspect_together(tree: &Contents, addresses: &[Address]) -> Result<Vec<Inspected>> {
    let bundle = &tree.bundles[addresses[0].bundle];
    let entries: Vec<&Entry> = addresses
        .iter()
        .map(|at| &bundle.entries[at.entry])
        .collect();
    let contents = match bundle.read_briefly(&entries) {
        Err(error) if !matches!(error.kind(), ErrorKind::Malformed | ErrorKind::Cut) => {
            return Err(error);
        }
        contents => contents,
    };
    let is_linked = tree.kind == FileKind::Linked;
    let inspect_one = |index: usize| match &contents {
        Ok(contents) => bundle.inspect(entries[index], &contents[index], is_linked),
        Err(error) => Err(Flaw::Damaged(error.clone())),
    };
    let inspections = (0..entries.len()).map(inspect_one);
    Ok(addresses.iter().copied().zip(inspections).collect())
}
