//! The answer for one file on one machine, from what would be loaded there.

use std::collections::{BTreeMap, BTreeSet};

use offloadkit_core::choose::{Coverage, Outcome};
use offloadkit_core::family::nvidia::is_borrowed_by_tegra;
use offloadkit_core::family::{Fit, nvidia_driver};
use offloadkit_core::format::{Role, Unit, select};
use offloadkit_core::machine::Machine;
use offloadkit_core::release::Cause;
use offloadkit_core::target::TargetId;
use offloadkit_core::target::nvidia::Sm;

use super::evidence::{Evidence, Reading};
use super::{Answer, FileVerdict, Need, NvidiaCounts, Unserved};

/// The version of compressed bundles that does not state its length.
const UNLOADABLE_COMPRESSION: u16 = 1;
const UNLOADABLE_FAULT: &str =
    "it is compressed in version 1, which HIP does not read; `prune --compress` rewrites it";

impl FileVerdict {
    /// Completes a verdict that has its gaps, and the faults of the file as a whole.
    pub(super) fn judge(
        &mut self,
        evidence: &Evidence<'_>,
        coverage: &Coverage,
        machine: &Machine,
    ) {
        let gpu = &machine.target;
        self.count_units(evidence, coverage, gpu);
        let mut readings = Vec::new();
        for address in coverage.entries() {
            match evidence.of(address, gpu) {
                Ok(reading) => readings.push(reading),
                Err(reason) => self.faults.push(reason),
            }
        }
        let versions = readings
            .iter()
            .filter_map(|reading| reading.inspection.version);
        self.code_object_versions = versions.collect();
        self.kernels = readings
            .iter()
            .flat_map(|reading| &reading.kernels)
            .map(Vec::len)
            .sum();
        self.has_sound_code = !readings.is_empty() && self.faults.is_empty();
        self.add_packing_faults(evidence, coverage);
        self.add_need(&readings, coverage, machine);

        let has_no_kernel = readings
            .iter()
            .all(|reading| reading.kernels.as_ref().is_some_and(Vec::is_empty));
        let lacks_everything = has_no_kernel && !(self.gaps.is_empty() && self.unserved.is_empty());
        self.verdict = if lacks_everything || !self.faults.is_empty() {
            Answer::No
        } else if self.gaps.iter().all(|gap| gap.accepted) {
            Answer::Yes
        } else {
            Answer::Partly
        };
        self.runs = self.verdict == Answer::Yes;
    }

    fn count_units(&mut self, evidence: &Evidence<'_>, coverage: &Coverage, gpu: &TargetId) {
        let bundles = &evidence.tree.bundles;
        let mut lacking = Vec::new();
        let mut nvidia = NvidiaCounts::default();
        for (unit, outcome) in evidence.units.iter().zip(&coverage.outcomes) {
            match outcome {
                Outcome::Foreign => continue,
                Outcome::Unneeded => {}
                Outcome::Lacking => lacking.push(unit),
                Outcome::Chosen(choice) => match choice.fit {
                    Fit::Cubin(_) | Fit::UnpromisedCubin(_) => nvidia.cubin += 1,
                    Fit::Ptx(_) => nvidia.ptx += 1,
                    _ => {}
                },
            }
            self.bundles += unit.bundles.len();
        }
        if coverage.choices().next().is_some() {
            // The host chooses among the code in its data.
            lacking.retain(|unit| bundles[unit.bundles.start].role != Role::Embedded);
        }
        if nvidia.cubin + nvidia.ptx > 0 {
            // Such a fatbin matters only if it has kernels, which are then among the gaps.
            let is_fatbin =
                |unit: &mut &Unit| bundles[unit.bundles.start].container.is_loaded_whole;
            nvidia.none = lacking.extract_if(.., is_fatbin).count();
            self.nvidia = Some(nvidia);
        }

        let mut by_targets = BTreeMap::<BTreeSet<String>, Vec<usize>>::new();
        for unit in lacking {
            let has = select::targets(&bundles[unit.bundles.clone()]);
            by_targets
                .entry(has)
                .or_default()
                .extend(unit.bundles.clone());
        }
        let groups = by_targets.into_iter();
        self.unserved = groups
            .map(|(has, bundles)| Unserved { bundles, has })
            .collect();
        if let Some(reference) = &self.kpack
            && (!reference.has_code() || !self.unserved.is_empty())
        {
            self.faults.extend(reference.explain_miss(gpu));
        }
    }

    /// Adds what keeps HIP from getting at sound code.
    fn add_packing_faults(&mut self, evidence: &Evidence<'_>, coverage: &Coverage) {
        let mut faults = BTreeSet::new();
        for address in coverage.entries() {
            let (bundle, entry) = address.of(&evidence.tree.bundles);
            if bundle
                .compression
                .is_some_and(|header| header.version == UNLOADABLE_COMPRESSION)
            {
                faults.insert(UNLOADABLE_FAULT.into());
            }
            let target = entry.target_name();
            if self
                .kpack
                .as_ref()
                .is_some_and(|kpack| kpack.misnumbered.contains(&target))
            {
                faults.insert(format!(
                    "the kpack keys for {target} are misnumbered, so a wrapper may get another's code"
                ));
            }
        }
        self.faults.extend(faults);
    }

    fn add_need(&mut self, readings: &[&Reading], coverage: &Coverage, machine: &Machine) {
        let has_functions = readings.iter().any(|reading| !reading.is_stub);
        let needed = readings
            .iter()
            .filter(|reading| !reading.is_stub || !has_functions);
        let of_code = needed.filter_map(|reading| reading.requirement).max();
        let gpu = Sm::parse(machine.target.processor());
        let is_borrowed = coverage.choices().any(|choice| match (choice.fit, gpu) {
            (Fit::Cubin(target) | Fit::UnpromisedCubin(target), Some(gpu)) => {
                is_borrowed_by_tegra(target, gpu)
            }
            _ => false,
        });
        let Some(requirement) = of_code.max(is_borrowed.then_some(nvidia_driver::FOR_TEGRA)) else {
            return;
        };

        let need = Need::new(requirement, machine.target.vendor());
        let shortfall = match machine.driver {
            Some(driver) if driver < requirement.release => {
                Some(format!("this one supports only CUDA {driver}"))
            }
            // Most of these boards cannot get such a driver.
            None if requirement.cause == Cause::Tegra => Some("no driver was named".into()),
            _ => None,
        };
        self.is_too_new = shortfall.is_some();
        self.faults
            .extend(shortfall.map(|shortfall| format!("it needs {need}, and {shortfall}")));
        self.needs = Some(need);
    }
}
