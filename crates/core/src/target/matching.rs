//! The one rule for whether stored code serves a request, and a runtime's ranking on top of it.

use super::{EntryId, TargetId};

/// Where the interfaces differ.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Kinds that serve each other. A kind always serves itself.
    pub kinds: &'static [&'static str],
    /// An `unknown` environment differs from an empty one, and an unknown processor needs identical text.
    pub literal: bool,
}

impl Rules {
    pub const HIP: Self = Self {
        kinds: &["hip", "hipv4"],
        literal: false,
    };
    pub const HIP_AND_OPENMP: Self = Self {
        kinds: &["hip", "hipv4", "openmp"],
        literal: false,
    };
    pub const COMGR_LOOKUP: Self = Self {
        kinds: &["hip", "hipv4", "hcc"],
        literal: true,
    };
}

/// How well code suits a device. Greater is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    SpirV,
    Generic { features: usize },
    Specific { features: usize },
}

impl TargetId {
    pub fn serves(&self, request: &Self) -> bool {
        self == request
            || self.processor() == request.processor()
                && self.fault().is_none()
                && request.fault().is_none()
                && self.features_allow(request)
    }

    fn features_allow(&self, request: &Self) -> bool {
        self.features()
            .all(|(name, on)| request.setting(name) == Some(on))
    }
}

impl EntryId {
    pub fn serves(&self, request: &Self, rules: Rules) -> bool {
        let pairs = |id: &Self| rules.kinds.contains(&id.kind.as_str());
        let spelt_alike = || {
            self.triple.environment.as_deref().unwrap_or("")
                == request.triple.environment.as_deref().unwrap_or("")
                && (self.target.known_processor().is_some() || self.target == request.target)
        };
        self.target.serves(&request.target)
            && (self.kind == request.kind || pairs(self) && pairs(request))
            && self.triple.agrees_with(&request.triple)
            && (!rules.literal || spelt_alike())
    }

    /// Whether one of the two names a feature that the other leaves open, so that a device could match both.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let names_more = |a: &Self, b: &Self| {
            a.target
                .features()
                .any(|(name, _)| b.target.setting(name).is_none())
        };
        self.target.processor() == other.target.processor()
            && self.kind == other.kind
            && self.triple.agrees_with(&other.triple)
            && (names_more(self, other) || names_more(other, self))
    }

    /// Whether a runtime would load this entry on `device`, and how gladly.
    pub fn fit(&self, device: &TargetId) -> Option<Fit> {
        let features = self.target.features().count();
        let generic = device
            .known_processor()
            .and_then(|processor| processor.generic);
        if self.target.serves(device) && !self.is_host() {
            Some(Fit::Specific { features })
        } else if generic == Some(self.target.processor()) && self.target.features_allow(device) {
            Some(Fit::Generic { features })
        } else if self.target.as_str() == "amdgcnspirv" && device.processor().starts_with("gfx") {
            Some(Fit::SpirV)
        } else {
            None
        }
    }

    /// Whether a person who asks for `wanted` means this entry: a bare processor covers all its variants.
    pub fn is_picked_by(&self, wanted: &TargetId) -> bool {
        self.target.serves(wanted)
            || wanted.is_bare() && self.target.processor() == wanted.processor()
            || self.target_name() == wanted.as_str()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(text: &str) -> EntryId {
        EntryId::parse(text.replace('@', "amdgcn-amd-amdhsa--").as_bytes()).unwrap()
    }

    #[test]
    fn stored_entries_serve_compatible_requests() {
        for (stored, request, serves) in [
            ("hip-@gfx90a", "hipv4-@gfx90a:xnack+", true),
            ("hip-@gfx90a:xnack+", "hip-@gfx90a", false),
            ("hip-@gfx90a:xnack+", "hip-@gfx90a:xnack-", false),
            (
                "hip-@gfx90a:xnack+:sramecc-",
                "hip-@gfx90a:sramecc-:xnack+",
                true,
            ),
            ("hip-@gfx1100", "hip-@gfx1100:xnack+", false),
            ("hip-@gfx1100:xnack+", "hip-@gfx1100:xnack+", true),
            ("hip-@gfx11-generic", "hip-@gfx1100", false),
            ("hip-@gfx941", "hip-@gfx940", false),
            ("hip-@gfx940", "hip-@gfx940", true),
            ("openmp-@gfx906", "hip-@gfx906", false),
            (
                "hip-amdgcn-amd-amdhsa-gfx906",
                "hip-amdgcn-amd-amdhsa-unknown-gfx906",
                true,
            ),
            ("hip-amdgpu9.06-amd-amdhsa--gfx906", "hip-@gfx906", true),
            (
                "host-x86_64-unknown-linux",
                "host-x86_64-unknown-linux-gnu",
                true,
            ),
            (
                "host-x86_64-pc-linux-gnu",
                "host-x86_64-unknown-linux-gnu",
                false,
            ),
        ] {
            assert_eq!(
                id(stored).serves(&id(request), Rules::HIP),
                serves,
                "{stored} for {request}"
            );
        }
    }

    #[test]
    fn conflicts_are_found_in_either_order() {
        let (a, b) = (id("hip-@gfx90a:sramecc+:xnack+"), id("hip-@gfx90a:xnack+"));
        assert!(a.conflicts_with(&b) && b.conflicts_with(&a));
        assert!(!b.conflicts_with(&id("hip-@gfx90a:xnack-")));
    }

    #[test]
    fn a_runtime_prefers_specific_to_generic_to_spirv() {
        let device = TargetId::new("gfx942:sramecc+:xnack-");
        let fits = [
            "hip-@gfx950",
            "hip-spirv64-amd-amdhsa--amdgcnspirv",
            "hip-@gfx9-4-generic",
            "hip-@gfx9-4-generic:xnack-",
            "hip-@gfx942",
            "hip-@gfx942:xnack-",
        ]
        .map(|text| id(text).fit(&device));
        assert!(fits[0].is_none() && fits.is_sorted_by(|a, b| a < b));
        assert_eq!(id("hip-@gfx1100").fit(&TargetId::new("gfx1103")), None);
    }
}
