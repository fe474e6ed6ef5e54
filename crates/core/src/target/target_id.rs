//! Target IDs: a processor and its feature settings, such as `gfx90a:sramecc+:xnack-`.

use std::fmt;

use super::nvidia::Sm;
use super::{ISA_PREFIX, Processor};

/// Kept as spelt. It may be empty, and its processor may be one that we do not know.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetId(String);

impl TargetId {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The target of a COMGR ISA name, if its processor is known and has the features named.
    pub fn of_isa_name(name: &[u8]) -> Option<Self> {
        let target = Self::new(str::from_utf8(name).ok()?.strip_prefix(ISA_PREFIX)?);
        (target.known_processor().is_some() && target.fault().is_none()).then_some(target)
    }

    /// A target as a person gives it: alone, as an ISA name or as an entry ID, in either case.
    pub fn typed(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let start = ["gfx", "sm_", "amdgcnspirv"]
            .iter()
            .find_map(|name| lower.find(&format!("-{name}")));
        let target = Self::new(&lower[start.map_or(0, |dash| dash + 1)..]);
        match target.fault() {
            _ if target.processor().is_empty() => {
                Err("expected a target such as gfx90a or gfx90a:xnack-".into())
            }
            Some(fault) => Err(fault),
            None => Ok(target),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn processor(&self) -> &str {
        self.0.split(':').next().unwrap_or_default()
    }

    pub fn known_processor(&self) -> Option<&'static Processor> {
        Processor::named(self.processor())
    }

    pub fn is_bare(&self) -> bool {
        !self.0.contains(':')
    }

    /// Each feature's name and whether it is on.
    pub fn features(&self) -> impl Iterator<Item = (&str, bool)> {
        self.0.split(':').skip(1).filter_map(parse_setting)
    }

    /// `None` means that either setting will do. Of repeated settings the last counts.
    pub fn setting(&self, feature: &str) -> Option<bool> {
        self.features()
            .filter(|(name, _)| *name == feature)
            .last()
            .map(|(_, on)| on)
    }

    pub fn with(&self, feature: &str, on: bool) -> Self {
        Self(format!("{self}:{feature}{}", if on { '+' } else { '-' }))
    }

    /// Why no device can have this target.
    pub fn fault(&self) -> Option<String> {
        let known = self.known_processor();
        self.0
            .split(':')
            .skip(1)
            .find_map(|text| match parse_setting(text) {
                None => Some(format!(
                    "the feature '{text}' must be a name followed by + or -"
                )),
                Some((name, _))
                    if known.is_some_and(|processor| !processor.features.contains(&name)) =>
                {
                    Some(format!("{} has no feature '{name}'", self.processor()))
                }
                Some(_) => None,
            })
    }

    /// One spelling for all orders of the same features.
    pub fn canonical(&self) -> String {
        let mut parts: Vec<&str> = self.0.split(':').collect();
        parts[1..].sort_unstable();
        parts.join(":")
    }

    /// The devices that this may mean: one for each way to set the features that it leaves out.
    pub fn variants(&self) -> Vec<Self> {
        if Sm::parse(self.processor()).is_some() {
            return vec![self.clone()];
        }
        let features = self
            .known_processor()
            .map_or(&["sramecc", "xnack"][..], |processor| processor.features);
        features
            .iter()
            .filter(|feature| self.setting(feature).is_none())
            .fold(vec![self.clone()], |variants, feature| {
                variants
                    .iter()
                    .flat_map(|variant| [false, true].map(|on| variant.with(feature, on)))
                    .collect()
            })
    }
}

fn parse_setting(text: &str) -> Option<(&str, bool)> {
    let name = text
        .strip_suffix(['+', '-'])
        .filter(|name| !name.is_empty())?;
    Some((name, text.ends_with('+')))
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
