//! Text bundles: payloads between comment lines that mark their start and end.

use memchr::memmem;

use super::{Named, Record};
use crate::storage::Bytes;
use crate::text::without_bom;
use crate::{Error, ErrorKind, Result, limits};

const START: &[u8] = b" __CLANG_OFFLOAD_BUNDLE____START__ ";
const END: &[u8] = b" __CLANG_OFFLOAD_BUNDLE____END__ ";
const COMMENTS: [&str; 3] = ["//", "#", ";"];

/// The comment sign of the first start marker, if this is a text bundle.
pub fn comment_sign(text: &[u8]) -> Option<&'static str> {
    next_start(text, 0).map(|(_, comment)| comment)
}

pub fn read(text: &[u8]) -> Result<Vec<Record<'_>>> {
    let mut records = Vec::new();
    let mut position = 0;
    while let Some((id_start, comment)) = next_start(text, position) {
        let unended =
            || Error::new(ErrorKind::Cut, "a text entry has no end marker").at(id_start as u64);
        let line_end = id_start + memchr::memchr(b'\n', &text[id_start..]).ok_or_else(unended)?;
        let end_marker = [b"\n", comment.as_bytes(), END].concat();
        position = line_end + memmem::find(&text[line_end..], &end_marker).ok_or_else(unended)?;
        // The line break before a marker belongs to the marker, so in a CRLF file its CR does too.
        let has_cr = text[line_end - 1] == b'\r' && text[position - 1] == b'\r';
        let id = text[id_start..line_end].trim_ascii();
        (limits::ID_LENGTH
            .check(id.len() as u64)
            .and(limits::ENTRIES.check(records.len() as u64)))
        .map_err(|error| error.at(id_start as u64))?;
        let payload = line_end + 1..(position - usize::from(has_cr)).max(line_end + 1);
        records.push(Record {
            id: id.into(),
            payload,
        });
    }
    Ok(records)
}

/// The next start marker that opens a line: where its ID begins, and its comment sign.
fn next_start(text: &[u8], from: usize) -> Option<(usize, &'static str)> {
    memmem::find_iter(&text[from..], START).find_map(|found| {
        let before = &text[..from + found];
        let opens_line = |rest: &[u8]| matches!(without_bom(rest), [] | [.., b'\n']);
        let comment = COMMENTS.into_iter().find(|comment| {
            before
                .strip_suffix(comment.as_bytes())
                .is_some_and(opens_line)
        })?;
        Some((before.len() + START.len(), comment))
    })
}

pub fn write(entries: &[Named<'_>], comment: &str) -> Vec<Bytes> {
    let line = |marker: &[u8], id: &[u8]| {
        Bytes::from([b"\n", comment.as_bytes(), marker, id, b"\n"].concat())
    };
    entries
        .iter()
        .flat_map(|entry| {
            [
                line(START, entry.name),
                entry.content.clone(),
                line(END, entry.name),
            ]
        })
        .collect()
}
