//! Debian's rocBLAS, rocRAND and hipBLASLt, beside the real tools.

use std::collections::BTreeSet;

use crate::support::paths::{in_llvm_22, in_peers, sid_library};
use crate::support::{Scratch, assert_same_lines, column};

const ROCBLAS: &str = "corpus/librocblas4/librocblas.so.4";
const ROCRAND: &str = "corpus/librocrand1/librocrand.so.1";
const HIPBLASLT: &str = "corpus/libhipblaslt1";

const LOADER_SOURCE: &str = "
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  if (dlopen(argv[1], RTLD_LAZY))
    return 0;
  puts(dlerror());
  return 1;
}
";

/// All that rocBLAS needs of rocTX.
const ROCTX_SOURCE: &str = "
void roctxRangePushA(void) {}
void roctxRangePop(void) {}
void roctxMarkA(void) {}
";

/// Every eighth of hipBLASLt's smaller bundles for gfx90a. All of them would take too long.
#[track_caller]
fn some_hipblaslt_bundles(scratch: &Scratch) -> Vec<String> {
    let found = scratch
        .step("find")
        .arg(in_peers(HIPBLASLT))
        .words("-name *gfx90a*.co -size -300k")
        .stdout();
    let sorted: BTreeSet<&str> = found.lines().collect();
    assert!(sorted.len() >= 8, "the corpus has only {sorted:?}");
    let chosen = sorted.into_iter().skip(7).step_by(8);
    chosen.map(str::to_owned).collect()
}

/// The one code object of a bundle, as LLVM's bundler gives it.
#[track_caller]
fn unbundled_by_llvm(scratch: &Scratch, bundle: &str) -> Vec<u8> {
    let bundler = || {
        scratch
            .step(&in_llvm_22("bin/clang-offload-bundler"))
            .args(&["-type=o", "-input", bundle])
    };
    let ids = bundler().arg("-list").stdout();
    let device_id = ids.lines().find(|id| id.contains("gfx")).unwrap();
    let unbundle = bundler().args(&["-unbundle", "-targets", device_id, "-output=-"]);
    unbundle.succeeds().stdout_bytes
}

/// The AMD processors that a text names.
fn processors(text: &str) -> BTreeSet<&str> {
    text.split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| word.starts_with("gfx"))
        .collect()
}

#[test]
#[ignore = "needs the reference tools and the corpus"]
fn real_bundles_pass_verification() {
    let scratch = Scratch::new();
    for bundle in some_hipblaslt_bundles(&scratch) {
        scratch.offloadkit(&["verify", &bundle]).succeeds();
    }
}

#[test]
#[ignore = "needs the reference tools and the corpus"]
fn extracted_code_is_what_llvm_unbundles() {
    for bundle in some_hipblaslt_bundles(&Scratch::new()) {
        let scratch = Scratch::new();
        scratch
            .offloadkit(&["extract", &bundle, "-o", "code"])
            .succeeds();
        let names = scratch.names("code");
        assert_eq!(names.len(), 1, "{names:?}");

        let expected = unbundled_by_llvm(&scratch, &bundle);
        scratch.assert_holds(&format!("code/{}", names[0]), expected);
    }
}

#[test]
#[ignore = "needs the reference tools and the corpus"]
fn real_code_objects_parse_as_in_amds_comgr() {
    let scratch = Scratch::new();
    let mut inputs = some_hipblaslt_bundles(&scratch);
    inputs.push(in_peers(ROCRAND));
    for input in inputs {
        scratch
            .offloadkit(&["extract", &input, "-t", "gfx90a", "-o", "code"])
            .succeeds();
    }
    let names = scratch.names("code");
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    assert!(names.len() > 15, "{names:?}");

    let survey = scratch
        .client("comgr/survey.cpp")
        .flags(&["-O1"])
        .with_amd_library(&sid_library("libamd_comgr.so.3"))
        .build();
    let on_amds = scratch.on_sid(&survey);
    let on_ours = scratch
        .step(&survey)
        .env("LD_LIBRARY_PATH", scratch.links());
    let expected = on_amds.args(&names).in_folder("code").stdout();
    let actual = on_ours.args(&names).in_folder("code").stdout();
    assert_eq!(expected.lines().count(), names.len());
    assert_same_lines(&actual, &expected);
}

#[test]
#[ignore = "needs the reference tools and the corpus"]
fn kernel_names_are_demangled_as_by_llvm() {
    let scratch = Scratch::new();
    for library in [ROCBLAS, ROCRAND] {
        let report = scratch
            .offloadkit(&["kernels", &in_peers(library), "-t", "gfx90a", "--json"])
            .json();
        let mangled = column(&report["kernels"], "name");
        let demangled = column(&report["kernels"], "demangled_name");
        assert!(demangled.len() > 100, "{library} has only {demangled:?}");

        let expected = scratch
            .step("llvm-cxxfilt-22")
            .stdin(mangled.join("\n"))
            .stdout();
        assert_same_lines(&demangled.join("\n"), &expected);
    }
}

#[test]
#[ignore = "needs the reference tools and the corpus"]
fn pruned_libraries_load_and_llvm_reads_them() {
    let scratch = Scratch::new();
    scratch.write("load.c", LOADER_SOURCE);
    scratch.command("cc load.c -o load").succeeds();
    scratch.write("roctx.c", ROCTX_SOURCE);
    scratch
        .command("cc -shared roctx.c -o libroctx64.so.4")
        .succeeds();

    for library in [ROCBLAS, ROCRAND] {
        scratch
            .offloadkit(&["prune", &in_peers(library)])
            .words("--keep gfx90a -o small.so")
            .succeeds();
        scratch
            .on_sid("./load")
            .arg("./small.so")
            .env("EXTRA_LIB", scratch.path(""))
            .succeeds();
        let listing = scratch
            .command("llvm-readobj-22 --offloading small.so")
            .stdout();
        assert_eq!(processors(&listing), ["gfx90a"].into(), "{library}");
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn sound_libraries_raise_no_false_alarm() {
    let cases = [
        ("librocblas4", "gfx803,gfx906,gfx90a,gfx1030,gfx1100"),
        (
            "xgboost-3.2.0-py3-none-manylinux_2_28_x86_64.whl",
            "sm_50,sm_75,sm_90,sm_120,sm_130",
        ),
        ("bitsandbytes", "sm_75,sm_80,sm_86,sm_90,sm_100,sm_120"),
    ];
    for (name, gpus) in cases {
        let path = in_peers(&format!("corpus/{name}"));
        Scratch::new()
            .offloadkit(&["check", &path, "-t", gpus])
            .succeeds();
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn the_kernels_that_bitsandbytes_leaves_out_are_named() {
    let library = in_peers("corpus/bitsandbytes/libbitsandbytes_rocm72.so");
    let scratch = Scratch::new();
    let checked = scratch
        .offloadkit(&["check", &library, "-t", "gfx90a"])
        .run();
    checked
        .with_code(1)
        .with_stdout_containing("no code for gemm_4bit_wmma (293 kernels)");
}
