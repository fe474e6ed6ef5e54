//! `offloadkit kernels`.

use serde_json::{Value, json};

use crate::support::code_objects::code_for;
use crate::support::make::plain;
use crate::support::{Scratch, column, fixture};

/// `spills.co` has the kernels of `gfx1100.co`, and `hoard`, which spills 26 vector registers.
fn with_code_objects() -> Scratch {
    Scratch::with_fixtures(&["sample.hipfb", "gfx1100.co", "spills.co", "merged.co"])
}

/// The report on a file, to use as a baseline.
#[track_caller]
fn report_on(scratch: &Scratch, file: &str) -> Value {
    scratch.offloadkit(&["kernels", file, "--json"]).json()
}

#[test]
fn the_report_has_each_kernels_resources_in_the_order_asked_for() {
    let report = with_code_objects()
        .command("offloadkit kernels sample.hipfb -t gfx1100 --sort lds --json")
        .json();
    let kernels = &report["kernels"];
    assert_eq!(
        column(kernels, "demangled_name"),
        ["mirror", "void scale<float>(float*, float)"]
    );
    assert_eq!(kernels[0]["name"], "mirror");
    assert_eq!(kernels[0]["lds_bytes"], 256);
    assert_eq!(kernels[0]["wavefront_size"], 32);
}

#[test]
fn a_name_filter_matches_demangled_names() {
    let expected = "\
VGPR  AGPR  SGPR  SPILLS  LDS  SCRATCH  WAVE  OCCUPANCY  LIMIT  TARGET         KERNEL
   2     0    10     0/0    0        0    64      10/10      -  gfx9-generic   scale<float>(float*, float)
   2     0    10     0/0    0        0    64        8/8      -  gfx90a:xnack+  scale<float>(float*, float)
   2     0     6     0/0    0        0    64        8/8      -  gfx90a:xnack-  scale<float>(float*, float)
   2     0     4     0/0    0        0    32      16/16      -  gfx1100        scale<float>(float*, float)
";
    with_code_objects()
        .command("offloadkit kernels sample.hipfb --name scale<")
        .succeeds()
        .with_stdout(expected);
}

#[test]
fn the_spilling_filter_leaves_only_kernels_that_spill() {
    let expected = "\
VGPR  AGPR  SGPR  SPILLS  LDS  SCRATCH  WAVE  OCCUPANCY  LIMIT  TARGET   KERNEL
  16     0     2    26/0    0      108    32      16/16      -  gfx1100  hoard
";
    with_code_objects()
        .command("offloadkit kernels spills.co --spilling")
        .succeeds()
        .with_stdout(expected);
}

#[test]
fn the_kernels_of_all_metadata_notes_are_shown() {
    let expected = "\
VGPR  AGPR  SGPR  SPILLS  LDS  SCRATCH  WAVE  OCCUPANCY  LIMIT  TARGET  KERNEL
  43     0    42     0/0    0       0+    64       5/10  vgprs  gfx906  first
  43     0    42     0/0    0       0+    64       5/10  vgprs  gfx906  second
  43     0    42     0/0    0       0+    64       5/10  vgprs  gfx906  third
";
    with_code_objects()
        .command("offloadkit kernels merged.co")
        .succeeds()
        .with_stdout(expected);
}

#[test]
fn the_report_has_occupancy_and_what_a_launch_needs() {
    let report = report_on(&with_code_objects(), "merged.co");
    let kernel = &report["kernels"][0];
    assert_eq!(kernel["occupancy"], 5);
    assert_eq!(kernel["max_occupancy"], 10);
    assert_eq!(kernel["occupancy_limits"], json!(["vgprs"]));
    assert_eq!(kernel["allocated_vgprs"], 44);
    assert_eq!(kernel["dynamic_stack"], true);
    assert_eq!(kernel["kernarg_bytes"], 264);
    assert_eq!(kernel["max_work_group_size"], 256);
    assert_eq!(kernel.get("arguments"), None);
}

#[test]
fn the_lowest_occupancy_sorts_first_and_an_unknown_one_last() {
    let scratch = with_code_objects();
    scratch.write("new.co", code_for("gfx1310"));
    let report = scratch
        .command("offloadkit kernels new.co spills.co merged.co --name ir --sort occupancy --json")
        .json();
    let kernels = &report["kernels"];
    assert_eq!(
        column(kernels, "target"),
        ["gfx906", "gfx906", "gfx1100", "gfx1310"]
    );
    assert_eq!(kernels[3].get("occupancy"), None);
}

#[test]
fn details_add_the_arguments_to_the_report() {
    let report = with_code_objects()
        .command("offloadkit kernels gfx1100.co --name scale --details --json")
        .json();
    let expected = json!([
        {"offset": 0, "bytes": 8, "kind": "global_buffer", "address_space": "global"},
        {"offset": 8, "bytes": 4, "kind": "by_value"},
    ]);
    assert_eq!(report["kernels"][0]["arguments"], expected);
}

#[test]
fn details_tell_of_a_dynamic_stack_and_of_hidden_arguments() {
    with_code_objects()
        .command("offloadkit kernels merged.co --name first --details")
        .succeeds()
        .with_stdout_containing("  Scratch     0 bytes, and a dynamic stack\n")
        .with_stdout_containing("5 of 10 waves per SIMD, with 44 VGPRs allocated; limited by vgprs")
        .with_stdout_containing("         0      4  by_value: int\n")
        .with_stdout_containing("        80      8  hidden_printf_buffer\n");
}

#[test]
fn a_row_from_a_folder_says_where_it_is_from() {
    let scratch = Scratch::new();
    scratch.write("lib/k.hipfb", fixture("sample.hipfb"));
    scratch
        .command("offloadkit kernels lib -t gfx1100 --name mirror")
        .succeeds()
        .with_stdout_containing("TARGET   FILE         ENTRY  KERNEL\n")
        .with_stdout_containing("gfx1100  lib/k.hipfb  0.1    mirror\n");
}

#[test]
fn a_baseline_from_the_first_release_is_still_read() {
    let baseline = json!({"kernels": [{
        "name": "hoard", "demangled_name": "hoard", "target": "gfx1100", "file": "spills.co",
        "address": "0.0", "vgprs": 16, "agprs": 0, "sgprs": 2, "vgpr_spills": 26, "sgpr_spills": 0,
        "lds_bytes": 0, "scratch_bytes": 108, "wavefront_size": 32,
    }]});
    let scratch = with_code_objects();
    scratch.write("baseline", baseline.to_string());
    let step = scratch.command("offloadkit kernels spills.co --baseline baseline --json");
    assert_eq!(step.json()["compared"], 1);
}

#[test]
fn a_file_passes_against_its_own_baseline() {
    let scratch = with_code_objects();
    let baseline = report_on(&scratch, "spills.co");
    scratch.write("baseline.json", baseline.to_string());
    scratch
        .command("offloadkit kernels spills.co --baseline baseline.json")
        .succeeds()
        .with_stdout("No new or larger spills in 3 kernels\n");
}

#[test]
fn a_spilling_kernel_that_is_gone_passes_the_baseline() {
    let scratch = with_code_objects();
    let baseline = report_on(&scratch, "spills.co");
    scratch.write("baseline.json", baseline.to_string());
    scratch
        .command("offloadkit kernels gfx1100.co --baseline baseline.json")
        .succeeds()
        .with_stdout("No new or larger spills in 2 kernels\n");
}

#[test]
fn a_new_kernel_that_spills_fails_the_baseline() {
    let scratch = with_code_objects();
    let baseline = report_on(&scratch, "sample.hipfb");
    scratch.write("baseline.json", baseline.to_string());
    let expected = "\
SPILLS BEFORE   NOW  TARGET   KERNEL
          new  26/0  gfx1100  hoard
";
    scratch
        .command("offloadkit kernels spills.co --baseline baseline.json")
        .run()
        .with_code(1)
        .with_stdout(expected);
}

#[test]
fn a_kernel_that_spills_more_than_before_fails_the_baseline() {
    let scratch = with_code_objects();
    let mut baseline = report_on(&scratch, "spills.co");
    for kernel in baseline["kernels"].as_array_mut().unwrap() {
        kernel["vgpr_spills"] = 1.into();
    }
    scratch.write("baseline.json", baseline.to_string());
    let expected = "\
SPILLS BEFORE   NOW  TARGET   KERNEL
          1/0  26/0  gfx1100  hoard
";
    scratch
        .command("offloadkit kernels spills.co --baseline baseline.json")
        .run()
        .with_code(1)
        .with_stdout(expected);
}

#[test]
fn a_baseline_that_is_not_a_report_is_an_error() {
    Scratch::with_fixtures(&["spills.co", "build.sh"])
        .command("offloadkit kernels spills.co --baseline build.sh")
        .fails(2, "build.sh: not the UTF-8 output of `kernels --json`");
}

#[test]
fn a_damaged_entry_fails_the_baseline_after_the_report_on_the_rest() {
    let scratch = with_code_objects();
    scratch.write("baseline", report_on(&scratch, "gfx1100.co").to_string());
    let mut headless = fixture("spills.co");
    headless[..64].fill(0);
    let entries = [
        ("@gfx1100", &fixture("gfx1100.co")[..]),
        ("@gfx1101", &headless),
    ];
    scratch.write("mixed", plain(&entries));

    let cause = "mixed: entry 0.1: labelled gfx1101, but not an AMDGPU code object";
    let table = scratch.command("offloadkit kernels mixed").fails(2, cause);
    table.with_stdout_containing("mirror");
    let comparison = scratch.command("offloadkit kernels mixed --baseline baseline");
    comparison.fails(2, cause).with_stdout("");
}

#[test]
fn kernels_that_have_lost_their_metadata_are_not_passed_over() {
    let mut code = fixture("spills.co");
    let owner = code.windows(7).position(|bytes| bytes == b"AMDGPU\0");
    code[owner.unwrap()] = b'X';
    let scratch = Scratch::new();
    scratch.write("k.co", code);
    let step = scratch.command("offloadkit kernels k.co");
    step.fails(2, "it has kernels, but no metadata");
}

#[test]
fn bitcode_is_said_to_have_no_figures() {
    let scratch = Scratch::new();
    scratch.write("rdc", plain(&[("@gfx906", &fixture("gfx906.bc"))]));
    let step = scratch.command("offloadkit kernels rdc");
    step.fails(1, "rdc: some code is LLVM bitcode");
}

#[test]
fn a_baseline_fails_when_nothing_was_compared() {
    let scratch = with_code_objects();
    scratch.write("baseline", report_on(&scratch, "gfx1100.co").to_string());
    let compare = |arguments| {
        scratch
            .command("offloadkit kernels --baseline baseline")
            .words(arguments)
    };
    for arguments in ["spills.co --name typo", "merged.co"] {
        compare(arguments)
            .fails(1, "nothing was compared")
            .with_stdout("");
    }
    let none_spills = compare("gfx1100.co --spilling").succeeds();
    none_spills.with_stdout("No new or larger spills in 2 kernels\n");
}

#[test]
#[ignore = "needs the reference tools"]
fn openmp_kernels_match_those_of_another_checkout() {
    let scratch = Scratch::new();
    for checkout in ["old", "new"] {
        let source = "void work(int *x) {\n#pragma omp target map(x[0:1])\nx[0] = 1;\n}\n";
        scratch.write(&format!("{checkout}/work.c"), source);
        scratch
            .command("clang-22 -fopenmp --offload-arch=gfx90a -nogpulib -O1 -fPIC -shared work.c")
            .words("-Xoffload-linker --unresolved-symbols=ignore-all -o libwork.so")
            .in_folder(checkout)
            .succeeds();
    }
    let old = report_on(&scratch, "old/libwork.so");
    scratch.write("baseline", old.to_string());
    let new = scratch
        .command("offloadkit kernels new/libwork.so --baseline baseline --json")
        .json();
    assert_ne!(old["kernels"][0]["name"], new["kernels"][0]["name"]);
    assert_eq!(new["compared"], 1);
    let diff = scratch.command("offloadkit diff old/libwork.so new/libwork.so --json");
    assert_eq!(diff.json()["compared"], 1);
}
