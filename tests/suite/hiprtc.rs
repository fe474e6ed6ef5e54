//! The stand-ins for hipRTC, beside AMD's own on the simulator.

use crate::support::paths::{in_peers, rocm_7_library, sid_library};
use crate::support::{Hip, Scratch, Simulation, assert_same_lines};

const GPUS: [&str; 2] = ["gfx90a", "gfx1100"];
const THEIR_ENDING: &str = "hipRTC: AMD's\nLLVM: loaded\n";
const OUR_ENDING: &str = "hipRTC: ours\nLLVM: absent\n";

/// Builds a client whose calls to hipRTC are bound to the first of these libraries.
fn build(scratch: &Scratch, source: &str, libraries: &[String]) -> String {
    let mut client = scratch.client(source);
    for library in libraries {
        client = client.with_amd_library(library);
    }
    client.build()
}

/// Both ways to bring the stand-ins in.
fn machines_with_stand_ins(scratch: &Scratch, hip: Hip) -> [Simulation<'_>; 2] {
    [
        scratch.simulate_under_run(hip, &GPUS),
        scratch.simulate(hip, &GPUS).on_stand_in(),
    ]
}

/// Logs name COMGR's temporary folder, which is new each time.
fn without_temporary_names(transcript: &str) -> String {
    let mut pieces = transcript.split("comgr-");
    let mut cleaned = pieces.next().unwrap().to_owned();
    for piece in pieces {
        cleaned += piece.trim_start_matches(|character| character != '/');
    }
    cleaned
}

fn assert_answers_as_amds(hip: Hip, libraries: &[String]) {
    let scratch = Scratch::new();
    let program = build(&scratch, "hip/rtc_transcript.cpp", libraries);
    let transcript_on = |machine: Simulation<'_>| {
        let finished = machine.with_caches().run(&[&program]).finished.with_code(0);
        without_temporary_names(&finished.stdout)
    };
    let theirs = transcript_on(scratch.simulate(hip, &GPUS));
    assert!(theirs.contains("_Z5scaleIfEvPT_") && theirs.contains("expected ';'"));
    let expected = theirs.strip_suffix(THEIR_ENDING).unwrap().to_owned() + OUR_ENDING;
    for machine in machines_with_stand_ins(&scratch, hip) {
        assert_same_lines(&transcript_on(machine), &expected);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn every_answer_is_that_of_hiprtc_6() {
    assert_answers_as_amds(Hip::V6_4, &[Hip::V6_4.hiprtc(), Hip::V6_4.runtime()]);
}

#[test]
#[ignore = "needs the reference tools"]
fn every_answer_is_that_of_hiprtc_7() {
    assert_answers_as_amds(Hip::V7_2, &[Hip::V7_2.hiprtc(), Hip::V7_2.runtime()]);
}

#[test]
#[ignore = "needs the reference tools"]
fn every_answer_is_that_of_hip_6s_own_functions() {
    assert_answers_as_amds(Hip::V6_4, &[Hip::V6_4.runtime()]);
}

#[test]
#[ignore = "needs the reference tools"]
fn threads_compile_and_a_fatal_error_in_llvm_costs_one_call() {
    for (hip, library) in [
        (Hip::V6_4, Hip::V6_4.hiprtc()),
        (Hip::V6_4, Hip::V6_4.runtime()),
        (Hip::V7_2, Hip::V7_2.hiprtc()),
    ] {
        let scratch = Scratch::new();
        let program = build(&scratch, "hip/rtc_threads.cpp", &[library]);
        for machine in machines_with_stand_ins(&scratch, hip) {
            let finished = machine.with_caches().run(&[&program]).finished;
            finished
                .with_code(0)
                .with_stdout_containing("failed: error: OffloadKit: the compiler's process crashed")
                .with_stdout_containing("LLVM ERROR");
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn amds_own_hiprtc_compiles_on_the_comgr_stand_in_alone() {
    let scratch = Scratch::new();
    scratch.make_folder("alone");
    scratch.symlink("alone/libamd_comgr.so.3", &scratch.comgr_stand_in());
    scratch.symlink("alone/liboffloadkit.so", &scratch.library());
    let libraries = [Hip::V7_2.hiprtc(), Hip::V7_2.runtime()];
    let program = build(&scratch, "hip/rtc_transcript.cpp", &libraries);
    let machine = scratch.simulate(Hip::V7_2, &GPUS).with_caches();
    let finished = machine
        .search(&scratch.absolute("alone"))
        .run(&[&program])
        .finished;
    finished
        .with_code(0)
        .with_stdout_containing("_Z5scaleIfEvPT_")
        .with_stdout_containing("hipRTC: AMD's\nLLVM: absent\n");
}

#[test]
#[ignore = "needs the reference tools"]
fn with_no_hiprtc_the_log_says_what_to_install() {
    let scratch = Scratch::new();
    let program = build(&scratch, "hip/rtc_threads.cpp", &[Hip::V7_2.hiprtc()]);
    let step = scratch
        .step(&program)
        .env("LD_LIBRARY_PATH", scratch.links());
    step.fails(1, "set OFFLOADKIT_VENDOR_HIPRTC");
}

#[test]
#[ignore = "needs the reference tools"]
fn the_stand_ins_have_the_names_and_versions_of_amds() {
    let scratch = Scratch::new();
    let functions_of = |library: &str| {
        let listing = scratch
            .command("nm -D --defined-only -j")
            .arg(library)
            .stdout();
        let names = listing.lines().filter(|name| name.starts_with("hiprtc"));
        names.map(str::to_owned).collect::<Vec<_>>()
    };
    let versioned = functions_of(&sid_library("libamdhip64.so.6"));
    assert_eq!(
        functions_of(&rocm_7_library("libhiprtc.so.7")).len(),
        versioned.len()
    );
    for name in ["libhiprtc.so.6", "libhiprtc.so.7"] {
        assert_eq!(
            functions_of(&format!("{}/{name}", scratch.links())),
            versioned
        );
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn rocfft_launches_the_same_code() {
    let scratch = Scratch::new();
    let rocfft = in_peers("corpus/librocfft0");
    let libraries = [format!("{rocfft}/librocfft.so.0"), Hip::V6_4.runtime()];
    let program = build(&scratch, "hip/fft.cpp", &libraries);
    let transform_on = |machine: Simulation<'_>| {
        machine
            .search(&rocfft)
            .search(&in_peers("corpus/libsqlite3-0"))
            .env("ROCFFT_RTC_PROCESS", "0")
            .env("ROCFFT_RTC_CACHE_READ_DISABLE", "1")
            .succeeds(&[&program, "64", "8192"])
    };
    let theirs = transform_on(scratch.simulate(Hip::V6_4, &GPUS));
    assert!(theirs.launches("fft_rtc") > 1, "{}", theirs.dispatches);
    for machine in machines_with_stand_ins(&scratch, Hip::V6_4) {
        let ours = transform_on(machine);
        ours.assert_same_as(&theirs);
        // Only a worker loads it.
        ours.assert_loaded(&Hip::V6_4.hiprtc());
    }
}
