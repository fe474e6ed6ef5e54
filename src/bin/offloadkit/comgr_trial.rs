//! Tries a COMGR on compressed bundles, in a process of its own: it has a cache, and may crash.

use std::env;
use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use offloadkit_comgr::{trial, vendor};
use offloadkit_core::text::printable;
use offloadkit_sys::loader;

/// The hidden subcommand that is that process.
pub const SUBCOMMAND: &str = "try-comgr";
/// The release that is known to fail.
pub const AFFECTED_RELEASE: &str = "COMGR 7.0.2";

/// What became of a trial.
#[derive(serde::Serialize, serde::Deserialize)]
pub enum Trial {
    Passed,
    /// This library gave one bundle another's code.
    Confused(String),
    /// There was none that could be tried, for this reason.
    NotRun(String),
}

/// Tries `library`, or else this machine's COMGR, with its default settings.
pub fn run(library: Option<&Path>) -> Trial {
    run_in_child(library).unwrap_or_else(|error| Trial::NotRun(printable(error.to_string())))
}

fn run_in_child(library: Option<&Path>) -> Result<Trial, Box<dyn Error>> {
    let cache = tempfile::tempdir()?;
    let mut child = loader::own_command()?;
    child.arg(SUBCOMMAND).stdin(Stdio::null());
    child.env("AMD_COMGR_CACHE_DIR", cache.path());
    for name in [
        "AMD_COMGR_CACHE",
        "AMD_COMGR_CACHE_POLICY",
        "AMD_COMGR_REDIRECT_LOGS",
        "LD_AUDIT",
    ] {
        child.env_remove(name);
    }
    if let Some(library) = library {
        child.env(vendor::VARIABLE, library);
        // An install's libraries need one another.
        let inherited = env::var_os("LD_LIBRARY_PATH");
        let own_folder = library.parent().map(PathBuf::from);
        let folders = inherited
            .iter()
            .flat_map(env::split_paths)
            .chain(own_folder);
        child.env("LD_LIBRARY_PATH", env::join_paths(folders)?);
    }
    let finished = child.output()?;
    let crash = |_| format!("it ended with {}", finished.status).into();
    serde_json::from_slice(&finished.stdout).map_err(crash)
}

/// The child's side.
pub fn report(out: &mut dyn Write) -> Result<bool, Box<dyn Error>> {
    let trial = match trial::try_compressed_bundles() {
        Ok(verdict) if verdict.confuses_bundles => {
            Trial::Confused(verdict.library.display().to_string())
        }
        Ok(_) => Trial::Passed,
        Err(error) => Trial::NotRun(error.to_string()),
    };
    serde_json::to_writer(out, &trial)?;
    Ok(true)
}
