//! How other tools write a GPU: `8.6+PTX`, `80-real`, `compute_120`, `11.0.0` or `942`.

use offloadkit_core::family::known_names;
use offloadkit_core::target::nvidia::Sm;
use offloadkit_core::target::{TargetId, Vendor};

/// The largest minor version or stepping, each of which is one hexadecimal digit of a name.
const LARGEST_DIGIT: u32 = 0xf;

/// What CMake and PyTorch put after an SM number, to say which forms of code to build.
const BUILD_SUFFIXES: [&str; 3] = ["-real", "-virtual", "+ptx"];

/// The targets that `word` may be another spelling of.
pub fn meanings_of(word: &str) -> Vec<String> {
    let word = word.to_ascii_lowercase();
    let known = known_names();
    // A bare number could be anything, but `13.0` can only be NVIDIA's.
    let may_be_new = |name: &str| {
        !word.bytes().all(|byte| byte.is_ascii_digit())
            && Sm::parse(name).is_some_and(Sm::may_be_new)
    };
    let mut meanings = possible_meanings(&word);
    meanings.retain(|meaning| {
        let target = TargetId::new(meaning);
        may_be_new(meaning) || known.iter().any(|name| name == target.processor())
    });
    meanings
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
    let mut prefixes = ["compute_", "sm_", "sm"].into_iter();
    let mut number = prefixes
        .find_map(|prefix| word.strip_prefix(prefix))
        .unwrap_or(word);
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
            ("9.0a", "sm_90a"),
            ("8.6+PTX", "sm_86"),
            ("13.0", "sm_130"),
            ("80-real", "sm_80"),
            ("SM86", "sm_86"),
            ("compute_120", "sm_120"),
            ("gfx90a-xnack+", "gfx90a:xnack+"),
            ("8.1", ""),
        ] {
            assert_eq!(meanings_of(word).join(" or "), meaning, "{word}");
        }
    }
}
