//! The C and C++ clients of COMGR's API and of our own.

use crate::support::{ROOT, Scratch, assert_same_lines, with_sid};

fn expected_transcript() -> String {
    std::fs::read_to_string(format!("{ROOT}/capi-tests/comgr/transcript.txt")).unwrap()
}

#[test]
fn every_answer_is_as_recorded_with_no_folder_to_write_to() {
    let printed = Scratch::new()
        .ok("c++ -std=c++17 $T/comgr/transcript.cpp $OURS; TMPDIR=/absent HOME=/proc ./a.out $F");
    assert_same_lines(&printed, &expected_transcript());
}

#[test]
#[ignore = "needs the reference tools"]
fn a_client_built_for_amd_runs_on_both_and_differs_only_where_intended() {
    let scratch = Scratch::new();
    scratch.amd_headers();
    scratch.ok(format!(
        "c++ -std=c++17 $T/comgr/transcript.cpp {}",
        with_sid("libamd_comgr.so.3")
    ));
    let ours = scratch.run("LD_LIBRARY_PATH=$LIB $VALGRIND ./a.out $F");
    assert_eq!((ours.code, ours.err.as_str()), (0, ""));
    assert_same_lines(&ours.out, &expected_transcript());
    let on_7_0 = scratch.ok("$PEERS run ./a.out $F --spare-crashes");
    let on_7_2 = scratch.ok(
        "EXTRA_LIB=$SID/../../rocm7/usr/lib/x86_64-linux-gnu $PEERS run ./a.out $F --spare-crashes",
    );
    let comparable: Vec<&str> = ours
        .out
        .lines()
        .filter(|line| !line.starts_with("crashes: "))
        .collect();
    assert_eq!(comparable.len(), on_7_0.lines().count());
    assert_eq!(comparable.len(), on_7_2.lines().count());
    for (ours, (on_7_0, on_7_2)) in comparable
        .into_iter()
        .zip(on_7_0.lines().zip(on_7_2.lines()))
    {
        // 7.2 corrects the processors' limits, and no longer reads old code objects.
        let has_limits =
            ours.contains("TotalNumVGPRs") || ours.starts_with("metadata of ROCm 7.2's ISAs");
        let theirs = if has_limits { on_7_2 } else { on_7_0 };
        assert_eq!(
            ours != theirs,
            ours.starts_with("differs: "),
            "\n{ours}\n{theirs}"
        );
    }
}

#[test]
fn visits_that_end_out_of_order_leave_no_handle_behind() {
    let printed =
        Scratch::new().ok("c++ -std=c++17 $T/comgr/fibers.cpp $OURS; ./a.out $F/gfx1100.co");
    assert_eq!(
        printed,
        "amdhsa.kernelsamdhsa.targetamdhsa.version INVALID_ARGUMENT\n".repeat(2)
    );
}

#[test]
fn compiling_without_a_vendor_library_says_what_to_do() {
    let scratch = Scratch::new();
    scratch.ok("c++ -std=c++17 $T/comgr/forwarding.cpp $OURS");
    for (vendor, reason) in [
        ("", "turns forwarding off"),
        ("/absent", "loading failed"),
        ("$LIB/libamd_comgr.so.3", "is OffloadKit itself"),
    ] {
        let outcome = scratch.run(format!("OFFLOADKIT_VENDOR_COMGR={vendor} ./a.out $F"));
        assert_eq!(outcome.err.matches(reason).count(), 1, "{}", outcome.err);
        let log = outcome.out;
        assert!(
            log.starts_with("ERROR ")
                && log.contains(reason)
                && log.contains("set OFFLOADKIT_VENDOR_COMGR"),
            "{log}"
        );
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn forwarded_calls_give_what_the_vendor_gives_and_load_it_late() {
    let scratch = Scratch::new();
    scratch.amd_headers();
    scratch.ok(format!(
        "c++ -std=c++17 $T/comgr/forwarding.cpp {}",
        with_sid("libamd_comgr.so.3")
    ));
    let theirs = scratch.ok("$PEERS run ./a.out $F");
    assert!(theirs.contains("s_branch 1 -> 8"), "{theirs}");
    // Named, and found by a search that meets us first.
    for setting in [
        "export OFFLOADKIT_VENDOR_COMGR=$SID/lib/x86_64-linux-gnu/libamd_comgr.so.3",
        "unset OFFLOADKIT_VENDOR_COMGR; mkdir rocm; ln -s $SID/lib/x86_64-linux-gnu rocm/lib; export LD_LIBRARY_PATH=$LIB ROCM_PATH=$PWD/rocm",
    ] {
        let ours = scratch.run(format!("{setting}; EXTRA_LIB=$LIB $PEERS run ./a.out $F"));
        assert_eq!(
            (&ours.out, ours.err.as_str()),
            (&theirs, "LLVM is loaded before compiling: 0\n")
        );
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn amds_hiprtc_compiles_on_top_of_us() {
    let scratch = Scratch::new();
    scratch.amd_headers();
    scratch.ok(format!(
        "c++ -std=c++17 $T/comgr/hiprtc.cpp {}",
        with_sid("libhiprtc.so.6")
    ));
    let outcome = scratch
        .run("OFFLOADKIT_VENDOR_COMGR=$SID/lib/x86_64-linux-gnu/libamd_comgr.so.3 EXTRA_LIB=$LIB $PEERS run ./a.out");
    assert_eq!(
        (outcome.out.as_str(), outcome.err.as_str()),
        ("compiled through OffloadKit\n", "")
    );
}

#[test]
fn the_c_example_unbundles() {
    Scratch::new()
        .ok("cc $T/examples/unbundle.c $OURS; ./a.out $F/sample.hipfb hipv4-$AMD-gfx1100 | cmp - $F/gfx1100.co");
}

#[test]
fn our_own_api_works() {
    assert_eq!(
        Scratch::new().ok("c++ -std=c++17 $T/olk/api.cpp $OURS; ./a.out $F"),
        "the olk suite passed\n"
    );
}

#[test]
#[ignore = "needs the reference tools"]
fn our_own_api_passes_valgrind() {
    assert_eq!(
        Scratch::new().ok("c++ -std=c++17 $T/olk/api.cpp $OURS; $VALGRIND ./a.out $F"),
        "the olk suite passed\n"
    );
}
