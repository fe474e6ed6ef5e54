//! Finds where the code for some ISAs lies in a plain bundle, or in a bare code object.
//!
//! HIP passes only a bundle's first 4,096 bytes. So nothing but tables is read, and an answer may
//! lie past the end of the data. Only a file slice is known to be all that there is.

use std::ops::Range;

use offloadkit_core::code_object::Elf;
use offloadkit_core::format::plain::{self, Lines, Records};
use offloadkit_core::reader::slice;
use offloadkit_core::storage::Bytes;
use offloadkit_core::target::{EntryId, Rules};

use crate::{Data, DataKind, Error, Result};

/// An ISA name is matched as the entry ID that has this offload kind before it.
const OFFLOAD_KIND: &str = "hip";

/// For each ISA name, where the first code object that serves it lies.
pub fn lookup_code_objects(data: &Data, isa_names: &[&[u8]]) -> Result<Vec<Option<Range<usize>>>> {
    let file_slice = data.file_slice();
    let is_whole = file_slice.is_some();
    let content = file_slice.or_else(|| data.content()).unwrap_or_default();
    let mut search = Search::new(isa_names);
    match data.kind {
        DataKind::Fatbin | DataKind::Bytes if is_bundle(&content)? => {
            search.in_bundles(&content)?
        }
        DataKind::Executable | DataKind::Bytes => search.in_code_object(&content)?,
        DataKind::Fatbin => {
            return Err(Error::invalid_argument(c"the FATBIN is not a plain bundle"));
        }
        _ => {
            return Err(Error::invalid_argument(
                c"the data is not a FATBIN, an EXECUTABLE or BYTES",
            ));
        }
    }
    if is_whole {
        for place in search.answers.iter().flatten() {
            slice(
                &content,
                place.start as u64,
                place.len() as u64,
                "the code object",
            )?;
        }
    }
    Ok(search.answers)
}

/// Fails if the content is too short to tell.
fn is_bundle(content: &[u8]) -> Result<bool> {
    let magic = slice(content, 0, plain::MAGIC.len() as u64, "the magic")?;
    Ok(magic == plain::MAGIC)
}

/// Where the bundle after the one at `start` begins, if the content reaches that far.
fn next_bundle(content: &[u8], start: usize) -> Option<usize> {
    let table = Lines::read(&content[start..]).ok()?;
    let end = start.checked_add(table.length)?;
    let next = end + plain::padding(content.get(end..)?);
    content[next..].starts_with(plain::MAGIC).then_some(next)
}

struct Search {
    /// `None` for a name that makes no sense. Nothing serves it, but it is not an error.
    requests: Vec<Option<EntryId>>,
    /// One for each request.
    answers: Vec<Option<Range<usize>>>,
}

impl Search {
    fn new(isa_names: &[&[u8]]) -> Self {
        let to_request = |isa_name: &&[u8]| {
            let isa_name = str::from_utf8(isa_name).ok()?;
            EntryId::of_kind(OFFLOAD_KIND, isa_name)
        };
        Self {
            requests: isa_names.iter().map(to_request).collect(),
            answers: vec![None; isa_names.len()],
        }
    }

    fn in_code_object(&mut self, content: &Bytes) -> Result<()> {
        let elf = Elf::parse(content).map_err(Error::invalid_argument_from)?;
        let isa_name = elf.isa_name().map_err(Error::invalid_argument_from)?;
        // Only the vendor's library can name a processor that is newer than our table.
        let isa_name = if elf.target()?.is_unnamed() {
            let data = Data::named(DataKind::Executable, "code", content.clone());
            data.isa_name().unwrap_or(isa_name)
        } else {
            isa_name
        };
        if let Some(id) = EntryId::of_kind(OFFLOAD_KIND, &isa_name) {
            self.offer(&id, 0..content.len());
        }
        Ok(())
    }

    fn in_bundles(&mut self, content: &[u8]) -> Result<()> {
        let mut start = 0;
        self.in_table(content, start)?;
        while !self.is_done()
            && let Some(next) = next_bundle(content, start)
        {
            start = next;
            // The data may end anywhere after the first table, so a later one that is cut is no
            // error.
            if self.in_table(content, start).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Reads the table of the bundle at `start`, but no further than the last answer.
    fn in_table(&mut self, content: &[u8], start: usize) -> Result<()> {
        let mut records = Records::new(&content[start..])?;
        while !self.is_done()
            && let Some(record) = records.next()
        {
            let record = record?;
            let payload_start = record.payload.start.saturating_add(start);
            let payload_end = record.payload.end.saturating_add(start);
            if let Some(id) = EntryId::parse(&record.id) {
                self.offer(&id, payload_start..payload_end);
            }
        }
        Ok(())
    }

    /// Makes `payload` the answer to each open request that `id` serves.
    fn offer(&mut self, id: &EntryId, payload: Range<usize>) {
        for (request, answer) in self.requests.iter().zip(&mut self.answers) {
            if answer.is_none()
                && let Some(request) = request
                && id.serves(request, Rules::COMGR_LOOKUP)
            {
                *answer = Some(payload.clone());
            }
        }
    }

    fn is_done(&self) -> bool {
        self.answers.iter().all(Option::is_some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GFX90A: &str = "amdgcn-amd-amdhsa--gfx90a";
    const GFX1100: &str = "amdgcn-amd-amdhsa--gfx1100";
    const BUNDLE_SIZE: usize = 200;
    const PAYLOAD: Range<usize> = 150..BUNDLE_SIZE;

    /// A plain bundle with one entry.
    fn bundle(isa_name: &str) -> Vec<u8> {
        let id = format!("hipv4-{isa_name}");
        let entry_count = 1;
        let mut bytes = plain::MAGIC.to_vec();
        for field in [entry_count, PAYLOAD.start, PAYLOAD.len(), id.len()] {
            bytes.extend((field as u64).to_le_bytes());
        }
        bytes.extend(id.as_bytes());
        bytes.resize(BUNDLE_SIZE, b'x');
        bytes
    }

    fn look_up_both(content: Vec<u8>) -> Vec<Option<Range<usize>>> {
        let data = Data::named(DataKind::Fatbin, "", content);
        lookup_code_objects(&data, &[GFX90A.as_bytes(), GFX1100.as_bytes()]).unwrap()
    }

    #[test]
    fn the_data_need_only_reach_the_end_of_the_table() {
        let mut content = bundle(GFX90A);
        content.truncate(PAYLOAD.start);
        assert_eq!(look_up_both(content), [Some(PAYLOAD), None]);
    }

    #[test]
    fn an_entry_of_a_later_bundle_is_placed_from_the_start_of_the_data() {
        let content = [bundle(GFX90A), bundle(GFX1100)].concat();
        let second = BUNDLE_SIZE + PAYLOAD.start..BUNDLE_SIZE + PAYLOAD.end;
        assert_eq!(look_up_both(content), [Some(PAYLOAD), Some(second)]);
    }

    #[test]
    fn a_later_table_that_is_cut_is_passed_over() {
        let content = [&bundle(GFX90A), plain::MAGIC].concat();
        assert_eq!(look_up_both(content), [Some(PAYLOAD), None]);
    }
}
