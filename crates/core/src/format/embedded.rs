//! Finding GPU code that a host file keeps as an array among its other data.
//!
//! Nothing marks such code, so its magic is searched for. A find counts only if its whole structure
//! is valid. The host's code holds its address, so it never moves.

use std::ops::Range;

use memchr::memmem::Finder;
use object::elf::{ELFMAG, EM_CUDA};

use super::container::Table;
use super::{Budget, bare_code, containers};
use crate::code_object::Elf;
use crate::storage::{self, Bytes};
use crate::{ErrorKind, Result, limits};

/// Each magic is searched for in turn, in a stretch that stays in the processor's cache.
const STRETCH: usize = 128 << 10;

/// What the search of one file's data has found.
#[derive(Default)]
pub struct Search {
    /// Each table with its offset in the file, in order within each section.
    pub finds: Vec<(usize, Table)>,
    false_finds: u64,
}

/// Whether `start` begins a bundle, a fatbin, a code object or a cubin.
pub fn starts_gpu_code(start: &[u8]) -> bool {
    let is_for_gpu = |elf: Elf<'_>| elf.is_amdgpu() || elf.machine() == EM_CUDA;
    containers::starts_with_bundle(start) || Elf::parse(start).is_ok_and(is_for_gpu)
}

impl Search {
    /// Whether the search was given up before the end.
    pub fn is_abandoned(&self) -> bool {
        self.false_finds > limits::FALSE_FINDS.most
    }

    /// Searches the section that lies at `range` in `file`.
    pub fn section(&mut self, file: &Bytes, range: Range<usize>, budget: &Budget) -> Result<()> {
        // Sections may overlap, so the file's size does not bound theirs.
        budget.charge(range.len() as u64)?;
        let magics = containers::bundle_magics().map(|(_, magic)| magic);
        let finders: Vec<Finder<'_>> = magics.chain([&ELFMAG[..]]).map(Finder::new).collect();
        let data = file.slice(range.clone());

        let mut end_of_last_find = 0;
        for stretch_start in (0..data.len()).step_by(STRETCH) {
            let stretch = stretch_start.max(end_of_last_find)..stretch_start + STRETCH;
            for start in magics_in(&data, stretch, &finders) {
                if start < end_of_last_find || !starts_gpu_code(&data[start..]) {
                    continue;
                }
                if let Some(table) = read_find(&data.slice(start..), budget)? {
                    end_of_last_find = start + table.length;
                    storage::push(&mut self.finds, (range.start + start, table))?;
                    limits::ENTRIES.check(self.finds.len() as u64)?;
                } else {
                    self.false_finds += 1;
                }
                if self.is_abandoned() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

/// The offsets within `stretch` at which a magic starts, in order.
fn magics_in(data: &[u8], stretch: Range<usize>, finders: &[Finder<'_>]) -> Vec<usize> {
    let mut starts = Vec::new();
    for finder in finders {
        let end = data.len().min(stretch.end + finder.needle().len() - 1);
        let searched = data.get(stretch.start..end).unwrap_or_default();
        starts.extend(
            finder
                .find_iter(searched)
                .map(|found| stretch.start + found),
        );
    }
    starts.sort_unstable();
    starts
}

/// The table of the container that starts `bytes`, if that is whole and has device code.
fn read_find(bytes: &Bytes, budget: &Budget) -> Result<Option<Table>> {
    // The sizes that a false find states must not use up the file's budget.
    let own_budget = Budget::default();
    let table = if bytes.starts_with(&ELFMAG) {
        bare_code::read_start(bytes, &own_budget)
    } else {
        containers::read_bundle(bytes, &own_budget)
    };
    let table = match table {
        Ok(table) => table,
        Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
        Err(_) => return Ok(None),
    };
    let mut entries = table.entries.iter();
    if !entries.any(|entry| entry.is_device_code() && entry.parsed.is_some()) {
        return Ok(None);
    }
    budget.charge(table.compression.map_or(0, |header| header.content_size))?;
    Ok(Some(table))
}
