//! Builds `libamd_comgr.so.3`, and a folder with every name that OffloadKit stands in for.
//!
//! A program built against AMD's COMGR asks for AMD's symbol versions, which `liboffloadkit.so`
//! must not offer (see `link.rs`). This thin object offers them, and each of its functions jumps to
//! the one in `liboffloadkit.so`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use crate::comgr_exports::{Export, Module};
use crate::link::{OWN_SONAME, OWN_VERSION};
use crate::{Result, auditor, hiprtc, liboffload_23, rerun_if_changed};

const COMGR_SONAME: &str = "libamd_comgr.so.3";
/// The last release of COMGR 3 that AMD has merged, and whose functions the stand-in has.
pub const NEWEST_COMGR_MINOR: u32 = 5;

/// The folder of the C that is not generated.
pub const SOURCES: &str = "src/loader";
/// What the stand-ins there need of `liboffloadkit.so`.
const PRIVATE_EXPORTS: [&str; 4] = [
    "offloadkit_private_use_hiprtc_of_program",
    "offloadkit_private_hiprtc_function",
    "offloadkit_private_use_library_of_program",
    "offloadkit_private_function_of_caller",
];

/// One of AMD's symbol versions, and the functions that have it.
struct Version {
    name: &'static str,
    functions: &'static [&'static str],
}

/// AMD's version for every function that [`LATER_VERSIONS`] does not name.
const FIRST_VERSION: &str = "amd_comgr_1.8";

const LATER_VERSIONS: &[Version] = &[
    Version {
        name: "amd_comgr_2.0",
        functions: &[
            "amd_comgr_action_info_get_isa_name",
            "amd_comgr_action_info_set_isa_name",
            "amd_comgr_create_disassembly_info",
            "amd_comgr_get_data_isa_name",
            "amd_comgr_get_isa_count",
            "amd_comgr_get_isa_metadata",
            "amd_comgr_get_isa_name",
        ],
    },
    Version {
        name: "amd_comgr_2.2",
        functions: &["amd_comgr_demangle_symbol_name"],
    },
    Version {
        name: "amd_comgr_2.3",
        functions: &[
            "amd_comgr_lookup_code_object",
            "amd_comgr_set_data_from_file_slice",
        ],
    },
    Version {
        name: "amd_comgr_2.4",
        functions: &[
            "amd_comgr_create_symbolizer_info",
            "amd_comgr_destroy_symbolizer_info",
            "amd_comgr_symbolize",
        ],
    },
    Version {
        name: "amd_comgr_2.5",
        functions: &[
            "amd_comgr_get_mangled_name",
            "amd_comgr_populate_mangled_names",
        ],
    },
    Version {
        name: "amd_comgr_2.6",
        functions: &[
            "amd_comgr_map_name_expression_to_symbol_name",
            "amd_comgr_populate_name_expression_map",
        ],
    },
    Version {
        name: "amd_comgr_2.7",
        functions: &["amd_comgr_map_elf_virtual_address_to_code_object_offset"],
    },
    Version {
        name: "amd_comgr_2.8",
        functions: &[
            "amd_comgr_action_info_get_bundle_entry_id",
            "amd_comgr_action_info_get_bundle_entry_id_count",
            "amd_comgr_action_info_set_bundle_entry_ids",
        ],
    },
    Version {
        name: "amd_comgr_2.9",
        functions: &["amd_comgr_action_info_set_device_lib_linking"],
    },
    // Released libraries spell this one without the underscore.
    Version {
        name: "amd_comgr3.1",
        functions: &["amd_comgr_action_info_set_vfs"],
    },
    Version {
        name: "amd_comgr_3.2",
        functions: &["amd_comgr_hotswap_rewrite"],
    },
    Version {
        name: "amd_comgr_3.3",
        functions: &[
            "amd_comgr_action_info_get_block_sizes",
            "amd_comgr_action_info_get_block_sizes_count",
            "amd_comgr_action_info_set_block_sizes",
        ],
    },
    Version {
        name: "amd_comgr_3.4",
        functions: &["amd_comgr_hotswap_rewrite_with_options"],
    },
    Version {
        name: "amd_comgr_3.5",
        functions: &[
            "amd_comgr_action_info_get_package_entry_id",
            "amd_comgr_action_info_get_package_entry_id_count",
            "amd_comgr_action_info_set_package_entry_ids",
        ],
    },
    // AMD has not merged this one, so no release reports it.
    Version {
        name: "amd_comgr_3.6",
        functions: &["amd_comgr_get_cache_identifier"],
    },
];

/// The links of the stand-in folder, and where each points.
const LINKS: [(&str, &str); 9] = [
    (OWN_SONAME, "../liboffloadkit.so"),
    ("libamd_comgr.so", COMGR_SONAME),
    ("libLLVMOffload.so.22.1", "../liboffloadkit.so"),
    ("libLLVMOffload.so", "../liboffloadkit.so"),
    // Here the unnumbered name means LLVM 23. The loader does not follow a link to find `$ORIGIN`.
    ("llvm-23/libLLVMOffload.so", liboffload_23::SONAME),
    (
        "llvm-23/libLLVMOffload.so.23.1",
        "../libLLVMOffload.so.23.1",
    ),
    ("llvm-23/liboffloadkit.so", "../liboffloadkit.so"),
    ("clang-offload-bundler", "../offloadkit"),
    ("clang-unbundle-archive", "../offloadkit"),
];

/// Builds the stand-in for the exports of `modules`. The header must be in `out/include` already.
pub fn build(out: &Path, modules: &[Module]) -> Result {
    let exports: Vec<&Export> = modules.iter().flat_map(|module| &module.exports).collect();
    let placeholder = build_placeholder(out, &exports)?;

    let mut source = fs::read_to_string(out.join("include/amd_comgr/amd_comgr.h"))?;
    rerun_if_changed(Path::new(SOURCES));
    source += &fs::read_to_string(Path::new(SOURCES).join("stand_in.c"))?;
    for export in &exports {
        source += &forwarder(export);
    }
    let script = version_script(&exports, amd_version);
    let stand_in = out.join(COMGR_SONAME);
    let entry_point = OsStr::new("-Wl,--entry=library_of_program");
    link(
        &stand_in,
        &source,
        &script,
        &[placeholder.as_os_str(), entry_point],
    )
}

/// Where [`build`] leaves what stands for `liboffloadkit.so`.
pub fn placeholder(out: &Path) -> PathBuf {
    out.join("placeholder").join(OWN_SONAME)
}

/// The real library is linked after this script has run. So the stand-in is linked against one with
/// the same name, symbols and version, whose functions are empty.
fn build_placeholder(out: &Path, exports: &[&Export]) -> Result<PathBuf> {
    let placeholder = placeholder(out);
    fs::create_dir_all(placeholder.with_file_name(""))?;

    let mut source = String::new();
    let names = exports.iter().map(|export| export.name.as_str());
    for name in names.chain(PRIVATE_EXPORTS) {
        source += &format!("void {name}(void) {{}}\n");
    }
    let script = version_script(exports, |_| OWN_VERSION);
    link(&placeholder, &source, &script, &[])?;
    Ok(placeholder)
}

/// A C function that passes its arguments on to its namesake in `liboffloadkit.so`.
///
/// The two differ only in their versions, so C knows the namesake by an alias that begins `core_`.
fn forwarder(export: &Export) -> String {
    let mut parameters = Vec::new();
    let mut arguments = Vec::new();
    for parameter in &export.parameters {
        parameters.push(format!("{} {}", parameter.c_type, parameter.name));
        arguments.push(parameter.name.as_str());
    }
    let parameters = parameters.join(", ");
    let arguments = arguments.join(", ");

    let name = &export.name;
    let call = format!("core_{name}({arguments})");
    let own = format!("__typeof__({name}) *own");
    // A call from inside AMD's COMGR goes back to it. Asking who called takes a while, and is needed
    // only where a handle is made, or where one of AMD's has just been refused.
    let definition = match &export.result_type {
        None => format!("void {name}({parameters}) {{ {call}; }}"),
        // AMD's library calls none of these itself, and HIP calls them millions of times.
        Some(status) if takes_metadata_node(export) => {
            format!("{status} {name}({parameters}) {{ return {call}; }}")
        }
        Some(status) if makes_handle_from_nothing(name) => format!(
            "{status} {name}({parameters}) {{\n\
             {own} = FUNCTION_OF_CALLER({name});\n\
             return own ? own({arguments}) : {call};\n\
             }}"
        ),
        Some(status) => format!(
            "{status} {name}({parameters}) {{\n\
             {status} ours = {call};\n\
             {own} = ours == AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT ? FUNCTION_OF_CALLER({name}) : 0;\n\
             return own ? own({arguments}) : ours;\n\
             }}"
        ),
    };
    format!(
        "extern __typeof__({name}) core_{name};\n\
         __asm__(\".symver core_{name}, {name}@{OWN_VERSION}\");\n\
         {definition}\n"
    )
}

fn takes_metadata_node(export: &Export) -> bool {
    let first = export.parameters.first();
    first.is_some_and(|parameter| parameter.c_type == "amd_comgr_metadata_node_t")
}

fn makes_handle_from_nothing(function: &str) -> bool {
    function.starts_with("amd_comgr_create_") || function == "amd_comgr_get_isa_metadata"
}

fn amd_version(function: &str) -> &'static str {
    for version in LATER_VERSIONS {
        if version.functions.contains(&function) {
            return version.name;
        }
    }
    FIRST_VERSION
}

/// A linker script that gives each export the version that `version_of` picks for its name.
pub fn version_script(exports: &[&Export], version_of: fn(&str) -> &'static str) -> String {
    let mut names_by_version: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for export in exports {
        let version = version_of(&export.name);
        names_by_version
            .entry(version)
            .or_default()
            .push(&export.name);
    }

    let mut script = String::new();
    for (version, names) in names_by_version {
        script += &format!("{version} {{ global: {}; }};\n", names.join("; "));
    }
    script
}

/// The C compiler, set to build the shared object `output`.
pub fn shared_object_compiler(output: &Path) -> Result<Command> {
    let mut compiler = cc::Build::new()
        .opt_level(2)
        .debug(false)
        .try_get_compiler()?
        .to_command();
    compiler.args(["-shared", "-fPIC", "-fno-plt", "-fno-lto"]);
    // `CFLAGS` may ask for a sanitizer, whose runtime would then be in every HIP process.
    compiler.arg("-fno-sanitize=all");
    compiler.arg("-o").arg(output);
    Ok(compiler)
}

/// Compiles C `source` into the shared object `output`, with more `arguments` for the linker.
///
/// When that is loaded, it looks in its own folder for the libraries among those.
pub fn link(output: &Path, source: &str, version_script: &str, arguments: &[&OsStr]) -> Result {
    let source_path = output.with_added_extension("c");
    let script_path = output.with_added_extension("map");
    fs::write(&source_path, source)?;
    fs::write(&script_path, version_script)?;

    let soname = output.file_name().unwrap_or_default().display();
    let mut compiler = shared_object_compiler(output)?;
    compiler.arg(&source_path).args(arguments);
    compiler.arg(format!("-Wl,-soname,{soname}"));
    // Unlike `-Wl`, this does not split a path at its commas.
    compiler.arg("-Xlinker");
    compiler.arg(format!("--version-script={}", script_path.display()));
    compiler.args(["-Wl,--enable-new-dtags", "-Wl,-rpath,$ORIGIN"]);
    if !compiler.status()?.success() {
        return Err(format!("the C compiler could not build {soname}").into());
    }
    Ok(())
}

/// Fills the folder `stand-in`, beside where cargo puts the library.
///
/// That is outside `OUT_DIR`, but cargo offers a build script no other way to add an output.
pub fn publish(out: &Path) -> Result {
    // `OUT_DIR` is `PROFILE/build/PACKAGE/out`.
    let profile = out
        .ancestors()
        .nth(3)
        .ok_or("OUT_DIR is not inside a profile's folder")?;
    let folder = profile.join("stand-in");
    fs::create_dir_all(folder.join("llvm-23"))?;

    // Renamed into place, since a running program may have the old one mapped.
    let unfinished = out.join("stand-in.copy");
    let names = [COMGR_SONAME, liboffload_23::SONAME, auditor::FILE_NAME];
    for name in names.into_iter().chain(hiprtc::SONAMES) {
        fs::copy(out.join(name), &unfinished)?;
        fs::rename(&unfinished, folder.join(name))?;
    }

    for (name, target) in LINKS {
        if let Err(error) = symlink(target, folder.join(name))
            && error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(error.into());
        }
    }
    Ok(())
}
