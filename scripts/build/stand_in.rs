//! Builds `libamd_comgr.so.3`, and a folder with every name that OffloadKit stands in for.
//!
//! A program built against AMD's COMGR asks for AMD's symbol versions, which `liboffloadkit.so` must not offer (see
//! `link.rs`). This thin object offers them, and each of its functions jumps to the one in `liboffloadkit.so`.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use crate::Result;
use crate::comgr_exports::Export;
use crate::link::OWN_VERSION;

const COMGR_SONAME: &str = "libamd_comgr.so.3";
const CORE_SONAME: &str = "liboffloadkit.so";

/// AMD's version for every function that [`LATER_VERSIONS`] does not name.
const FIRST_VERSION: &str = "amd_comgr_1.8";

/// AMD's later versions, and the functions in each, without their prefix.
const LATER_VERSIONS: &[(&str, &[&str])] = &[
    (
        "amd_comgr_2.0",
        &[
            "action_info_get_isa_name",
            "action_info_set_isa_name",
            "create_disassembly_info",
            "get_data_isa_name",
            "get_isa_count",
            "get_isa_metadata",
            "get_isa_name",
        ],
    ),
    ("amd_comgr_2.2", &["demangle_symbol_name"]),
    (
        "amd_comgr_2.3",
        &["lookup_code_object", "set_data_from_file_slice"],
    ),
    (
        "amd_comgr_2.4",
        &[
            "create_symbolizer_info",
            "destroy_symbolizer_info",
            "symbolize",
        ],
    ),
    (
        "amd_comgr_2.5",
        &["get_mangled_name", "populate_mangled_names"],
    ),
    (
        "amd_comgr_2.6",
        &[
            "map_name_expression_to_symbol_name",
            "populate_name_expression_map",
        ],
    ),
    (
        "amd_comgr_2.7",
        &["map_elf_virtual_address_to_code_object_offset"],
    ),
    (
        "amd_comgr_2.8",
        &[
            "action_info_get_bundle_entry_id",
            "action_info_get_bundle_entry_id_count",
            "action_info_set_bundle_entry_ids",
        ],
    ),
    ("amd_comgr_2.9", &["action_info_set_device_lib_linking"]),
    // Released libraries spell this one without the underscore.
    ("amd_comgr3.1", &["action_info_set_vfs"]),
    ("amd_comgr_3.2", &["hotswap_rewrite"]),
];

/// The links of the stand-in folder, and where each points.
const LINKS: [(&str, &str); 6] = [
    (CORE_SONAME, "../liboffloadkit.so"),
    ("libamd_comgr.so", COMGR_SONAME),
    ("libLLVMOffload.so.22.1", "../liboffloadkit.so"),
    ("libLLVMOffload.so", "../liboffloadkit.so"),
    ("clang-offload-bundler", "../offloadkit"),
    ("clang-unbundle-archive", "../offloadkit"),
];

pub fn build(out: &Path, exports: &[&Export]) -> Result {
    // The real library is linked after this script has run, so an empty one with its name and versions is used.
    let placeholder_folder = out.join("placeholder");
    fs::create_dir_all(&placeholder_folder)?;
    let placeholder = placeholder_folder.join(CORE_SONAME);
    let empty_functions: String = exports
        .iter()
        .map(|export| format!("void {}(void) {{}}\n", export.name))
        .collect();
    let versions = format!("{OWN_VERSION} {{ global: amd_comgr_*; }};\n");
    link(&placeholder, &empty_functions, &versions, None)?;

    let header = fs::read_to_string(out.join("include/amd_comgr/amd_comgr.h"))?;
    let mut source = header.clone();
    for export in exports {
        source += &forwarder(export, &header)?;
    }
    let stand_in = out.join(COMGR_SONAME);
    link(
        &stand_in,
        &source,
        &amd_version_script(exports),
        Some(&placeholder),
    )?;
    publish(out, &stand_in)
}

/// A C function that passes its arguments on to its namesake in `liboffloadkit.so`.
fn forwarder(export: &Export, header: &str) -> Result<String> {
    let name = &export.name;
    let parameters = header
        .split_once(&format!(" {name}("))
        .and_then(|(_, rest)| rest.split_once(");"))
        .map(|(parameters, _)| parameters)
        .ok_or_else(|| format!("the header does not declare {name}"))?;
    let arguments = export.parameter_names.join(", ");
    let (result, keyword) = if export.returns_status {
        ("amd_comgr_status_t", "return")
    } else {
        ("void", "")
    };
    Ok(format!(
        "extern __typeof__({name}) core_{name};\n\
         __asm__(\".symver core_{name}, {name}@{OWN_VERSION}\");\n\
         {result} {name}({parameters}) {{ {keyword} core_{name}({arguments}); }}\n"
    ))
}

fn amd_version_script(exports: &[&Export]) -> String {
    let mut names_by_version: BTreeMap<&str, String> = BTreeMap::new();
    for export in exports {
        let short_name = export.name.trim_start_matches("amd_comgr_");
        let later = LATER_VERSIONS
            .iter()
            .find(|(_, names)| names.contains(&short_name));
        let version = later.map_or(FIRST_VERSION, |(version, _)| version);
        *names_by_version.entry(version).or_default() += &format!("{}; ", export.name);
    }
    names_by_version
        .iter()
        .map(|(version, names)| format!("{version} {{ global: {names}}};\n"))
        .collect()
}

/// Compiles C `source` into the shared object `output`, which finds what it `needs` in its own folder.
fn link(output: &Path, source: &str, version_script: &str, needs: Option<&Path>) -> Result {
    let source_path = output.with_added_extension("c");
    let script_path = output.with_added_extension("map");
    fs::write(&source_path, source)?;
    fs::write(&script_path, version_script)?;

    let soname = output.file_name().unwrap_or_default().display();
    let mut compiler = cc::Build::new()
        .opt_level(2)
        .debug(false)
        .try_get_compiler()?
        .to_command();
    // Sanitizer flags meant for the Rust code's C dependencies would bring a runtime into every HIP process.
    compiler.args([
        "-shared",
        "-fPIC",
        "-fno-plt",
        "-fno-lto",
        "-fno-sanitize=all",
    ]);
    compiler.arg(&source_path).args(needs).arg("-o").arg(output);
    compiler.arg(format!("-Wl,-soname,{soname}"));
    compiler.args([
        "-Xlinker",
        &format!("--version-script={}", script_path.display()),
    ]);
    compiler.args(["-Wl,--enable-new-dtags", "-Wl,-rpath,$ORIGIN"]);
    if !compiler.status()?.success() {
        return Err(format!("the C compiler could not build {soname}").into());
    }
    Ok(())
}

/// Fills `stand-in`, beside where cargo puts the library. Cargo has no way to ask for another output.
fn publish(out: &Path, stand_in: &Path) -> Result {
    // `OUT_DIR` is `PROFILE/build/PACKAGE/out`.
    let profile = out
        .ancestors()
        .nth(3)
        .ok_or("OUT_DIR is not inside a profile's folder")?;
    let folder = profile.join("stand-in");
    fs::create_dir_all(&folder)?;

    // Renamed into place, since a running program may have the old one mapped.
    let unfinished = out.join("stand-in.copy");
    fs::copy(stand_in, &unfinished)?;
    fs::rename(&unfinished, folder.join(COMGR_SONAME))?;

    for (name, target) in LINKS {
        match symlink(target, folder.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
