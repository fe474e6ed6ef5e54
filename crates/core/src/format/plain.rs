//! Plain bundles: a magic, a count, a table with each entry's offset, size and ID, and the payloads.

use std::num::NonZeroU64;

use object::ReadRef;

use super::container::{self, Container, Final, Revision, Table, Writer};
use super::{Entry, Named, Record};
use crate::reader::{self, Reader};
use crate::storage::{self, Bytes};
use crate::{Error, Result, limits};

/// What clang gives HIP for each source file.
pub static CONTAINER: Container = Container {
    name: "plain",
    reader: container::Reader::Bundle {
        magic: MAGIC,
        read: |bytes, _| table(bytes, bytes.len()),
    },
    writer: Writer::Entries(revise),
    sections: &[".hip_fatbin", ".hip_fat"],
    extensions: &["hipfb"],
    is_final: Final::InLinkedFile,
    ..Container::CLANG_BUNDLE
};

/// The first bytes of every plain bundle.
pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// The size of a line of the table, without its ID.
pub const RECORD_SIZE: usize = 24;

const COUNT_OFFSET: u64 = MAGIC.len() as u64;

/// The table's lines one by one, for a caller that may have only the bundle's start.
///
/// Nothing checks that the payloads are there. The lines end after the first error.
pub struct Records<'a, R> {
    reader: Reader<'a, R>,
    left: u64,
}

impl<'a, R: ReadRef<'a>> Records<'a, R> {
    /// Starts on the bundle at the start of `source`, whose magic has been checked.
    pub fn new(source: R) -> Result<Self> {
        let mut reader = Reader::little_endian(source, COUNT_OFFSET);
        let left = reader.u64("the entry count")?;
        let count_check = limits::ENTRIES.check(left);
        count_check.map_err(|error| error.at(COUNT_OFFSET))?;
        Ok(Self { reader, left })
    }

    fn read(&mut self) -> Result<Record<'a>> {
        let line_start = self.reader.position();
        let offset = self.reader.u64("an entry's offset")?;
        let size = self.reader.u64("an entry's size")?;
        let id_length = self.reader.u64("an entry's ID length")?;

        let locate = |error: Error| error.at(line_start);
        limits::ID_LENGTH.check(id_length).map_err(locate)?;
        limits::TABLE_SIZE.check(line_start).map_err(locate)?;
        let Some(end) = offset.checked_add(size) else {
            let cause = "an entry's offset and size overflow";
            return Err(Error::malformed(line_start, cause));
        };
        Ok(Record {
            id: self.reader.bytes(id_length, "an entry's ID")?.into(),
            payload: offset as usize..end as usize,
        })
    }
}

impl<'a, R: ReadRef<'a>> Iterator for Records<'a, R> {
    type Item = Result<Record<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.left == 0 {
            return None;
        }
        let record = self.read();
        self.left = if record.is_ok() { self.left - 1 } else { 0 };
        Some(record)
    }
}

/// A bundle's whole table.
pub struct Lines<'a> {
    /// Its lines.
    pub records: Vec<Record<'a>>,
    /// Where the bundle ends. No size is stored: it is the end of the last payload, or of the table.
    pub length: usize,
}

impl<'a> Lines<'a> {
    /// Reads the table at the start of `source`, which need not reach the payloads.
    pub fn read(source: impl ReadRef<'a>) -> Result<Self> {
        let mut lines = Records::new(source)?;
        let records = storage::collect(lines.by_ref())?;
        let table_end = lines.reader.position() as usize;
        let payload_ends = records.iter().map(|record| record.payload.end);
        let length = payload_ends.fold(table_end, usize::max);
        Ok(Self { records, length })
    }

    /// Fails, and names the entry, if a payload ends past the first `available` bytes.
    pub fn check_fits(&self, available: usize) -> Result<()> {
        for Record { id, payload } in &self.records {
            if payload.end > available {
                let field = format!("the entry {}", String::from_utf8_lossy(id));
                let offset = payload.start as u64;
                let size = payload.len() as u64;
                return Err(reader::cut(offset, size, available as u64, &field));
            }
        }
        Ok(())
    }
}

/// `start` holds at least the table of a bundle that has `available` bytes to lie in.
pub(super) fn table(start: &[u8], available: usize) -> Result<Table> {
    let lines = Lines::read(start)?;
    lines.check_fits(available)?;
    Table::of_records(&CONTAINER, lines.length, lines.records)
}

fn revise(revision: &Revision<'_>) -> Result<Vec<Bytes>> {
    write(&revision.new_entries(), payload_alignment(revision.entries))
}

/// The largest power of two, up to a page, that divides the start of every payload.
fn payload_alignment(entries: &[Entry]) -> NonZeroU64 {
    let mut alignment = CONTAINER.alignment;
    for entry in entries {
        while !entry.payload.is_empty() && !(entry.payload.start as u64).is_multiple_of(alignment) {
            alignment /= 2;
        }
    }
    NonZeroU64::new(alignment).unwrap_or(NonZeroU64::MIN)
}

/// A bundle, in pieces to be written in turn. Payloads are shared, not copied.
pub fn write(entries: &[Named<'_>], alignment: NonZeroU64) -> Result<Vec<Bytes>> {
    let mut table = MAGIC.to_vec();
    table.extend((entries.len() as u64).to_le_bytes());
    let line_sizes = entries.iter().map(|entry| RECORD_SIZE + entry.name.len());
    let table_size = table.len() + line_sizes.sum::<usize>();

    let mut payloads = Vec::new();
    let mut end = table_size as u64;
    for entry in entries {
        let id_length = entry.name.len() as u64;
        let size = entry.content.len() as u64;
        let start = end.checked_next_multiple_of(alignment.get());
        let start = start.unwrap_or(u64::MAX);
        limits::ID_LENGTH.check(id_length)?;
        limits::DECOMPRESSED_SIZE.check(start)?;

        table.extend(start.to_le_bytes());
        table.extend(size.to_le_bytes());
        table.extend(id_length.to_le_bytes());
        table.extend(entry.name);
        payloads.extend(zeros((start - end) as usize));
        payloads.push(entry.content.clone());
        end = start + size;
    }
    let mut pieces = vec![Bytes::from(table)];
    pieces.extend(payloads);
    Ok(pieces)
}

/// `count` zero bytes, in pieces that own no memory.
pub fn zeros(count: usize) -> impl Iterator<Item = Bytes> {
    static ZEROS: [u8; 4096] = [0; 4096];
    (0..count).step_by(ZEROS.len()).map(move |done| {
        let length = ZEROS.len().min(count - done);
        Bytes::from_static(&ZEROS[..length])
    })
}

/// How many zero bytes `bytes` start with.
pub fn padding(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| byte == 0).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::format::samples::bundle_for;
    use crate::storage::join;

    const FIRST_LINE: usize = COUNT_OFFSET as usize + size_of::<u64>();

    fn set_field(bundle: &mut [u8], offset: usize, value: u64) {
        bundle[offset..][..size_of::<u64>()].copy_from_slice(&value.to_le_bytes());
    }

    #[test]
    fn payloads_are_written_at_the_alignment_asked_for() {
        let entry = || Named {
            name: b"id",
            content: "abc".into(),
        };
        let pieces = write(&[entry(), entry()], NonZeroU64::new(256).unwrap()).unwrap();
        let bundle = join(&pieces).unwrap();
        let table = Lines::read(&bundle[..]).unwrap();
        assert_eq!(table.records[0].payload, 256..259);
        assert_eq!(table.records[1].payload, 512..515);
        assert_eq!(table.length, bundle.len());
    }

    #[test]
    fn a_cut_payload_is_named() {
        let bundle = bundle_for(&["gfx906", "gfx90a"]);
        let table = Lines::read(&bundle[..]).unwrap();
        let error = table.check_fits(bundle.len() - 1).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cut);
        assert!(error.to_string().contains("--gfx90a needs 15 bytes"));
    }

    #[test]
    fn an_absurd_count_exceeds_a_limit() {
        let mut bundle = bundle_for(&["gfx906"]).to_vec();
        set_field(&mut bundle, COUNT_OFFSET as usize, u64::MAX);
        let error = Lines::read(&bundle[..]).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::LimitExceeded);
    }

    #[test]
    fn the_lines_end_after_the_first_error() {
        let mut bundle = bundle_for(&["gfx906", "gfx90a"]).to_vec();
        set_field(&mut bundle, FIRST_LINE, u64::MAX);
        let mut lines = Records::new(&bundle[..]).unwrap();
        assert!(lines.next().unwrap().is_err());
        assert!(lines.next().is_none());
    }
}
