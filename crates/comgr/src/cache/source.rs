//! Whether source text could make the compiler read a file or the clock.

use memchr::memmem;

/// Text by which source could read a file or the clock, or hide that it does.
const IMPURE_TEXTS: [&str; 12] = [
    // A directive or token pasting, in its three spellings.
    "#",
    "%:",
    "??",
    // A line splice, which can break up any of the others.
    "\\",
    // Assembly has `.incbin` and `.include`.
    "asm",
    "_Pragma",
    "__has_include",
    "__has_embed",
    "__DATE__",
    "__TIME__",
    "__TIMESTAMP__",
    // Such as `__FILE__`, which names a temporary folder.
    "_FILE",
];

/// The first of those that `source` has.
pub fn impure_text_in(source: &[u8]) -> Option<&'static str> {
    let is_there = |text: &&str| memmem::find(source, text.as_bytes()).is_some();
    IMPURE_TEXTS.into_iter().find(is_there)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_that_may_read_a_file_or_the_clock_is_impure() {
        for source in [
            "#include \"a.h\"",
            "%:include \"a.h\"",
            "??=include \"a.h\"",
            "constant char d[] = __DA\\\nTE__;",
            "constant char t[] = __TIME__;",
            "constant char t[] = __TIMESTAMP__;",
            "constant char f[] = __FILE__;",
            "__asm__(\".incbin \\\"a\\\"\");",
            "_Pragma(\"clang module import a\")",
        ] {
            assert!(impure_text_in(source.as_bytes()).is_some(), "{source}");
        }
    }
}
