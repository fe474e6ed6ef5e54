//! Reading the entries that GPUs would load, since a "yes" is earned from their bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use offloadkit_core::choose::Coverage;
use offloadkit_core::code_object::is_nvidia_stub;
use offloadkit_core::family::{Flaw, Inspection};
use offloadkit_core::format::select::Address;
use offloadkit_core::format::{Bundle, Contents, Entry, FileKind, Unit};
use offloadkit_core::machine::{Machine, Stage};
use offloadkit_core::release::Requirement;
use offloadkit_core::target::TargetId;
use offloadkit_core::{ErrorKind, Result};
use rayon::prelude::*;

use crate::threads;

/// Fewer plain entries than this are read sooner than threads are started.
const LEAST_FOR_THREADS: usize = 64;

/// What each of some machines would load from one file, and what that turns out to be.
pub struct Evidence<'a> {
    pub tree: &'a Contents,
    pub units: Vec<Unit>,
    /// One for each machine.
    pub coverages: Vec<Coverage>,
    readings: BTreeMap<Address, Result<Reading, Flaw>>,
}

/// What is kept of an entry that could be loaded.
pub struct Reading {
    pub inspection: Inspection,
    pub requirement: Option<Requirement>,
    /// Whether it has no function, so that nothing depends on its being loaded.
    pub is_stub: bool,
    /// `None` for a form such as SPIR-V, whose kernels we cannot name.
    pub kernels: Option<Vec<KernelId>>,
}

/// Stands for a kernel's name. All the names of a large library would take hundreds of megabytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KernelId(u64);

impl KernelId {
    pub fn of(name: &[u8]) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one(name))
    }
}

/// The kernels that `code` has, if it is in a form that tells.
pub fn kernel_names<'a>(entry: &Entry, code: &'a [u8]) -> Option<Vec<&'a [u8]>> {
    entry.inspector()?.kernel_names(code).ok()
}

/// The same, as IDs.
pub fn kernel_ids(entry: &Entry, code: &[u8]) -> Option<Vec<KernelId>> {
    Some(
        kernel_names(entry, code)?
            .into_iter()
            .map(KernelId::of)
            .collect(),
    )
}

impl<'a> Evidence<'a> {
    /// Reads each chosen entry once, however many of `machines` choose it.
    pub fn gather(tree: &'a Contents, machines: &[Machine]) -> Result<Self> {
        let is_linked = tree.kind == FileKind::Linked;
        let stage = if is_linked {
            Stage::Runtime
        } else {
            Stage::Linker
        };
        let units = tree.units();
        let coverage_for = |machine: &Machine| {
            Coverage::of(&tree.bundles, &units, &machine.clone().starting_at(stage))
        };
        let coverages: Vec<Coverage> = machines.iter().map(coverage_for).collect();
        let chosen = coverages.iter().flat_map(Coverage::entries).collect();
        let readings = read_each(tree, chosen, |bundle, entry, code| {
            let family = entry.inspector();
            Ok(Reading {
                inspection: bundle.inspect(entry, code, is_linked)?,
                requirement: family.and_then(|family| family.requirement(bundle, entry, code)),
                is_stub: is_nvidia_stub(code),
                kernels: kernel_ids(entry, code),
            })
        })?;
        Ok(Self {
            tree,
            units,
            coverages,
            readings,
        })
    }

    /// What was learnt from an entry, if it was chosen and is sound.
    pub fn reading(&self, address: Address) -> Option<&Reading> {
        self.readings.get(&address)?.as_ref().ok()
    }

    /// What was learnt from a chosen entry, or why it would not load on `gpu`.
    pub fn of(&self, address: Address, gpu: &TargetId) -> Result<&Reading, String> {
        let (_, entry) = address.of(&self.tree.bundles);
        let describe =
            |flaw: &Flaw| format!("entry {address}, labelled {}, {flaw}", entry.target_name());
        let reading = self.readings[&address].as_ref().map_err(describe)?;
        let runs = entry.check_runs_on(&reading.inspection, gpu);
        runs.map_err(|flaw| describe(&flaw))?;
        Ok(reading)
    }

    /// Whether any chosen entry is of no known kind.
    pub fn has_unknown_payload(&self) -> bool {
        let mut readings = self.readings.values();
        readings.any(|reading| matches!(reading, Err(Flaw::NotCode)))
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

/// What `read` makes of the bytes of each entry. A stream that is damaged is a flaw of all in it.
pub fn read_each<T: Send>(
    tree: &Contents,
    addresses: BTreeSet<Address>,
    read: impl Fn(&Bundle, &Entry, &[u8]) -> Result<T, Flaw> + Sync,
) -> Result<BTreeMap<Address, Result<T, Flaw>>> {
    let read_together = |group: &&[Address]| {
        let bundle = &tree.bundles[group[0].bundle];
        let entries: Vec<&Entry> = group.iter().map(|at| &bundle.entries[at.entry]).collect();
        let contents = match bundle.read_briefly(&entries) {
            Err(error) if !matches!(error.kind(), ErrorKind::Malformed | ErrorKind::Cut) => {
                return Err(error);
            }
            contents => contents,
        };
        let read_one = |index: usize| match &contents {
            Ok(contents) => read(bundle, entries[index], &contents[index]),
            Err(error) => Err(Flaw::Damaged(error.clone())),
        };
        Ok((0..entries.len()).map(read_one).collect::<Vec<_>>())
    };

    let addresses = Vec::from_iter(addresses);
    let stream_at = |address: &Address| address.of(&tree.bundles).1.stream_address();
    let are_decoded_together =
        |a: &Address, b: &Address| a.bundle == b.bundle && stream_at(a) == stream_at(b);
    let groups: Vec<&[Address]> = addresses.chunk_by(are_decoded_together).collect();
    let is_much =
        addresses.len() >= LEAST_FOR_THREADS || tree.bundles.iter().any(Bundle::is_any_compressed);
    let in_groups: Result<Vec<_>> = if groups.len() > 1 && is_much {
        threads::start();
        groups.par_iter().map(read_together).collect()
    } else {
        groups.iter().map(read_together).collect()
    };
    Ok(addresses
        .iter()
        .copied()
        .zip(in_groups?.into_iter().flatten())
        .collect())
}
