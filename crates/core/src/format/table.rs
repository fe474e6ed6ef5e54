//! Reading the table of one bundle, whichever its format. No more is decoded than that takes.

use super::budget::Budget;
use super::{Entry, Format, Record, ccob, fatbin, offload_binary, plain, text};
use crate::code_object::code_object_version;
use crate::storage::{self, Bytes, Headroom};
use crate::target::EntryId;
use crate::{Error, ErrorKind, Result, reader};

/// The first bytes of the containers that may follow one another in a file or a section.
const MAGICS: [&[u8]; 4] = [
    plain::MAGIC,
    ccob::MAGIC,
    offload_binary::MAGIC,
    fatbin::MAGIC,
];

/// How much of a compressed bundle to decode in the hope of finding its whole table.
///
/// It reaches over the header of a first payload that is aligned to a page, as clang's are.
const FIRST_GUESS: usize = 4096 + 64;
/// By what factor to decode more when the table goes on.
const GROWTH: usize = 4;
/// How many unexpected bytes an error quotes.
const QUOTED_BYTES: usize = 8;

/// What the strings of a parsed ID take, beyond their text.
pub const MEMORY_FOR_AN_ID: usize = 256;

/// What a bundle's own bytes say of it.
pub struct Table {
    pub format: Format,
    pub compression: Option<ccob::Header>,
    /// How many bytes the bundle takes in its file.
    pub length: usize,
    pub entries: Vec<Entry>,
}

impl Table {
    /// The table of a bundle that is not compressed.
    pub fn new(format: Format, length: usize, records: Vec<Record<'_>>) -> Result<Self> {
        let mut entries = storage::with_capacity(records.len())?;
        let mut headroom = Headroom::default();
        for record in records {
            // The text is kept both whole and in fields.
            headroom.take(MEMORY_FOR_AN_ID + 2 * record.id.len())?;
            entries.push(Entry::from(record));
        }
        Ok(Self {
            format,
            compression: None,
            length,
            entries,
        })
    }

    /// How many more bytes than the bundle holds it takes to read each entry.
    ///
    /// Entries may overlap. And choosing among NVIDIA's decodes up to each of them in turn.
    pub fn repeated_work(&self) -> u64 {
        let mut work: u64 = 0;
        for entry in &self.entries {
            let is_nvidia = entry.parsed.as_ref().is_some_and(EntryId::is_nvidia);
            let size = if let Some(stream) = &entry.stream {
                stream.size()
            } else if is_nvidia && self.compression.is_some() {
                entry.payload.end
            } else {
                entry.payload.len()
            };
            work = work.saturating_add(size as u64);
        }
        let content_size = self
            .compression
            .map_or(self.length as u64, |header| header.content_size);
        work.saturating_sub(content_size)
    }

    /// Reads the plain bundle, compressed bundle, offload binary or fatbin that starts `bytes`.
    pub fn read(bytes: &Bytes, budget: &Budget) -> Result<Self> {
        if bytes.starts_with(plain::MAGIC) {
            Self::of_plain(bytes, bytes.len())
        } else if bytes.starts_with(ccob::MAGIC) {
            Self::of_compressed(bytes, budget)
        } else if bytes.starts_with(offload_binary::MAGIC) {
            offload_binary::table(bytes, budget)
        } else if bytes.starts_with(fatbin::MAGIC) {
            fatbin::table(bytes)
        } else {
            Err(no_magic(bytes))
        }
    }

    /// A bare code object or cubin, seen as a bundle whose one entry is the whole file.
    pub fn of_bare_code(id: Vec<u8>, length: usize) -> Result<Self> {
        let record = Record {
            id: id.into(),
            payload: 0..length,
        };
        Self::new(Format::CodeObject, length, vec![record])
    }

    /// Reads a text bundle, which is always the whole of `bytes`.
    pub fn of_text(bytes: &[u8]) -> Result<Self> {
        Self::new(Format::Text, bytes.len(), text::read(bytes)?)
    }

    /// `start` holds at least the table of a bundle that has `available` bytes to lie in.
    fn of_plain(start: &[u8], available: usize) -> Result<Self> {
        let table = plain::Table::read(start)?;
        table.check_fits(available)?;
        Self::new(Format::Plain, table.length, table.records)
    }

    fn of_compressed(bytes: &[u8], budget: &Budget) -> Result<Self> {
        let header = ccob::Header::read(bytes)?;
        if header.stated_length.is_none() && header.method == ccob::Method::Zlib {
            // Finding its end is a decoding of its own.
            budget
                .charge(header.content_size)
                .map_err(|error| error.at(0))?;
        }
        let length = header.length(bytes)?;
        budget
            .charge(header.content_size)
            .map_err(|error| error.at(0))?;
        let inner = Self::of_content(&header, &bytes[..length], budget)?;
        Ok(Self {
            compression: Some(header),
            length,
            ..inner
        })
    }

    /// Keeps the versions of the code objects whose headers lie in `start`, which is then dropped.
    fn note_versions(&mut self, start: &[u8]) {
        for entry in &mut self.entries {
            let decoded_part = entry.payload.start..entry.payload.end.min(start.len());
            entry.version_seen = start.get(decoded_part).and_then(code_object_version);
        }
    }

    /// Decodes more and more of a compressed bundle, until its whole table can be read.
    fn of_content(header: &ccob::Header, bundle: &[u8], budget: &Budget) -> Result<Self> {
        let size = header.content_size as usize;
        let mut wanted = FIRST_GUESS;
        loop {
            let start = header.decode_part(bundle, 0..wanted)?;
            let has_more = start.len() < size;

            if start.starts_with(plain::MAGIC) {
                let table = plain::Table::read(&start[..]);
                if has_more && table.is_err_and(|error| error.kind() == ErrorKind::Cut) {
                    wanted = start.len() * GROWTH;
                    continue;
                }
                let mut table = Self::of_plain(&start, size).map_err(Error::after_decompression)?;
                table.note_versions(&start);
                return Ok(table);
            }
            if text::comment_sign(&start).is_none() {
                let cause = "the compressed data is neither a plain nor a text bundle";
                return Err(Error::malformed(0, cause));
            }
            if !has_more {
                return Self::of_text(&start).map_err(Error::after_decompression);
            }
            // A text bundle has no table, so all of it must be read.
            budget.charge_text(header.content_size)?;
            wanted = size;
        }
    }
}

/// Whether `bytes` start with a magic, or are `least` or more bytes of one that was cut short.
pub fn starts_with_magic(bytes: &[u8], least: usize) -> bool {
    let is_cut_from = |magic: &[u8]| bytes.len() >= least && magic.starts_with(bytes);
    MAGICS
        .iter()
        .any(|magic| bytes.starts_with(magic) || is_cut_from(magic))
}

fn no_magic(bytes: &[u8]) -> Error {
    if let Some(magic) = MAGICS.iter().find(|magic| magic.starts_with(bytes)) {
        return reader::cut(
            0,
            magic.len() as u64,
            bytes.len() as u64,
            "a bundle's magic",
        );
    }
    let found = bytes[..bytes.len().min(QUOTED_BYTES)].escape_ascii();
    let cause = format_args!("expected a bundle or zero padding, but found \"{found}\"");
    Error::malformed(0, cause)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::samples::{bundle_for, compressed};

    #[test]
    fn a_compressed_table_longer_than_the_first_guess_is_read_whole() {
        const COUNT: usize = 10_000;
        let bundle = compressed(bundle_for(&["gfx90a"; COUNT]));
        let table = Table::read(&bundle, &Budget::default()).unwrap();
        assert_eq!(table.entries.len(), COUNT);
        assert_eq!(table.length, bundle.len());
    }

    #[test]
    fn compressed_data_that_is_no_bundle_is_refused() {
        let error = Table::read(&compressed("hello".into()), &Budget::default())
            .err()
            .unwrap();
        let expected = "at offset 0: the compressed data is neither a plain nor a text bundle";
        assert_eq!(error.to_string(), expected);
    }

    #[test]
    fn half_a_magic_is_a_cut_bundle() {
        let error = Table::read(&"__CLANG_OFF".into(), &Budget::default())
            .err()
            .unwrap();
        assert_eq!(error.kind(), ErrorKind::Cut);
    }
}
