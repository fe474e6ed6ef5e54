//! Each way of getting OffloadKit into a HIP process works under each allocator. No cache is on, so every run compiles.

use std::os::unix::fs::symlink;

use crate::support::paths::{extra_library, fixture};
use crate::support::{Client, Hip, Scratch, Simulated, Simulation};

const GPU: [&str; 1] = ["gfx90a"];
const ALLOCATORS: [&str; 3] = [
    "libjemalloc.so.2",
    "libtcmalloc_minimal.so.4",
    "libmimalloc.so.3",
];
const LIBOFFLOAD: &str = "libLLVMOffload.so.22.1";

/// The clients call nothing in the library that follows this flag, so the linker would drop it.
const KEEP_UNUSED: &str = "-Wl,--no-as-needed";

/// How the COMGR stand-in gets into the process.
#[derive(Clone, Copy)]
enum StandIn {
    OpenedByHip,
    Linked,
    Preloaded,
}

impl StandIn {
    fn client(self, scratch: &Scratch) -> Client<'_> {
        let client = scratch.report_client(&GPU, &[]);
        match self {
            Self::Linked => client.flags(&[KEEP_UNUSED, &scratch.comgr_stand_in()]),
            Self::OpenedByHip | Self::Preloaded => client,
        }
    }

    /// Runs `report`, whose start-up kernels the stand-in must have had compiled.
    #[track_caller]
    fn run(self, scratch: &Scratch, machine: Simulation, report: &str) -> Simulated {
        let machine = match self {
            Self::Preloaded => machine.preload(&scratch.comgr_stand_in()),
            Self::OpenedByHip | Self::Linked => machine.on_stand_in(),
        };
        let run = machine.succeeds(&[report]);
        run.assert_loaded(&scratch.comgr_stand_in());
        assert_report_is_right(&run);
        run
    }
}

#[track_caller]
fn assert_report_is_right(run: &Simulated) {
    assert_eq!(run.values("filled"), ["yes"]);
    assert_eq!(run.values("code"), GPU);
    assert_eq!(run.launches("probe "), 1);
}

/// Calls `run` on each HIP, with the C library's allocator and with each replacement. AMD's COMGR must get loaded.
fn under_each_allocator(scratch: &Scratch, run: impl Fn(Simulation) -> Simulated) {
    for hip in Hip::ALL {
        run(scratch.simulate(hip, &GPU)).assert_loaded(&hip.comgr());
        for allocator in ALLOCATORS.map(extra_library) {
            let simulated = run(scratch.simulate(hip, &GPU).preload(&allocator));
            simulated.assert_loaded(&allocator);
            simulated.assert_loaded(&hip.comgr());
        }
    }
}

fn forward_under_each_allocator(stand_in: StandIn) {
    let scratch = Scratch::new();
    let report = stand_in.client(&scratch).build();
    under_each_allocator(&scratch, |machine| stand_in.run(&scratch, machine, &report));
}

fn forward_under_address_sanitizer(stand_in: StandIn) {
    let scratch = Scratch::new();
    let report = stand_in
        .client(&scratch)
        .flags(&["-fsanitize=address"])
        .build();
    let answer = scratch
        .step("c++")
        .arg("-print-file-name=libasan.so")
        .succeeds();
    let sanitizer = answer.stdout.trim();
    for hip in Hip::ALL {
        // AMD's runtimes do not free everything at exit.
        let machine = scratch
            .simulate(hip, &GPU)
            .preload(sanitizer)
            .env("ASAN_OPTIONS", "detect_leaks=0");
        let run = stand_in.run(&scratch, machine, &report);
        run.assert_loaded(sanitizer);
        run.assert_loaded(&hip.comgr());
    }
}

/// Runs the device suite with our library in the process, and HIP on AMD's COMGR.
#[track_caller]
fn run_suite_beside_amds_comgr(scratch: &Scratch, machine: Simulation, suite: &str) -> Simulated {
    let run = machine.succeeds(&[suite, "amdgpu", &fixture("kernels.hipfb")]);
    assert_eq!(run.finished.stdout, "the device suite passed\n");
    run.assert_loaded(&our_library(scratch));
    run.assert_not_loaded(&scratch.comgr_stand_in());
    run
}

fn our_library(scratch: &Scratch) -> String {
    format!("{}/liboffloadkit.so", scratch.links())
}

#[test]
#[ignore = "needs the reference tools"]
fn a_stand_in_that_hip_opens_forwards_under_each_allocator() {
    forward_under_each_allocator(StandIn::OpenedByHip);
}

#[test]
#[ignore = "needs the reference tools"]
fn a_linked_stand_in_forwards_under_each_allocator() {
    forward_under_each_allocator(StandIn::Linked);
}

#[test]
#[ignore = "needs the reference tools"]
fn a_preloaded_stand_in_forwards_under_each_allocator() {
    forward_under_each_allocator(StandIn::Preloaded);
}

#[test]
#[ignore = "needs the reference tools"]
fn a_stand_in_that_hip_opens_forwards_under_address_sanitizer() {
    forward_under_address_sanitizer(StandIn::OpenedByHip);
}

#[test]
#[ignore = "needs the reference tools"]
fn a_linked_stand_in_forwards_under_address_sanitizer() {
    forward_under_address_sanitizer(StandIn::Linked);
}

#[test]
#[ignore = "needs the reference tools"]
fn a_preloaded_stand_in_forwards_under_address_sanitizer() {
    forward_under_address_sanitizer(StandIn::Preloaded);
}

#[test]
#[ignore = "needs the reference tools"]
fn our_library_works_beside_amds_comgr_under_each_allocator() {
    let scratch = Scratch::new();
    let suite = scratch
        .client("ol/device_suite.cpp")
        .with_offloadkit()
        .build();
    under_each_allocator(&scratch, |machine| {
        run_suite_beside_amds_comgr(&scratch, machine, &suite)
    });
}

#[test]
#[ignore = "needs the reference tools"]
fn the_liboffload_stand_in_works_beside_amds_comgr_under_each_allocator() {
    let scratch = Scratch::new();
    let suite = scratch
        .client("ol/device_suite.cpp")
        .with_llvms_liboffload()
        .build();
    // Alone in its folder, or HIP would find the COMGR stand-in too.
    symlink(our_library(&scratch), scratch.path(LIBOFFLOAD)).unwrap();
    under_each_allocator(&scratch, |machine| {
        run_suite_beside_amds_comgr(&scratch, machine.search("."), &suite)
    });
}
