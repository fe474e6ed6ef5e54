//! The worker processes, with a double for AMD's COMGR. [`crate::hiprtc`] has the real one.

use std::fs;

use crate::support::{Scratch, Step};

const ONE_COMPILE: &str = "one_caller_keeps_one_worker_and_never_loads_the_compiler";

/// Prepares to run a build of `workers.cpp`, which `step` starts.
pub fn with_double(scratch: &Scratch, step: Step) -> Step {
    let vendor = scratch.client("comgr/vendor_double.cpp");
    let vendor = vendor.shared_library("vendor.so").build();
    step.env("OFFLOADKIT_VENDOR_COMGR", vendor)
        .env("TMPDIR", scratch.path(""))
}

fn suite(scratch: &Scratch) -> String {
    scratch
        .client("comgr/workers.cpp")
        .with_offloadkit()
        .build()
}

#[test]
fn a_program_is_never_disturbed_by_its_workers() {
    let scratch = Scratch::new();
    with_double(&scratch, scratch.step(&suite(&scratch)))
        .succeeds()
        .with_stdout("the workers behave\n");
}

#[test]
fn two_copied_files_found_by_a_relative_path_are_enough() {
    let scratch = Scratch::new();
    let program = scratch.client("comgr/workers.cpp").with_our_headers();
    let program = program.flags(&[&scratch.comgr_stand_in()]).build();
    scratch.write(
        "my lib/libamd_comgr.so.3",
        fs::read(scratch.comgr_stand_in()).unwrap(),
    );
    scratch.write(
        "my lib/liboffloadkit.so",
        fs::read(scratch.library()).unwrap(),
    );
    with_double(&scratch, scratch.step(&program))
        .env("LD_LIBRARY_PATH", "my lib")
        .arg("a_compile_sees_the_present_folder_and_environment")
        .succeeds();
}

#[test]
fn the_compiler_may_need_a_library_that_only_the_program_can_find() {
    let scratch = Scratch::new();
    scratch.make_folder("private");
    let needed = scratch.client("forks/numbered.c");
    let needed = needed.flags(&["-DNUMBER=1", "-Wl,-soname,libneeded.so"]);
    let needed = needed.shared_library("private/libneeded.so").build();
    let link_it = ["-Wl,--no-as-needed", &needed];
    let vendor = scratch.client("comgr/vendor_double.cpp").flags(&link_it);
    let vendor = vendor.shared_library("vendor.so").build();

    let program = scratch.client("comgr/workers.cpp").with_offloadkit();
    let program = program
        .flags(&link_it)
        .flags(&["-Wl,-rpath,$ORIGIN/private"]);
    scratch
        .step(&program.build())
        .env("OFFLOADKIT_VENDOR_COMGR", vendor)
        .arg(ONE_COMPILE)
        .succeeds();
}

#[test]
#[ignore = "needs the reference tools"]
fn a_worker_starts_under_valgrind_and_under_another_loader() {
    let scratch = Scratch::new();
    let program = suite(&scratch);
    for step in [scratch.valgrind(&program), scratch.on_sid(&program)] {
        with_double(&scratch, step).arg(ONE_COMPILE).succeeds();
    }
}
