//! What a file's path says about the GPU that it is for. A name can save a file, but never removes one.

use std::path::Path;

use offloadkit_core::target::{TargetId, Vendor};

use crate::check::gpu_names::{gpu_folder, gpus_in};
use crate::scan::Found;

/// The processors in the file's own name or, failing that, in the name of a folder around it.
fn gpus_named(path: &Path) -> Vec<String> {
    let found = Found {
        path: path.into(),
        depth: path.components().count(),
    };
    let name = found.file_name();
    let mut gpus = gpus_in(&name);
    if gpus.is_empty() {
        gpus.extend(gpu_folder(&found).map(|folder| folder.gpu));
    }
    gpus.into_iter().map(String::from).collect()
}

/// Why a program on a kept GPU might open `path`, whatever it holds. `None` if it names other GPUs.
pub fn doubt_about(path: &Path, keep: &[TargetId]) -> Option<String> {
    let gpus = gpus_named(path);
    if gpus.is_empty() {
        return Some("names no GPU".into());
    }
    let is_named = |target: &&TargetId| {
        let has_processor = gpus.iter().any(|gpu| gpu == target.processor());
        has_processor && !names_opposite_feature(path, target)
    };
    let kept = keep.iter().find(is_named)?;
    Some(format!("names {}", kept.processor()))
}

/// Whether `path` has `xnack+` where `target` has `xnack-`, or the like.
fn names_opposite_feature(path: &Path, target: &TargetId) -> bool {
    let path = path.to_string_lossy();
    target.features().any(|(feature, is_on)| {
        let opposite = if is_on { '-' } else { '+' };
        path.contains(&format!("{feature}{opposite}"))
    })
}

/// The GPU that `path` names, if that is none of the kept ones and their vendor is the same.
pub fn other_gpu_named(path: &Path, keep: &[TargetId]) -> Option<String> {
    let gpus = gpus_named(path);
    let may_be_kept = |gpu: &String| keep.iter().any(|target| may_mean(gpu, target.processor()));
    if gpus.iter().any(may_be_kept) {
        return None;
    }
    let first = gpus.into_iter().next()?;
    let vendor = Vendor::of_name(&first);
    let mut kept_vendors = keep.iter().map(TargetId::vendor);
    kept_vendors.any(|kept| kept == vendor).then_some(first)
}

/// MIOpen adds a count of compute units, as in `gfx90a68`. A family is `gfx11` or `gfx110X`.
fn may_mean(name: &str, processor: &str) -> bool {
    name.starts_with(processor) || processor.starts_with(name.trim_end_matches(['x', 'X']))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn other_gpu(path: &str, keep: &str) -> Option<String> {
        other_gpu_named(Path::new(path), &[TargetId::new(keep)])
    }

    #[test]
    fn a_name_or_a_folder_may_name_another_gpu() {
        assert_eq!(other_gpu("db/gfx942.kdb", "gfx90a").unwrap(), "gfx942");
        assert_eq!(other_gpu("gfx942/moe/k.csv", "gfx90a").unwrap(), "gfx942");
    }

    #[test]
    fn a_longer_name_a_family_and_another_vendor_are_not_other_gpus() {
        assert_eq!(other_gpu("gfx90a68.kdb", "gfx90a"), None);
        assert_eq!(other_gpu("images-gfx110X.db", "gfx1100"), None);
        assert_eq!(other_gpu("tuning_sm_90.json", "gfx90a"), None);
    }
}
