//! Whether an ID is the one that a tool or a person asked for.
//!
//! Which entry a GPU would load is another question, which [`crate::choose`] answers.

use super::{EntryId, TargetId};

/// The ways in which the interfaces differ about [`EntryId::serves`].
#[derive(Clone, Copy)]
pub struct Rules {
    /// Kinds that serve each other. A kind always serves itself.
    pub kinds: &'static [&'static str],
}

impl Rules {
    /// The bundler's default.
    pub const HIP: Self = Self {
        kinds: &["hip", "hipv4"],
    };
    /// The bundler with `-hip-openmp-compatible`, and COMGR's unbundling.
    pub const HIP_AND_OPENMP: Self = Self {
        kinds: &["hip", "hipv4", "openmp"],
    };
    /// COMGR's look-up of code objects.
    pub const COMGR_LOOKUP: Self = Self {
        kinds: &["hip", "hipv4", "hcc"],
    };

    fn kinds_agree(self, stored: &str, requested: &str) -> bool {
        stored == requested || (self.kinds.contains(&stored) && self.kinds.contains(&requested))
    }
}

impl TargetId {
    /// Whether code for this target is what `request` asks for.
    ///
    /// `gfx90a` serves `gfx90a:xnack+`, since it works with either setting, but not the reverse.
    pub fn serves(&self, request: &Self) -> bool {
        if self == request {
            return true;
        }
        self.processor() == request.processor()
            && self.fault().is_none()
            && request.fault().is_none()
            && self.features_allow(request)
    }

    /// Whether `request` has every feature that this target sets, with the same sign.
    pub fn features_allow(&self, request: &Self) -> bool {
        self.features()
            .all(|(name, is_on)| request.setting(name) == Some(is_on))
    }

    fn sets_a_feature_left_open_by(&self, other: &Self) -> bool {
        self.features()
            .any(|(name, _)| other.setting(name).is_none())
    }
}

impl EntryId {
    /// Whether this stored entry is what `request` asks for. No other processor's code ever is.
    pub fn serves(&self, request: &Self, rules: Rules) -> bool {
        self.target.serves(&request.target)
            && rules.kinds_agree(&self.kind, &request.kind)
            && self.triple.agrees_with(&request.triple)
    }

    /// Whether the two may not share a bundle: one sets a feature that the other leaves open.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let is_same_processor = self.target.processor() == other.target.processor()
            && self.kind == other.kind
            && self.triple.agrees_with(&other.triple);
        if !is_same_processor {
            return false;
        }
        self.target.sets_a_feature_left_open_by(&other.target)
            || other.target.sets_a_feature_left_open_by(&self.target)
    }

    /// Whether a person who asks for `wanted` means this entry.
    ///
    /// A bare processor picks all its variants, so `gfx90a` picks `gfx90a:xnack-`.
    pub fn is_picked_by(&self, wanted: &TargetId) -> bool {
        let is_a_variant = wanted.is_bare() && self.target.processor() == wanted.processor();
        is_a_variant || self.target.serves(wanted) || self.target_name() == wanted.as_str()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(text: &str) -> EntryId {
        EntryId::parse(text.as_bytes()).unwrap()
    }

    fn amd(kind: &str, target: &str) -> EntryId {
        id(&format!("{kind}-amdgcn-amd-amdhsa--{target}"))
    }

    fn hip(target: &str) -> EntryId {
        amd("hip", target)
    }

    fn nvidia(target: &str) -> EntryId {
        id(&format!("openmp-nvptx64-nvidia-cuda--{target}"))
    }

    fn serves(stored: &str, request: &str) -> bool {
        hip(stored).serves(&hip(request), Rules::HIP)
    }

    #[test]
    fn code_that_leaves_a_feature_open_serves_either_setting() {
        assert!(serves("gfx90a", "gfx90a:xnack+"));
        assert!(serves("gfx90a", "gfx90a:xnack-"));
    }

    #[test]
    fn code_that_sets_a_feature_serves_only_that_setting() {
        assert!(!serves("gfx90a:xnack+", "gfx90a"));
        assert!(!serves("gfx90a:xnack+", "gfx90a:xnack-"));
    }

    #[test]
    fn the_order_of_features_does_not_count() {
        assert!(serves("gfx90a:xnack+:sramecc-", "gfx90a:sramecc-:xnack+"));
    }

    #[test]
    fn a_feature_that_the_processor_lacks_needs_identical_text() {
        assert!(!serves("gfx1100", "gfx1100:xnack+"));
        assert!(serves("gfx1100:xnack+", "gfx1100:xnack+"));
    }

    #[test]
    fn a_request_is_served_by_its_own_processor_alone() {
        assert!(serves("gfx940", "gfx940"));
        assert!(!serves("gfx941", "gfx940"));
        assert!(!serves("gfx11-generic", "gfx1100"));
        assert!(!nvidia("sm_80").serves(&nvidia("sm_86"), Rules::HIP));
    }

    #[test]
    fn the_rules_say_which_kinds_serve_each_other() {
        let request = hip("gfx906");
        assert!(hip("gfx90a").serves(&amd("hipv4", "gfx90a:xnack+"), Rules::HIP));
        assert!(!amd("openmp", "gfx906").serves(&request, Rules::HIP));
        assert!(amd("openmp", "gfx906").serves(&request, Rules::HIP_AND_OPENMP));
    }

    #[test]
    fn spellings_of_one_triple_serve_each_other() {
        for (stored, request) in [
            (
                "hip-amdgcn-amd-amdhsa-gfx906",
                "hip-amdgcn-amd-amdhsa-unknown-gfx906",
            ),
            (
                "hip-amdgpu9.06-amd-amdhsa--gfx906",
                "hip-amdgcn-amd-amdhsa--gfx906",
            ),
            ("host-x86_64-unknown-linux", "host-x86_64-unknown-linux-gnu"),
        ] {
            assert!(id(stored).serves(&id(request), Rules::HIP), "{stored}");
        }
    }

    #[test]
    fn another_triple_does_not_serve() {
        let request = id("host-x86_64-unknown-linux-gnu");
        assert!(!id("host-x86_64-pc-linux-gnu").serves(&request, Rules::HIP));
    }

    #[test]
    fn a_look_up_takes_an_unknown_environment_for_an_empty_one() {
        let stored = id("hip-amdgcn-amd-amdhsa-unknown-gfx906");
        assert!(stored.serves(&hip("gfx906"), Rules::COMGR_LOOKUP));
    }

    #[test]
    fn conflicts_are_found_in_either_order() {
        let both_set = hip("gfx90a:sramecc+:xnack+");
        let one_set = hip("gfx90a:xnack+");
        assert!(both_set.conflicts_with(&one_set));
        assert!(one_set.conflicts_with(&both_set));
        assert!(!one_set.conflicts_with(&hip("gfx90a:xnack-")));
    }

    #[test]
    fn a_bare_processor_picks_its_variants() {
        let entry = hip("gfx90a:xnack-");
        assert!(entry.is_picked_by(&TargetId::new("gfx90a")));
        assert!(!entry.is_picked_by(&TargetId::new("gfx90a:xnack+")));
    }
}
