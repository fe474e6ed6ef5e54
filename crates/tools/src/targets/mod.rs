//! Targets as people type them: reading lists, and refusing names that mean nothing.

mod advice;
mod list;
mod products;
mod spellings;

use std::collections::BTreeSet;

use offloadkit_core::family::known_names;
use offloadkit_core::target::nvidia::Sm;
use offloadkit_core::target::{TargetId, order};
use offloadkit_core::{Error, Result};
use serde::Serializer;

pub use list::TargetList;

/// What picks the host's entry. It is no processor, but no slip either.
const HOST: &str = "host";

/// Fails for a target that we do not know, unless the input has it or it may be a later SM number.
///
/// A job calls this before it writes anything or gives an answer.
pub(crate) fn check_meaningful(targets: &[TargetId], present: &BTreeSet<String>) -> Result<()> {
    check_names(targets, present, Sm::may_be_new)
}

/// The same for a job that deletes code, where `sm_130` for `sm_103` would cost that GPU's.
pub(crate) fn check_safe_to_keep(targets: &[TargetId], present: &BTreeSet<String>) -> Result<()> {
    let present_numbers = present.iter().filter_map(|name| Sm::parse(name));
    let present_numbers: Vec<u32> = present_numbers.map(|sm| sm.number).collect();
    check_names(targets, present, |sm| {
        sm.may_be_new() && present_numbers.contains(&sm.number)
    })
}

/// Writes the names of some targets as a list, in the order of their numbers.
pub(crate) fn in_order<S: Serializer>(names: &BTreeSet<String>, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(order::sorted(names))
}

fn check_names(
    targets: &[TargetId],
    present: &BTreeSet<String>,
    accepts_unknown: impl Fn(Sm) -> bool,
) -> Result<()> {
    if targets.is_empty() {
        return Ok(());
    }
    let present: Vec<TargetId> = present.iter().map(TargetId::new).collect();
    // The input's names come first, since a slip is most likely for one of those.
    let processors = present.iter().map(|target| target.processor().into());
    let mut names: Vec<String> = processors.collect();
    names.extend(known_names());

    for target in targets {
        let processor = target.processor();
        let is_known = processor == HOST || names.iter().any(|name| name == processor);
        if !is_known && !Sm::parse(processor).is_some_and(&accepts_unknown) {
            let advice = advice::for_unknown(processor, &names);
            return Err(Error::invalid_argument(format_args!(
                "'{processor}' is not a known processor, and the input has no code for it; {advice}"
            )));
        }
        check_features(target, &present)?;
    }
    Ok(())
}

/// [`TargetId::typed`] can judge only the features of the processors in AMD's table.
fn check_features(target: &TargetId, present: &[TargetId]) -> Result<()> {
    let processor = target.processor();
    for (feature, _) in target.features() {
        let sets_it =
            |other: &TargetId| other.processor() == processor && other.setting(feature).is_some();
        if !target.possible_features().contains(&feature) && !present.iter().any(sets_it) {
            let cause = format_args!("{processor} has no feature '{feature}'");
            return Err(Error::invalid_argument(cause));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(target: &str, present: &str) -> Result<(), String> {
        let checked = check_meaningful(&[TargetId::new(target)], &[present.into()].into());
        checked.map_err(|error| error.to_string())
    }

    #[test]
    fn a_target_may_be_known_or_present() {
        assert_eq!(check("gfx941:xnack-", "gfx90a"), Ok(()));
        assert_eq!(check("gfx1400:new+", "gfx1400:new-"), Ok(()));
        assert_eq!(check("amdgcn-amd-amdhsa", "amdgcn-amd-amdhsa"), Ok(()));
        assert_eq!(check("host", "gfx90a"), Ok(()));
    }

    #[test]
    fn a_mistyped_feature_is_refused_outside_amds_table_too() {
        let refusal = check("gfx940:xnak+", "gfx940:xnack+").unwrap_err();
        assert_eq!(refusal, "gfx940 has no feature 'xnak'");
        let refusal = check("sm_90:xnack+", "sm_90").unwrap_err();
        assert_eq!(refusal, "sm_90 has no feature 'xnack'");
    }
}
