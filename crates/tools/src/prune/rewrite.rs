//! Puts rebuilt bundles back into whatever held them.

use std::collections::VecDeque;

use super::Choice;
use offloadkit_core::format::fat_section::{self, Replacement};
use offloadkit_core::format::{
    Bundle, Contents, FileKind, Format, archive, is_host_file, object_bundle, plain,
};
use offloadkit_core::storage::{self, Bytes, total_size};
use offloadkit_core::{Error, Result};

/// The bundles not yet placed, in the walker's order, each with its new bytes.
type Pending<'a> = VecDeque<(&'a Bundle, Vec<Bytes>)>;

/// The new file. `None` if it is a linked one whose new bundles are larger than their section.
pub fn rewrite(
    file: &Bytes,
    contents: &Contents,
    choice: &Choice<'_>,
    rebuilt: Vec<Vec<Bytes>>,
) -> Result<Option<Vec<Bytes>>> {
    let mut pending: Pending = contents.bundles.iter().zip(rebuilt).collect();
    if contents.kind == FileKind::Linked {
        return host_file(file, 0, choice, pending.into());
    }
    part(file, 0, choice, &mut pending).map(Some)
}

/// A whole file or an archive's member, which starts at `base`.
fn part(
    bytes: &Bytes,
    base: u64,
    choice: &Choice<'_>,
    pending: &mut Pending<'_>,
) -> Result<Vec<Bytes>> {
    if archive::is_archive(bytes) {
        return members(bytes, base, choice, pending);
    }
    let count = pending
        .iter()
        .take_while(|(bundle, _)| bundle.offset < base + bytes.len() as u64)
        .count();
    let own: Vec<_> = pending.drain(..count).collect();
    if own.is_empty() {
        Ok(vec![bytes.clone()])
    } else if is_host_file(bytes) {
        host_file(bytes, base, choice, own)?
            .ok_or_else(|| Error::unsupported("its bundles would not fit their section"))
    } else {
        Ok(sequence(base, own))
    }
}

/// The index is carried over rather than rebuilt, since it may list symbols that only a linker plugin can see.
fn members(
    bytes: &Bytes,
    base: u64,
    choice: &Choice<'_>,
    pending: &mut Pending<'_>,
) -> Result<Vec<Bytes>> {
    let mut members = Vec::new();
    for member in archive::read(bytes)? {
        let range = member.content.ok_or_else(|| {
            Error::unsupported("a thin archive holds no code; prune its members instead")
        })?;
        let pieces = part(
            &bytes.slice(range.clone()),
            base + range.start as u64,
            choice,
            pending,
        )
        .map_err(|error| {
            error.shifted(range.start as u64).within(format_args!(
                "member {}",
                String::from_utf8_lossy(member.name)
            ))
        })?;
        members.push(archive::IndexedMember {
            name: member.name,
            content: pieces,
            symbols: member.symbols,
        });
    }
    archive::write_indexed(members)
}

fn host_file(
    bytes: &Bytes,
    base: u64,
    choice: &Choice<'_>,
    own: Vec<(&Bundle, Vec<Bytes>)>,
) -> Result<Option<Vec<Bytes>>> {
    let object = own
        .iter()
        .map(|(bundle, _)| *bundle)
        .find(|bundle| bundle.format == Format::Object);
    let embedded: Vec<_> = own
        .into_iter()
        .filter(|(bundle, _)| bundle.section.is_some())
        .collect();
    if let Some(name) = embedded
        .iter()
        .filter_map(|(bundle, _)| bundle.section)
        .find(|name| *name != fat_section::NAME)
    {
        return Err(Error::unsupported(format_args!(
            "{name} cannot be rewritten: only {} in x86-64 ELF files can",
            fat_section::NAME
        )));
    }
    let mut pieces = vec![bytes.clone()];
    if !embedded.is_empty() {
        let replacements = embedded.into_iter().map(|(bundle, pieces)| Replacement {
            old_offset: bundle.offset - base,
            pieces,
        });
        let Some(replaced) = fat_section::replace(bytes, replacements.collect())? else {
            return Ok(None);
        };
        pieces = replaced;
    }
    if let Some(object) = object {
        let host = if pieces.len() == 1 {
            bytes.clone()
        } else {
            storage::join(&pieces)?
        };
        pieces = object_bundle::write(
            &host,
            |position| {
                object
                    .entries
                    .get(position)
                    .is_none_or(|entry| choice.keeps(object, entry))
            },
            &[],
        )?;
    }
    Ok(Some(pieces))
}

/// Bundles that were aligned to a page stay so.
fn sequence(base: u64, own: Vec<(&Bundle, Vec<Bytes>)>) -> Vec<Bytes> {
    let (mut all, mut end) = (Vec::new(), 0usize);
    for (bundle, pieces) in own {
        let was_aligned = (bundle.offset - base).is_multiple_of(fat_section::ALIGNMENT);
        let start = if was_aligned {
            end.next_multiple_of(fat_section::ALIGNMENT as usize)
        } else {
            end
        };
        all.extend(plain::zeros(start - end));
        end = start + total_size(&pieces);
        all.extend(pieces);
    }
    all
}
