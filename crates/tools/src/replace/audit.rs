//! Reading the result back, and comparing it with the input.

use offloadkit_core::format::fat_section::SectionKind;
use offloadkit_core::format::select::Address;
use offloadkit_core::format::{self, Bundle, Contents, Entry, FileKind, Scope};
use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, Result};

use crate::prune::{bundles_pointed_at, is_copied_stream};

/// A fatbin pads an entry to 8 bytes, after ending PTX with a NUL.
const MOST_PADDING: usize = 8;

/// Fails unless `output` has `code` at `address`, and is in all else as `before` is.
pub fn compare(before: &Contents, address: Address, code: &[u8], output: &Bytes) -> Result<()> {
    let after = format::walk(output, Scope::EVERYTHING)?;
    if after.bundles.len() != before.bundles.len() {
        return Err(Error::internal("the number of bundles differs"));
    }
    for (index, (old, new)) in before.bundles.iter().zip(&after.bundles).enumerate() {
        if index == address.bundle {
            compare_entries(old, new, Some(address.entry))?;
        } else if old.container.is_host_file() {
            // It is its whole host file, whose other sections may have changed.
            compare_entries(old, new, None)?;
        } else if old.stored != new.stored {
            return Err(Error::internal("another bundle differs"));
        }
    }

    let (bundle, entry) = address.of(&after.bundles);
    let stored = bundle.read_checked(&[entry])?.remove(0);
    let is_padded = bundle.container.pads_entries && differ_by_padding(&stored, code);
    if stored != code && !is_padded {
        return Err(Error::internal("the entry does not hold the new code"));
    }
    if before.kind == FileKind::Linked
        && let Some(kind) = bundle.section.and_then(SectionKind::named)
        && bundles_pointed_at(before, kind)? != bundles_pointed_at(&after, kind)?
    {
        return Err(Error::internal("a wrapper leads to another bundle"));
    }
    Ok(())
}

/// Compares all the IDs, and the bytes of every entry but the one at the position `replaced`.
fn compare_entries(old: &Bundle, new: &Bundle, replaced: Option<usize>) -> Result<()> {
    let old_ids = old.entries.iter().map(|entry| &entry.id);
    if !old_ids.eq(new.entries.iter().map(|entry| &entry.id)) {
        return Err(Error::internal("a bundle's entries differ"));
    }
    let mut old_entries: Vec<&Entry> = Vec::new();
    let mut new_entries: Vec<&Entry> = Vec::new();
    for (position, (old_entry, new_entry)) in old.entries.iter().zip(&new.entries).enumerate() {
        let may_differ = Some(position) == replaced || old.is_host_placeholder(old_entry);
        if !may_differ && !is_copied_stream(old_entry, new_entry) {
            old_entries.push(old_entry);
            new_entries.push(new_entry);
        }
    }
    if old.read_briefly(&old_entries)? != new.read_briefly(&new_entries)? {
        return Err(Error::internal("another entry's bytes differ"));
    }
    Ok(())
}

/// Either may be the longer, since the reader takes padding off where it can tell it from code.
fn differ_by_padding(a: &[u8], b: &[u8]) -> bool {
    let rest = a.strip_prefix(b).or_else(|| b.strip_prefix(a));
    rest.is_some_and(|rest| rest.len() <= MOST_PADDING && rest.iter().all(|&byte| byte == 0))
}
