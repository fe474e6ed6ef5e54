//! Starting AMD's HIP runtime from the compile cache, on each GPU and in each way of opening COMGR.

use crate::support::paths::{client_source, extra_library};
use crate::support::{Hip, Scratch, Simulated, Simulation};

/// Every processor that HIP 7.2 accepts from the simulator.
#[rustfmt::skip]
const ALL_GPUS: [&str; 30] = [
    "gfx900", "gfx902", "gfx904", "gfx906", "gfx908", "gfx90a", "gfx90c", "gfx942", "gfx950",
    "gfx1010", "gfx1011", "gfx1012", "gfx1013",
    "gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036",
    "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
    "gfx1200", "gfx1201",
];
/// Debian's HIP 6.4 refuses this one, with AMD's COMGR too.
const TOO_NEW_FOR_HIP_6: &str = "gfx950";
const MI300: [&str; 1] = ["gfx942"];

/// Runs `report` twice. The first start must compile with HIP's own COMGR, and the second load none.
#[track_caller]
fn start_twice<'a>(hip: Hip, report: &str, machine: impl Fn() -> Simulation<'a>) -> Simulated {
    let first = machine().with_caches().succeeds(&[report]);
    first.assert_loaded(&hip.comgr());
    assert!(first.loaded_llvm());

    let second = machine().with_caches().succeeds(&[report]);
    second.assert_no_compiler_was_loaded(hip);
    second.assert_same_as(&first);
    second
}

/// A client that opens the COMGR in `COMGR_TO_OPEN` before HIP does.
fn full_path_client(scratch: &Scratch) -> String {
    let opener = client_source("hip/by_full_path.cpp");
    scratch.report_client(&MI300, &[]).flags(&[&opener]).build()
}

fn start_twice_on_every_gpu(hip: Hip, gpus: &[&str]) {
    let scratch = Scratch::new();
    let report = scratch.report_client(gpus, &[]).build();
    // Unlike GPUs in pairs, which also halves the number of processes.
    let (first_half, second_half) = gpus.split_at(gpus.len() / 2);
    let pairs = first_half.iter().cycle().zip(second_half);
    for (one, other) in pairs {
        let run = start_twice(hip, &report, || {
            scratch.simulate_under_run(hip, &[one, other])
        });
        assert_eq!(run.values("code"), [*one, *other]);
    }
    scratch
        .command("offloadkit cache --require")
        .arg(gpus.join(","))
        .succeeds();
}

#[test]
#[ignore = "needs the reference tools"]
fn hip_6_starts_without_llvm_on_every_gpu() {
    let mut gpus = Vec::from(ALL_GPUS);
    gpus.retain(|gpu| *gpu != TOO_NEW_FOR_HIP_6);
    start_twice_on_every_gpu(Hip::V6_4, &gpus);
}

#[test]
#[ignore = "needs the reference tools"]
fn hip_7_starts_without_llvm_on_every_gpu() {
    start_twice_on_every_gpu(Hip::V7_2, &ALL_GPUS);
}

#[test]
#[ignore = "needs the reference tools"]
fn the_library_path_also_gives_a_start_without_llvm() {
    for hip in Hip::ALL {
        let scratch = Scratch::new();
        let report = scratch.report_client(&MI300, &[]).build();
        start_twice(hip, &report, || scratch.simulate(hip, &MI300).on_stand_in());
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_client_that_opens_comgr_by_its_full_path_launches_the_same_code_without_llvm() {
    for hip in Hip::ALL {
        let scratch = Scratch::new();
        let report = full_path_client(&scratch);
        let comgr = hip.comgr();
        let without_us = scratch.simulate(hip, &MI300).env("COMGR_TO_OPEN", &comgr);
        let expected = without_us.with_caches().succeeds(&[&report]);

        let machine = || {
            scratch
                .simulate_under_run(hip, &MI300)
                .env("COMGR_TO_OPEN", &comgr)
        };
        let run = start_twice(hip, &report, machine);
        assert_eq!(run.dispatches, expected.dispatches);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_full_path_to_another_release_than_hips_own_is_the_compiler() {
    let scratch = Scratch::new();
    let report = full_path_client(&scratch);
    let opened = Hip::V7_2.comgr();
    let under_run = scratch.simulate_under_run(Hip::V6_4, &MI300);
    let preloaded = scratch
        .simulate(Hip::V6_4, &MI300)
        .preload(&scratch.comgr_stand_in());
    for machine in [under_run, preloaded] {
        let run = machine.env("COMGR_TO_OPEN", &opened).succeeds(&[&report]);
        run.assert_loaded(&scratch.comgr_stand_in());
        run.assert_loaded(&opened);
        run.assert_not_loaded(&Hip::V6_4.comgr());
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn jemalloc_fits_beside_the_auditor() {
    let scratch = Scratch::new();
    let report = scratch.report_client(&MI300, &[]).build();
    let jemalloc = extra_library("libjemalloc.so.2");
    let machine = || {
        scratch
            .simulate_under_run(Hip::V7_2, &MI300)
            .preload(&jemalloc)
    };
    start_twice(Hip::V7_2, &report, machine).assert_loaded(&jemalloc);
}
