//! What a file's path says about the GPU that it is for. A name can save a file, but never removes one.

use std::path::Path;

use offloadkit_core::target::TargetId;

use crate::layout::{self, GpuName};
use crate::scan::Found;

/// `path` starts at the top of the install.
pub fn as_found(path: &Path) -> Found {
    Found {
        path: path.into(),
        depth: path.components().count(),
    }
}

fn gpus_named(path: &Path) -> Vec<GpuName> {
    layout::of(&as_found(path)).map_or(Vec::new(), |member| member.gpus)
}

/// Why a program on a kept GPU might open `path`, whatever it holds. `None` if it names other GPUs.
pub fn doubt_about(path: &Path, keep: &[TargetId]) -> Option<String> {
    let gpus = gpus_named(path);
    if gpus.is_empty() {
        return Some("names no GPU".into());
    }
    let is_named = |target: &&TargetId| {
        let has_processor = gpus.iter().any(|gpu| gpu.covers(target));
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
    // MIOpen adds a count of compute units, as in `gfx90a68`. A family may be just `gfx11`.
    let may_mean = |gpu: &GpuName, target: &TargetId| {
        let (named, kept) = (&gpu.processor, target.processor());
        gpu.may_serve(target) || named.starts_with(kept) || kept.starts_with(named)
    };
    if gpus
        .iter()
        .any(|gpu| keep.iter().any(|target| may_mean(gpu, target)))
    {
        return None;
    }
    let first = gpus.into_iter().next()?;
    let mut kept_vendors = keep.iter().map(TargetId::vendor);
    kept_vendors
        .any(|kept| kept == first.vendor())
        .then_some(first.processor)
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
