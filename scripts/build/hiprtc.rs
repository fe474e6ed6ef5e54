//! Builds `libhiprtc.so.6` and `.7`, whose source is in `src/loader`.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use crate::Result;
use crate::stand_in::{SOURCES, link, placeholder};

/// The names by which programs ask the loader for them.
pub const SONAMES: [&str; 2] = ["libhiprtc.so.6", "libhiprtc.so.7"];

/// AMD's hipRTC has no versions. These are HIP 6's, so that its clients can be given the stand-in too.
const VERSIONS: &str = "hip_5.3 { global: hiprtcGetBitcode; hiprtcGetBitcodeSize; };\n\
                        hip_4.2 { global: hiprtc*; local: *; };\n";

/// Builds them in `out`, after the stand-in for COMGR.
pub fn build(out: &Path) -> Result {
    let source = fs::read_to_string(Path::new(SOURCES).join("hiprtc_stand_in.c"))?;
    for soname in SONAMES {
        let release = Path::new(soname).extension().unwrap_or_default().display();
        let flags = [
            &format!("-DRELEASE={release}"),
            &format!("-I{SOURCES}"),
            "-Wl,--entry=library_of_program",
        ];
        let library = placeholder(out);
        let arguments = [&flags.map(OsStr::new)[..], &[library.as_os_str()]].concat();
        link(&out.join(soname), &source, VERSIONS, &arguments)?;
    }
    Ok(())
}
