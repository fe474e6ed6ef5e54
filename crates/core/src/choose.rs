//! The one answer to "which entry would this GPU load?".
//!
//! `check`, `prune`, the C API and the loaders only present or apply what is decided here. An entry's
//! bytes are read only where its label cannot decide.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use crate::family::Fit;
use crate::format::select::{self, Address};
use crate::format::{Bundle, Contents, Entry, Role, Unit};
use crate::machine::{Machine, Stage};
use crate::target::{DeviceKind, Form, TargetId};

/// What a runtime loads from one unit. It does not try another entry if that fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The first of the entries that fit best, and the later ones with its ID where a unit has many:
    /// a linker puts the offload binaries of all the source files in one row.
    pub entries: Vec<Address>,
    /// How well they suit.
    pub fit: Fit,
}

/// What a runtime makes of one unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It loads these entries.
    Chosen(Choice),
    /// It finds no entry for the GPU.
    Lacking,
    /// All the code is for other vendors' GPUs.
    Foreign,
    /// The unit counts neither way: it is the input of a link that serves, or has no function.
    Unneeded,
}

/// What a file has for one machine, and what it lacks.
pub struct Coverage {
    /// One for each unit.
    pub outcomes: Vec<Outcome>,
}

/// How well `entry` suits the machine, if it could be loaded there at all.
pub fn fit(bundle: &Bundle, entry: &Entry, machine: &Machine) -> Option<Fit> {
    if machine.kind == DeviceKind::Host {
        return host_fit(entry);
    }
    let needs_compiler = matches!(entry.form, Form::SpirV | Form::Bitcode);
    if !bundle.offers_code(entry)
        || !entry.is_found_on(&machine.target)
        || (needs_compiler && machine.stage < Stage::Runtime)
    {
        return None;
    }
    match machine.kind {
        DeviceKind::Gpu(_) if entry.device != machine.kind => None,
        DeviceKind::Gpu(vendor) => vendor.family().fit(bundle, entry, machine),
        _ => Fit::by_name(entry.target()?, &machine.target),
    }
}

fn host_fit(entry: &Entry) -> Option<Fit> {
    let triple = &entry.parsed.as_ref()?.triple;
    // A triple says `powerpc64le` where Rust says `powerpc64`.
    let architecture = triple.family().trim_end_matches("le");
    let is_for_us = architecture == std::env::consts::ARCH && triple.os == "linux";
    // Code that was built to be offloaded to the host beats the program's own host half.
    let fit = if entry.is_host() {
        Fit::Generic { features: 0 }
    } else {
        Fit::Specific { features: 0 }
    };
    (is_for_us && !entry.payload.is_empty()).then_some(fit)
}

/// What the machine would load from `unit`, which is a part of `bundles`.
pub fn choose(bundles: &[Bundle], unit: &Unit, machine: &Machine) -> Option<Choice> {
    let mut candidates = Vec::new();
    for index in unit.bundles.clone() {
        let bundle = &bundles[index];
        let offers = select::entries_of(index, bundle).filter_map(|(address, entry)| {
            let can_be_linked = machine.stage >= stage_that_links(bundle, unit, entry)?;
            Some((
                fit(bundle, entry, machine).filter(|_| can_be_linked)?,
                address,
            ))
        });
        if bundle.container.repeats_targets {
            candidates.extend(offers);
        } else {
            candidates.extend(first_best(offers));
        }
    }
    let (fit, best) = first_best(candidates.iter().copied())?;
    let id_at = |address: Address| &address.of(bundles).1.id;
    let addresses = candidates.iter().map(|&(_, address)| address);
    let later = addresses.filter(|&address| address >= best);
    let entries = later.filter(|&address| id_at(address) == id_at(best));
    Some(Choice {
        entries: entries.collect(),
        fit,
    })
}

fn first_best(offers: impl Iterator<Item = (Fit, Address)>) -> Option<(Fit, Address)> {
    offers.min_by_key(|&(fit, _)| Reverse(fit))
}

/// The last stage that can make a loadable image of the entry, if any can.
fn stage_that_links(bundle: &Bundle, unit: &Unit, entry: &Entry) -> Option<Stage> {
    if unit.is_superseded {
        (entry.form == Form::Ptx).then_some(Stage::Runtime)
    } else if bundle.role == Role::LinkInput {
        Some(Stage::Linker)
    } else {
        Some(Stage::Driver)
    }
}

impl Coverage {
    /// Chooses from each of `units`, which are parts of `bundles`.
    pub fn of(bundles: &[Bundle], units: &[Unit], machine: &Machine) -> Self {
        let outcome_of = |unit: &Unit| match choose(bundles, unit, machine) {
            Some(choice) => Outcome::Chosen(choice),
            None if is_foreign(&bundles[unit.bundles.clone()], machine) => Outcome::Foreign,
            None => Outcome::Lacking,
        };
        let outcomes = units.iter().map(outcome_of).collect();
        let mut coverage = Self { outcomes };
        let lacking_hosts = coverage.hosts_with_a_lacking_fatbin(bundles, units);
        coverage.leave_out_link_inputs(units, &lacking_hosts);
        if !lacking_hosts.is_empty() {
            coverage.leave_out_lone_stubs(bundles);
        }
        coverage
    }

    fn hosts_with_a_lacking_fatbin(&self, bundles: &[Bundle], units: &[Unit]) -> HashSet<usize> {
        let mut hosts = HashSet::new();
        for (unit, outcome) in units.iter().zip(&self.outcomes) {
            let is_fatbin = bundles[unit.bundles.start].container.is_loaded_whole;
            if is_fatbin && !unit.is_superseded && *outcome == Outcome::Lacking {
                hosts.insert(unit.host);
            }
        }
        hosts
    }

    /// The PTX that went into a device link is used only if the link's result lacks the GPU.
    fn leave_out_link_inputs(&mut self, units: &[Unit], lacking_hosts: &HashSet<usize>) {
        for (unit, outcome) in units.iter().zip(&mut self.outcomes) {
            let is_used =
                matches!(outcome, Outcome::Chosen(_)) && lacking_hosts.contains(&unit.host);
            if unit.is_superseded && !is_used && *outcome != Outcome::Foreign {
                *outcome = Outcome::Unneeded;
            }
        }
    }

    /// nvcc's link step adds a stub for its default GPU, whichever GPUs the kernels are for. So stubs
    /// are enough only where nothing is lacking, as in a file of variables alone.
    fn leave_out_lone_stubs(&mut self, bundles: &[Bundle]) {
        if self.entries().all(|address| is_stub(bundles, address)) {
            for outcome in &mut self.outcomes {
                if matches!(outcome, Outcome::Chosen(_)) {
                    *outcome = Outcome::Unneeded;
                }
            }
        }
    }

    /// What is loaded from each unit that serves.
    pub fn choices(&self) -> impl Iterator<Item = &Choice> {
        self.outcomes.iter().filter_map(|outcome| match outcome {
            Outcome::Chosen(choice) => Some(choice),
            _ => None,
        })
    }

    /// Every entry that is loaded, in file order.
    pub fn entries(&self) -> impl Iterator<Item = Address> {
        self.choices()
            .flat_map(|choice| choice.entries.iter().copied())
    }

    /// For a caller that takes one entry: the first of those that fit best and have functions.
    pub fn best(&self, bundles: &[Bundle]) -> Option<Address> {
        let mut choices: Vec<&Choice> = self.choices().collect();
        choices.sort_by_key(|choice| Reverse(choice.fit));
        let mut addresses = choices.iter().map(|choice| choice.entries[0]);
        if choices.len() == 1 {
            return addresses.next();
        }
        let first = addresses.clone().next();
        addresses
            .find(|&address| !is_stub(bundles, address))
            .or(first)
    }
}

fn is_stub(bundles: &[Bundle], address: Address) -> bool {
    let (bundle, entry) = address.of(bundles);
    let family = entry.inspector();
    family.is_some_and(|family| family.is_stub(bundle, entry))
}

/// Whether a unit has code, or a container's own vendor, and all of that is for other GPUs.
fn is_foreign(bundles: &[Bundle], machine: &Machine) -> bool {
    let mut kinds = Vec::new();
    for bundle in bundles {
        kinds.extend(bundle.container.vendor.map(DeviceKind::Gpu));
        let offered = bundle
            .entries
            .iter()
            .filter(|entry| bundle.offers_code(entry));
        kinds.extend(offered.map(|entry| entry.device));
    }
    !kinds.is_empty() && kinds.iter().all(|kind| kind.is_foreign_to(&machine.target))
}

/// Says why nothing was chosen from `bundles`, which a message calls `holder`.
pub fn explain_miss(bundles: &[Bundle], machine: &Machine, holder: &str) -> String {
    let gpu = &machine.target;
    let with_every_stage = machine.clone().starting_at(Stage::Linker);
    let near_miss = select::entries(bundles).find_map(|(address, entry)| {
        let bundle = &bundles[address.bundle];
        fit(bundle, entry, &with_every_stage)?;
        match entry.form {
            _ if entry.payload.is_empty() => Some("is empty"),
            _ if bundle.role == Role::LinkInput => {
                Some("was compiled with -rdc=true, and is not linked")
            }
            Form::Bitcode => Some("is LLVM bitcode, which must be compiled first"),
            Form::SpirV => None,
            _ => Some("has no function"),
        }
    });
    let present = select::describe(&select::targets(bundles));
    let mut reason = format!("there is no code for {gpu}; {holder} has {present}");
    if let Some(shortcoming) = near_miss {
        reason += &format!(", but what suits the GPU {shortcoming}");
    }
    reason
}

/// The entries that a person who asks for any of `targets` means.
///
/// Those are the entries that are named for one, and whatever else a runtime would load on such a
/// GPU, as it does generic code.
pub fn picked(tree: &Contents, targets: &[TargetId]) -> BTreeSet<Address> {
    let mut picked = BTreeSet::new();
    for (address, entry) in select::entries(&tree.bundles) {
        if targets.iter().any(|target| entry.is_picked_by(target)) {
            picked.insert(address);
        }
    }
    let units = tree.units();
    for machine in Machine::all_meant_by(targets) {
        let machine = machine.starting_at(Stage::Linker);
        picked.extend(Coverage::of(&tree.bundles, &units, &machine).entries());
    }
    picked
}

impl Unit {
    /// Some bundles taken by themselves, whatever else their file has.
    pub fn alone(bundles: Range<usize>) -> Self {
        Self {
            bundles,
            host: 0,
            is_superseded: false,
        }
    }
}
