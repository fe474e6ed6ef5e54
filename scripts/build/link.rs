//! Linker arguments and symbol versions for `liboffloadkit.so`.
//!
//! AMD's COMGR calls some of its own exports through the loader. An unversioned `amd_comgr_*` export of ours would
//! capture those calls and crash it, so ours carry a version that it never asks for. Programs that were linked
//! without that version still bind.
//!
//! A program built against LLVM's liboffload only needs its version to exist, so that node stays empty.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::Result;
use crate::comgr_exports::Module;

/// The version of the `amd_comgr_*` exports of `liboffloadkit.so`.
pub const OWN_VERSION: &str = "OFFLOADKIT_0.1";
const LIBOFFLOAD_VERSION: &str = "VERS1.0";

pub fn configure(out: &Path, modules: &[Module]) -> Result {
    // Queue threads, fork handlers and interned errors all outlive a `dlclose`.
    pass("-Wl,-z,nodelete");
    pass("-Wl,-soname,liboffloadkit.so");

    let has_versions = use_lld()?;
    if has_versions {
        let script = out.join("versions.map");
        fs::write(
            &script,
            format!("{LIBOFFLOAD_VERSION} {{}};\n{OWN_VERSION} {{}};\n"),
        )?;
        pass(&format!("-Wl,--version-script={}", script.display()));
    } else {
        println!(
            "cargo::warning=no lld was found: do not link this liboffloadkit.so into a process with AMD's COMGR"
        );
    }

    // rustc takes a `.symver` only in the module that defines the function, so each module includes its own.
    let folder = out.join("versions");
    fs::create_dir_all(&folder)?;
    for module in modules {
        let mut directives = String::new();
        for export in module.exports.iter().filter(|_| has_versions) {
            let name = &export.name;
            directives +=
                &format!("std::arch::global_asm!(\".symver {name}, {name}@@@{OWN_VERSION}\");\n");
        }
        fs::write(folder.join(&module.file_name), directives)?;
    }
    Ok(())
}

/// Only lld takes named versions beside rustc's own anonymous version script. Says whether there is one.
fn use_lld() -> Result<bool> {
    let sysroot = Command::new(env::var("RUSTC")?)
        .args(["--print", "sysroot"])
        .output()?
        .stdout;
    let sysroot = Path::new(str::from_utf8(&sysroot)?.trim());
    let bundled = sysroot.join(format!("lib/rustlib/{}/bin/gcc-ld", env::var("HOST")?));
    if bundled.is_dir() {
        pass(&format!("-B{}", bundled.display()));
    } else if Command::new("ld.lld").arg("--version").output().is_err() {
        return Ok(false);
    }
    pass("-fuse-ld=lld");
    Ok(true)
}

fn pass(argument: &str) {
    println!("cargo::rustc-link-arg-cdylib={argument}");
}
