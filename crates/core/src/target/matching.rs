//! The one rule for whether stored code suits a request or a GPU, for every vendor.
//!
//! | Question                                            | Asked by             | Answered by               |
//! | --------------------------------------------------- | -------------------- | ------------------------- |
//! | Is this the entry that was asked for?               | The bundler, COMGR   | [`EntryId::serves`]       |
//! | Would a runtime load it, and which does it prefer?  | Runtimes, `check`    | [`EntryId::fit`]          |
//! | Does a person who types this target mean the entry? | `extract`, `kernels` | [`EntryId::is_picked_by`] |

use super::nvidia::{Image, Sm};
use super::target_id::AMD_SPIRV;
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

/// How well code suits a GPU. Of two answers for the same GPU, the greater is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// SPIR-V, which HIP compiles when it loads it.
    SpirV,
    /// AMD code for the GPU's generic target, such as `gfx11-generic`.
    Generic {
        /// How many features the code sets.
        features: usize,
    },
    /// Code for the GPU's own processor.
    Specific {
        /// How many features the code sets.
        features: usize,
    },
    /// PTX, which NVIDIA's driver compiles when it loads it.
    Ptx(Sm),
    /// NVIDIA machine code.
    Cubin(Sm),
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
    fn features_allow(&self, request: &Self) -> bool {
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

    /// Whether a runtime may load this entry on `device`, and how well it suits, by its ID alone.
    ///
    /// An ID does not say whether NVIDIA code is a cubin or PTX, so this answers for whichever
    /// would suit better. [`Self::fit_with`] settles the question.
    pub fn fit(&self, device: &TargetId) -> Option<Fit> {
        if self.is_host() {
            return None;
        }
        match Sm::parse(device.processor()) {
            Some(device) => self.nvidia_fit(device),
            None => self.amd_fit(device),
        }
    }

    /// Like [`Self::fit`], for an entry whose content is known to be `images`.
    ///
    /// NVIDIA code that is neither a cubin nor PTX, such as bitcode, has no images. It is judged
    /// as the cubin that it would become. For other vendors `images` is not looked at.
    pub fn fit_with(&self, device: &TargetId, images: &[Image]) -> Option<Fit> {
        let by_id = self.fit(device)?;
        let Some(device) = Sm::parse(device.processor()) else {
            return Some(by_id);
        };
        if images.is_empty() && matches!(by_id, Fit::Cubin(_)) {
            return Some(by_id);
        }
        images.iter().filter_map(|image| image.fit(device)).max()
    }

    fn nvidia_fit(&self, device: Sm) -> Option<Fit> {
        if !self.is_nvidia() {
            return None;
        }
        let Some(target) = Sm::parse(self.target.processor()) else {
            return Some(Fit::Ptx(Sm::UNSTATED));
        };
        let as_cubin = Image::cubin(target).fit(device);
        let as_ptx = Image::ptx(target).fit(device);
        // A fatbin's entry has its form where a bundle's has its offload kind.
        match self.kind.as_str() {
            "cubin" => as_cubin,
            "ptx" => as_ptx,
            _ if self.is_nvidia_intermediate() => None,
            _ => as_cubin.or(as_ptx),
        }
    }

    /// HIP's rule. A processor of any other vendor matches only itself.
    fn amd_fit(&self, device: &TargetId) -> Option<Fit> {
        let features = self.target.features().count();
        if self.target.serves(device) {
            return Some(Fit::Specific { features });
        }
        let generic = device.known_processor().and_then(|known| known.generic);
        if generic == Some(self.target.processor()) && self.target.features_allow(device) {
            return Some(Fit::Generic { features });
        }
        if self.target.as_str() == AMD_SPIRV && device.is_known_to_amd() {
            return Some(Fit::SpirV);
        }
        None
    }

    /// Whether this is SPIR-V, which HIP may compile for `device` even if we have not heard of it.
    ///
    /// That is too little for a promise that the code runs. It is enough to keep the entry, or to
    /// hand it to a caller who has the GPU at hand.
    pub fn may_compile_for(&self, device: &TargetId) -> bool {
        self.target.as_str() == AMD_SPIRV && device.is_named_like_amds()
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

    fn sm(name: &str) -> Sm {
        Sm::parse(name).unwrap()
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
    fn a_runtime_prefers_specific_to_generic_to_spirv() {
        let device = TargetId::new("gfx942:sramecc+:xnack-");
        let from_worst_to_best = [
            id("hip-spirv64-amd-amdhsa--amdgcnspirv"),
            hip("gfx9-4-generic"),
            hip("gfx9-4-generic:xnack-"),
            hip("gfx942"),
            hip("gfx942:xnack-"),
        ];
        let fits = from_worst_to_best.map(|entry| entry.fit(&device).unwrap());
        assert!(fits.is_sorted_by(|worse, better| worse < better));
    }

    #[test]
    fn spirv_fits_known_processors_only() {
        let spirv = id("hip-spirv64-amd-amdhsa--amdgcnspirv");
        let fit = |device| spirv.fit(&TargetId::new(device));
        assert_eq!(fit("gfx940"), Some(Fit::SpirV));
        assert_eq!(fit("gfx1l00"), None);
        assert_eq!(fit("gfx1400"), None);
    }

    #[test]
    fn a_near_relative_of_an_amd_gpu_does_not_fit() {
        assert_eq!(hip("gfx950").fit(&TargetId::new("gfx942")), None);
        assert_eq!(hip("gfx1100").fit(&TargetId::new("gfx1103")), None);
    }

    #[test]
    fn one_vendors_code_does_not_fit_the_others_gpu() {
        assert_eq!(hip("gfx90a").fit(&TargetId::new("sm_90")), None);
        assert_eq!(nvidia("sm_90").fit(&TargetId::new("gfx90a")), None);
    }

    #[test]
    fn an_nvidia_id_fits_if_a_cubin_or_ptx_would() {
        let device = TargetId::new("sm_121");
        let fit = |target| nvidia(target).fit(&device);
        assert_eq!(fit("sm_120f"), Some(Fit::Cubin(sm("sm_120f"))));
        assert_eq!(fit("sm_90"), Some(Fit::Ptx(sm("sm_90"))));
        assert_eq!(fit("sm_90a"), None);
        assert_eq!(fit("sm_100f"), None);
    }

    #[test]
    fn the_content_decides_whether_older_nvidia_code_fits() {
        let target = sm("sm_80");
        let fit = |images| nvidia("sm_80").fit_with(&TargetId::new("sm_90"), images);
        let both = [Image::cubin(target), Image::ptx(target)];
        assert_eq!(fit(&both), Some(Fit::Ptx(target)));
        assert_eq!(fit(&both[..1]), None);
        assert_eq!(fit(&[]), None);
    }

    #[test]
    fn the_content_decides_where_the_id_names_no_processor() {
        let images = [Image::cubin(sm("sm_80"))];
        let fit = |device| nvidia("").fit_with(&TargetId::new(device), &images);
        assert_eq!(fit("sm_86"), Some(Fit::Cubin(sm("sm_80"))));
        assert_eq!(fit("sm_90"), None);
    }

    #[test]
    fn a_bare_processor_picks_its_variants() {
        let entry = hip("gfx90a:xnack-");
        assert!(entry.is_picked_by(&TargetId::new("gfx90a")));
        assert!(!entry.is_picked_by(&TargetId::new("gfx90a:xnack+")));
    }
}
