//! Plain bundles: a magic, a table of offset, size and ID, and the payloads.

use std::num::NonZeroU64;

use object::ReadRef;

use super::{Named, Record};
use crate::reader::{self, Reader};
use crate::storage::Bytes;
use crate::{Error, Result, limits};

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const RECORD_SIZE: usize = 24;

pub struct Table<'a> {
    pub records: Vec<Record<'a>>,
    /// Where the bundle ends. No size is stored: it is the end of the last payload, or of the table.
    pub length: usize,
}

/// The table's lines one by one, for a caller that may have only its start. Payloads are not checked.
pub struct Records<'a, R> {
    reader: Reader<'a, R>,
    left: u64,
}

impl<'a, R: ReadRef<'a>> Records<'a, R> {
    pub fn new(source: R) -> Result<Self> {
        let mut reader = Reader::little_endian(source, MAGIC.len() as u64);
        let left = reader.u64("the entry count")?;
        limits::ENTRIES
            .check(left)
            .map_err(|error| error.at(MAGIC.len() as u64))?;
        Ok(Self { reader, left })
    }

    fn read(&mut self) -> Result<Record<'a>> {
        let at = self.reader.position();
        let offset = self.reader.u64("an entry's offset")?;
        let size = self.reader.u64("an entry's size")?;
        let id_length = self.reader.u64("an entry's ID length")?;
        limits::ID_LENGTH
            .check(id_length)
            .and(limits::TABLE_SIZE.check(at))
            .map_err(|error| error.at(at))?;
        let end = offset
            .checked_add(size)
            .ok_or_else(|| Error::malformed(at, "an entry's offset and size overflow"))?;
        Ok(Record {
            id: self.reader.bytes(id_length, "an entry's ID")?.into(),
            payload: offset as usize..end as usize,
        })
    }
}

impl<'a, R: ReadRef<'a>> Iterator for Records<'a, R> {
    type Item = Result<Record<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        Some(self.read().inspect_err(|_| self.left = 0))
    }
}

impl<'a> Table<'a> {
    /// `source` need only reach the end of the table.
    pub fn read(source: impl ReadRef<'a>) -> Result<Self> {
        let mut lines = Records::new(source)?;
        let records: Vec<Record> = lines.by_ref().collect::<Result<_>>()?;
        let length = records
            .iter()
            .map(|record| record.payload.end)
            .fold(lines.reader.position() as usize, usize::max);
        Ok(Self { records, length })
    }

    pub fn check_fits(&self, available: usize) -> Result<()> {
        self.records
            .iter()
            .find(|record| record.payload.end > available)
            .map_or(Ok(()), |Record { id, payload }| {
                let field = format!("the entry {}", String::from_utf8_lossy(id));
                Err(reader::cut(
                    payload.start as u64,
                    payload.len() as u64,
                    available as u64,
                    &field,
                ))
            })
    }
}

/// The bundle, in pieces to be written in turn. Payloads are shared, not copied.
pub fn write(entries: &[Named<'_>], alignment: NonZeroU64) -> Result<Vec<Bytes>> {
    let mut table = [MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
    let mut end = (table.len()
        + entries
            .iter()
            .map(|entry| RECORD_SIZE + entry.name.len())
            .sum::<usize>()) as u64;
    let mut pieces = vec![Bytes::new()];
    for Named { name, content } in entries {
        limits::ID_LENGTH.check(name.len() as u64)?;
        let start = end
            .checked_next_multiple_of(alignment.get())
            .unwrap_or(u64::MAX);
        limits::DECOMPRESSED_SIZE.check(start)?;
        for field in [start, content.len() as u64, name.len() as u64] {
            table.extend(field.to_le_bytes());
        }
        table.extend(*name);
        pieces.extend(zeros((start - end) as usize));
        pieces.push(content.clone());
        end = start + content.len() as u64;
    }
    pieces[0] = table.into();
    Ok(pieces)
}

/// `count` zero bytes, in pieces that own no memory.
pub fn zeros(count: usize) -> impl Iterator<Item = Bytes> {
    static ZEROS: [u8; 4096] = [0; 4096];
    (0..count)
        .step_by(ZEROS.len())
        .map(move |done| Bytes::from_static(&ZEROS[..ZEROS.len().min(count - done)]))
}

/// How many zero bytes `bytes` start with.
pub fn padding(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| byte == 0).count()
}
