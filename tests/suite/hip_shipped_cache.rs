//! Starting AMD's HIP runtime from a shipped cache, with no compiler.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::{Hip, Scratch, Simulated, Simulation};

const GPUS: [&str; 2] = ["gfx942", "gfx1100"];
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
        .simulate_under_run(hip, gpus)
        .with_caches()
        .env("OFFLOADKIT_CACHE_DIR", &folder)
}

#[track_caller]
fn assert_explained_once(run: &Simulated, cause: &str) {
    let explanations: Vec<&str> = run
        .finished
        .stderr
        .lines()
        .filter(|line| line.contains(EXPLANATION))
        .collect();
    assert_eq!(explanations.len(), 1, "{}", run.finished);
    assert!(
        explanations[0].contains(cause) && explanations[0].contains("OFFLOADKIT_VENDOR_COMGR"),
        "{}",
        run.finished
    );
    assert!(!run.finished.status.success(), "{}", run.finished);
}

/// Follows the recipe in `docs/faster-hip.md`, and gives the run that filled the cache.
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
fn a_shipped_cache_starts_hip_with_no_vendor_library() {
    for hip in Hip::ALL {
        let scratch = Scratch::new();
        let report = scratch.report_client(&GPUS, &[]).build();
        let filling = ship_cache(&scratch, hip, &report);
        let entries = scratch.names(SHIPPED);

        let shipped = cached_machine(&scratch, hip, &GPUS, SHIPPED)
            .without_vendor()
            .succeeds(&[&report]);
        shipped.assert_no_compiler_was_loaded(hip);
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
    assert_explained_once(
        &run,
        "ADD_PRECOMPILED_HEADERS for gfx1101 under libamdhip64.so.7",
    );
    assert_explained_once(&run, "serves only gfx1100 under libamdhip64.so.7");
    assert_eq!(run.dispatches, "");

    let require = |gpus| {
        let step = scratch.offloadkit(&["cache", "--require", gpus]);
        step.env("OFFLOADKIT_CACHE_DIR", SHIPPED).run()
    };
    require("gfx942,gfx1100").with_code(0);
    require("gfx942:xnack+").with_code(1);
    require("gfx1100,gfx1101")
        .with_code(1)
        .with_stdout_containing("Starts:   gfx942:sramecc+:xnack-, under libamdhip64.so.7")
        .with_stdout_containing("Missing:  gfx1101;");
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
        assert_explained_once(&run, "cannot be used: No such file");
    }
}

/// A machine with one GPU, whose cache is the scratch folder's usual one.
fn one_gpu(scratch: &Scratch, hip: Hip) -> Simulation<'_> {
    cached_machine(scratch, hip, &GPUS[..1], "cache")
}

fn started_gpus(scratch: &Scratch) -> usize {
    let report = scratch.command("offloadkit cache --json").json();
    report["gpus"].as_array().unwrap().len()
}

#[test]
#[ignore = "needs the reference tools"]
fn a_whole_fill_serves_whichever_step_of_a_later_one_is_missing() {
    let scratch = Scratch::new();
    let report = scratch.report_client(&GPUS, &[]).build();
    // COMGR 7.0 gives other bytes each time, unless its own cache has them.
    let first = one_gpu(&scratch, Hip::V6_4).succeeds(&[&report]);
    let whole_fill = scratch.names("cache");
    one_gpu(&scratch, Hip::V6_4)
        .env("ROCM_PATH", "/elsewhere")
        .env(
            "AMD_COMGR_CACHE_DIR",
            &scratch.absolute("another-amd-cache"),
        )
        .succeeds(&[&report]);

    for name in scratch.names("cache") {
        if whole_fill.contains(&name) {
            continue;
        }
        let entry = scratch.path("cache").join(name);
        fs::rename(&entry, scratch.path("set-aside")).unwrap();
        let shipped = one_gpu(&scratch, Hip::V6_4).without_vendor();
        shipped.succeeds(&[&report]).assert_same_as(&first);
        fs::rename(scratch.path("set-aside"), entry).unwrap();
    }
    assert_eq!(scratch.names("cache").len(), 2 * whole_fill.len());
}

#[test]
#[ignore = "needs the reference tools"]
fn a_gpu_is_not_listed_once_any_of_its_steps_is_damaged() {
    for hip in Hip::ALL {
        let scratch = Scratch::new();
        let report = scratch.report_client(&GPUS, &[]).build();
        one_gpu(&scratch, hip).succeeds(&[&report]);
        assert_eq!(started_gpus(&scratch), 1);

        for name in scratch.names("cache") {
            let entry = format!("cache/{name}");
            let sound = scratch.read(&entry);
            scratch.write(&entry, &sound[1..]);
            assert_eq!(started_gpus(&scratch), 0);
            let run = one_gpu(&scratch, hip).without_vendor().run(&[&report]);
            assert_explained_once(&run, "its entry in the cache is damaged");
            scratch.write(&entry, sound);
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn with_no_compiler_only_a_variable_that_changes_the_code_stops_the_cache() {
    let scratch = Scratch::new();
    let report = scratch.report_client(&GPUS, &[]).build();
    one_gpu(&scratch, Hip::V7_2).succeeds(&[&report]);
    let shipped = || one_gpu(&scratch, Hip::V7_2).without_vendor();

    for (name, value) in [
        ("AMD_COMGR_CACHE", "0"),
        ("AMD_COMGR_REDIRECT_LOGS", "stderr"),
        ("AMD_COMGR_SAVE_TEMPS", "1"),
        ("AMD_COMGR_LOG_LEVEL", "4"),
        ("AMD_LOG_LEVEL", "3"),
    ] {
        shipped().env(name, value).succeeds(&[&report]);
    }
    let run = shipped()
        .env("AMD_COMGR_DRIVER_OPTIONS_APPEND", "-O0")
        .run(&[&report]);
    assert_explained_once(&run, "AMD_COMGR_DRIVER_OPTIONS_APPEND is set");

    fs::set_permissions(scratch.path("cache"), Permissions::from_mode(0o775)).unwrap();
    assert_explained_once(&shipped().run(&[&report]), "other users can write to it");
}

#[test]
#[ignore = "needs the reference tools"]
fn a_comgr_that_cannot_be_loaded_counts_as_none() {
    let scratch = Scratch::new();
    let report = scratch.report_client(&GPUS, &[]).build();
    one_gpu(&scratch, Hip::V7_2).succeeds(&[&report]);
    scratch.write("broken.so", "not a library");
    one_gpu(&scratch, Hip::V7_2)
        .env("OFFLOADKIT_VENDOR_COMGR", &scratch.absolute("broken.so"))
        .succeeds(&[&report])
        .assert_no_compiler_was_loaded(Hip::V7_2);
}
