//! What PTX text was compiled for, which kernels it has, and whether it is whole.
//!
//! PTX is free-form: the directives may share a line, with comments anywhere between them.

use crate::target::nvidia::Sm;
use crate::text::until_nul;

/// How each kind of comment opens and closes. A line that a preprocessor left counts as one.
const COMMENTS: [(&[u8], &[u8]); 3] = [(b"//", b"\n"), (b"/*", b"*/"), (b"#", b"\n")];

/// What PTX text was compiled for. `None` unless it begins with `.version` and then `.target`.
pub fn ptx_target(text: &[u8]) -> Option<Sm> {
    let mut tokens = Tokens(until_nul(text));
    if tokens.next()? != b".version" {
        return None;
    }
    let _major = tokens.next()?;
    let _minor = tokens.next()?;
    if tokens.next()? != b".target" {
        return None;
    }

    // Options may follow, as in `.target sm_90a, debug`. Of several targets, ptxas takes the last.
    let mut target = architecture(tokens.next()?)?;
    while let Some(b"," | b".target") = tokens.next() {
        target = tokens.next().and_then(architecture).unwrap_or(target);
    }
    Some(target)
}

/// The major and minor number of the `.version` that PTX text begins with.
pub fn ptx_version(text: &[u8]) -> Option<(u16, u16)> {
    let mut tokens = Tokens(until_nul(text));
    if tokens.next()? != b".version" {
        return None;
    }
    let number = |digits: &[u8]| str::from_utf8(digits).ok()?.parse().ok();
    let major = number(tokens.next()?)?;
    let minor = number(tokens.next()?.strip_prefix(b".")?)?;
    Some((major, minor))
}

/// The names that follow the directive `.entry`, apart from those that are defined elsewhere.
pub fn ptx_kernel_names(text: &[u8]) -> Vec<&[u8]> {
    const ENTRY: &[u8] = b".entry";
    let mut names = Vec::new();
    for start in memchr::memmem::find_iter(text, ENTRY) {
        let (before, after) = (&text[..start], &text[start + ENTRY.len()..]);
        let name = after.trim_ascii_start();
        let is_name_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$%".contains(byte);
        let length = name.iter().take_while(is_name_byte).count();
        if length > 0 && name.len() < after.len() && !before.trim_ascii_end().ends_with(b".extern")
        {
            names.push(&name[..length]);
        }
    }
    names
}

/// The variables that the text defines in global or constant memory. Compilers give each its own line.
pub fn ptx_variable_names(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n').filter_map(|line| {
        let declaration = line.split(|byte| b"[=;".contains(byte)).next()?;
        let mut words = declaration
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty());
        let space = words.find(|word| !matches!(*word, b".visible" | b".weak" | b".common"))?;
        matches!(space, b".global" | b".const").then(|| words.next_back())?
    })
}

/// Whether the text ends outside any function. A cut between two functions cannot be seen.
pub fn is_whole_ptx(text: &[u8]) -> bool {
    let mut rest = until_nul(text);
    let mut depth = 0_isize;
    let mut has_open_declaration = false;
    let is_mark = |byte: &u8| matches!(byte, b'{' | b'}' | b'(' | b';' | b'/' | b'"');
    while let Some(position) = rest.iter().position(is_mark) {
        let mark = rest[position];
        rest = &rest[position + 1..];
        let closing: &[u8] = match (mark, rest.first()) {
            (b'/', Some(b'/')) => b"\n",
            (b'/', Some(b'*')) => b"*/",
            (b'"', _) => b"\"",
            _ => {
                depth += isize::from(mark == b'{') - isize::from(mark == b'}');
                has_open_declaration = mark == b'(';
                continue;
            }
        };
        let length = memchr::memmem::find(rest, closing);
        rest = length.map_or(&[], |length| &rest[length + closing.len()..]);
    }
    depth == 0 && !has_open_declaration && ptx_kernel_names(rest).is_empty()
}

/// Reads `sm_80`, or its synonym `compute_80`.
fn architecture(token: &[u8]) -> Option<Sm> {
    let name = str::from_utf8(token).ok()?;
    match name.strip_prefix("compute_") {
        Some(version) => Sm::parse(&format!("sm_{version}")),
        None => Sm::parse(name),
    }
}

/// Splits text into commas and words. A dot begins a new word, so `8.0` is two.
struct Tokens<'a>(&'a [u8]);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<Self::Item> {
        let text = after_comments(self.0)?;
        let (&first, others) = text.split_first()?;
        let mut length = 1;
        if first != b',' {
            let is_word_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
            length += others.iter().take_while(is_word_byte).count();
        }
        let (token, rest) = text.split_at(length);
        self.0 = rest;
        Some(token)
    }
}

/// What follows any spaces and comments. `None` if the text ends inside a comment.
fn after_comments(mut text: &[u8]) -> Option<&[u8]> {
    loop {
        text = text.trim_ascii_start();
        let Some((opening, closing)) = COMMENTS.iter().find(|(start, _)| text.starts_with(start))
        else {
            return Some(text);
        };
        let inside = &text[opening.len()..];
        let length = memchr::memmem::find(inside, closing)?;
        text = &inside[length + closing.len()..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_target(text: &str, expected: &str) {
        assert_eq!(ptx_target(text.as_bytes()).unwrap().to_string(), expected);
    }

    #[test]
    fn ptx_names_its_target_before_any_options() {
        assert_target(
            "// A comment\n.version 8.0\n\t.target sm_90a, debug\n",
            "sm_90a",
        );
    }

    #[test]
    fn the_directives_may_share_a_line() {
        assert_target(".version 8.0 .target sm_80 .address_size 64", "sm_80");
        assert_target(".version 8.0.target sm_80.address_size 64", "sm_80");
    }

    #[test]
    fn compute_is_a_synonym_of_sm() {
        assert_target(".version 8.0\n.target compute_80\n", "sm_80");
        assert_target(".version 8.8\n.target compute_100f\n", "sm_100f");
    }

    #[test]
    fn directives_in_comments_do_not_count() {
        assert_target(
            "/*/\n.version 1.0\n.target sm_10\n*/.version 8.0 .target sm_80",
            "sm_80",
        );
        assert_target(
            ".version 8.0 // .target sm_10\n.target /* sm_20 */\nsm_80 // x",
            "sm_80",
        );
        assert_target("# 1 \"a.ptx\"\n.version 8.0\n.target sm_80\n", "sm_80");
    }

    #[test]
    fn the_last_of_several_targets_counts() {
        assert_target(".version 8.0 .target sm_90 .target sm_80", "sm_80");
        assert_target(".version 8.0 .target sm_80, sm_90, debug", "sm_90");
    }

    #[test]
    fn text_that_does_not_begin_with_both_directives_is_not_ptx() {
        for text in [
            ".target sm_90\n",
            ".version 8.0\n\0.target sm_90\n",
            "// .version 8.0 .target sm_90\n",
            "/* .version 8.0 .target sm_90",
            "asm(\"\n.version 8.0\n.target sm_90\n\");",
        ] {
            assert_eq!(ptx_target(text.as_bytes()), None, "{text}");
        }
    }

    const KERNEL: &str = ".version 8.0\n.target sm_80\n.file 1 \"a{b.cu\"\n.extern .entry other();\n\
        .visible .entry k$1(\n.param .u64 p\n)\n{\n// }\n{ ret; } /* { */\n}";

    #[test]
    fn kernels_are_the_entries_that_are_defined() {
        assert_eq!(ptx_kernel_names(KERNEL.as_bytes()), [b"k$1"]);
    }

    #[test]
    fn a_cut_anywhere_in_a_kernel_is_seen() {
        assert!(is_whole_ptx(KERNEL.as_bytes()));
        for length in KERNEL.find("$1").unwrap()..KERNEL.len() {
            assert!(!is_whole_ptx(&KERNEL.as_bytes()[..length]), "{length}");
        }
    }
}
