//! `list`, `extract`, `verify` and `check` on what nvcc writes.

use std::ops::Range;

use crate::support::{Scratch, column, fixture};

const YES: i32 = 0;
const NO: i32 = 1;

/// The same kernels, with the entries stored in each way.
const PACKINGS: [&str; 3] = ["lz4.fatbin", "zstd.fatbin", "groups.fatbin"];

/// A scratch folder whose file `code` is these fixtures, one after another.
fn with_code(names: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    let read = |name| fixture(&format!("nvidia/{name}"));
    scratch.write("code", names.iter().flat_map(read).collect::<Vec<_>>());
    scratch
}

#[track_caller]
fn assert_answer(names: &[&str], gpu: &str, code: i32, report: &str) {
    let scratch = with_code(names);
    let check = scratch.offloadkit(&["check", "code", "-t", gpu, "--all"]);
    check.run().with_code(code).with_stdout(report);
}

#[test]
fn relocatable_code_is_listed_with_the_kinds_that_cannot_be_read() {
    let scratch = with_code(&["rdc.o"]);
    let report = scratch.command("offloadkit list code --json").json();
    let fatbin = &report["files"][0]["bundles"][0];
    assert_eq!(fatbin["format"], "fatbin");
    assert_eq!(fatbin["section"], "__nv_relfatbin");
    let expected = [
        "lto_ir-nvptx64-nvidia-cuda--sm_80",
        "ptx-nvptx64-nvidia-cuda--sm_80",
        "cubin-nvptx64-nvidia-cuda--sm_80",
        "cubin-nvptx64-nvidia-cuda--sm_86",
    ];
    assert_eq!(column(&fatbin["entries"], "id"), expected);
}

#[test]
fn a_cubin_comes_out_the_same_however_it_was_stored() {
    for name in PACKINGS {
        let scratch = with_code(&[name]);
        let extract = scratch.command("offloadkit extract code --entry 0.2 -o out");
        extract.succeeds();
        scratch.assert_holds("out/code-0.2-sm_86.cubin", fixture("nvidia/sm_86.cubin"));
    }
}

#[test]
fn a_fatbin_is_found_in_a_coff_object_and_in_an_archive() {
    let scratch = with_code(&["plain.fatbin"]);
    scratch
        .command("objcopy -I binary -B i386:x86-64 -O pe-x86-64")
        .words("--rename-section .data=.nv_fatbin code code.obj")
        .succeeds();
    scratch.write("host.o", fixture("nvidia/host.o"));
    scratch.command("ar rc lib.a code.obj host.o").succeeds();

    let report = scratch.command("offloadkit list lib.a --json").json();
    let members = column(&report["files"][0]["bundles"], "member");
    assert_eq!(members, ["code.obj", "host.o"]);
}

#[test]
fn verify_expands_every_entry() {
    const INSIDE_FIRST_PAYLOAD: Range<usize> = 700..1200;
    for name in PACKINGS {
        let scratch = with_code(&[name]);
        scratch.command("offloadkit verify code").succeeds();

        let mut damaged = scratch.read("code");
        damaged[INSIDE_FIRST_PAYLOAD].fill(0xff);
        scratch.write("code", damaged);
        let finished = scratch.command("offloadkit verify code").run();
        finished.with_code(NO);
    }
}

#[test]
fn check_says_that_a_cubin_serves() {
    let expected = "\
sm_89: yes; needs driver 580, for cubins from CUDA 13.5
  yes  code: 1 bundle: 1 with a cubin
";
    assert_answer(&["plain.fatbin"], "sm_89", YES, expected);
}

#[test]
fn check_says_that_ptx_must_be_compiled() {
    let expected = "\
sm_120: yes; needs driver 620, for PTX 9.5
  yes  code: 2 bundles: 1 with a cubin, 1 with PTX that must be compiled at load time
";
    assert_answer(&["plain.fatbin", "zstd.fatbin"], "sm_120", YES, expected);
}

#[test]
fn a_fatbin_for_other_gpus_alone_is_counted_and_does_not_fail() {
    let expected = "\
sm_86: yes; needs driver 580, for cubins from CUDA 13.5
  yes  code: 2 bundles: 1 with a cubin, 1 with nothing for this GPU
";
    assert_answer(&["stub.fatbin", "plain.fatbin"], "sm_86", YES, expected);
}

#[test]
fn the_link_steps_empty_cubin_earns_no_yes() {
    let expected = "\
sm_75: no
  no   code: 2 bundles
         bundle 1 has sm_80, sm_86, sm_90a
";
    assert_answer(&["stub.fatbin", "plain.fatbin"], "sm_75", NO, expected);
}

#[test]
fn a_no_tells_intermediate_code_from_what_a_gpu_can_load() {
    let expected = "\
sm_75: no
  no   code: 1 bundle
         bundle 0 has sm_80, sm_80 (lto_ir), sm_86
";
    assert_answer(&["rdc.o"], "sm_75", NO, expected);
}
