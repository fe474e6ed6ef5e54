//! What reading an entry for its kernels starts from, and what comes of it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use offloadkit_core::code_object::demangle;
use offloadkit_core::format::Entry;
use offloadkit_core::format::select::Address;
use offloadkit_core::{Error, ErrorKind};
use rayon::prelude::*;

use super::{Kernel, Query, Resources};

/// An entry that is read for its kernels.
pub struct Source<'a> {
    pub file: &'a Path,
    pub address: Address,
    pub entry: &'a Entry,
    pub query: &'a Query<'a>,
}

impl Source<'_> {
    /// A kernel from here for each of `items`, whose stored name, size and figures `describe` gives.
    pub fn kernels<'name, T: Sync>(
        &self,
        items: &[T],
        describe: impl Fn(&T) -> (&'name [u8], u64, Resources) + Sync,
    ) -> Vec<Kernel> {
        // Demangling is most of the work, and one entry may have thousands of kernels.
        let kernels = items.par_iter().map(|item| {
            let (name, code_bytes, resources) = describe(item);
            self.kernel(name, code_bytes, resources)
        });
        kernels.collect()
    }

    fn kernel(&self, stored_name: &[u8], code_bytes: u64, resources: Resources) -> Kernel {
        let name = String::from_utf8_lossy(stored_name).into_owned();
        Kernel {
            demangled_name: demangle(name.as_bytes()).unwrap_or_else(|| name.clone()),
            name,
            target: self.entry.target_name(),
            file: self.file.display().to_string(),
            address: self.address.to_string(),
            code_bytes,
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
    pub fn damaged(&self, error: Error) -> Findings {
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
