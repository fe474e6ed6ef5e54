//! `verify`: decompresses every bundle, and checks it against its stored size and hash.

use offloadkit_core::format::Bundle;
use offloadkit_core::{Error, ErrorKind, Result};
use rayon::prelude::*;

use crate::{Input, Progress, threads};

/// What was found in one file.
pub struct Verification {
    /// How many bundles it has.
    pub bundles: usize,
    /// How many of those have a hash. Of the others, only the tables can be checked.
    pub compressed: usize,
    /// What is wrong with each damaged bundle.
    pub mismatches: Vec<Error>,
}

/// Checks one file. Damage inside a bundle's stream is a finding, and any other fault an error.
pub fn verify(input: &Input, progress: &dyn Progress) -> Result<Verification> {
    let bundles = input.bundles()?;
    let is_compressed = |bundle: &&Bundle| bundle.compression.is_some();
    let compressed = bundles.iter().filter(is_compressed);
    let work = compressed.clone().map(Bundle::content_size).sum();
    progress.begin("Verifying", work);

    let fault_of = |(index, bundle): (usize, &Bundle)| {
        bundle.compression?;
        let content = bundle.checked_content();
        progress.advance(bundle.content_size());
        let fault = content.err()?.within(format_args!("bundle {index}"));
        Some(input.locate(fault))
    };
    threads::start();
    let numbered = bundles.par_iter().enumerate();
    let faults: Vec<Error> = numbered.filter_map(fault_of).collect();

    let is_not_damage = |fault: &&Error| fault.kind() != ErrorKind::Malformed;
    if let Some(error) = faults.iter().find(is_not_damage) {
        return Err(error.clone());
    }
    Ok(Verification {
        bundles: bundles.len(),
        compressed: compressed.count(),
        mismatches: faults,
    })
}
