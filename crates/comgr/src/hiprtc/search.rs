//! Finds AMD's hipRTC without loading it.

use std::path::{self, Path, PathBuf};

use offloadkit_core::{Error, Result};
use offloadkit_sys::environment::trusted_variable;
use offloadkit_sys::fork::SetOnce;
use offloadkit_sys::loaded_library::{filter_map_loaded, find_map_loaded};
use offloadkit_sys::loader;

use super::Release;
use crate::vendor;

/// Names AMD's hipRTC.
const VARIABLE: &str = "OFFLOADKIT_VENDOR_HIPRTC";
/// The soname of HIP 6, which has all of hipRTC's functions too.
pub const HIP_6: &str = "libamdhip64.so.6";

fn chosen(release: Release) -> &'static SetOnce<PathBuf> {
    static SIX: SetOnce<PathBuf> = SetOnce::new();
    static SEVEN: SetOnce<PathBuf> = SetOnce::new();
    match release {
        Release::Six => &SIX,
        Release::Seven => &SEVEN,
    }
}

/// Takes the file that `offloadkit run` has put a stand-in in place of, unless the variable names another.
pub fn use_library_of_program(release: Release, path: &Path) {
    if trusted_variable(VARIABLE).is_none() {
        chosen(release).get_or_init(|| path.to_owned());
    }
}

pub fn find(release: Release) -> Result<&'static Path> {
    if let Some(path) = chosen(release).get() {
        return Ok(path);
    }
    let path = search(release)?;
    Ok(chosen(release).get_or_init(|| path))
}

fn search(release: Release) -> Result<PathBuf> {
    if let Some(named) = trusted_variable(VARIABLE) {
        return vendor::check_named(VARIABLE, Path::new(&named));
    }
    let name = format!("libhiprtc.so.{}", release as u32);
    let in_folders = |folders: Vec<PathBuf>| {
        let files = folders
            .iter()
            .flat_map(|folder| path::absolute(folder.join(&name)));
        files
            .into_iter()
            .find(|file| file.is_file() && !vendor::is_offloadkit(file))
    };
    let found = in_folders(folders_of_program(&name))
        .or_else(|| loaded_hip_6().filter(|_| matches!(release, Release::Six)))
        .or_else(|| in_folders(other_folders()));
    found.ok_or_else(|| {
        Error::not_found(format!(
            "this call needs AMD's {name}, since OffloadKit has no compiler, but none was found. \
             Install ROCm's hipRTC, or set {VARIABLE} to its full path"
        ))
    })
}

/// Where the loader would have looked without us, in its order, and then where HIP lies.
fn folders_of_program(name: &str) -> Vec<PathBuf> {
    let run_paths = filter_map_loaded(|library| {
        let needs_it = library.needed().iter().any(|needed| *needed == name);
        let is_program = library.path().as_os_str().is_empty();
        (needs_it || is_program).then(|| (library.rpath(), library.runpath()))
    });
    let (before, after): (Vec<_>, Vec<_>) = run_paths.into_iter().unzip();
    let hips = vendor::loaded_hip();
    let beside_hip = hips
        .iter()
        .filter_map(|hip| hip.path.parent().map(Into::into));
    [
        before.concat(),
        loader::library_path(),
        after.concat(),
        beside_hip.collect(),
    ]
    .concat()
}

fn loaded_hip_6() -> Option<PathBuf> {
    find_map_loaded(|library| {
        let is_hip_6 = library.soname().is_some_and(|name| name == HIP_6);
        is_hip_6.then(|| path::absolute(library.path()).ok())?
    })
}

/// Beside a COMGR that the user has named, and then the usual places.
fn other_folders() -> Vec<PathBuf> {
    let comgr = trusted_variable(vendor::VARIABLE).map(PathBuf::from);
    let mut folders = Vec::from_iter(comgr.as_deref().and_then(Path::parent).map(Into::into));
    folders.extend(vendor::install_folders());
    folders
}
