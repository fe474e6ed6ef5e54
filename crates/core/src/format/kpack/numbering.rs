//! Noticing keys that may belong to other wrappers than their numbers say.
//!
//! AMD's splitter numbers each target's code objects as it meets them, and the loader asks by the
//! wrapper's number. So if one bundle lacks a target, that target's later code goes to the wrong
//! wrappers. All that shows is that its keys stop short.

use std::collections::{BTreeMap, BTreeSet};

/// The numbers of one library's keys, for each target.
pub type Numbers = BTreeMap<String, BTreeSet<u32>>;

/// What looks wrong about the keys of a library with these wrappers, if anything does.
pub fn doubt(
    numbers: &Numbers,
    wrappers: &BTreeSet<u32>,
    is_device_linked: bool,
) -> Option<String> {
    let all: BTreeSet<u32> = numbers.values().flatten().copied().collect();
    if let Some(stray) = all.difference(wrappers).next() {
        return Some(format!(
            "its kpack archives may be of another build: they have key #{stray}, \
             but it has no such wrapper"
        ));
    }
    if is_one_bundle(numbers, is_device_linked) {
        return None;
    }
    if !are_counted(numbers) {
        let unserved = wrappers.difference(&all).next()?;
        return Some(format!(
            "no kpack archive has code for its wrapper {unserved}"
        ));
    }
    let wrapper_count = wrappers.len();
    let mut short = misnumbered(numbers, wrappers, is_device_linked).into_iter();
    let target = short.next()?;
    let others = match short.count() {
        0 => String::new(),
        count => format!(" (and {count} more stop short)"),
    };
    Some(format!(
        "its kpack keys look misnumbered, so a wrapper may get another's code: \
         it has {wrapper_count} wrappers, but the keys for {target} stop at #{}{others}",
        numbers[&target].len() - 1
    ))
}

/// The targets whose keys were counted, and stop short.
pub fn misnumbered(
    numbers: &Numbers,
    wrappers: &BTreeSet<u32>,
    is_device_linked: bool,
) -> BTreeSet<String> {
    if is_one_bundle(numbers, is_device_linked) || !are_counted(numbers) {
        return BTreeSet::new();
    }
    let short = numbers.iter().filter(|(_, own)| own.len() < wrappers.len());
    short.map(|(target, _)| target.clone()).collect()
}

/// After a device link there is one bundle, and only the first wrapper is used.
fn is_one_bundle(numbers: &Numbers, is_device_linked: bool) -> bool {
    is_device_linked && numbers.values().flatten().all(|&number| number == 0)
}

/// Counting leaves no gaps, so keys with a gap were numbered by wrapper.
fn are_counted(numbers: &Numbers) -> bool {
    numbers
        .values()
        .all(|own| own.iter().copied().eq(0..own.len() as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The doubt about a library with two wrappers.
    fn doubt_about(gfx906: &[u32], gfx1100: &[u32], is_device_linked: bool) -> Option<String> {
        let numbers = Numbers::from([
            ("gfx906".into(), gfx906.iter().copied().collect()),
            ("gfx1100".into(), gfx1100.iter().copied().collect()),
        ]);
        doubt(&numbers, &BTreeSet::from([0, 1]), is_device_linked)
    }

    #[test]
    fn a_key_for_every_wrapper_and_target_raises_no_doubt() {
        assert_eq!(doubt_about(&[0, 1], &[0, 1], false), None);
    }

    #[test]
    fn keys_that_stop_short_for_one_target_do() {
        let doubt = doubt_about(&[0], &[0, 1], false).unwrap();
        assert!(doubt.ends_with("the keys for gfx906 stop at #0"), "{doubt}");
    }

    #[test]
    fn one_key_is_enough_only_after_a_device_link() {
        assert_eq!(doubt_about(&[0], &[0], true), None);
        assert!(doubt_about(&[0], &[0], false).is_some());
    }

    #[test]
    fn a_gap_shows_that_the_keys_follow_the_wrappers() {
        assert_eq!(doubt_about(&[0], &[1], false), None);
    }

    #[test]
    fn a_key_with_no_wrapper_suggests_another_build() {
        let doubt = doubt_about(&[0, 1, 2], &[0, 1, 2], false).unwrap();
        assert!(doubt.contains("they have key #2"), "{doubt}");
    }
}
