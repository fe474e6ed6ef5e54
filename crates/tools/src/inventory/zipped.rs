//! What a wheel's member takes of the wheel, and about how much of that is device code.

use std::collections::HashMap;

use offloadkit_core::format::wheel::{self, Wheel};
use offloadkit_core::format::{Budget, Contents};

use super::share;
use crate::scan::Found;
use crate::{Input, deflate};

const SAMPLE_SIZE: usize = 64 << 10;
const SAMPLE_COUNT: usize = 32;

/// The members of the inputs that are zip files.
#[derive(Default)]
pub struct MemberSizes {
    /// By the paths that reports give them.
    stored: HashMap<String, u64>,
    unpacked_total: u64,
}

/// One member.
#[derive(Clone, Copy)]
pub struct Zipped {
    /// What all of it takes.
    pub whole: u64,
    /// About what its bundles do.
    pub bundles: u64,
}

impl MemberSizes {
    pub fn of(inputs: &[Input]) -> Self {
        let mut sizes = Self::default();
        // A pipe can be read only once.
        for input in inputs.iter().filter(|input| input.path().is_file()) {
            let Some(file) = input
                .read()
                .ok()
                .filter(|file| file.starts_with(wheel::MAGIC))
            else {
                continue;
            };
            let Ok(mut zip) = Wheel::open(&file, &Budget::for_file(file.len())) else {
                continue;
            };
            for index in 0..zip.member_count() {
                let path = format!("{}/{}", input.path().display(), zip.member_name(index));
                sizes.stored.insert(path, zip.stored_size(index));
                sizes.unpacked_total = sizes.unpacked_total.saturating_add(zip.member_size(index));
            }
        }
        sizes
    }

    /// How much larger they are unpacked.
    pub fn saved_bytes(&self) -> u64 {
        let stored = self.stored.values().copied().fold(0, u64::saturating_add);
        self.unpacked_total
            .saturating_sub(stored)
            .min(i64::MAX as u64)
    }

    /// Host code deflates far better than fatbins that are compressed already, so those are sampled.
    pub fn of_file(&self, found: &Found, tree: &Contents) -> Option<Zipped> {
        let whole = *self.stored.get(found.path.to_str()?)?;
        let size = tree.root.bytes.len() as u64;
        let parts: Vec<&[u8]> = tree
            .bundles
            .iter()
            .flat_map(|bundle| bundle.stored.chunks(SAMPLE_SIZE))
            .collect();
        let in_bundles = parts.iter().map(|part| part.len() as u64).sum();
        let mut bundles = share(whole, in_bundles, size);
        if parts.len() > SAMPLE_COUNT && whole < size && in_bundles < size {
            let samples = parts.iter().step_by(parts.len() / SAMPLE_COUNT);
            let sampled = samples.clone().map(|part| part.len() as u64).sum();
            bundles = share(
                in_bundles,
                samples.map(|part| deflate::size_of(part)).sum(),
                sampled,
            );
        }
        Some(Zipped {
            whole,
            bundles: bundles.min(whole),
        })
    }
}
