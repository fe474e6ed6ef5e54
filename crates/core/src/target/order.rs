//! The order in which people expect targets: by vendor, and then by number.

use std::collections::BTreeSet;

use super::Vendor;

/// What to sort the name of a target by, so that `sm_70` comes before `sm_100`.
pub fn sort_key(name: &str) -> (&str, usize, &str) {
    let (stem, number) = name.split_at(
        name.find(|c: char| c.is_ascii_digit())
            .unwrap_or(name.len()),
    );
    // AMD's numbers end in hexadecimal, where NVIDIA's have a suffix.
    let radix = if Vendor::of_name(name) == Some(Vendor::Amd) {
        16
    } else {
        10
    };
    let digit_count = number.chars().take_while(|c| c.is_digit(radix)).count();
    (stem, digit_count, number)
}

/// Some targets' names, in that order.
pub fn sorted(names: &BTreeSet<String>) -> Vec<&String> {
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|name| sort_key(name));
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_sort_by_number() {
        let expected = [
            "gfx11-generic",
            "gfx906",
            "gfx90a",
            "gfx90a:xnack+",
            "gfx942",
            "gfx1030",
            "host",
            "sm_70",
            "sm_90",
            "sm_90a",
            "sm_100",
        ];
        assert_eq!(sorted(&expected.map(String::from).into()), expected);
    }
}
