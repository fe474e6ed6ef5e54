//! Helpers for text that came from an input, which may be any bytes at all.

use std::ffi::CString;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// `text` made safe to show: characters that could steer a terminal are spelt out.
pub fn printable(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    if is_plain_ascii(text)
        && let Ok(plain) = str::from_utf8(text)
    {
        return plain.into();
    }
    let mut shown = String::new();
    for character in String::from_utf8_lossy(text).chars() {
        if character.is_control() || changes_layout(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn is_plain_ascii(text: &[u8]) -> bool {
    // Tables hold megabytes of plain names. With no early exit, the compiler vectorises this loop.
    let mut is_plain = true;
    for byte in text {
        is_plain &= (b' '..=b'~').contains(byte);
    }
    is_plain
}

/// Whether it is one of Unicode's line and paragraph separators, or changes the direction of text.
fn changes_layout(character: char) -> bool {
    matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The characters that [`String::from_utf8_lossy`] would give, without a copy.
pub(crate) fn lossy_characters(text: &[u8]) -> impl Iterator<Item = char> {
    text.utf8_chunks().flat_map(|chunk| {
        let replacement = chunk.invalid().first().map(|_| char::REPLACEMENT_CHARACTER);
        chunk.valid().chars().chain(replacement)
    })
}

/// `text` as a C string, up to its first NUL.
pub fn c_string(text: impl AsRef<[u8]>) -> CString {
    CString::new(until_nul(text.as_ref())).unwrap_or_default()
}

/// The bytes before the first NUL, or all of them if there is none.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    match memchr::memchr(0, bytes) {
        Some(nul) => &bytes[..nul],
        None => bytes,
    }
}

/// `name` up to its last dot, and what follows that dot.
pub fn split_extension(name: &[u8]) -> (&[u8], &[u8]) {
    match memchr::memrchr(b'.', name) {
        Some(dot) => (&name[..dot], &name[dot + 1..]),
        None => (name, &[]),
    }
}

/// `path` without its folders.
pub fn base_name(path: &[u8]) -> &[u8] {
    match memchr::memrchr(b'/', path) {
        Some(slash) => &path[slash + 1..],
        None => path,
    }
}

/// `text` without the byte order mark with which Windows editors start a UTF-8 file.
pub fn without_bom(text: &[u8]) -> &[u8] {
    let rest = text.strip_prefix(BYTE_ORDER_MARK.as_bytes());
    rest.unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_direction_characters_are_spelt_out() {
        assert_eq!(printable("a\n\u{202e}b"), "a\\n\\u{202e}b");
    }

    #[test]
    fn other_text_is_shown_as_it_is() {
        assert_eq!(printable("größe<int>"), "größe<int>");
    }

    #[test]
    fn bytes_that_are_not_utf8_are_replaced() {
        assert_eq!(printable(b"a\xff"), "a\u{fffd}");
    }

    #[test]
    fn an_extension_follows_the_last_dot() {
        assert_eq!(split_extension(b"a.hip.o"), (&b"a.hip"[..], &b"o"[..]));
        assert_eq!(split_extension(b"a"), (&b"a"[..], &b""[..]));
    }
}
