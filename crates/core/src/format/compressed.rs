//! Reading the table of a compressed bundle, which holds a plain or a text one.

use super::budget::Budget;
use super::container::{Container, Reader, Table};
use super::{ccob, plain, text};
use crate::code_object::code_object_version;
use crate::storage::Bytes;
use crate::{Error, ErrorKind, Result};

/// Its tables name the container inside, which also writes it.
pub static CONTAINER: Container = Container {
    name: "compressed",
    reader: Reader::Bundle {
        magic: ccob::MAGIC,
        read,
    },
    ..Container::CLANG_BUNDLE
};

/// How much to decode in the hope of finding the whole table.
///
/// It reaches over the header of a first payload that is aligned to a page, as clang's are.
const FIRST_GUESS: usize = 4096 + 64;
/// By what factor to decode more when the table goes on.
const GROWTH: usize = 4;

fn read(bytes: &Bytes, budget: &Budget) -> Result<Table> {
    let header = ccob::Header::read(&bytes[..])?;
    let charge = || {
        budget
            .charge(header.content_size)
            .map_err(|error| error.at(0))
    };
    if header.stated_length.is_none() && header.method == ccob::Method::Zlib {
        // Finding its end is a decoding of its own.
        charge()?;
    }
    let length = header.length(bytes)?;
    charge()?;
    Ok(Table {
        compression: Some(header),
        length,
        ..inner_table(&header, &bytes[..length], budget)?
    })
}

/// Decodes more and more of the bundle, until its whole table can be read.
fn inner_table(header: &ccob::Header, bundle: &[u8], budget: &Budget) -> Result<Table> {
    let size = header.content_size as usize;
    let mut wanted = FIRST_GUESS;
    loop {
        let start = header.decode_part(bundle, 0..wanted)?;
        let has_more = start.len() < size;

        if start.starts_with(plain::MAGIC) {
            let lines = plain::Lines::read(&start[..]);
            if has_more && lines.is_err_and(|error| error.kind() == ErrorKind::Cut) {
                wanted = start.len() * GROWTH;
                continue;
            }
            let mut table = plain::table(&start, size).map_err(Error::after_decompression)?;
            note_versions(&mut table, &start);
            return Ok(table);
        }
        if text::comment_sign(&start).is_none() {
            let cause = "the compressed data is neither a plain nor a text bundle";
            return Err(Error::malformed(0, cause));
        }
        if !has_more {
            return text::table(&start).map_err(Error::after_decompression);
        }
        // A text bundle has no table, so all of it must be read.
        budget.charge_text(header.content_size)?;
        wanted = size;
    }
}

/// Keeps the versions of the code objects whose headers lie in `start`, which is then dropped.
fn note_versions(table: &mut Table, start: &[u8]) {
    for entry in &mut table.entries {
        let decoded_part = entry.payload.start..entry.payload.end.min(start.len());
        entry.version_seen = start.get(decoded_part).and_then(code_object_version);
    }
}
