//! What to tell a person who typed something other than a target.
//!
//! Nothing here is taken as what they meant: a wrong guess would have `prune` delete the wrong code.

use offloadkit_core::family::known_names;
use offloadkit_core::target::{TargetId, Vendor};

use super::products;

const MOST_SUGGESTIONS: usize = 4;
/// A name that takes more edits than this is no slip of the keyboard.
const MOST_EDITS: usize = 2;

/// The largest minor version or stepping, each of which is one hexadecimal digit of a name.
const LARGEST_DIGIT: u32 = 0xf;

/// What CMake and PyTorch put after an SM number, to say which forms of code to build.
const BUILD_SUFFIXES: [&str; 3] = ["-real", "-virtual", "+ptx"];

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

/// What to type, if `phrase` has the name under which a GPU is sold.
pub fn for_product(phrase: &str) -> Option<String> {
    let processor = products::processor_of(phrase)?;
    Some(format!(
        "a product's name is not a target; type {processor}"
    ))
}

/// What to type, if `word` is how some other tool writes a known processor, such as `11.0.0`.
pub fn for_other_spelling(word: &str) -> Option<String> {
    let word = word.to_ascii_lowercase();
    let known = known_names();
    let mut meanings = possible_meanings(&word);
    meanings.retain(|meaning| {
        let target = TargetId::new(meaning);
        *meaning != word && known.iter().any(|name| name == target.processor())
    });
    if meanings.is_empty() {
        return None;
    }
    let meanings = meanings.join(" or ");
    Some(format!("'{word}' is not a target; type {meanings}"))
}

fn possible_meanings(word: &str) -> Vec<String> {
    if Vendor::of_name(word) == Some(Vendor::Amd) {
        // File names have dashes for colons.
        let with_colons = word.replace("-xnack", ":xnack");
        return vec![with_colons.replace("-sramecc", ":sramecc")];
    }
    if let Some(target) = amd_version(word) {
        return vec![target.to_string()];
    }
    let mut number = word.strip_prefix("compute_").unwrap_or(word);
    for suffix in BUILD_SUFFIXES {
        number = number.strip_suffix(suffix).unwrap_or(number);
    }
    let without_dot = number.replacen('.', "", 1);
    vec![format!("gfx{word}"), format!("sm_{without_dot}")]
}

/// Reads a version as `HSA_OVERRIDE_GFX_VERSION` has it.
fn amd_version(word: &str) -> Option<TargetId> {
    let numbers = word.split('.').map(|part| part.parse().ok());
    let numbers: Vec<u32> = numbers.collect::<Option<_>>()?;
    let [
        major,
        minor @ 0..=LARGEST_DIGIT,
        stepping @ 0..=LARGEST_DIGIT,
    ] = numbers[..]
    else {
        return None;
    };
    Some(TargetId::of_amd_version(major, minor, stepping))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_tools_spellings_are_translated() {
        for (word, meaning) in [
            ("11.0.0", "gfx1100"),
            ("9.0.10", "gfx90a"),
            ("942", "gfx942"),
            ("90a", "gfx90a or sm_90a"),
            ("8.6+PTX", "sm_86"),
            ("80-real", "sm_80"),
            ("compute_120", "sm_120"),
            ("gfx90a-xnack+", "gfx90a:xnack+"),
        ] {
            let advice = for_other_spelling(word).unwrap();
            assert!(advice.ends_with(&format!("; type {meaning}")), "{advice}");
        }
    }

    #[test]
    fn only_the_nearest_names_are_suggested() {
        let advice = |name| for_unknown(name, &known_names());
        assert_eq!(advice("gfx1l00"), "did you mean gfx1100 or gfx1200?");
        assert_eq!(advice("gxf90a"), "did you mean gfx90a?");
        assert_eq!(advice("sm86"), "did you mean sm_86?");
        assert!(advice("radeon").starts_with("type a name such as"));
    }
}
