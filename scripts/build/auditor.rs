//! Builds the library that `offloadkit run` has the loader consult. Its sources are in `src/loader`.

use std::path::Path;

use crate::Result;
use crate::stand_in::{NEWEST_COMGR_MINOR, SOURCES, shared_object_compiler};

/// `src/bin/offloadkit/commands/run/libraries.rs` looks for it by this name.
pub const FILE_NAME: &str = "liboffloadkit_auditor.so";

const SOURCE_FILES: [&str; 4] = ["auditor.c", "hip_6.c", "library_file.c", "thread_storage.c"];

/// Builds it in `out`.
pub fn build(out: &Path) -> Result {
    let mut compiler = shared_object_compiler(&out.join(FILE_NAME))?;
    compiler.args(["-D_GNU_SOURCE", "-fvisibility=hidden"]);
    compiler.arg(format!("-DNEWEST_COMGR_MINOR={NEWEST_COMGR_MINOR}"));
    compiler.args(SOURCE_FILES.map(|name| Path::new(SOURCES).join(name)));
    // Before glibc 2.34, `dlinfo` is in a library of its own.
    compiler.arg("-ldl");
    if !compiler.status()?.success() {
        return Err(format!("the C compiler could not build {FILE_NAME}").into());
    }
    Ok(())
}
