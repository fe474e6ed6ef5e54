//! Text that came from an input, made safe to show.

use std::ffi::CString;

/// `text` with control and direction-changing characters spelt out, so that it cannot steer a terminal.
pub fn printable(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    // Tables hold megabytes of plain names. Having no early exit lets this be vectorised.
    if text.iter().fold(true, |is_plain, byte| {
        is_plain & (b' '..=b'~').contains(byte)
    }) && let Ok(plain) = str::from_utf8(text)
    {
        return plain.into();
    }
    let mut shown = String::new();
    for c in String::from_utf8_lossy(text).chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// `text` as a C string, up to its first NUL.
pub fn c_string(text: impl AsRef<[u8]>) -> CString {
    CString::new(until_nul(text.as_ref())).unwrap_or_default()
}

pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// `name` up to its last dot, and what follows that dot.
pub fn split_extension(name: &[u8]) -> (&[u8], &[u8]) {
    memchr::memrchr(b'.', name).map_or((name, &[]), |dot| (&name[..dot], &name[dot + 1..]))
}

/// `path` without its folders.
pub fn base_name(path: &[u8]) -> &[u8] {
    memchr::memrchr(b'/', path).map_or(path, |slash| &path[slash + 1..])
}

/// Windows editors start UTF-8 files with a byte order mark.
pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
