//! Finding the kernels in one bundle's entries, whichever vendor's they are.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use offloadkit_core::code_object::demangle;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Bundle, CodeKind, Entry, Format};
use offloadkit_core::storage::Headroom;
use offloadkit_core::target::Vendor;
use offloadkit_core::{Error, ErrorKind, Result};
use rayon::prelude::*;

use super::{Kernel, Query, Resources, amd, nvidia};

/// What a kernel's description takes, with names of a usual length.
const MEMORY_FOR_A_KERNEL: usize = 1024;

/// Where some kernels were found.
pub struct Place<'a> {
    file: &'a Path,
    address: Address,
    pub entry: &'a Entry,
    query: &'a Query<'a>,
}

impl Place<'_> {
    /// A kernel from here for each of `items`, whose stored name and figures `describe` gives.
    pub fn kernels<'name, T: Sync>(
        &self,
        items: &[T],
        describe: impl Fn(&T) -> (&'name [u8], Resources) + Sync,
    ) -> Result<Vec<Kernel>> {
        Headroom::default().take(items.len() * MEMORY_FOR_A_KERNEL)?;
        // Demangling is most of the work, and one entry may have thousands of kernels.
        let kernels = items.par_iter().map(|item| {
            let (name, resources) = describe(item);
            self.kernel(name, resources)
        });
        Ok(kernels.collect())
    }

    fn kernel(&self, stored_name: &[u8], resources: Resources) -> Kernel {
        let name = String::from_utf8_lossy(stored_name).into_owned();
        Kernel {
            demangled_name: demangle(name.as_bytes()).unwrap_or_else(|| name.clone()),
            name,
            target: self.entry.target_name(),
            file: self.file.display().to_string(),
            address: self.address.to_string(),
            resources,
        }
    }

    /// A kernel's arguments take more room than all its figures, so they are read only to be shown.
    pub fn wants_arguments_of(&self, kernel: &Kernel) -> bool {
        self.query.with_arguments && self.query.admits_name(kernel)
    }

    /// The error for an entry that does not hold what its ID promises.
    pub fn mislabelled(&self, expected: &str) -> Error {
        let target = self.entry.target_name();
        let cause = format_args!("labelled {target}, but not {expected}");
        Error::new(ErrorKind::Malformed, cause)
    }

    /// Findings that are only a fault in this entry.
    fn damaged(&self, error: Error) -> Findings {
        let error = error.within(format_args!("entry {}", self.address));
        Findings {
            damage: vec![error.in_file(self.file)],
            ..Findings::default()
        }
    }
}

/// Why sound code has no figures, or not all of them. It prints as a warning.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// It is of this kind, which has yet to be compiled.
    Uncompiled(&'static str),
    Unlinked,
    NestedFatbin,
    UnknownKind,
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("some code is ")?;
        match self {
            Self::Uncompiled(kind) => {
                write!(
                    out,
                    "{kind}, which has no register figures until it is compiled"
                )
            }
            Self::Unlinked => {
                out.write_str("relocatable, so its stack and its callees are not counted yet")
            }
            Self::NestedFatbin => {
                out.write_str("a fatbin inside another container; extract it to see its kernels")
            }
            Self::UnknownKind => out.write_str("of a kind that OffloadKit cannot look into"),
        }
    }
}

/// What some entries hold.
#[derive(Default)]
pub struct Findings {
    pub kernels: Vec<Kernel>,
    /// Why some entries could not be read.
    pub damage: Vec<Error>,
    pub gaps: BTreeSet<Gap>,
}

impl From<Vec<Kernel>> for Findings {
    fn from(kernels: Vec<Kernel>) -> Self {
        Self {
            kernels,
            ..Self::default()
        }
    }
}

impl From<Gap> for Findings {
    fn from(gap: Gap) -> Self {
        Self {
            gaps: [gap].into(),
            ..Self::default()
        }
    }
}

impl FromIterator<Self> for Findings {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.kernels.extend(part.kernels);
            all.damage.extend(part.damage);
            all.gaps.extend(part.gaps);
        }
        all
    }
}

/// Reads those entries of one bundle that may be AMD's or NVIDIA's, and that `is_wanted` picks.
pub fn read_bundle(
    file: &Path,
    index: usize,
    bundle: &Bundle,
    query: &Query<'_>,
    is_wanted: impl Fn(Address) -> bool,
) -> Result<Findings> {
    let mut places = Vec::new();
    for (address, entry) in select::entries_of(index, bundle) {
        let is_foreign = Vendor::of_entry(&entry.id) == Some(Vendor::Other);
        if !is_foreign && bundle.offers_code(entry) && is_wanted(address) {
            places.push(Place {
                file,
                address,
                entry,
                query,
            });
        }
    }
    let gaps = nvidia::keep_cubins(bundle, &mut places);

    let are_decoded_together =
        |a: &Place<'_>, b: &Place<'_>| a.entry.stream_address() == b.entry.stream_address();
    let groups = places.par_chunk_by(are_decoded_together);
    let in_groups: Vec<Findings> = groups
        .map(|group| read_together(bundle, group))
        .collect::<Result<_>>()?;
    let mut findings = Findings::from_iter(in_groups);
    findings.gaps.extend(gaps);
    Ok(findings)
}

/// Reads entries that share a stream, or that have none.
fn read_together(bundle: &Bundle, places: &[Place<'_>]) -> Result<Findings> {
    let entries: Vec<&Entry> = places.iter().map(|place| place.entry).collect();
    let contents = match bundle.read_briefly(&entries) {
        Ok(contents) => contents,
        // A fault in one stream leaves the rest of the bundle readable.
        Err(error) if entries[0].stream.is_some() => return Ok(places[0].damaged(error)),
        Err(error) => return Err(error),
    };
    let in_entries = places.iter().zip(contents).map(|(place, content)| {
        let findings = read_entry(bundle, place, &content);
        findings.unwrap_or_else(|error| place.damaged(error))
    });
    Ok(in_entries.collect())
}

fn read_entry(bundle: &Bundle, place: &Place<'_>, content: &[u8]) -> Result<Findings> {
    let is_nvidias = Vendor::of_entry(&place.entry.id) == Some(Vendor::Nvidia);
    match CodeKind::of(content) {
        CodeKind::Bitcode => Ok(Gap::Uncompiled("LLVM bitcode").into()),
        CodeKind::SpirV => Ok(Gap::Uncompiled("SPIR-V").into()),
        _ if bundle.format == Format::Text => Ok(Gap::Uncompiled("source text").into()),
        _ if is_nvidias => nvidia::read(content, place),
        _ => amd::kernels(content, place).map(Findings::from),
    }
}
