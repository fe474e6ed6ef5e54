//! The one list of ways in which packages lay out their files by GPU, for `check` and `prune` alike.

mod gpu_names;
mod releases;
pub mod tensile;

use std::path::{Path, PathBuf};

use crate::output::folder_of;
use crate::scan::Found;
pub use gpu_names::{GpuName, gpus_in};
pub use releases::release_pattern;

/// Each recognises one layout by a file's path. The first that does decides.
const LAYOUTS: [fn(&Found) -> Option<Membership>; 4] =
    [aotriton_image, per_gpu_library, tensile_data, per_gpu_file];

const LIBRARY_EXTENSIONS: [&str; 5] = ["a", "dll", "lib", "pyd", "so"];

/// The files that one is loaded in place of, and the GPUs for which that is done.
pub struct Membership {
    pub group: Group,
    /// The GPUs that its path names.
    pub gpus: Vec<GpuName>,
}

/// Files among which a package picks by name, and what a GPU needs of them.
pub enum Group {
    /// Those in a folder, or in its GPUs' subfolders. A GPU needs some, and all its own sound.
    Folder(PathBuf),
    /// The same, and a GPU also needs all that its [index](tensile) names.
    Tensile(PathBuf),
    /// The libraries whose paths match this pattern. A GPU needs one.
    Libraries(PathBuf),
}

/// How the file belongs with others, if its path says.
pub fn of(found: &Found) -> Option<Membership> {
    LAYOUTS.iter().find_map(|recognise| recognise(found))
}

/// `aotriton.images/amd-gfx110x/flash/...`
fn aotriton_image(found: &Found) -> Option<Membership> {
    let (folder, gpu) = gpu_folder(found, "amd-")?;
    Some(Membership {
        group: Group::Folder(folder_of(folder).into()),
        gpus: vec![gpu],
    })
}

/// `libconv_gfx90a.so`, or `sm90/ops.so`
fn per_gpu_library(found: &Found) -> Option<Membership> {
    let name = found.file_name();
    let mut extensions = name.split('.').skip(1);
    if !extensions.any(|extension| LIBRARY_EXTENSIONS.contains(&extension))
        || found.is_named_as_code()
    {
        return None;
    }
    let gpus = per_gpu_file(found)?.gpus;
    let mut pattern = found.path.with_file_name(without_gpus(&name));
    if let Some((folder, _)) = gpu_folder(found, "") {
        let any_gpu = without_gpus(&folder.file_name()?.to_string_lossy());
        pattern = folder
            .with_file_name(any_gpu)
            .join(pattern.strip_prefix(folder).ok()?);
    }
    let group = Group::Libraries(pattern);
    Some(Membership { group, gpus })
}

/// `TensileLibrary_lazy_gfx90a.dat`, perhaps in a GPU's own subfolder
fn tensile_data(found: &Found) -> Option<Membership> {
    tensile::is_data_file(&found.file_name()).then(|| Membership {
        group: Group::Tensile(shared_folder(found)),
        gpus: gpus_named(found),
    })
}

/// `Kernels-gfx90a.hsaco`, or `hsa/gfx942/moe/k.co`
fn per_gpu_file(found: &Found) -> Option<Membership> {
    let gpus = gpus_named(found);
    (!gpus.is_empty()).then(|| Membership {
        group: Group::Folder(shared_folder(found)),
        gpus,
    })
}

/// Those in the file's own name or, failing that, in the name of a folder around it.
fn gpus_named(found: &Found) -> Vec<GpuName> {
    let mut gpus = gpus_in(&found.file_name());
    if gpus.is_empty() {
        gpus.extend(gpu_of_folder(found));
    }
    gpus
}

/// The GPU that a folder around the file is named after.
pub fn gpu_of_folder(found: &Found) -> Option<GpuName> {
    gpu_folder(found, "").map(|(_, gpu)| gpu)
}

/// The folder that has the files of all GPUs, or their subfolders.
fn shared_folder(found: &Found) -> PathBuf {
    let own = gpu_folder(found, "").map_or(found.path.as_path(), |(folder, _)| folder);
    folder_of(own).into()
}

/// `name` with a `*` for its GPUs.
fn without_gpus(name: &str) -> String {
    let gpus = gpus_in(name);
    match (gpus.first(), gpus.last()) {
        (Some(first), Some(last)) => {
            format!("{}*{}", &name[..first.span.start], &name[last.span.end..])
        }
        _ => name.into(),
    }
}

/// The nearest folder around a file whose name is `prefix` and then a GPU's.
///
/// A scan does not look above where it started, since a whole build may lie in such a folder.
fn gpu_folder<'a>(found: &'a Found, prefix: &str) -> Option<(&'a Path, GpuName)> {
    let levels = if found.is_named() {
        usize::MAX
    } else {
        found.depth
    };
    let mut folders = found.path.ancestors().skip(1).take(levels).enumerate();
    folders.find_map(|(level, path)| {
        let name = path.file_name()?.to_str()?.strip_prefix(prefix)?;
        let gpu = gpus_in(name).into_iter().find(|gpu| gpu.span.start == 0)?;
        // Further up, a name such as `gfx90a-release` more likely belongs to a whole build.
        (level == 0 || is_only_features(&name[gpu.span.end..])).then_some((path, gpu))
    })
}

/// Whether what follows a processor's name is still part of a target's.
fn is_only_features(rest: &str) -> bool {
    let features = rest.trim_start_matches(['-', '_', ':']);
    rest.is_empty() || features.starts_with("xnack") || features.starts_with("sramecc")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group_of(path: &str, depth: usize) -> Option<String> {
        let path = path.into();
        let (Group::Folder(path) | Group::Tensile(path) | Group::Libraries(path)) =
            of(&Found { path, depth })?.group;
        Some(path.display().to_string())
    }

    #[test]
    fn each_layout_has_its_group() {
        for (path, group) in [
            ("hsa/gfx942/moe/silu/k.co", "hsa"),
            ("images/amd-gfx11xx/flash/fwd.zip/k", "images"),
            ("library/Kernels.so-000-gfx90a.hsaco", "library"),
            (
                "library/gfx90a/TensileLibrary_HH_fallback.dat.zlib",
                "library",
            ),
            ("lib/libconv_gfx90a.so.1", "lib/libconv_*.so.1"),
            ("pkg/sm90/ops.abi3.so", "pkg/*/ops.abi3.so"),
        ] {
            assert_eq!(group_of(path, 5).unwrap(), group);
        }
    }

    #[test]
    fn folders_above_the_scan_and_whole_builds_do_not_count() {
        assert_eq!(group_of("gfx942/lib/k.co", 1), None);
        assert_eq!(group_of("gfx942-release/lib/k.co", 2), None);
    }
}
