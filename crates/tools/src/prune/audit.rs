//! Reading a pruned file back, and comparing it with what the plan keeps.

use std::collections::BTreeMap;

use offloadkit_core::format::fat_section::{self, SectionKind};
use offloadkit_core::format::{self, Bundle, Contents, Entry, FileKind, Scope, select};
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

    for kind in SectionKind::ALL {
        if before.kind == FileKind::Linked
            && is_rewritten(plan, kind)
            && bundles_pointed_at(before, kind)? != bundles_pointed_at(&after, kind)?
        {
            return Err(Error::internal("a wrapper leads to another bundle"));
        }
    }
    Ok(())
}

/// In any other section, every bundle keeps its address.
fn is_rewritten(plan: &Plan<'_>, kind: &SectionKind) -> bool {
    let mut bundles = plan.tree.bundles.iter().enumerate();
    bundles.any(|(index, bundle)| {
        bundle
            .section
            .is_some_and(|name| kind.is_called(name.as_bytes()))
            && !plan.edits.leave_alone(index, bundle)
    })
}

fn compare_bundle(plan: &Plan<'_>, index: usize, new: &Bundle) -> Result<()> {
    let old = &plan.tree.bundles[index];
    // An object bundle is its whole host file, whose other sections may have changed.
    if plan.edits.leave_alone(index, old) && !old.container.is_host_file() {
        if old.stored != new.stored {
            return Err(Error::internal(
                "a bundle that was to be left alone differs",
            ));
        }
        return Ok(());
    }

    let kept = select::entries_of(index, old).filter(|(address, _)| plan.keeps(*address));
    let kept: Vec<&Entry> = kept.map(|(_, entry)| entry).collect();
    let kept_ids = kept.iter().map(|entry| &entry.id);
    let new_ids = new.entries.iter().map(|entry| &entry.id);
    if !kept_ids.eq(new_ids) {
        return Err(Error::internal("a bundle's entries differ"));
    }

    // A placeholder stands for the host's object, which has changed along with its sections.
    let pairs = kept.into_iter().zip(&new.entries);
    let pairs: Vec<(&Entry, &Entry)> = pairs
        .filter(|(was, now)| !old.is_host_placeholder(was) && !is_copied_stream(was, now))
        .collect();
    let streams = |(was, now): &(&Entry, &Entry)| (was.stream_address(), now.stream_address());
    pairs
        .par_chunk_by(|a, b| streams(a) == streams(b))
        .try_for_each(|together| {
            let (old_entries, new_entries): (Vec<&Entry>, Vec<&Entry>) =
                together.iter().copied().unzip();
            // The new hash was just taken from these bytes, and taking it again would add a quarter.
            if old.read_briefly(&old_entries)? != new.read_briefly(&new_entries)? {
                return Err(Error::internal("an entry's bytes differ"));
            }
            Ok(())
        })
}

/// Whether both are the same part of the same stored bytes, which then need not be expanded.
pub fn is_copied_stream(old: &Entry, new: &Entry) -> bool {
    let (Some(old_stream), Some(new_stream)) = (old.stream(), new.stream()) else {
        return false;
    };
    old.payload == new.payload
        && old_stream.packing() == new_stream.packing()
        && old_stream.size() == new_stream.size()
        && old_stream.stored() == new_stream.stored()
}

/// For each of a linked file's pointers into one section, the bundle that starts there.
pub fn bundles_pointed_at(tree: &Contents, kind: &SectionKind) -> Result<Vec<Option<usize>>> {
    let starts = tree.bundles.iter().map(|bundle| bundle.offset);
    let index_by_start: BTreeMap<u64, usize> = starts.zip(0..).collect();
    let targets = fat_section::pointer_targets(&tree.root.bytes, kind)?;
    let index_at = |offset| index_by_start.get(offset).copied();
    Ok(targets.iter().map(index_at).collect())
}
