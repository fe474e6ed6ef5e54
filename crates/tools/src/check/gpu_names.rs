//! Which GPUs a file's path names, as in `Kernels-gfx90a-xnack+.hsaco` or `hsa/gfx942/moe/k.co`.

use std::path::Path;

use crate::scan::Found;

/// How the name of a GPU starts. A digit follows.
const PREFIXES: [&str; 2] = ["gfx", "sm_"];

/// The processors that a file's or a folder's name mentions, such as `gfx90a`.
pub fn gpus_in(name: &str) -> Vec<&str> {
    let mut gpus = Vec::new();
    for prefix in PREFIXES {
        for (start, _) in name.match_indices(prefix) {
            let is_inside_a_word = name[..start].ends_with(|c: char| c.is_ascii_alphabetic());
            let rest = &name[start + prefix.len()..];
            let number = rest.split(|c: char| !c.is_ascii_alphanumeric()).next();
            let number = number.unwrap_or_default();
            if !is_inside_a_word && number.starts_with(|c: char| c.is_ascii_digit()) {
                gpus.push(&name[start..][..prefix.len() + number.len()]);
            }
        }
    }
    gpus
}

/// A folder that holds one GPU's files.
pub struct GpuFolder<'a> {
    pub path: &'a Path,
    /// The processor that it is named after.
    pub gpu: &'a str,
}

/// The nearest folder around a file that is named after a GPU.
///
/// A scan does not look above where it started, since a whole build may lie in such a folder.
pub fn gpu_folder(found: &Found) -> Option<GpuFolder<'_>> {
    let levels = if found.is_named() {
        usize::MAX
    } else {
        found.depth
    };
    let folders = found.path.ancestors().skip(1).take(levels);
    for (level, path) in folders.enumerate() {
        let name = path.file_name().and_then(|name| name.to_str());
        let name = name.unwrap_or_default();
        let Some(gpu) = gpus_in(name).into_iter().find(|gpu| name.starts_with(gpu)) else {
            continue;
        };
        // Further up, a name such as `gfx90a-release` more likely belongs to a whole build.
        if level == 0 || is_only_a_suffix(&name[gpu.len()..]) {
            return Some(GpuFolder { path, gpu });
        }
    }
    None
}

/// Whether what follows a processor's name is still part of a target's.
fn is_only_a_suffix(rest: &str) -> bool {
    let features = rest.trim_start_matches(['-', '_', ':']);
    rest.is_empty()
        || rest.ends_with("-generic")
        || features.starts_with("xnack")
        || features.starts_with("sramecc")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_of(path: &str, depth: usize) -> Option<String> {
        let path = path.into();
        let found = Found { path, depth };
        Some(gpu_folder(&found)?.path.display().to_string())
    }

    #[test]
    fn a_name_may_mention_several_gpus_or_none() {
        assert_eq!(gpus_in("Kernels.so-000-gfx90a-xnack+.hsaco"), ["gfx90a"]);
        assert_eq!(gpus_in("k_gfx942_gfx950.co"), ["gfx942", "gfx950"]);
        assert!(gpus_in("trsm_64_gfxip.co").is_empty());
    }

    #[test]
    fn a_gpus_folder_may_be_several_levels_up() {
        assert_eq!(
            folder_of("hsa/gfx942/moe/silu/k.co", 4).unwrap(),
            "hsa/gfx942"
        );
    }

    #[test]
    fn folders_above_the_scan_and_whole_builds_do_not_count() {
        assert_eq!(folder_of("gfx942/lib/k.co", 1), None);
        assert_eq!(folder_of("gfx942-release/lib/k.co", 2), None);
    }
}
