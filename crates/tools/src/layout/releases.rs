//! Packages that have a library for each release of CUDA or ROCm, and load one.

use std::ops::Range;
use std::path::PathBuf;

use crate::scan::Found;

/// What comes before a release's number, as in `libops_cuda128.so`, `cu12/` and `rocm_v6/`.
const PLATFORMS: [&str; 4] = ["cuda", "cu", "rocm", "hip"];

/// The file's path with a `*` for its release, if it names one. Its alternatives have the same.
pub fn release_pattern(found: &Found) -> Option<PathBuf> {
    let mut levels = found.path.ancestors().take(found.depth.max(1));
    levels.find_map(|level| {
        let name = level.file_name()?.to_str()?;
        let number = release_in(name)?;
        let pattern =
            level.with_file_name(format!("{}*{}", &name[..number.start], &name[number.end..]));
        let below = found.path.strip_prefix(level).ok()?;
        // A library's own version may go with the release.
        let below = below.to_str()?.split_inclusive(".so").next();
        Some(below.map_or(pattern.clone(), |below| pattern.join(below)))
    })
}

/// Where `name` has the number of a release.
fn release_in(name: &str) -> Option<Range<usize>> {
    let word_starts = name
        .match_indices(['_', '-', '.', '+'])
        .map(|(separator, _)| separator + 1);
    [0].into_iter().chain(word_starts).find_map(|start| {
        let rest = PLATFORMS
            .iter()
            .find_map(|platform| name[start..].strip_prefix(platform))?;
        let number = rest.trim_start_matches(['_', '-', 'v']);
        let after = number.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '_');
        let digits = number.strip_suffix(after)?.trim_end_matches(['.', '_']);
        let start = name.len() - number.len();
        digits
            .starts_with(|c: char| c.is_ascii_digit())
            .then_some(start..start + digits.len())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern_of(path: &str) -> Option<String> {
        let depth = path.split('/').count();
        let pattern = release_pattern(&Found {
            path: path.into(),
            depth,
        });
        pattern.map(|pattern| pattern.display().to_string())
    }

    #[test]
    fn a_release_is_found_in_a_files_name_or_its_folders() {
        assert_eq!(
            pattern_of("p/libops_cuda128.so").unwrap(),
            "p/libops_cuda*.so"
        );
        assert_eq!(
            pattern_of("p/ops-rocm6.4.abi3.so").unwrap(),
            "p/ops-rocm*.abi3.so"
        );
        assert_eq!(
            pattern_of("p/cuda_v12/libops.so.12").unwrap(),
            "p/cuda_v*/libops.so"
        );
    }

    #[test]
    fn other_numbers_are_no_release() {
        for path in [
            "libtorch_cuda.so",
            "libops_cuda.so.1",
            "libcurand.so.10",
            "cube3/libops.so",
            "ops_hip.1.so",
        ] {
            assert_eq!(pattern_of(path), None, "{path}");
        }
    }
}
