//! Where `doctor` looks when it is given no path.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const DEFAULT_ROCM: &str = "/opt/rocm";
/// The folders of an environment that have its packages' files. conda's own cache lies beside them.
const CONTENT_FOLDERS: [&str; 3] = ["lib", "lib64", "bin"];
const PRINT_PACKAGE_FOLDERS: &str =
    "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')";

/// The folders of the active Python or conda environment. Without one, ROCm's and the system Python's.
pub fn default_folders() -> Vec<PathBuf> {
    let active = folder_in("VIRTUAL_ENV").or_else(|| folder_in("CONDA_PREFIX"));
    let mut folders = Vec::new();
    if let Some(prefix) = active.or_else(environment_on_path) {
        folders.extend(CONTENT_FOLDERS.map(|name| prefix.join(name)));
    } else {
        folders.push(folder_in("ROCM_PATH").unwrap_or(DEFAULT_ROCM.into()));
        folders.extend(system_package_folders());
    }
    folders.retain(|folder| folder.is_dir());
    folders
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .map(PathBuf::from)
        .filter(|folder| folder.is_dir())
}

/// Images often put an environment first on `PATH`, and never activate it.
fn environment_on_path() -> Option<PathBuf> {
    let programs =
        env::split_paths(&env::var_os("PATH")?).find(|folder| folder.join("python3").exists())?;
    let is_environment =
        |prefix: &&Path| prefix.join("pyvenv.cfg").exists() || prefix.join("conda-meta").exists();
    programs.parent().filter(is_environment).map(Path::to_owned)
}

fn system_package_folders() -> Vec<PathBuf> {
    // These flags keep Python from running any package's start-up code.
    let mut python = Command::new("python3");
    python
        .args(["-I", "-S", "-c", PRINT_PACKAGE_FOLDERS])
        .stdin(Stdio::null());
    let printed = python
        .output()
        .map(|output| output.stdout)
        .unwrap_or_default();
    String::from_utf8_lossy(&printed)
        .lines()
        .map(PathBuf::from)
        .collect()
}
