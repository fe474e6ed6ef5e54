//! Code that is labelled for a GPU and would not load there. `check` says no, and `verify` fails.

use crate::support::code_objects::{code_for, stripped, with_version};
use crate::support::make::{plain, zstd_ccob};
use crate::support::{Scratch, fixture};

const NO: i32 = 1;
const ERROR: i32 = 2;

fn with_file(content: &[u8]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("file", content);
    scratch
}

/// Requires both commands to give `reason` for a gfx90a entry of this content, compressed or not.
#[track_caller]
fn assert_both_refuse(content: &[u8], reason: &str) {
    let bundle = plain(&[("@gfx90a", content)]);
    let expected = format!("entry 0.0, labelled gfx90a, {reason}");
    for file in [zstd_ccob(3, &bundle), bundle] {
        let scratch = with_file(&file);
        for command in [
            "offloadkit check file -t gfx90a:xnack-",
            "offloadkit verify file",
        ] {
            let finished = scratch.command(command).run();
            finished.with_code(NO).with_stdout_containing(&expected);
        }
    }
}

#[test]
fn code_for_another_processor_than_its_id_says() {
    assert_both_refuse(&code_for("gfx942"), "holds code for gfx942");
}

#[test]
fn code_that_needs_a_feature_that_its_id_leaves_open() {
    assert_both_refuse(&code_for("gfx90a:xnack+"), "holds code for gfx90a:xnack+");
}

#[test]
fn stripped_code() {
    assert_both_refuse(&stripped(code_for("gfx90a")), "was stripped");
}

#[test]
fn cut_code() {
    assert_both_refuse(&code_for("gfx90a")[..1000], "is damaged");
}

#[test]
fn an_empty_entry() {
    assert_both_refuse(b"", "is empty");
}

#[test]
fn the_hosts_code() {
    assert_both_refuse(
        &fixture("tiny.o"),
        "holds code for another kind of processor",
    );
}

#[test]
fn an_empty_file() {
    let scratch = with_file(b"");
    for command in ["offloadkit check file -t gfx90a", "offloadkit verify file"] {
        let finished = scratch.command(command).run().with_code(NO);
        finished.with_stdout_containing("file: the file is empty");
    }
}

#[test]
fn a_payload_of_no_known_kind_is_a_no_for_check_and_a_warning_for_verify() {
    let scratch = with_file(&plain(&[("@gfx90a", b"not code")]));
    let reason = "entry 0.0, labelled gfx90a, is not code of any known kind";
    let checked = scratch.command("offloadkit check file -t gfx90a").run();
    checked.with_code(NO).with_stdout_containing(reason);

    let verified = scratch.command("offloadkit verify file").succeeds();
    verified.with_stderr(&format!("offloadkit: warning: file: {reason}\n"));
}

#[test]
fn only_the_entry_that_would_be_chosen_counts_for_check() {
    let sound = code_for("gfx11-generic");
    let damaged = stripped(code_for("gfx1100"));
    let scratch = with_file(&plain(&[
        ("@gfx11-generic", &sound),
        ("@gfx1100", &damaged),
    ]));
    scratch
        .command("offloadkit check file -t gfx1101")
        .succeeds();
    let finished = scratch.command("offloadkit check file -t gfx1100").run();
    finished.with_code(NO).with_stdout_containing("entry 0.1");
}

#[test]
fn an_id_may_ask_for_more_than_its_code_needs() {
    let scratch = with_file(&plain(&[("@gfx90a:xnack-", &code_for("gfx90a"))]));
    scratch
        .command("offloadkit check file -t gfx90a:xnack-")
        .succeeds();
    scratch
        .command("offloadkit verify file")
        .succeeds()
        .with_stderr("");
}

#[test]
fn list_and_check_show_the_code_object_version() {
    let old = with_version(code_for("gfx90a"), 5);
    let padding = vec![1; 300_000];
    let new = code_for("gfx942");
    let entries = [
        ("@gfx90a", &old[..]),
        ("host-x86_64-pc-linux-gnu-", &padding),
        ("@gfx942", &new),
    ];
    let scratch = with_file(&zstd_ccob(3, &plain(&entries)));

    let listed = scratch.command("offloadkit list file --json").json();
    let entries = &listed["files"][0]["bundles"][0]["entries"];
    assert_eq!(entries[0]["code_object_version"], 5);
    assert!(entries[1]["code_object_version"].is_null());
    assert_eq!(entries[2]["code_object_version"], 6);

    let table = scratch.command("offloadkit list file").succeeds();
    table.with_stdout_containing("1 bundle of 1 file; code object version 5");
    let checked = scratch
        .command("offloadkit check file -t gfx942 --all")
        .succeeds();
    checked.with_stdout_containing("file: 1 bundle; code object version 6");
}

/// Links a library whose one wrapper points `distance` bytes into a sound gfx90a bundle.
fn library_with_wrapper(distance: usize, link_flags: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("bundle", plain(&[("@gfx90a", &code_for("gfx90a"))]));
    let source = format!(
        r#"
        .section .hip_fatbin, "a"
        bundle: .incbin "bundle"
        .section .hipFatBinSegment, "aw"
        .long 0x48495046, 1
        .quad bundle + {distance}, 0
        .text
        .globl _start
        _start:
        "#
    );
    scratch.write("wrapper.s", source);
    let link = scratch.command("cc -nostdlib wrapper.s -o file");
    link.words(link_flags).succeeds();
    scratch
}

#[test]
fn a_wrapper_must_point_at_a_bundle_however_the_file_was_linked() {
    for link_flags in ["-shared", "-pie", "-no-pie"] {
        let sound = library_with_wrapper(0, link_flags);
        let stray = library_with_wrapper(8, link_flags);
        for command in ["offloadkit check file -t gfx90a", "offloadkit verify file"] {
            sound.command(command).succeeds();
            let finished = stray.command(command).run().with_code(NO);
            finished.with_stdout_containing("wrapper 0 points at no bundle");
        }
    }
}

#[test]
fn a_library_whose_bundles_were_removed_is_a_no_beside_a_sound_one() {
    let scratch = library_with_wrapper(0, "-shared");
    scratch.write("lib/sound", fixture("sample.hipfb"));
    scratch
        .command("objcopy --remove-section .hip_fatbin file lib/hollow.so")
        .succeeds();
    let finished = scratch.command("offloadkit check lib -t gfx90a").run();
    let expected = "no   lib/hollow.so: wrapper 0 points at no bundle";
    finished.with_code(NO).with_stdout_containing(expected);
}

#[test]
fn other_vendors_code_does_not_count_against_a_gpu() {
    let scratch = Scratch::new();
    let ptx = fixture("kernels.ptx");
    scratch.write("lib/rocm", fixture("sample.hipfb"));
    scratch.write(
        "lib/sycl",
        plain(&[("sycl-spir64", b"one"), ("sycl-spir64_gen", b"two")]),
    );
    scratch.write(
        "lib/cuda",
        plain(&[("openmp-nvptx64-nvidia-cuda--sm_70", &ptx)]),
    );

    let for_amd = scratch
        .command("offloadkit check lib -t gfx90a --all")
        .succeeds();
    for_amd.with_stdout_containing("lib/cuda: not counted: it is for another vendor: sm_70");
    scratch.command("offloadkit check lib -t sm_80").succeeds();
    let alone = scratch.command("offloadkit check lib/sycl -t gfx90a").run();
    alone
        .with_code(NO)
        .with_stdout_containing("gfx90a: no, no code for it found");
}

#[test]
fn a_container_that_cannot_be_read_is_never_called_empty() {
    let host_bitcode = [&b"BC\xc0\xde"[..], b"__hipRegisterFatBinary"].concat();
    let scratch = Scratch::new();
    scratch.write("lib/sound", fixture("sample.hipfb"));
    scratch.write("lib/closed", host_bitcode);
    let unread = "lib/closed: unread: OffloadKit cannot look into";
    scratch
        .command("offloadkit list lib")
        .succeeds()
        .with_stdout_containing(unread);
    scratch
        .command("offloadkit check lib -t gfx90a")
        .fails(ERROR, unread);
    scratch
        .command("offloadkit verify lib")
        .fails(ERROR, unread);
}
