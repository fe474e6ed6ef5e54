//! Builds each bundle again from the entries that it keeps.

use std::fs::File;
use std::io::Write;
use std::num::NonZeroU64;
use std::path::Path;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::Choice;
use crate::{Progress, output};
use offloadkit_core::Result;
use offloadkit_core::format::{Bundle, Format, Named, ccob, fat_section, plain, text};
use offloadkit_core::storage::{Bytes, total_size};

/// Compressed bundles smaller than this wait in memory, since a process may have only so many mappings.
const LEAST_SPILLED: usize = 256 << 10;

pub fn content_size(bundle: &Bundle) -> u64 {
    bundle
        .compression
        .map_or(bundle.stored.len() as u64, |header| header.content_size)
}

/// Each bundle's new bytes. Plain ones are views of the input, and compressed ones wait in a file beside `output`,
/// so private memory is only what one bundle for each thread needs.
pub fn all(
    bundles: &[Bundle],
    choice: &Choice<'_>,
    output: Option<&Path>,
    progress: &dyn Progress,
) -> Result<Vec<Vec<Bytes>>> {
    let spill = Mutex::new(None);
    let set_aside = |compressed: Bytes| match output {
        _ if compressed.len() < LEAST_SPILLED => Ok(vec![compressed]),
        Some(output) => Ok(vec![append(&mut spill.lock(), output, &compressed)?]),
        // A dry run needs only the size.
        None => Ok(plain::zeros(compressed.len()).collect()),
    };
    (bundles.par_iter().with_max_len(1))
        .map(|bundle| {
            rebuild(bundle, choice, set_aside).inspect(|_| progress.advance(content_size(bundle)))
        })
        .collect()
}

fn append(spill: &mut Option<(File, u64)>, output: &Path, bytes: &[u8]) -> Result<Bytes> {
    let unwritable = |error| output::failure(error, output);
    let (file, length) = match spill {
        Some(spill) => spill,
        None => spill.insert((
            tempfile::tempfile_in(output::folder_of(output)).map_err(unwritable)?,
            0,
        )),
    };
    let start = *length;
    *length += bytes.len() as u64;
    file.write_all(bytes).map_err(unwritable)?;
    crate::input::FILES.read_range(file, start, bytes.len())
}

fn rebuild(
    bundle: &Bundle,
    choice: &Choice<'_>,
    set_aside: impl Fn(Bytes) -> Result<Vec<Bytes>>,
) -> Result<Vec<Bytes>> {
    let kept: Vec<_> = bundle
        .entries
        .iter()
        .filter(|entry| choice.keeps(bundle, entry))
        .collect();
    let compresses = choice.compress || bundle.compression.is_some();
    let stays = kept.len() == bundle.entries.len() && compresses == bundle.compression.is_some();
    if !matches!(bundle.format, Format::Plain | Format::Text) {
        return Ok(vec![bundle.stored.clone()]);
    }
    let content = bundle.checked_content()?;
    if stays {
        return Ok(vec![bundle.stored.clone()]);
    }
    let entries: Vec<Named> = kept
        .iter()
        .map(|entry| Named {
            name: &entry.id,
            content: content.slice(entry.payload.clone()),
        })
        .collect();
    let pieces = match (bundle.format == Format::Text)
        .then(|| text::comment_sign(&content))
        .flatten()
    {
        Some(comment) => text::write(&entries, comment),
        None => plain::write(&entries, alignment(bundle))?,
    };
    if !compresses {
        return Ok(pieces);
    }
    // More runtimes read version 2, so 3 is written only where the input had it or the size needs it.
    let needs_3 = bundle.compression.is_some_and(|header| header.version == 3)
        || total_size(&pieces) >= 0xf000_0000;
    set_aside(ccob::write(
        &pieces,
        if needs_3 {
            ccob::Version::Three
        } else {
            ccob::Version::Two
        },
        choice.level,
        ccob::Threads::One,
    )?)
}

/// The alignment that the payloads had, up to a page.
fn alignment(bundle: &Bundle) -> NonZeroU64 {
    let starts = bundle
        .entries
        .iter()
        .filter(|entry| !entry.payload.is_empty())
        .map(|entry| entry.payload.start as u64);
    NonZeroU64::new(
        1 << starts
            .fold(fat_section::ALIGNMENT, |bits, start| bits | start)
            .trailing_zeros(),
    )
    .unwrap_or(NonZeroU64::MIN)
}
