//! Finding the kernels in one bundle's entries, whichever vendor's they are.

use std::path::Path;

use offloadkit_core::Result;
use offloadkit_core::family::form_of;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Bundle, Entry};
use offloadkit_core::target::{DeviceKind, Form, Vendor};
use rayon::prelude::*;

use super::findings::{Findings, Gap, Source};
use super::{Query, amd, nvidia};

/// Reads those entries of one bundle that may be AMD's or NVIDIA's, and that `is_wanted` picks.
pub fn read_bundle(
    file: &Path,
    index: usize,
    bundle: &Bundle,
    query: &Query<'_>,
    is_wanted: impl Fn(Address) -> bool,
) -> Result<Findings> {
    let mut sources = Vec::new();
    for (address, entry) in select::entries_of(index, bundle) {
        if entry.device != DeviceKind::Other && bundle.offers_code(entry) && is_wanted(address) {
            sources.push(Source {
                file,
                address,
                entry,
                query,
            });
        }
    }
    let gaps = nvidia::keep_cubins(&mut sources);

    let are_decoded_together =
        |a: &Source<'_>, b: &Source<'_>| a.entry.stream_address() == b.entry.stream_address();
    let groups = sources.par_chunk_by(are_decoded_together);
    let in_groups: Vec<Findings> = groups
        .map(|group| read_together(bundle, group))
        .collect::<Result<_>>()?;
    let mut findings = Findings::from_iter(in_groups);
    findings.gaps.extend(gaps);
    Ok(findings)
}

/// Reads entries that share a stream, or that have none.
fn read_together(bundle: &Bundle, sources: &[Source<'_>]) -> Result<Findings> {
    let entries: Vec<&Entry> = sources.iter().map(|source| source.entry).collect();
    let contents = match bundle.read_briefly(&entries) {
        Ok(contents) => contents,
        // A fault in one stream leaves the rest of the bundle readable.
        Err(error) if entries[0].stream().is_some() => return Ok(sources[0].damaged(error)),
        Err(error) => return Err(error),
    };
    let in_entries = sources.iter().zip(contents).map(|(source, content)| {
        let findings = read_entry(source, &content);
        findings.unwrap_or_else(|error| source.damaged(error))
    });
    Ok(in_entries.collect())
}

fn read_entry(source: &Source<'_>, content: &[u8]) -> Result<Findings> {
    match form_of(content) {
        Form::Bitcode => Ok(Gap::Uncompiled("LLVM bitcode").into()),
        Form::SpirV => Ok(Gap::Uncompiled("SPIR-V").into()),
        _ if source.entry.form == Form::Source => Ok(Gap::Uncompiled("source text").into()),
        _ if source.entry.vendor() == Some(Vendor::Nvidia) => nvidia::read(content, source),
        _ => amd::kernels(content, source).map(Findings::from),
    }
}
