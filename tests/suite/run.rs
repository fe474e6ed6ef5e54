//! `offloadkit run`, with doubles for AMD's COMGR. [`crate::hip_start`] has the real one.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use crate::support::paths::in_repository;
use crate::support::{Scratch, Step};

const COMGR: &str = "libamd_comgr.so.3";
/// The last symbol version of COMGR 3.0.
const COMGR_3: &str = "amd_comgr_2.9";
/// The one function that has that version in AMD's library, as all have in a double.
const IN_COMGR_3: &str = "amd_comgr_action_info_set_device_lib_linking";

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

/// Builds a library with so many bytes of static thread-local storage, and gives its path.
fn with_thread_storage(scratch: &Scratch, size: usize, alignment: usize) -> String {
    let name = scratch.absolute(&format!("storage-{size}.so"));
    scratch
        .client("loader/thread_storage.c")
        .flags(&[
            &format!("-DSIZE={size}"),
            &format!("-DALIGNMENT={alignment}"),
        ])
        .shared_library(&name)
        .build()
}

#[test]
fn thread_storage_fits_wherever_it_would_have() {
    let scratch = Scratch::new();
    let comgr = add_comgr(&scratch, "rocm", COMGR, COMGR_3);
    let larger_room = "glibc.rtld.optional_static_tls=16000";
    for (at_start, later, tunables) in [
        (100_000, 8, ""),
        (1000, 1200, ""),
        (8000, 12_000, larger_room),
    ] {
        let linked = with_thread_storage(&scratch, at_start, 8);
        let program = opener(&scratch, &["-Wl,--no-as-needed", &linked]);
        run(
            &scratch,
            &[&program, &with_thread_storage(&scratch, later, 8), &comgr],
        )
        .env("GLIBC_TUNABLES", tunables)
        .succeeds()
        .with_stdout_containing("stand-in/libamd_comgr.so.3\n");
    }
}

#[test]
fn a_restart_for_thread_storage_leaves_no_trace() {
    let scratch = Scratch::new();
    scratch.symlink("alias", "/bin/sh");
    for alignment in [8, 256] {
        run(&scratch, &["env"])
            .arg(format!(
                "LD_PRELOAD={}",
                with_thread_storage(&scratch, 5000, alignment)
            ))
            .args(&[
                "./alias",
                "-c",
                "echo \"[$GLIBC_TUNABLES]\" $0 \"$@\"",
                "a",
                "",
                "b",
            ])
            .succeeds()
            .with_stdout("[] a  b\n");
    }
    run(&scratch, &["env"])
        .arg(format!(
            "LD_PRELOAD={}",
            with_thread_storage(&scratch, 5000, 8)
        ))
        .args(&["./alias", "-c", "read name </proc/self/comm; echo $name"])
        .succeeds()
        .with_stdout("alias\n");
}

/// Builds a program that opens each of its arguments, or closes the last one for `close`.
fn opener(scratch: &Scratch, flags: &[&str]) -> String {
    scratch.client("loader/open_each.c").flags(flags).build()
}

/// Builds `user.so`, which calls `function` of the library that `flags` link.
fn library_that_calls(scratch: &Scratch, function: &str, flags: &[&str]) -> String {
    let source = format!(
        "int {function}(const char **);\nint call(const char **text) {{ return {function}(text); }}"
    );
    scratch.write("user.c", source);
    scratch
        .command("cc -shared -fPIC user.c -o user.so")
        .args(flags)
        .succeeds();
    scratch.absolute("user.so")
}

#[test]
fn a_library_may_be_linked_to_one_that_was_opened_by_its_path() {
    let scratch = Scratch::new();
    let program = opener(&scratch, &[]);
    let comgr = add_comgr(&scratch, "wheel", "libamd_comgr-0123abcd.so.3", COMGR_3);
    let user = library_that_calls(&scratch, IN_COMGR_3, &[&comgr]);
    run(&scratch, &[&program, &comgr, &user]).succeeds();

    scratch.write("offload.c", "int olInit(void) { return 0; }");
    scratch.write("offload.map", "VERS1.0 { global: olInit; };");
    scratch
        .command("cc -shared -fPIC offload.c -o liboffload.so")
        .arg("-Wl,-soname,libLLVMOffload.so.22.1,--version-script=offload.map")
        .succeeds();
    let user = library_that_calls(&scratch, "olInit", &["liboffload.so"]);
    run(&scratch, &[&program, &comgr, &user]).succeeds();
}

#[test]
fn the_compiler_finds_what_it_needs_by_the_run_path_that_found_it() {
    let scratch = Scratch::new();
    let comgr = add_comgr(&scratch, "wheel", COMGR, COMGR_3);
    scratch.write("empty.c", "");
    scratch
        .command("cc -shared empty.c -o wheel/libbundled.so")
        .succeeds();
    scratch
        .client("comgr/vendor_double.cpp")
        .flags(&["-Wl,-soname,libamd_comgr.so.3,--version-script=wheel/versions.map"])
        .flags(&["-Wl,--no-as-needed", "-Lwheel", "-lbundled"])
        .shared_library(&comgr)
        .build();
    let run_path = "-Wl,--disable-new-dtags,-rpath,$ORIGIN/wheel";
    let user = library_that_calls(&scratch, IN_COMGR_3, &[&comgr, run_path]);
    run(&scratch, &[&which(&scratch, &[]), &user])
        .succeeds()
        .with_stdout("stand-in with 0123abcd\n");
}

#[test]
fn the_stand_in_can_be_opened_again_and_by_its_unnumbered_name() {
    let scratch = Scratch::new();
    let program = opener(&scratch, &[]);
    run(&scratch, &[&program, COMGR, "close", COMGR]).succeeds();
    scratch.symlink("libamd_comgr.so", &scratch.comgr_stand_in());
    run(&scratch, &[&program, "libamd_comgr.so"])
        .env("LD_LIBRARY_PATH", scratch.path(""))
        .succeeds();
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
