//! Linker arguments for the shared library.
//!
//! A program built against the originals needs their version nodes to exist. glibc then accepts unversioned
//! symbols, so the nodes stay empty. Only lld takes named nodes beside rustc's own anonymous version script.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::Result;

const NODES: &str = "VERS1.0 amd_comgr_1.8 amd_comgr_2.0 amd_comgr_2.2 amd_comgr_2.3 amd_comgr_2.4 amd_comgr_2.5 \
    amd_comgr_2.6 amd_comgr_2.7 amd_comgr_2.8 amd_comgr_2.9 amd_comgr3.1 amd_comgr_3.2";

pub fn declare_versions(out: &Path) -> Result {
    // Queue threads, fork handlers and interned errors all outlive a `dlclose`.
    pass("-Wl,-z,nodelete");
    pass("-Wl,-soname,liboffloadkit.so");

    let sysroot = Command::new(env::var("RUSTC")?).args(["--print", "sysroot"]).output()?.stdout;
    let bundled =
        Path::new(str::from_utf8(&sysroot)?.trim()).join(format!("lib/rustlib/{}/bin/gcc-ld", env::var("HOST")?));
    if bundled.is_dir() {
        pass(&format!("-B{}", bundled.display()));
    } else if Command::new("ld.lld").arg("--version").output().is_err() {
        println!("cargo::warning=no lld was found: programs built against COMGR or liboffload will warn at start-up");
        return Ok(());
    }
    let script = out.join("versions.map");
    fs::write(&script, NODES.split(' ').map(|node| format!("{node} {{}};\n")).collect::<String>())?;
    pass("-fuse-ld=lld");
    pass(&format!("-Wl,--version-script={}", script.display()));
    Ok(())
}

fn pass(argument: &str) {
    println!("cargo::rustc-link-arg-cdylib={argument}");
}
