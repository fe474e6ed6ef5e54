//! The headers, and what the library exports.

use std::fs;

use crate::support::paths::{
    client_source, in_llvm_22, in_llvm_23, in_peers, in_repository, rocm_7_library,
};
use crate::support::{Scratch, Step};

/// Every public header, in the order of `capi-tests/abi.txt`.
const HEADERS: [&str; 4] = [
    "offload/OffloadAPI.h",
    "amd_comgr/amd_comgr.h",
    "offloadkit.h",
    "offloadkit_kernel.h",
];

const PREFIX_FOR_STAND_INS: &str = "offloadkit_private_";
const PREFIX_FOR_23: &str = "offloadkit_private_23_";
const LIBOFFLOAD_23_CALLS: usize = 41;
const LIBOFFLOAD_FUNCTIONS: usize = 70;
const COMGR_FUNCTIONS: usize = 73;

/// A symbol that a shared library defines.
#[derive(Debug, PartialEq)]
struct Export {
    name: String,
    /// As `nm` shows it, such as `@@amd_comgr_1.8`. Empty if the symbol has none.
    version: String,
}

#[track_caller]
fn exports(scratch: &Scratch, library: &str) -> Vec<Export> {
    let listing = scratch
        .command("nm --dynamic --defined-only")
        .arg(library)
        .stdout();
    let mut exports = Vec::new();
    for line in listing.lines() {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let [_address, kind, symbol] = fields[..] else {
            panic!("unexpected line from nm: {line}");
        };
        // The absolute symbols are the names of the versions themselves.
        if kind == "A" {
            continue;
        }
        let name_length = symbol.find('@').unwrap_or(symbol.len());
        exports.push(Export {
            name: symbol[..name_length].to_owned(),
            version: symbol[name_length..].to_owned(),
        });
    }
    exports
}

#[track_caller]
fn comgr_exports(scratch: &Scratch, library: &str) -> Vec<Export> {
    let mut exports = exports(scratch, library);
    exports.retain(|export| export.name.starts_with("amd_comgr"));
    exports
}

/// Prepares to print the types, values and layouts that `header` under `folder` declares.
fn describe(scratch: &Scratch, header: &str, folder: &str) -> Step {
    let script = client_source("describe-abi");
    scratch.step(&script).args(&[header, folder])
}

#[track_caller]
fn describe_our_headers(scratch: &Scratch) -> String {
    let mut description = String::new();
    for header in HEADERS {
        description += &describe(scratch, header, &in_repository("include")).stdout();
    }
    description
}

/// Requires our `header` to declare what the one under `original_folder` does.
#[track_caller]
fn assert_same_as_original(scratch: &Scratch, header: &str, original_folder: &str) {
    // These are newer than AMD's header in Debian unstable.
    let newer = "hotswap|HOTSWAP|block_sizes|package_entry|PACKAGE|amd_comgr_target_id|\
                 cache_identifier|SOURCE_TO_SPIRV";
    let description = |folder| describe(scratch, header, folder).env("SKIP", newer);
    let our_folder = in_repository("include");
    let ours = description(&our_folder).stdout();
    assert!(!ours.is_empty());

    scratch.write("ours.txt", ours);
    scratch.write("original.txt", description(original_folder).stdout());
    scratch.command("diff original.txt ours.txt").succeeds();
}

#[test]
fn the_committed_headers_are_the_generated_ones() {
    let generated = concat!(env!("OUT_DIR"), "/include");
    let scratch = Scratch::new();
    let difference = scratch
        .command("diff -ru")
        .args(&[&in_repository("include"), generated])
        .run();
    assert!(
        difference.status.success(),
        "{difference}To update them: cp -r {generated} ."
    );
}

#[test]
fn each_header_compiles_alone_as_c_and_as_cpp() {
    let scratch = Scratch::new();
    scratch.write("empty", "int main(void) { return 0; }\n");
    let headers = scratch
        .step("find")
        .args(&[&in_repository("include"), "-name", "*.h"])
        .stdout();
    assert!(headers.lines().count() >= HEADERS.len(), "{headers}");

    for header in headers.lines() {
        for compiler in ["cc -std=c11 -xc", "c++ -std=c++17 -xc++"] {
            scratch
                .command(compiler)
                .words("-Wall -Wextra -pedantic -Werror -fsyntax-only")
                .args(&["-include", header, "empty"])
                .succeeds();
        }
    }
}

/// With `RECORD_ABI=1`, this records the ABI first.
#[test]
fn the_abi_is_the_recorded_one() {
    let scratch = Scratch::new();
    assert_recorded(&scratch, "abi.txt", describe_our_headers(&scratch));
    let folder = in_repository("include/llvm-23");
    assert_recorded(&scratch, "abi-23.txt", describe_23(&scratch, &folder));
}

#[track_caller]
fn describe_23(scratch: &Scratch, folder: &str) -> String {
    let step = describe(scratch, "offload/OffloadAPI.h", folder);
    step.env("OURS", "llvm-23").stdout()
}

#[track_caller]
fn assert_recorded(scratch: &Scratch, name: &str, description: String) {
    let recorded = client_source(name);
    if std::env::var_os("RECORD_ABI").is_some_and(|value| !value.is_empty()) {
        fs::write(&recorded, &description).unwrap();
    }
    scratch.write(name, description);
    scratch.step("diff").args(&[&recorded, name]).succeeds();
}

#[test]
fn the_library_exports_the_headers_functions_and_nothing_else() {
    let scratch = Scratch::new();
    let description = describe_our_headers(&scratch);
    let mut declared = Vec::new();
    for line in description.lines() {
        let (name, mangled_type) = line.split_once(' ').unwrap();
        // That is how C++ mangles the type of a function.
        if mangled_type.starts_with('F') {
            declared.push(name);
        }
    }
    declared.sort();

    let mut exports = exports(&scratch, &scratch.library());
    exports.retain(|export| !export.name.starts_with(PREFIX_FOR_STAND_INS));
    let mut exported: Vec<&str> = exports.iter().map(|export| &*export.name).collect();
    exported.sort();
    assert_eq!(exported, declared);
}

#[test]
fn the_library_exports_every_liboffload_function() {
    let scratch = Scratch::new();
    let mut exports = exports(&scratch, &scratch.library());
    exports.retain(|export| export.name.starts_with("ol") && !export.name.starts_with("olk_"));
    assert_eq!(exports.len(), LIBOFFLOAD_FUNCTIONS, "{exports:?}");
}

#[test]
fn the_stand_in_for_23_has_each_call_and_its_twin_with_llvms_version() {
    let scratch = Scratch::new();
    let mut expected = Vec::new();
    for export in exports(&scratch, &scratch.library()) {
        if let Some(call) = export.name.strip_prefix(PREFIX_FOR_23) {
            expected.push(format!("{call}@@VERS1.0"));
            expected.push(format!("{call}WithCodeLoc@@VERS1.0"));
        }
    }
    expected.sort();
    assert_eq!(expected.len(), 2 * LIBOFFLOAD_23_CALLS);

    let exports = exports(&scratch, &scratch.liboffload_23()).into_iter();
    let mut actual: Vec<String> = exports.map(|each| each.name + &each.version).collect();
    actual.sort();
    assert_eq!(actual, expected);
}

#[test]
#[ignore = "needs the reference tools"]
fn the_stand_in_for_23_has_llvms_symbols_types_values_and_layouts() {
    let scratch = Scratch::new();
    let mut llvms = exports(&scratch, &in_llvm_23("lib/libLLVMOffload.so.23.1"));
    llvms.retain(|export| export.name.starts_with("ol"));
    assert_eq!(exports(&scratch, &scratch.liboffload_23()), llvms);

    let ours = describe_23(&scratch, &in_repository("include/llvm-23"));
    assert_eq!(ours, describe_23(&scratch, &in_llvm_23("include")));
}

#[test]
fn our_comgr_exports_have_a_version_that_amds_library_never_asks_for() {
    let scratch = Scratch::new();
    let exports = comgr_exports(&scratch, &scratch.library());
    assert_eq!(exports.len(), COMGR_FUNCTIONS, "{exports:?}");
    for export in exports {
        assert_eq!(export.version, "@@OFFLOADKIT_0.1", "{}", export.name);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn the_comgr_stand_in_has_each_of_amds_symbols_with_its_version() {
    let scratch = Scratch::new();
    let ours = comgr_exports(&scratch, &scratch.comgr_stand_in());
    let amds = comgr_exports(&scratch, &rocm_7_library("libamd_comgr.so.3"));

    let well_known = Export {
        name: "amd_comgr_create_data".into(),
        version: "@@amd_comgr_1.8".into(),
    };
    assert!(amds.contains(&well_known), "{amds:?}");
    for export in amds {
        assert!(ours.contains(&export), "the stand-in lacks {export:?}");
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn our_liboffload_header_has_llvms_types_values_and_layouts() {
    let scratch = Scratch::new();
    assert_same_as_original(&scratch, "offload/OffloadAPI.h", &in_llvm_22("include"));
}

#[test]
#[ignore = "needs the reference tools"]
fn our_comgr_header_has_amds_types_values_and_layouts() {
    let scratch = Scratch::new();
    // It lies among Debian unstable's system headers, which must not be found.
    scratch.make_folder("amd");
    scratch.symlink("amd/amd_comgr", &in_peers("sid/usr/include/amd_comgr"));
    assert_same_as_original(&scratch, "amd_comgr/amd_comgr.h", "amd");
}
