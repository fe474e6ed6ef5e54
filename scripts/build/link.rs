//! Linker arguments and symbol versions for `liboffloadkit.so`.
//!
//! AMD's COMGR calls some of its own exports through the loader. An unversioned `amd_comgr_*`
//! export of ours would capture those calls and crash it, so ours carry a version that it never
//! asks for. Programs that were linked without that version still bind.
//!
//! A program built against LLVM's liboffload only needs that library's version to exist, so it is
//! defined here with no symbols in it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::Result;
use crate::comgr_exports::{Export, Module};

/// The name by which programs ask the loader for the library.
pub const OWN_SONAME: &str = "liboffloadkit.so";
/// The version of the library's `amd_comgr_*` exports.
pub const OWN_VERSION: &str = "OFFLOADKIT_0.1";
/// The version of every function of LLVM's liboffload, in 22 and in 23.
pub const LIBOFFLOAD_VERSION: &str = "VERS1.0";

const NO_LLD_WARNING: &str =
    "no lld was found: do not link this liboffloadkit.so into a process with AMD's COMGR";

/// Tells cargo how to link the library, and writes a file into `out/versions` for each module.
pub fn configure(out: &Path, modules: &[Module]) -> Result {
    // Queue threads, fork handlers and interned errors all outlive a `dlclose`.
    pass_to_linker("-Wl,-z,nodelete");
    pass_to_linker(&format!("-Wl,-soname,{OWN_SONAME}"));
    // The library is its own worker process: see `src/worker.rs`.
    pass_to_linker("-Wl,--entry=offloadkit_private_worker");

    // Only lld takes named versions beside rustc's own anonymous version script.
    let has_versions = select_lld()?;
    if has_versions {
        define_versions(out)?;
    } else {
        println!("cargo::warning={NO_LLD_WARNING}");
    }

    // rustc takes a `.symver` only in the module that defines the function. So each module includes
    // a file of its own, which must exist even if it is empty.
    let folder = out.join("versions");
    fs::create_dir_all(&folder)?;
    for module in modules {
        let mut directives = String::new();
        if has_versions {
            directives.extend(module.exports.iter().map(version_directive));
        }
        fs::write(folder.join(&module.file_name), directives)?;
    }
    Ok(())
}

fn define_versions(out: &Path) -> Result {
    let script = format!("{LIBOFFLOAD_VERSION} {{}};\n{OWN_VERSION} {{}};\n");
    let path = out.join("versions.map");
    fs::write(&path, script)?;
    pass_to_linker(&format!("-Wl,--version-script={}", path.display()));
    Ok(())
}

/// A line of Rust that gives the export our version. With `@@@`, no unversioned symbol is left.
fn version_directive(export: &Export) -> String {
    let name = &export.name;
    format!("std::arch::global_asm!(\".symver {name}, {name}@@@{OWN_VERSION}\");\n")
}

/// Has the library linked by Rust's own lld, or else the system's. Says whether there is either.
fn select_lld() -> Result<bool> {
    let bundled = bundled_lld_folder()?;
    if bundled.is_dir() {
        pass_to_linker(&format!("-B{}", bundled.display()));
    } else if !has_system_lld() {
        return Ok(false);
    }
    pass_to_linker("-fuse-ld=lld");
    Ok(true)
}

/// Where a toolchain that comes with lld has it.
fn bundled_lld_folder() -> Result<PathBuf> {
    let rustc = env::var("RUSTC")?;
    let host = env::var("HOST")?;
    let output = Command::new(rustc).args(["--print", "sysroot"]).output()?;
    let sysroot = str::from_utf8(&output.stdout)?.trim();
    Ok(Path::new(sysroot).join(format!("lib/rustlib/{host}/bin/gcc-ld")))
}

fn has_system_lld() -> bool {
    Command::new("ld.lld").arg("--version").output().is_ok()
}

fn pass_to_linker(argument: &str) {
    println!("cargo::rustc-link-arg-cdylib={argument}");
}
