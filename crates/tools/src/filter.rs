//! Choosing among the files of a folder or a package, by patterns.

use std::path::Path;

use glob::MatchOptions;

/// A shell pattern for the end of a path. It also covers all that lies under a match.
#[derive(Clone, Debug)]
pub struct Pattern(glob::Pattern);

/// Which files a job takes. The default takes all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// If there are any, a file must match one.
    pub include: Vec<Pattern>,
    /// A file must match none.
    pub exclude: Vec<Pattern>,
    /// Nor may it have one of these extensions, which are far quicker to test for.
    pub excluded_extensions: &'static [&'static str],
}

impl Pattern {
    /// Reads a pattern such as `*.so`, `tests/` or `torch/lib/libtorch_*`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches("./").trim_end_matches('/');
        if text.is_empty() {
            return Err("the pattern is empty".into());
        }
        let any_start = if text.starts_with('/') { "" } else { "**/" };
        let pattern = glob::Pattern::new(&format!("{any_start}{text}"));
        pattern.map(Self).map_err(|error| error.msg.into())
    }

    /// The folders above the input that led to `path` are no part of what was chosen.
    fn matches(&self, path: &Path, depth: usize) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let mut levels = path.ancestors().take(depth.max(1));
        levels.any(|level| self.0.matches_with(&level.to_string_lossy(), options))
    }
}

impl Filter {
    /// Whether it has no patterns.
    pub fn is_empty(&self) -> bool {
        self.include.is_empty() && self.exclude.is_empty()
    }

    /// Whether the file or folder at `path`, `depth` levels below its input, is left out whole.
    pub(crate) fn excludes(&self, path: &Path, depth: usize) -> bool {
        let has_extension = |excluded: &&str| path.extension().is_some_and(|own| own == *excluded);
        (depth > 0 && self.excluded_extensions.iter().any(has_extension))
            || self
                .exclude
                .iter()
                .any(|pattern| pattern.matches(path, depth))
    }

    /// Whether the file is taken.
    pub(crate) fn takes(&self, path: &Path, depth: usize) -> bool {
        let is_included = self
            .include
            .iter()
            .any(|pattern| pattern.matches(path, depth));
        (is_included || self.include.is_empty()) && !self.excludes(path, depth)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_a_name_a_folder_or_the_end_of_a_path() {
        let matches = |text| {
            Pattern::parse(text)
                .unwrap()
                .matches(Path::new("/build/env/torch/lib/a.so"), 3)
        };
        for text in [
            "*.so",
            "torch",
            "lib/",
            "./torch/*/a.*",
            "torch/**/*.so",
            "env/torch",
            "/build/env/torch",
        ] {
            assert!(matches(text), "{text}");
        }
        for text in ["build", "env", "torch/*.so", "a", "orch"] {
            assert!(!matches(text), "{text}");
        }
    }
}
