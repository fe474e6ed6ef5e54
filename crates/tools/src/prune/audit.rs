//! Reading a pruned file back, and comparing it with what the plan keeps.

use offloadkit_core::format::{
    self, Bundle, Contents, Entry, FileKind, Scope, fat_section, select,
};
use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, Result};
use rayon::prelude::*;

use super::plan::Plan;
use crate::Progress;

/// Fails unless `output` has the plan's entries, with the same bytes, and the same wrappers.
pub fn compare(plan: &Plan<'_>, output: &Bytes, progress: &dyn Progress) -> Result<()> {
    let before = plan.tree;
    let after = format::walk(output, Scope::EVERYTHING)?;
    if after.bundles.len() != before.bundles.len() {
        return Err(Error::internal("the number of bundles differs"));
    }

    let numbered = after.bundles.par_iter().enumerate().with_max_len(1);
    numbered.try_for_each(|(index, new)| -> Result<()> {
        compare_bundle(plan, index, new)?;
        progress.advance(before.bundles[index].content_size());
        Ok(())
    })?;

    let has_section = before.bundles.iter().any(|bundle| bundle.section.is_some());
    if before.kind == FileKind::Linked
        && has_section
        && bundles_pointed_at(before)? != bundles_pointed_at(&after)?
    {
        return Err(Error::internal("a wrapper leads to another bundle"));
    }
    Ok(())
}

fn compare_bundle(plan: &Plan<'_>, index: usize, new: &Bundle) -> Result<()> {
    let old = &plan.tree.bundles[index];
    let kept = select::entries_of(index, old).filter(|(address, _)| plan.keeps(*address));
    let kept: Vec<&Entry> = kept.map(|(_, entry)| entry).collect();
    let kept_ids = kept.iter().map(|entry| &entry.id);
    let new_ids = new.entries.iter().map(|entry| &entry.id);
    if !kept_ids.eq(new_ids) {
        return Err(Error::internal("a bundle's entries differ"));
    }

    let mut old_entries = Vec::new();
    let mut new_entries = Vec::new();
    for (old_entry, new_entry) in kept.into_iter().zip(&new.entries) {
        // A placeholder stands for the host's object, which has changed along with its sections.
        if !old.is_host_placeholder(old_entry) {
            old_entries.push(old_entry);
            new_entries.push(new_entry);
        }
    }
    let expected = old.read_briefly(&old_entries)?;
    let content = new.checked_content()?;
    for (bytes, entry) in expected.iter().zip(new_entries) {
        if *bytes != content[entry.payload.clone()] {
            return Err(Error::internal("an entry's bytes differ"));
        }
    }
    Ok(())
}

/// For each of a linked file's pointers into its section of bundles, the bundle that starts there.
fn bundles_pointed_at(tree: &Contents) -> Result<Vec<Option<usize>>> {
    let mut indexes = Vec::new();
    for offset in fat_section::pointer_targets(&tree.root.bytes)? {
        let found = tree
            .bundles
            .binary_search_by_key(&offset, |bundle| bundle.offset);
        indexes.push(found.ok());
    }
    Ok(indexes)
}
