//! Starting AMD's HIP runtime from the compile cache, and without a compiler.

use crate::support::{Hip, Scratch, Simulated, Simulation};

const GPUS: [&str; 2] = ["gfx90a", "gfx1100"];
const EXPLANATION: &str = "OffloadKit: cannot compile: ";

/// Stands for the folder in a container image.
const SHIPPED: &str = "image/opt/kernel-cache";

fn cached_machine<'a>(
    scratch: &'a Scratch,
    hip: Hip,
    gpus: &[&str],
    folder: &str,
) -> Simulation<'a> {
    let folder = scratch.absolute(folder);
    scratch
        .simulate(hip, gpus)
        .on_stand_in()
        .with_caches()
        .env("OFFLOADKIT_CACHE_DIR", &folder)
}

#[track_caller]
fn assert_no_compiler_was_loaded(run: &Simulated, hip: Hip) {
    run.assert_not_loaded(&hip.comgr());
    assert!(!run.loaded_llvm(), "LLVM was loaded by {}", run.finished);
}

#[track_caller]
fn assert_explained_once(run: &Simulated) {
    let explanations: Vec<&str> = run
        .finished
        .stderr
        .lines()
        .filter(|line| line.contains(EXPLANATION))
        .collect();
    assert_eq!(explanations.len(), 1, "{}", run.finished);
    assert!(
        explanations[0].contains("OFFLOADKIT_VENDOR_COMGR"),
        "{}",
        run.finished
    );
    assert!(!run.finished.status.success(), "{}", run.finished);
}

/// Follows the recipe in `docs/cache.md`, and gives the run that filled the cache.
fn ship_cache(scratch: &Scratch, hip: Hip, report: &str) -> Simulated {
    let filling = cached_machine(scratch, hip, &GPUS, "kernel-cache").succeeds(&[report]);
    scratch
        .step("chmod")
        .args(&["-R", "a+rX", "kernel-cache"])
        .succeeds();

    scratch.step("mkdir").args(&["-p", SHIPPED]).succeeds();
    scratch
        .step("cp")
        .args(&["-RT", "kernel-cache", SHIPPED])
        .succeeds();
    scratch.step("rm").args(&["-r", "kernel-cache"]).succeeds();
    scratch
        .step("chmod")
        .args(&["-R", "a-w", SHIPPED])
        .succeeds();
    filling
}

/// Lets the scratch folder be removed by a user other than root.
fn make_removable(scratch: &Scratch) {
    scratch
        .step("chmod")
        .args(&["-R", "u+w", SHIPPED])
        .succeeds();
}

#[test]
#[ignore = "needs the reference tools"]
fn a_second_start_loads_neither_amds_comgr_nor_llvm() {
    for hip in Hip::ALL {
        let scratch = Scratch::new();
        let report = scratch.report_client(&GPUS, &[]).build();

        let first = cached_machine(&scratch, hip, &GPUS, "cache").succeeds(&[&report]);
        first.assert_loaded(&hip.comgr());
        assert!(first.loaded_llvm());

        let second = cached_machine(&scratch, hip, &GPUS, "cache").succeeds(&[&report]);
        assert_no_compiler_was_loaded(&second, hip);
        second.assert_same_as(&first);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_shipped_cache_starts_hip_with_no_vendor_library() {
    for hip in Hip::ALL {
        let scratch = Scratch::new();
        let report = scratch.report_client(&GPUS, &[]).build();
        let filling = ship_cache(&scratch, hip, &report);
        let entries = scratch.names(SHIPPED);

        let shipped = cached_machine(&scratch, hip, &GPUS, SHIPPED)
            .without_vendor()
            .succeeds(&[&report]);
        assert_no_compiler_was_loaded(&shipped, hip);
        shipped.assert_same_as(&filling);
        assert!(
            !shipped.finished.stderr.contains(EXPLANATION),
            "{}",
            shipped.finished
        );
        assert_eq!(scratch.names(SHIPPED), entries);
        make_removable(&scratch);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_shipped_cache_does_not_serve_another_gpu() {
    let other_gpu = "gfx1101";
    let scratch = Scratch::new();
    let report = scratch
        .report_client(&[GPUS[0], GPUS[1], other_gpu], &[])
        .build();
    ship_cache(&scratch, Hip::V7_2, &report);

    let run = cached_machine(&scratch, Hip::V7_2, &[other_gpu], SHIPPED)
        .without_vendor()
        .run(&[&report]);
    assert_explained_once(&run);
    assert_eq!(run.dispatches, "");
    make_removable(&scratch);
}

#[test]
#[ignore = "needs the reference tools"]
fn with_no_vendor_library_and_no_cache_the_reason_is_printed_once() {
    let scratch = Scratch::new();
    let report = scratch.report_client(&GPUS, &[]).build();
    for hip in Hip::ALL {
        let run = scratch
            .simulate(hip, &GPUS)
            .on_stand_in()
            .without_vendor()
            .run(&[&report]);
        assert_explained_once(&run);
    }
}
