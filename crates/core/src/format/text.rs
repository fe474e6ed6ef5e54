//! Text bundles: payloads between comment lines that mark their start and end.
//!
//! ```text
//! // __CLANG_OFFLOAD_BUNDLE____START__ hip-amdgcn-amd-amdhsa--gfx90a
//! the payload
//! // __CLANG_OFFLOAD_BUNDLE____END__ hip-amdgcn-amd-amdhsa--gfx90a
//! ```

use memchr::memmem;

use super::container::{Container, Reader, Revision, Table, Writer};
use super::{Named, Record};
use crate::storage::{self, Bytes};
use crate::target::Form;
use crate::text::without_bom;
use crate::{Error, ErrorKind, Result, limits};

/// What the bundler makes of preprocessed source, assembly and LLVM's IR as text.
pub static CONTAINER: Container = Container {
    name: "text",
    reader: Reader::File {
        magic: b"",
        confirms: |text| comment_sign(text).is_some(),
        read: |text, _| Ok(vec![table(text)?]),
    },
    writer: Writer::Entries(revise),
    ..Container::CLANG_BUNDLE
};

const START: &[u8] = b" __CLANG_OFFLOAD_BUNDLE____START__ ";
const END: &[u8] = b" __CLANG_OFFLOAD_BUNDLE____END__ ";
/// Those of C, of assembly and dependency files, and of LLVM's IR.
const COMMENT_SIGNS: [&str; 3] = ["//", "#", ";"];

/// A line that starts an entry.
struct StartMarker {
    comment_sign: &'static str,
    /// Where the entry's ID begins.
    id_start: usize,
}

/// The comment sign of the first start marker, if this is a text bundle.
pub fn comment_sign(text: &[u8]) -> Option<&'static str> {
    Some(next_start(text, 0)?.comment_sign)
}

/// Reads a text bundle, which is always the whole of `text`.
pub(super) fn table(text: &[u8]) -> Result<Table> {
    let mut table = Table::of_records(&CONTAINER, text.len(), read(text)?)?;
    for entry in &mut table.entries {
        entry.form = Form::Source;
    }
    Ok(table)
}

fn revise(revision: &Revision<'_>) -> Result<Vec<Bytes>> {
    let sign = comment_sign(revision.content).unwrap_or(COMMENT_SIGNS[0]);
    Ok(write(&revision.new_entries(), sign))
}

/// The entries of a text bundle.
pub fn read(text: &[u8]) -> Result<Vec<Record<'_>>> {
    let mut records = Vec::new();
    let mut position = 0;
    while let Some(start) = next_start(text, position) {
        let locate = |error: Error| error.at(start.id_start as u64);
        let Some(record) = read_entry(text, &start) else {
            let cause = "a text entry has no end marker";
            return Err(locate(Error::new(ErrorKind::Cut, cause)));
        };
        let id_length = record.id.len() as u64;
        let count = records.len() as u64;
        limits::ID_LENGTH.check(id_length).map_err(locate)?;
        limits::ENTRIES.check(count).map_err(locate)?;
        position = record.payload.end;
        storage::push(&mut records, record)?;
    }
    Ok(records)
}

/// The entry that `start` opens, unless nothing closes it.
fn read_entry<'a>(text: &'a [u8], start: &StartMarker) -> Option<Record<'a>> {
    let id_end = start.id_start + memchr::memchr(b'\n', &text[start.id_start..])?;
    let end_marker = [b"\n", start.comment_sign.as_bytes(), END].concat();
    let mut payload_end = id_end + memmem::find(&text[id_end..], &end_marker)?;

    // The line break before a marker belongs to the marker, so in a CRLF file its CR does too.
    let is_crlf = text[id_end - 1] == b'\r';
    if is_crlf && text[payload_end - 1] == b'\r' {
        payload_end -= 1;
    }
    let payload_start = id_end + 1;
    Some(Record {
        id: text[start.id_start..id_end].trim_ascii().into(),
        payload: payload_start..payload_end.max(payload_start),
    })
}

/// The next start marker that opens a line. Elsewhere in a line it is only being quoted.
fn next_start(text: &[u8], from: usize) -> Option<StartMarker> {
    for found in memmem::find_iter(&text[from..], START) {
        let before = &text[..from + found];
        for comment_sign in COMMENT_SIGNS {
            let Some(earlier_lines) = before.strip_suffix(comment_sign.as_bytes()) else {
                continue;
            };
            if without_bom(earlier_lines).is_empty() || earlier_lines.ends_with(b"\n") {
                let id_start = before.len() + START.len();
                return Some(StartMarker {
                    comment_sign,
                    id_start,
                });
            }
        }
    }
    None
}

/// A text bundle, in pieces to be written in turn.
pub fn write(entries: &[Named<'_>], comment_sign: &str) -> Vec<Bytes> {
    let marker_line = |marker: &[u8], id: &[u8]| {
        Bytes::from([b"\n", comment_sign.as_bytes(), marker, id, b"\n"].concat())
    };
    let mut pieces = Vec::new();
    for entry in entries {
        pieces.push(marker_line(START, entry.name));
        pieces.push(entry.content.clone());
        pieces.push(marker_line(END, entry.name));
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A bundle with one entry, whose ID is `id`.
    fn bundle(payload: &'static str) -> String {
        let entry = Named {
            name: b"id",
            content: payload.into(),
        };
        String::from_utf8(write(&[entry], "#").concat()).unwrap()
    }

    fn only_payload(text: &str) -> &str {
        let records = read(text.as_bytes()).unwrap();
        assert_eq!(records.len(), 1);
        assert_eq!(*records[0].id, *b"id");
        &text[records[0].payload.clone()]
    }

    #[test]
    fn a_payload_is_read_as_it_was_written() {
        assert_eq!(only_payload(&bundle("one\ntwo\n")), "one\ntwo\n");
        assert_eq!(only_payload(&bundle("")), "");
    }

    #[test]
    fn crlf_adds_nothing_to_the_id_or_the_payload() {
        let saved_on_windows = bundle("code").replace('\n', "\r\n");
        assert_eq!(only_payload(&saved_on_windows), "code");
    }

    #[test]
    fn a_byte_order_mark_may_precede_the_first_marker() {
        let text = format!("\u{feff}{}", bundle("code").trim_start());
        assert_eq!(only_payload(&text), "code");
    }

    #[test]
    fn a_marker_inside_a_line_starts_nothing() {
        let text = format!("echo {}", bundle("code").trim_start());
        assert_eq!(comment_sign(text.as_bytes()), None);
    }

    #[test]
    fn an_entry_without_an_end_is_cut() {
        let text = bundle("code").replace("END", "FIN");
        let error = read(text.as_bytes()).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Cut);
    }
}
