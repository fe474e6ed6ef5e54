//! The C and C++ clients of COMGR's API, and of our own.

use std::fs;

use crate::support::paths::{client_source, fixture, rocm_7_library, sid_library};
use crate::support::{AMD, Scratch, Step, assert_same_lines};

const COMGR: &str = "libamd_comgr.so.3";
const VENDOR_VARIABLE: &str = "OFFLOADKIT_VENDOR_COMGR";
const LLVM_WAS_NOT_LOADED_EARLY: &str = "LLVM is loaded before compiling: 0\n";

fn fixtures() -> String {
    client_source("fixtures")
}

fn recorded_transcript() -> String {
    fs::read_to_string(client_source("comgr/transcript.txt")).unwrap()
}

/// Builds a client with AMD's header and library, so that it knows nothing of ours.
#[track_caller]
fn build_for_amds_comgr(scratch: &Scratch, source: &str) -> String {
    let client = scratch.client(source);
    client.with_amd_library(&sid_library(COMGR)).build()
}

#[test]
fn every_answer_is_as_recorded_with_no_folder_to_write_to() {
    let scratch = Scratch::new();
    let client = scratch.client("comgr/transcript.cpp");
    let transcript = scratch
        .step(&client.with_offloadkit().build())
        .arg(fixtures())
        .env("TMPDIR", "/absent")
        .env("HOME", "/proc")
        .stdout();
    assert_same_lines(&transcript, &recorded_transcript());
}

/// COMGR 7.2 corrects the processors' limits, but no longer reads old code objects. So these lines
/// are to be like its own, and all others like 7.0's.
fn follows_comgr_7_2(line: &str) -> bool {
    line.contains("TotalNumVGPRs") || line.starts_with("metadata of ROCm 7.2's ISAs")
}

#[test]
#[ignore = "needs the reference tools"]
fn a_client_built_for_amd_runs_on_both_and_differs_only_where_intended() {
    let scratch = Scratch::new();
    let client = build_for_amds_comgr(&scratch, "comgr/transcript.cpp");
    let ours = scratch
        .valgrind(&client)
        .arg(fixtures())
        .env("LD_LIBRARY_PATH", scratch.links())
        .succeeds()
        .with_stderr("")
        .stdout;
    assert_same_lines(&ours, &recorded_transcript());

    let on_amd = || {
        scratch
            .on_sid(&client)
            .args(&[&fixtures(), "--spare-crashes"])
    };
    let on_7_0 = on_amd().stdout();
    let on_7_2 = on_amd().env("EXTRA_LIB", rocm_7_library("")).stdout();

    let mut lines_of_7_0 = on_7_0.lines();
    let mut lines_of_7_2 = on_7_2.lines();
    for our_line in ours.lines().filter(|line| !line.starts_with("crashes: ")) {
        let line_of_7_0 = lines_of_7_0.next().expect("7.0 printed too few lines");
        let line_of_7_2 = lines_of_7_2.next().expect("7.2 printed too few lines");
        let their_line = if follows_comgr_7_2(our_line) {
            line_of_7_2
        } else {
            line_of_7_0
        };
        if our_line.starts_with("differs: ") {
            assert_ne!(our_line, their_line);
        } else {
            assert_eq!(our_line, their_line);
        }
    }
    assert_eq!(lines_of_7_0.next(), None);
    assert_eq!(lines_of_7_2.next(), None);
}

#[test]
fn visits_that_end_out_of_order_leave_no_handle_behind() {
    let scratch = Scratch::new();
    let client = scratch.client("comgr/fibers.cpp").with_offloadkit().build();
    let each_visit = "amdhsa.kernelsamdhsa.targetamdhsa.version INVALID_ARGUMENT\n";
    scratch
        .step(&client)
        .arg(fixture("gfx1100.co"))
        .succeeds()
        .with_stdout(&each_visit.repeat(2));
}

#[test]
fn compiling_without_a_vendor_library_says_what_to_do() {
    let scratch = Scratch::new();
    let client = scratch.client("comgr/forwarding.cpp");
    let client = client.with_offloadkit().build();
    let stand_in = format!("{}/{COMGR}", scratch.links());

    for (vendor, reason) in [
        ("", "turns forwarding off"),
        ("/absent", "loading failed"),
        (&stand_in, "is OffloadKit itself"),
    ] {
        // The client prints the action's status and log.
        let finished = scratch
            .step(&client)
            .arg(fixtures())
            .env(VENDOR_VARIABLE, vendor)
            .run()
            .with_code(1)
            .with_stdout_containing(reason)
            .with_stdout_containing("set OFFLOADKIT_VENDOR_COMGR");
        assert!(finished.stdout.starts_with("ERROR "), "{finished}");
        // The library says it once itself, for callers that never read a log.
        assert_eq!(finished.stderr.matches(reason).count(), 1, "{finished}");
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn forwarded_calls_give_what_the_vendor_gives_and_load_it_late() {
    let scratch = Scratch::new();
    let client = build_for_amds_comgr(&scratch, "comgr/forwarding.cpp");
    let on_amd = || scratch.on_sid(&client).arg(fixtures());
    let theirs = on_amd()
        .succeeds()
        .with_stdout_containing("s_branch 1 -> 8");

    let on_stand_in = || on_amd().env("EXTRA_LIB", scratch.links());
    let vendor_named = on_stand_in().env(VENDOR_VARIABLE, sid_library(COMGR));

    // The search meets the stand-in first, and must pass over it.
    scratch.make_folder("rocm");
    scratch.symlink("rocm/lib", &sid_library(""));
    let vendor_searched_for = on_stand_in()
        .without_env(VENDOR_VARIABLE)
        .env("LD_LIBRARY_PATH", scratch.links())
        .env("ROCM_PATH", scratch.path("rocm"));

    for step in [vendor_named, vendor_searched_for] {
        step.succeeds()
            .with_stdout(&theirs.stdout)
            .with_stderr(LLVM_WAS_NOT_LOADED_EARLY);
    }
}

#[test]
fn the_c_example_unbundles() {
    let scratch = Scratch::new();
    let example = scratch.client("examples/unbundle.c");
    let finished = scratch
        .step(&example.with_offloadkit().build())
        .args(&[&fixture("sample.hipfb"), &format!("hipv4-{AMD}-gfx1100")])
        .succeeds();
    let expected = fs::read(fixture("gfx1100.co")).unwrap();
    assert!(finished.stdout_bytes == expected, "other code came out");
}

/// `start` prepares the step that runs the suite's program.
#[track_caller]
fn run_olk_suite(start: fn(&Scratch, &str) -> Step) {
    let scratch = Scratch::new();
    let suite = scratch.client("olk/api.cpp").with_offloadkit().build();
    start(&scratch, &suite)
        .arg(fixtures())
        .succeeds()
        .with_stdout("the olk suite passed\n");
}

#[test]
fn our_own_api_works() {
    run_olk_suite(Scratch::step);
}

#[test]
#[ignore = "needs the reference tools"]
fn our_own_api_passes_valgrind() {
    run_olk_suite(Scratch::valgrind);
}

#[test]
#[ignore = "needs the reference tools"]
fn a_program_on_the_stand_in_can_also_compile_with_amds_library() {
    let scratch = Scratch::new();
    let client = scratch
        .client("comgr/side_by_side.cpp")
        .with_amd_library(&sid_library(COMGR))
        .build();
    for amds in [sid_library(COMGR), rocm_7_library(COMGR)] {
        scratch
            .on_sid(&client)
            .arg(amds)
            .env("EXTRA_LIB", scratch.links())
            .succeeds()
            .with_stdout("both work\n");
    }
}
