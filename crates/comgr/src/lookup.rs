//! `lookup_code_object`. HIP passes only a bundle's first 4,096 bytes, so nothing but tables is read.

use std::ops::Range;

use super::abi::amd_comgr_data_kind_s::*;
use super::{Data, Failure, Result, require};
use offloadkit_core::code_object::Elf;
use offloadkit_core::format::plain::{self, Records, Table};
use offloadkit_core::reader::slice;
use offloadkit_core::target::{EntryId, Rules};

/// Where the first code object that serves each ISA name lies.
pub fn lookup_code_objects(data: &Data, isa_names: &[&[u8]]) -> Result<Vec<Option<Range<usize>>>> {
    require(matches!(
        data.kind,
        AMD_COMGR_DATA_KIND_FATBIN | AMD_COMGR_DATA_KIND_EXECUTABLE | AMD_COMGR_DATA_KIND_BYTES
    ))?;
    let content = data.content().unwrap_or_default();
    let request = |name: &&[u8]| EntryId::of_kind("hip", str::from_utf8(name).ok()?);
    let mut search = Search {
        requests: isa_names.iter().map(request).collect(),
        answers: vec![None; isa_names.len()],
    };
    if data.kind != AMD_COMGR_DATA_KIND_EXECUTABLE
        && slice(&content, 0, plain::MAGIC.len() as u64, "the magic")? == plain::MAGIC
    {
        search.bundles(&content)?;
    } else {
        require(data.kind != AMD_COMGR_DATA_KIND_FATBIN)?;
        let isa_name = Elf::parse(&content)
            .and_then(|elf| elf.isa_name())
            .map_err(Failure::invalid)?;
        search.offer(EntryId::of_kind("hip", &isa_name), 0..content.len());
    }
    Ok(search.answers)
}

struct Search {
    requests: Vec<Option<EntryId>>,
    answers: Vec<Option<Range<usize>>>,
}

impl Search {
    fn bundles(&mut self, content: &[u8]) -> Result<()> {
        self.table(content, 0)?;
        // Later bundles count only as far as the data happens to reach.
        let mut start = 0;
        while !self.is_done()
            && let Some(rest) = Table::read(&content[start..])
                .ok()
                .and_then(|table| content[start..].get(table.length..))
        {
            start = content.len() - rest.len() + plain::padding(rest);
            if !content[start..].starts_with(plain::MAGIC)
                || self.table(&content[start..], start).is_err()
            {
                break;
            }
        }
        Ok(())
    }

    fn table(&mut self, bundle: &[u8], base: usize) -> Result<()> {
        let mut records = Records::new(bundle)?;
        while !self.is_done()
            && let Some(record) = records.next().transpose()?
        {
            let [start, end] = [record.payload.start, record.payload.end]
                .map(|offset| offset.saturating_add(base));
            self.offer(EntryId::parse(&record.id), start..end);
        }
        Ok(())
    }

    fn offer(&mut self, id: Option<EntryId>, payload: Range<usize>) {
        for (request, answer) in self.requests.iter().zip(&mut self.answers) {
            if let (Some(id), Some(request)) = (&id, request)
                && id.serves(request, Rules::COMGR_LOOKUP)
            {
                answer.get_or_insert(payload.clone());
            }
        }
    }

    fn is_done(&self) -> bool {
        self.answers.iter().all(Option::is_some)
    }
}
