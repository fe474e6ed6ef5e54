//! Finding the kernels that the host can launch, and that have no code for some GPU.
//!
//! A whole unit may lack the GPU, or a guard in the source may have left one kernel out of one entry.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use offloadkit_core::Result;
use offloadkit_core::choose::{Coverage, Outcome};
use offloadkit_core::code_object::demangle;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Role, Unit};

use super::evidence::{Evidence, KernelId, kernel_ids, kernel_names, read_each};
use super::host_names::HostNames;
use super::{Gap, Scrutiny};
use crate::pairing::without_accidents;

/// With `-rdc=true`, nvcc puts this and a hash of the source's path before a static kernel's name.
const STATIC_PREFIX: &str = "__nv_static_";

/// For each kernel that one GPU lacks, the entries that have it.
type Missing = HashMap<KernelId, Vec<Address>>;

/// The gaps of one file, for each of its coverages.
pub fn find(evidence: &Evidence<'_>, scrutiny: Scrutiny) -> Result<Vec<Vec<Gap>>> {
    let mut search = Search {
        evidence,
        others: BTreeMap::new(),
    };
    if scrutiny == Scrutiny::AllCode {
        search.read_other_entries()?;
    }
    let missing: Vec<Missing> = evidence
        .coverages
        .iter()
        .map(|coverage| search.missing_from(coverage))
        .collect();
    let names = search.launchable_names(&missing)?;
    let host = HostNames::of(&evidence.tree.root).filter(|_| scrutiny != Scrutiny::Bundles);
    let hosts_names = host.map(|host| host.runs_of_mangled()).unwrap_or_default();

    let mut gaps_of_each = Vec::new();
    for (coverage, missing) in evidence.coverages.iter().zip(&missing) {
        let mut gaps = Gaps::default();
        for (kernel, holders) in missing {
            let has = holders
                .iter()
                .map(|address| address.of(&evidence.tree.bundles).1.label());
            if let Some(name) = names.get(kernel) {
                gaps.add(name, has);
            }
        }
        search.add_unknown_names(&hosts_names, coverage, scrutiny, &mut gaps);
        search.add_unnamed(coverage, &names, &mut gaps);
        gaps_of_each.push(gaps.into_list());
    }
    Ok(gaps_of_each)
}

struct Search<'a> {
    evidence: &'a Evidence<'a>,
    /// The kernels of entries that no GPU has chosen.
    others: BTreeMap<Address, Vec<KernelId>>,
}

impl Search<'_> {
    /// The host chooses among the code in its data, and a link's inputs show in its result.
    fn judged<'c>(&self, coverage: &'c Coverage) -> impl Iterator<Item = (&Unit, &'c Outcome)> {
        let all = self.evidence.units.iter().zip(&coverage.outcomes);
        let has_code = coverage.choices().next().is_some();
        all.filter(move |(unit, outcome)| {
            has_code
                && matches!(outcome, Outcome::Chosen(_) | Outcome::Lacking)
                && !unit.is_superseded
                && self.evidence.tree.bundles[unit.bundles.start].role != Role::Embedded
        })
    }

    fn code_in(&self, unit: &Unit) -> impl Iterator<Item = Address> + use<'_> {
        let bundles = &self.evidence.tree.bundles;
        let entries = unit
            .bundles
            .clone()
            .flat_map(|index| select::entries_of(index, &bundles[index]));
        entries
            .filter(|(_, entry)| entry.is_device_code() && !entry.is_opaque())
            .map(|(address, _)| address)
    }

    fn kernels_at(&self, address: Address) -> Option<&[KernelId]> {
        match self.evidence.reading(address) {
            Some(reading) => reading.kernels.as_deref(),
            None => self.others.get(&address).map(Vec::as_slice),
        }
    }

    fn read_other_entries(&mut self) -> Result<()> {
        let judged = self
            .evidence
            .coverages
            .iter()
            .flat_map(|coverage| self.judged(coverage));
        let code = judged.flat_map(|(unit, _)| self.code_in(unit));
        let unread = code
            .filter(|&address| self.evidence.reading(address).is_none())
            .collect();
        let read = read_each(self.evidence.tree, unread, |_, entry, code| {
            Ok(kernel_ids(entry, code))
        })?;
        let named = read
            .into_iter()
            .filter_map(|(address, kernels)| Some((address, kernels.ok()??)));
        self.others = named.collect();
        Ok(())
    }

    /// All the kernels of these entries, unless one has some that we cannot name.
    fn all_kernels(&self, addresses: impl Iterator<Item = Address>) -> Option<HashSet<KernelId>> {
        let mut kernels = HashSet::new();
        for address in addresses {
            kernels.extend(self.kernels_at(address)?);
        }
        Some(kernels)
    }

    /// The PTX that the driver links where a device link's result lacks the GPU, by host file.
    fn link_inputs(&self, coverage: &Coverage) -> HashMap<usize, Vec<Address>> {
        let mut inputs = HashMap::<usize, Vec<Address>>::new();
        for (unit, outcome) in self.evidence.units.iter().zip(&coverage.outcomes) {
            if let (true, Outcome::Chosen(choice)) = (unit.is_superseded, outcome) {
                inputs.entry(unit.host).or_default().extend(&choice.entries);
            }
        }
        inputs
    }

    fn missing_from(&self, coverage: &Coverage) -> Missing {
        let link_inputs = self.link_inputs(coverage);
        let mut missing = Missing::new();
        for (unit, outcome) in self.judged(coverage) {
            let loaded = match outcome {
                Outcome::Chosen(choice) => &choice.entries[..],
                _ => link_inputs.get(&unit.host).map_or(&[][..], Vec::as_slice),
            };
            let Some(present) = self.all_kernels(loaded.iter().copied()) else {
                continue;
            };
            for address in self.code_in(unit) {
                let kernels = self.kernels_at(address).unwrap_or_default();
                for kernel in kernels.iter().filter(|kernel| !present.contains(kernel)) {
                    missing.entry(*kernel).or_default().push(address);
                }
            }
        }
        missing
    }

    /// The stored names of those missing kernels that their host file can launch.
    fn launchable_names(&self, missing: &[Missing]) -> Result<HashMap<KernelId, Vec<u8>>> {
        let tree = self.evidence.tree;
        let wanted: HashSet<&KernelId> = missing.iter().flat_map(Missing::keys).collect();
        let holders = missing
            .iter()
            .flat_map(Missing::values)
            .map(|holders| holders[0]);
        let read = read_each(tree, holders.collect(), |_, entry, code| {
            let names = kernel_names(entry, code).into_iter().flatten();
            let names = names.filter(|name| wanted.contains(&KernelId::of(name)));
            Ok(names.map(<[u8]>::to_vec).collect::<Vec<_>>())
        })?;

        let host_of = |address: &Address| tree.root.holder_of(address.bundle);
        let mut launchable = HashMap::new();
        for in_host in
            Vec::from_iter(read).chunk_by(|(a, _), (b, _)| std::ptr::eq(host_of(a), host_of(b)))
        {
            let names = in_host.iter().flat_map(|(_, names)| names).flatten();
            let names = Vec::from_iter(BTreeSet::from_iter(names.map(Vec::as_slice)));
            let is_named = match HostNames::of(host_of(&in_host[0].0)) {
                Some(host) => host.has_each(&names)?,
                None => vec![true; names.len()],
            };
            let named = names
                .into_iter()
                .zip(is_named)
                .filter(|(_, is_named)| *is_named);
            launchable.extend(named.map(|(name, _)| (KernelId::of(name), name.to_vec())));
        }
        Ok(launchable)
    }

    /// Adds the functions that the host names, and that are not in the code for the GPU.
    ///
    /// No entry need have such a kernel, as after pruning. It is then known by lying among the others.
    fn add_unknown_names(
        &self,
        runs: &[Vec<&[u8]>],
        coverage: &Coverage,
        scrutiny: Scrutiny,
        gaps: &mut Gaps,
    ) {
        let is_judged = !runs.is_empty() && self.judged(coverage).next().is_some();
        let Some(present) = is_judged
            .then(|| self.all_kernels(coverage.entries()))
            .flatten()
        else {
            return;
        };
        let is_function = |name: &&[u8]| demangle(name).is_some_and(|name| name.ends_with(')'));
        for run in runs {
            let unknown = run
                .iter()
                .copied()
                .filter(|name| !present.contains(&KernelId::of(name)));
            let unknown: Vec<&[u8]> = unknown.collect();
            if unknown.len() < run.len() || scrutiny == Scrutiny::HostsNames {
                unknown
                    .into_iter()
                    .filter(is_function)
                    .for_each(|name| gaps.add(name, []));
            }
        }
    }

    /// Adds each unit that lacks the GPU, and that is needed although none of its kernels has been named.
    fn add_unnamed(
        &self,
        coverage: &Coverage,
        names: &HashMap<KernelId, Vec<u8>>,
        gaps: &mut Gaps,
    ) {
        let bundles = &self.evidence.tree.bundles;
        for (unit, _) in self
            .judged(coverage)
            .filter(|(_, outcome)| **outcome == Outcome::Lacking)
        {
            let own = &bundles[unit.bundles.clone()];
            let is_needed = if own[0].container.is_loaded_whole {
                // nvcc gives every source file a fatbin, even one with nothing in it.
                own[0].entries.iter().any(|entry| entry.is_opaque())
                    && self.code_in(unit).next().is_none()
            } else {
                let mut kernels = self
                    .code_in(unit)
                    .filter_map(|address| self.kernels_at(address))
                    .flatten();
                !kernels.any(|kernel| names.contains_key(kernel))
            };
            if is_needed {
                gaps.add_as(
                    Gap::UNNAMED,
                    format!("bundle {}", unit.bundles.start),
                    select::targets(own),
                );
            }
        }
    }
}

/// Gaps by their templates.
#[derive(Default)]
struct Gaps(BTreeMap<String, Gap>);

impl Gaps {
    fn add(&mut self, stored_name: &[u8], has: impl IntoIterator<Item = String>) {
        let name = readable(stored_name);
        self.add_as(&template_of(&name), name, has);
    }

    fn add_as(&mut self, template: &str, kernel: String, has: impl IntoIterator<Item = String>) {
        let gap = self.0.entry(template.into()).or_default();
        gap.template = template.into();
        gap.kernels.insert(kernel);
        gap.has.extend(has);
    }

    /// The largest comes first.
    fn into_list(self) -> Vec<Gap> {
        let mut gaps = Vec::from_iter(self.0.into_values());
        gaps.sort_by_key(|gap| std::cmp::Reverse(gap.kernels.len()));
        gaps
    }
}

fn readable(stored_name: &[u8]) -> String {
    let name = String::from_utf8_lossy(stored_name);
    let own_name = name.strip_prefix(STATIC_PREFIX).and_then(|rest| {
        let (length, rest) = rest.split_once('_')?;
        rest.get(length.parse::<usize>().ok()? + 1..)
    });
    let name = own_name.unwrap_or(&name);
    let demangled = demangle(name.as_bytes()).unwrap_or(name.into());
    demangled.strip_prefix("void ").unwrap_or(&demangled).into()
}

/// A kernel's name without its arguments, and without whatever changes from one build to the next.
fn template_of(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let qualified = name.split(['<', '(']).next().unwrap_or_default();
    without_accidents(qualified).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_named_alike_wherever_it_was_built() {
        let cases = [
            ("_ZN2ns4fillIfEEvPT_", "ns::fill"),
            ("plain", "plain"),
            ("_ZN34_GLOBAL__N__3b18bda4_4_s_cu__Z1fPf4anonEPf", "anon"),
            ("__nv_static_23__3b18bda4_4_s_cu__Z1fPf__Z4statPf", "stat"),
            ("_ZN3cub17CUB_300001_SM_8004ScanIiEEvv", "cub::Scan"),
        ];
        for (stored_name, template) in cases {
            assert_eq!(template_of(&readable(stored_name.as_bytes())), template);
        }
    }
}
