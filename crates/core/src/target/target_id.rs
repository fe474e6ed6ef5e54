//! Target IDs: a processor and its feature settings, such as `gfx90a:sramecc+:xnack-`.

use std::fmt;

use super::{AMD_SPIRV, Processor, Triple, Vendor};

/// What a processor that we do not know may have: every feature that any AMD processor has.
const ALL_FEATURES: &[&str] = &["sramecc", "xnack"];

/// A GPU, or what code was built for.
///
/// It is kept as spelt. It may be empty, and its processor may be one that we do not know.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetId(String);

impl TargetId {
    /// Takes `text` as it is. [`Self::fault`] says whether a GPU could have it.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The AMD processor with this ISA version: 9.0.10 is `gfx90a`.
    pub fn of_amd_version(major: u32, minor: u32, stepping: u32) -> Self {
        Self::new(format!("gfx{major}{minor:x}{stepping:x}"))
    }

    /// The major version, the minor version and the stepping of an AMD processor.
    pub fn amd_version(&self) -> Option<[u32; 3]> {
        let digits = self.processor().strip_prefix("gfx")?;
        let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        let rest = u32::from_str_radix(rest, 16).ok()?;
        Some([major.parse().ok()?, rest >> 4, rest & 0xf])
    }

    /// The target of a COMGR ISA name. Its processor may be newer than our table.
    ///
    /// The triple may have any of LLVM's spellings, such as `amdgpu9.0a-amd-amdhsa-unknown`.
    pub fn of_isa_name(name: &[u8]) -> Option<Self> {
        let name = str::from_utf8(name).ok()?;
        let fields: Vec<&str> = name.splitn(5, '-').collect();
        let [architecture, "amd", "amdhsa", "" | "unknown", target] = fields[..] else {
            return None;
        };
        let target = Self::new(target);
        let is_amd_gpu = Vendor::of_triple(&Triple::from_fields(&[architecture]))
            == Some(Vendor::Amd)
            && target.vendor() == Some(Vendor::Amd)
            && target.processor() != AMD_SPIRV;
        (is_amd_gpu && target.fault().is_none()).then_some(target)
    }

    /// Reads what a person types: a target ID, an ISA name or an entry ID, in upper or lower case.
    pub fn typed(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        let target = Self::new(without_triple(&text));
        if target.processor().is_empty() {
            return Err("expected a target such as gfx90a or gfx90a:xnack-".into());
        }
        match target.fault() {
            Some(fault) => Err(fault),
            None => Ok(target),
        }
    }

    /// The text, as spelt.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The processor's name, without the features.
    pub fn processor(&self) -> &str {
        self.0.split(':').next().unwrap_or_default()
    }

    /// Who makes the processor, if its name says.
    pub fn vendor(&self) -> Option<Vendor> {
        Vendor::of_name(&self.0)
    }

    /// The processor, if it is in our table of AMD's.
    pub fn known_processor(&self) -> Option<&'static Processor> {
        Processor::named(self.processor())
    }

    /// Whether it stands for a machine number that our table lacks, and so is nobody's name.
    pub fn is_unnamed(&self) -> bool {
        self.processor().starts_with("gfx_")
    }

    /// Whether it is a processor's name alone.
    pub fn is_bare(&self) -> bool {
        !self.0.contains(':')
    }

    /// Each feature's name, and whether it is on.
    pub fn features(&self) -> impl Iterator<Item = (&str, bool)> {
        self.feature_texts().filter_map(parse_feature)
    }

    fn feature_texts(&self) -> impl Iterator<Item = &str> {
        self.0.split(':').skip(1)
    }

    /// Whether `feature` is on. `None` means that either will do. Of two settings the last counts.
    pub fn setting(&self, feature: &str) -> Option<bool> {
        let settings = self.features().filter(|(name, _)| *name == feature);
        let (_, is_on) = settings.last()?;
        Some(is_on)
    }

    /// This target with one more feature set.
    pub fn with(&self, feature: &str, is_on: bool) -> Self {
        let sign = if is_on { '+' } else { '-' };
        Self(format!("{self}:{feature}{sign}"))
    }

    /// This target with `feature` left open.
    pub fn without(&self, feature: &str) -> Self {
        let mut target = Self::new(self.processor());
        for (name, is_on) in self.features().filter(|(name, _)| *name != feature) {
            target = target.with(name, is_on);
        }
        target
    }

    /// Why no GPU can have this target, if none can.
    pub fn fault(&self) -> Option<String> {
        for text in self.feature_texts() {
            let Some((name, _)) = parse_feature(text) else {
                return Some(format!(
                    "the feature '{text}' must be a name followed by + or -"
                ));
            };
            if let Some(processor) = self.known_processor()
                && !processor.features.contains(&name)
            {
                return Some(format!("{} has no feature '{name}'", self.processor()));
            }
        }
        None
    }

    /// One spelling for all orders of the same features.
    pub fn canonical(&self) -> String {
        let mut parts: Vec<&str> = self.0.split(':').collect();
        let features = &mut parts[1..];
        features.sort_unstable();
        parts.join(":")
    }

    /// The GPUs that this may mean: one for each way to set the features that it leaves open.
    pub fn variants(&self) -> Vec<Self> {
        let mut variants = vec![self.clone()];
        for feature in self.possible_features() {
            if self.setting(feature).is_none() {
                let off_and_on = |variant: &Self| [false, true].map(|on| variant.with(feature, on));
                variants = variants.iter().flat_map(off_and_on).collect();
            }
        }
        variants
    }

    /// The features that its processor has, or may have if we do not know it.
    pub fn possible_features(&self) -> &'static [&'static str] {
        if let Some(processor) = self.known_processor() {
            processor.features
        } else if self.vendor() == Some(Vendor::Nvidia) {
            &[]
        } else {
            ALL_FEATURES
        }
    }
}

/// The target ID at the end of an ISA name or an entry ID. Any other text comes back whole.
fn without_triple(text: &str) -> &str {
    let mut ends = text.match_indices('-').map(|(dash, _)| &text[dash + 1..]);
    ends.find(|end| Vendor::of_name(end).is_some())
        .unwrap_or(text)
}

/// Reads `xnack+` as the name `xnack`, and on.
fn parse_feature(text: &str) -> Option<(&str, bool)> {
    let name = text.strip_suffix(['+', '-'])?;
    if name.is_empty() {
        return None;
    }
    Some((name, text.ends_with('+')))
}

impl fmt::Display for TargetId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::ISA_PREFIX;

    fn variants(target: &str) -> Vec<String> {
        let variants = TargetId::new(target).variants();
        variants.iter().map(TargetId::canonical).collect()
    }

    #[test]
    fn a_person_may_type_an_isa_name_or_an_entry_id() {
        for text in [
            " GFX90A:xnack- ",
            "amdgcn-amd-amdhsa--gfx90a:xnack-",
            "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-",
        ] {
            assert_eq!(TargetId::typed(text).unwrap().as_str(), "gfx90a:xnack-");
        }
    }

    #[test]
    fn a_typed_target_that_no_gpu_can_have_is_refused_with_the_reason() {
        let reason = |text| TargetId::typed(text).unwrap_err();
        assert!(reason(":xnack+").starts_with("expected a target"));
        assert!(reason("gfx90a:xnack").ends_with("followed by + or -"));
        assert_eq!(reason("gfx1100:xnack+"), "gfx1100 has no feature 'xnack'");
    }

    #[test]
    fn an_isa_name_may_set_only_its_processors_own_features() {
        let read = |target| TargetId::of_isa_name(format!("{ISA_PREFIX}{target}").as_bytes());
        assert_eq!(read("gfx906:xnack+"), Some(TargetId::new("gfx906:xnack+")));
        assert_eq!(read("gfx1100:xnack+"), None);
    }

    #[test]
    fn an_isa_name_may_spell_its_triple_in_any_of_llvms_ways() {
        let read = |name: &str| TargetId::of_isa_name(name.as_bytes());
        let gfx90a = Some(TargetId::new("gfx90a"));
        assert_eq!(read("amdgcn-amd-amdhsa-unknown-gfx90a"), gfx90a);
        assert_eq!(read("amdgpu9.0a-amd-amdhsa--gfx90a"), gfx90a);
        let strict = Some(TargetId::new("gfx1250-strict"));
        assert_eq!(read("amdgpu12.50s-amd-amdhsa--gfx1250-strict"), strict);
        assert_eq!(read("nvptx64-amd-amdhsa--gfx90a"), None);
        assert_eq!(read("amdgcn-amd-amdpal--gfx90a"), None);
    }

    #[test]
    fn the_last_setting_of_a_feature_counts() {
        let target = TargetId::new("gfx90a:xnack+:xnack-");
        assert_eq!(target.setting("xnack"), Some(false));
        assert_eq!(target.setting("sramecc"), None);
    }

    #[test]
    fn variants_set_each_open_feature_both_ways() {
        let expected = ["gfx90a:sramecc-:xnack+", "gfx90a:sramecc+:xnack+"];
        assert_eq!(variants("gfx90a:xnack+"), expected);
        assert_eq!(variants("gfx9999").len(), 4);
    }

    #[test]
    fn a_processor_without_features_is_its_only_variant() {
        assert_eq!(variants("gfx1100"), ["gfx1100"]);
        assert_eq!(variants("sm_90"), ["sm_90"]);
    }
}
