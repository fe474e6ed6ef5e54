//! `offloadkit run`, with doubles for AMD's COMGR. [`crate::hip_start`] has the real one.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use crate::support::paths::in_repository;
use crate::support::{Scratch, Step};

const COMGR: &str = "libamd_comgr.so.3";
/// The last symbol version of COMGR 3.0.
const COMGR_3: &str = "amd_comgr_2.9";

/// Builds `FOLDER/SONAME`, whose compiler is named after the folder, and gives its path.
fn add_comgr(scratch: &Scratch, folder: &str, soname: &str, version: &str) -> String {
    let script = format!("{folder}/versions.map");
    scratch.write(&script, format!("{version} {{ global: amd_comgr_*; }};"));
    scratch
        .client("comgr/vendor_double.cpp")
        .flags(&[&format!("-DIDENTIFIER=\"{folder}\"")])
        .flags(&[&format!("-Wl,-soname,{soname},--version-script={script}")])
        .shared_library(&format!("{folder}/{soname}"))
        .build()
}

/// Prepares `offloadkit run`, with none of the variables that the tests usually set.
fn run(scratch: &Scratch, command: &[&str]) -> Step {
    scratch
        .command("offloadkit run --")
        .args(command)
        .without_env("OFFLOADKIT_VENDOR_COMGR")
        .without_env("LD_LIBRARY_PATH")
}

fn which(scratch: &Scratch, flags: &[&str]) -> String {
    scratch.client("comgr/which.c").flags(flags).build()
}

#[test]
fn the_compiler_is_the_one_that_the_loader_would_have_chosen() {
    let scratch = Scratch::new();
    add_comgr(&scratch, "on-run-path", COMGR, COMGR_3);
    add_comgr(&scratch, "on-library-path", COMGR, COMGR_3);
    let by_path = add_comgr(&scratch, "by-path", COMGR, COMGR_3);
    let old_run_path = "-Wl,--disable-new-dtags,-rpath,$ORIGIN/on-run-path";
    let new_run_path = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/on-run-path";
    let linked = [
        "-Wl,--no-as-needed",
        "on-run-path/libamd_comgr.so.3",
        old_run_path,
    ];

    let cases: [(&[&str], &str, &str); 5] = [
        (&[old_run_path], COMGR, "on-run-path"),
        (&linked, COMGR, "on-run-path"),
        (&[new_run_path], COMGR, "on-library-path"),
        (&[old_run_path], &by_path, "by-path"),
        (&[], "by-path/libamd_comgr.so.3", "by-path"),
    ];
    for (flags, name, compiler) in cases {
        let program = which(&scratch, flags);
        // Our own folder on the path, as the manual also has it, must not hide the compiler.
        let folders = format!(
            "{}:{}",
            scratch.links(),
            scratch.absolute("on-library-path")
        );
        run(
            &scratch,
            &["sh", "-c", "\"$@\"; true", "child", &program, name],
        )
        .env("LD_LIBRARY_PATH", folders)
        .succeeds()
        .with_stdout(&format!("stand-in with {compiler}\n"));
    }
}

#[test]
fn a_library_that_was_opened_by_its_path_then_answers_to_its_soname() {
    let scratch = Scratch::new();
    let bundled = add_comgr(&scratch, "wheel", "libamd_comgr.so", COMGR_3);
    add_comgr(&scratch, "system", "libamd_comgr.so", COMGR_3);
    run(
        &scratch,
        &[&which(&scratch, &[]), &bundled, "libamd_comgr.so", &bundled],
    )
    .env("LD_LIBRARY_PATH", scratch.path("system"))
    .succeeds()
    .with_stdout(&"stand-in with wheel\n".repeat(3));
}

#[test]
fn a_second_release_in_one_process_is_not_given_the_first_ones_compiler() {
    let scratch = Scratch::new();
    let first = add_comgr(&scratch, "first", COMGR, COMGR_3);
    let second = add_comgr(&scratch, "second", COMGR, COMGR_3);
    run(&scratch, &[&which(&scratch, &[]), &first, &second])
        .succeeds()
        .with_stdout("stand-in with first\noriginal with second\n");
}

#[test]
fn a_release_that_the_stand_in_cannot_replace_is_left_alone() {
    let scratch = Scratch::new();
    let program = which(&scratch, &[]);
    for (folder, soname, version) in [
        ("older", "libamd_comgr.so", "amd_comgr_2.8"),
        ("newer", COMGR, "amd_comgr_2.9 {}; amd_comgr_3.9"),
        ("next", "libamd_comgr.so.4", COMGR_3),
    ] {
        let library = add_comgr(&scratch, folder, soname, version);
        scratch
            .offloadkit(&["run", "--explain", &program, &library])
            .succeeds()
            .with_stdout(&format!("original with {folder}\n"))
            .with_stderr_containing("not used, since the program's COMGR is not 3.0 to 3.5");
    }
}

#[test]
fn a_missing_path_fails_as_it_would_have_so_that_the_program_tries_its_next() {
    let scratch = Scratch::new();
    let program = which(&scratch, &[]);
    let missing = scratch.absolute("absent/libamd_comgr.so.3");
    let present = add_comgr(&scratch, "present", COMGR, COMGR_3);
    run(&scratch, &[&program, &missing, &present])
        .succeeds()
        .with_stdout("missing\nstand-in with present\n");
    run(&scratch, &[&program, &missing])
        .env("OFFLOADKIT_VENDOR_COMGR", "")
        .succeeds()
        .with_stdout("stand-in with none\n");
}

#[test]
fn the_soname_is_answered_whether_or_not_the_system_has_a_comgr() {
    let scratch = Scratch::new();
    run(&scratch, &[&which(&scratch, &[]), COMGR])
        .succeeds()
        .with_stdout_containing("stand-in with ");
}

#[test]
fn a_program_for_llvm_23s_liboffload_needs_no_run_path() {
    let scratch = Scratch::new();
    let program = scratch
        .client("ol/queries_23.cpp")
        .flags(&["-I", &in_repository("include/llvm-23")])
        .flags(&[&scratch.liboffload_23()])
        .build();
    run(&scratch, &[&program])
        .succeeds()
        .with_stdout_containing("host device: ");
}

#[test]
fn the_arguments_streams_and_exit_status_are_the_programs() {
    let scratch = Scratch::new();
    let script = "cat; printf '[%s]' \"$@\"; echo complaint >&2; exit 7";
    run(
        &scratch,
        &["sh", "-c", script, "sh", "--help", "", "--", "a b"],
    )
    .stdin("input")
    .run()
    .with_code(7)
    .with_stdout("input[--help][][--][a b]")
    .with_stderr("complaint\n");

    let killed = run(&scratch, &["sh", "-c", "kill -TERM $$"]).run();
    assert_eq!(killed.status.signal(), Some(Signal::TERM.as_raw()));
}

#[test]
fn ignored_signals_and_closed_streams_are_passed_on() {
    let scratch = Scratch::new();
    scratch.write(
        "report",
        "grep -e SigIgn -e SigBlk /proc/self/status; ls /proc/$$/fd/0",
    );
    for setup in ["", "trap '' PIPE ABRT HUP; exec <&-"] {
        let report = |starter: &str| {
            let script = format!(
                "{setup}\n{starter} sh -c \"$(cat report)\" 2>/dev/null | sed 's/[0-9]*.fd//'"
            );
            scratch.step("bash").args(&["-c", &script]).stdout()
        };
        assert_eq!(report("offloadkit run"), report(""));
    }
}

#[test]
fn a_program_that_cannot_start_gives_a_shells_exit_status() {
    let scratch = Scratch::with_fixtures(&["sample.hipfb"]);
    run(&scratch, &["absent"]).fails(127, "absent: No such file");
    run(&scratch, &["./sample.hipfb"]).fails(126, "Permission denied");
}

#[test]
fn a_library_with_much_thread_storage_still_starts() {
    let scratch = Scratch::new();
    let source = "__thread char room[100000] __attribute__((tls_model(\"initial-exec\")));\n\
                  char *find_room(void) { return room; }";
    scratch.write("large.c", source);
    scratch
        .command("cc -shared -fPIC large.c -o large.so")
        .succeeds();
    let comgr = add_comgr(&scratch, "rocm", COMGR, COMGR_3);
    let program = which(
        &scratch,
        &["-Wl,--no-as-needed", &scratch.absolute("large.so")],
    );
    run(&scratch, &[&program, &comgr])
        .succeeds()
        .with_stdout("stand-in with rocm\n");
}

#[test]
fn a_command_with_no_libraries_says_how_to_get_them() {
    let scratch = Scratch::new();
    scratch.make_folder("bin");
    // A copy could be busy, while another test's child holds it open for writing.
    fs::hard_link(
        env!("CARGO_BIN_EXE_offloadkit"),
        scratch.path("bin/offloadkit"),
    )
    .unwrap();
    scratch
        .step(&scratch.absolute("bin/offloadkit"))
        .words("run true")
        .fails(2, "has no libraries beside it")
        .with_stderr_containing("cargo build --release");
}
