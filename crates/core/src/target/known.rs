//! Which names are those of real processors, as against slips of the keyboard.

use super::nvidia::{Sm, Suffix};
use super::target_id::AMD_SPIRV;
use super::{PROCESSORS, Processor, TargetId};

/// ROCm 6 had these. Later releases dropped them, so [`PROCESSORS`] lacks them too.
const DROPPED_AMD_PROCESSORS: [&str; 2] = ["gfx940", "gfx941"];

/// The SM numbers that LLVM 22 compiles for.
const SM_NUMBERS: [u32; 27] = [
    20, 21, 30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101,
    103, 110, 120, 121,
];
const FIRST_SM_WITH_SUFFIX_A: u32 = 90;
const FIRST_SM_WITH_SUFFIX_F: u32 = 100;

/// The name of every processor that we know of, AMD's first.
pub fn known_names() -> Vec<String> {
    let amd = PROCESSORS.iter().map(Processor::name);
    let amd = amd.chain(DROPPED_AMD_PROCESSORS).chain([AMD_SPIRV]);
    let mut names: Vec<String> = amd.map(String::from).collect();
    for number in SM_NUMBERS {
        names.push(format!("sm_{number}"));
        for (suffix, first) in [
            (Suffix::Architecture, FIRST_SM_WITH_SUFFIX_A),
            (Suffix::Family, FIRST_SM_WITH_SUFFIX_F),
        ] {
            if number >= first {
                names.push(Sm { number, suffix }.to_string());
            }
        }
    }
    names
}

impl TargetId {
    /// The AMD processor with this ISA version: 9.0.10 is `gfx90a`.
    pub fn of_amd_version(major: u32, minor: u32, stepping: u32) -> Self {
        Self::new(format!("gfx{major}{minor:x}{stepping:x}"))
    }

    /// Whether its processor is one that AMD makes or made, or a generic target.
    pub(super) fn is_known_to_amd(&self) -> bool {
        self.known_processor().is_some() || DROPPED_AMD_PROCESSORS.contains(&self.processor())
    }

    /// Whether its processor is named as AMD names them, so that it may be newer than our table.
    pub(super) fn is_named_like_amds(&self) -> bool {
        let Some(version) = self.processor().strip_prefix("gfx") else {
            return false;
        };
        // A major version in decimal, and then a minor version and a stepping in hexadecimal.
        let [major @ .., minor, stepping] = version.as_bytes() else {
            return false;
        };
        matches!(major, [b'1'..=b'9'] | [b'1'..=b'9', b'0'..=b'9'])
            && minor.is_ascii_hexdigit()
            && stepping.is_ascii_hexdigit()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_processors_of_both_vendors_are_known() {
        let known = known_names();
        for name in ["gfx90a", "gfx940", "gfx11-generic", "sm_86", "sm_100f"] {
            assert!(known.contains(&name.into()), "{name}");
        }
        for name in ["gfx1109", "sm_68", "sm_80a", "sm_90f", "sm_900"] {
            assert!(!known.contains(&name.into()), "{name}");
        }
    }

    #[test]
    fn a_future_processor_is_told_from_a_slip_by_its_form() {
        let is_well_formed = |name| TargetId::new(name).is_named_like_amds();
        assert!(is_well_formed("gfx1400:xnack-"));
        for name in ["gfx1l00", "gfx11000", "gfx11", "gfx", "sm_100"] {
            assert!(!is_well_formed(name), "{name}");
        }
    }
}
