//! The names under which AMD's loader looks for a GPU's code. It compares them as text.

use std::cmp::Reverse;

use crate::target::TargetId;

/// Whether the loader tries `name` for some GPU. It never asks for SPIR-V.
pub fn is_ever_tried(name: &TargetId) -> bool {
    name.processor().starts_with("gfx")
        && name.features().count() <= name.possible_features().len()
        && name.fault().is_none()
        && name.as_str() == name.canonical()
}

/// Whether `name` is the processor of `device`, or its generic target, with some of its features.
pub fn is_tried_for(name: &TargetId, device: &TargetId) -> bool {
    let has_setting = |(feature, is_on)| device.setting(feature) == Some(is_on);
    processors(device).any(|processor| processor == name.processor())
        && is_ever_tried(name)
        && name.features().all(has_setting)
}

/// Whether there is a GPU for which the loader tries both names.
pub fn are_tried_together(first: &TargetId, second: &TargetId) -> bool {
    let mut devices = first.variants().into_iter().chain(second.variants());
    devices.any(|device| is_tried_for(first, &device) && is_tried_for(second, &device))
}

/// Sorts the names of any one GPU as the loader tries them.
pub fn order(name: &TargetId) -> impl Ord + use<> {
    let is_generic = name.processor().ends_with("-generic");
    let feature_count = name.features().count();
    (is_generic, Reverse(feature_count), name.to_string())
}

/// The names that an archive for `device` is likely to have: its bare processor, then that with
/// features, and last its generic target.
pub fn usual_names(device: &TargetId) -> Vec<TargetId> {
    let mut names = vec![TargetId::new(device.processor())];
    for feature in device.possible_features() {
        if let Some(is_on) = device.setting(feature) {
            let longer: Vec<_> = names.iter().map(|name| name.with(feature, is_on)).collect();
            names.extend(longer);
        }
    }
    names.extend(processors(device).skip(1).map(TargetId::new));
    names
}

fn processors(device: &TargetId) -> impl Iterator<Item = &str> {
    let generic = device.known_processor().and_then(|known| known.generic);
    [device.processor()].into_iter().chain(generic)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_for(device: &str) -> Vec<String> {
        let mut names = usual_names(&TargetId::new(device));
        names.sort_by_key(order);
        names.iter().map(TargetId::to_string).collect()
    }

    fn is_tried(name: &str, device: &str) -> bool {
        is_tried_for(&TargetId::new(name), &TargetId::new(device))
    }

    #[test]
    fn both_features_come_first_then_each_alone_then_none() {
        let expected = [
            "gfx90a:sramecc+:xnack-",
            "gfx90a:sramecc+",
            "gfx90a:xnack-",
            "gfx90a",
        ];
        assert_eq!(names_for("gfx90a:sramecc+:xnack-"), expected);
    }

    #[test]
    fn the_generic_target_comes_last() {
        assert_eq!(names_for("gfx1100"), ["gfx1100", "gfx11-generic"]);
    }

    #[test]
    fn a_bare_processor_does_not_find_a_name_with_features() {
        assert!(is_tried("gfx90a", "gfx90a:xnack-"));
        assert!(!is_tried("gfx90a:xnack-", "gfx90a"));
    }

    #[test]
    fn spirv_and_features_out_of_order_are_never_tried() {
        assert!(!is_tried("amdgcnspirv", "gfx90a"));
        assert!(!is_tried(
            "gfx90a:xnack-:sramecc+",
            "gfx90a:sramecc+:xnack-"
        ));
    }
}
