//! What to tell a person who typed something other than a target.
//!
//! Nothing here is taken as what they meant: a wrong guess would have `prune` delete the wrong code.

const MOST_SUGGESTIONS: usize = 4;
/// A name that takes more edits than this is no slip of the keyboard.
const MOST_EDITS: usize = 2;

/// The nearest of `names` to an unknown processor, or else where to find the right one.
pub fn for_unknown(processor: &str, names: &[String]) -> String {
    let edits_to = |name: &String| strsim::osa_distance(processor, name);
    let fewest = names.iter().map(edits_to).min();
    let Some(fewest) = fewest.filter(|&edits| edits <= MOST_EDITS) else {
        return "type a name such as gfx90a (from rocminfo) or sm_90, or native".into();
    };
    let mut nearest: Vec<&str> = Vec::new();
    for name in names {
        if edits_to(name) == fewest && !nearest.contains(&name.as_str()) {
            nearest.push(name);
        }
    }
    nearest.truncate(MOST_SUGGESTIONS);
    format!("did you mean {}?", nearest.join(" or "))
}

#[cfg(test)]
mod tests {
    use offloadkit_core::family::known_names;

    use super::*;

    #[test]
    fn only_the_nearest_names_are_suggested() {
        let advice = |name| for_unknown(name, &known_names());
        assert_eq!(advice("gfx1l00"), "did you mean gfx1100 or gfx1200?");
        assert_eq!(advice("gxf90a"), "did you mean gfx90a?");
        assert_eq!(advice("sm86"), "did you mean sm_86?");
        assert!(advice("radeon").starts_with("type a name such as"));
    }
}
