//! The worker processes, with a double for AMD's COMGR. [`crate::hiprtc`] has the real one.

use std::fs;

use crate::support::{Scratch, Step};

const ONE_COMPILE: &str = "one_caller_keeps_one_worker_and_never_loads_the_compiler";

/// Prepares to run a build of `workers.cpp`, which `step` starts.
fn with_double(scratch: &Scratch, step: Step) -> Step {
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
fn a_library_that_only_the_program_can_find_is_lent_and_tells_compilers_apart() {
    let scratch = Scratch::new();
    for folder in ["first", "second"] {
        scratch.make_folder(folder);
        let needed = scratch.client("forks/numbered.c");
        let needed = needed.flags(&["-DNUMBER=1", "-Wl,-soname,libneeded.so"]);
        needed
            .shared_library(&format!("{folder}/libneeded.so"))
            .build();
    }
    let link_it = ["-Wl,--no-as-needed", "first/libneeded.so"];
    let vendor = scratch.client("comgr/vendor_double.cpp").flags(&link_it);
    let vendor = vendor.shared_library("vendor.so").build();

    for (folder, outcome) in [
        ("first", "compiled and stored"),
        ("first", "taken from"),
        ("second", "has changed"),
    ] {
        let program = scratch.client("comgr/workers.cpp").with_offloadkit();
        let run_path = format!("-Wl,-rpath,$ORIGIN/{folder}");
        scratch
            .step(&program.flags(&link_it).flags(&[&run_path]).build())
            .env("OFFLOADKIT_VENDOR_COMGR", &vendor)
            .env("OFFLOADKIT_CACHE_LOG", "1")
            .without_env("AMD_COMGR_CACHE")
            .arg("a_plain_compile_works")
            .succeeds()
            .with_stderr_containing(outcome);
    }
}

#[test]
fn a_programs_own_library_without_a_soname_is_not_taken_for_a_preload() {
    let scratch = Scratch::new();
    scratch.write(
        "own.c",
        "extern int main(); void *needs_its_program = main;",
    );
    scratch
        .command("cc -shared -fPIC own.c -o libown.so")
        .succeeds();
    let program = scratch.client("comgr/workers.cpp").with_offloadkit();
    let program = program.flags(&["-Wl,--no-as-needed,-rpath,$ORIGIN", "-L.", "-lown"]);
    with_double(&scratch, scratch.step(&program.build()))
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
