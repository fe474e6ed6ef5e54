//! `verify`: decompresses every bundle, and checks it against its stored size and hash.

use std::path::Path;

use rayon::prelude::*;

use super::{Progress, input};
use offloadkit_core::{Error, ErrorKind, Result};

pub struct Verification {
    pub bundles: usize,
    /// Only these have a hash. For the others, reading the table has shown that every entry lies in the file.
    pub compressed: usize,
    pub mismatches: Vec<Error>,
}

pub fn verify(file: &Path, progress: &dyn Progress) -> Result<Verification> {
    let bundles = input::bundles(file)?;
    let compressed: Vec<_> = bundles
        .iter()
        .enumerate()
        .filter_map(|(index, bundle)| Some((index, bundle, bundle.compression?.content_size)))
        .collect();
    progress.begin("Verifying", compressed.iter().map(|(.., size)| size).sum());
    let mismatches: Vec<Error> = (compressed.par_iter())
        .filter_map(|&(index, bundle, size)| {
            let fault = bundle.checked_content().err();
            progress.advance(size);
            Some(fault?.within(format_args!("bundle {index}")).in_file(file))
        })
        .collect();
    match mismatches
        .iter()
        .find(|error| error.kind() != ErrorKind::Malformed)
    {
        Some(error) => Err(error.clone()),
        None => Ok(Verification {
            bundles: bundles.len(),
            compressed: compressed.len(),
            mismatches,
        }),
    }
}
