//! Reads a pruned file back, and compares it with what the original was to keep.

use rayon::prelude::*;

use super::Choice;
use super::rebuild::content_size;
use crate::Progress;
use offloadkit_core::format::{self, Bundle, Contents, Entry, FileKind, Scope, fat_section};
use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, Result};

pub fn compare(
    input: &Bytes,
    before: &Contents,
    output: &Bytes,
    choice: &Choice<'_>,
    progress: &dyn Progress,
) -> Result<()> {
    let after = format::walk(output, Scope::EVERYTHING)?;
    require(
        after.bundles.len() == before.bundles.len(),
        "the number of bundles differs",
    )?;
    before
        .bundles
        .par_iter()
        .zip(&after.bundles)
        .with_max_len(1)
        .try_for_each(|(old, new)| {
            compare_bundle(old, new, choice).inspect(|()| progress.advance(content_size(old)))
        })?;
    if before.kind == FileKind::Linked
        && before.bundles.iter().any(|bundle| bundle.section.is_some())
    {
        let leads_to = |file: &[u8], bundles: &[Bundle]| -> Result<Vec<Option<usize>>> {
            let bundle_at = |offset| {
                bundles
                    .binary_search_by_key(&offset, |bundle| bundle.offset)
                    .ok()
            };
            Ok(fat_section::pointer_targets(file)?
                .into_iter()
                .map(bundle_at)
                .collect())
        };
        require(
            leads_to(input, &before.bundles)? == leads_to(output, &after.bundles)?,
            "a wrapper leads to another bundle",
        )?;
    }
    Ok(())
}

fn compare_bundle(old: &Bundle, new: &Bundle, choice: &Choice<'_>) -> Result<()> {
    let kept: Vec<&Entry> = old
        .entries
        .iter()
        .filter(|entry| !old.format.is_clang_bundle() || choice.keeps(old, entry))
        .collect();
    require(
        kept.iter()
            .map(|entry| &entry.id)
            .eq(new.entries.iter().map(|entry| &entry.id)),
        "a bundle's entries differ",
    )?;
    // The host's own object has changed along with its sections; the placeholder's presence was checked above.
    let (kept, found): (Vec<&Entry>, Vec<&Entry>) = kept
        .into_iter()
        .zip(&new.entries)
        .filter(|(entry, _)| !old.is_host_placeholder(entry))
        .unzip();
    let (expected, content) = (old.read_briefly(&kept)?, new.checked_content()?);
    require(
        expected
            .iter()
            .zip(found)
            .all(|(bytes, entry)| *bytes == content[entry.payload.clone()]),
        "an entry's bytes differ",
    )
}

fn require(condition: bool, fault: &str) -> Result<()> {
    if condition {
        Ok(())
    } else {
        Err(Error::unsupported(fault))
    }
}
