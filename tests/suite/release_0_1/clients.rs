//! Release 0.1's C, C++ and Python clients, built against its headers and its library, and run on
//! today's library.

use std::fs;

use super::in_release;
use crate::support::paths::in_repository;
use crate::support::{AMD, Scratch, Step};

const SUITE_PASSED: &str = "the device suite passed\n";

/// How the lines of the release's COMGR transcript begin where today's answer is another.
const CORRECTED_ANSWERS: [&str; 8] = [
    // The interface has grown.
    "differs: version:",
    "differs: ISA count:",
    "crashes: action in a gap:",
    // gfx90a and others have the register counts of newer COMGRs.
    "ISA amdgcn-amd-amdhsa--gfx90a:",
    "metadata of ROCm 7.0's ISAs:",
    // AMD's library accepts this too.
    "differs: slice past the end:",
    // More spellings of a name are accepted.
    "ISA amdgcn-amd-amdhsa-unknown-gfx906:",
    "look up odd names:",
];

/// A file of the release's `capi-tests`.
fn old_source(path: &str) -> String {
    in_release(&format!("capi-tests/{path}"))
}

fn old_fixture(name: &str) -> String {
    old_source(&format!("fixtures/{name}"))
}

/// Prepares to compile a source file of the release, with the release's headers.
fn compiler(scratch: &Scratch, source: &str) -> Step {
    let compiler = if source.ends_with(".c") {
        scratch.step("cc")
    } else {
        scratch.command("c++ -std=c++17")
    };
    compiler.args(&[
        "-pthread",
        "-I",
        &in_release("include"),
        &old_source(source),
    ])
}

/// Links a client with the release's library. It has no run path, so that only [`client`] decides
/// which library it gets.
fn build_client(scratch: &Scratch, source: &str) {
    let host_triple = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    compiler(scratch, source)
        .arg(format!("-DHOST_TRIPLE=\"{host_triple}\""))
        .args(&["-L", &in_release("target/debug")])
        .words("-loffloadkit -ldl -o client")
        .succeeds();
}

fn build_kernels(scratch: &Scratch, source: &str) {
    compiler(scratch, source)
        .words("-shared -fPIC -o kernels.so")
        .succeeds();
}

/// Prepares to run the built client on today's library.
fn client(scratch: &Scratch) -> Step {
    scratch
        .step(&scratch.absolute("client"))
        .env("LD_LIBRARY_PATH", scratch.links())
}

/// Builds a client and runs it on today's library. The loader must not warn.
#[track_caller]
fn output_of(source: &str, arguments: &[&str]) -> String {
    let scratch = Scratch::new();
    build_client(&scratch, source);
    let finished = client(&scratch).args(arguments).succeeds();
    finished.with_stderr("").stdout
}

#[test]
#[ignore = "builds release 0.1"]
fn a_client_asks_for_no_version_and_gets_todays_library() {
    let scratch = Scratch::new();
    build_client(&scratch, "examples/unbundle.c");
    let imports = scratch.command("nm -D --undefined-only client").stdout();
    assert!(imports.contains(" amd_comgr_do_action\n"), "{imports}");

    client(&scratch)
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .succeeds()
        .with_stdout_containing(&scratch.library());
    let unbundled = client(&scratch)
        .arg(old_fixture("sample.hipfb"))
        .arg(format!("hipv4-{AMD}-gfx1100"))
        .succeeds();
    let expected = fs::read(old_fixture("gfx1100.co")).unwrap();
    assert!(unbundled.stdout_bytes == expected, "{unbundled}");
}

#[test]
#[ignore = "builds release 0.1"]
fn todays_headers_declare_all_that_the_release_did() {
    let scratch = Scratch::new();
    let mut declared = String::new();
    for header in [
        "offload/OffloadAPI.h",
        "amd_comgr/amd_comgr.h",
        "offloadkit.h",
        "offloadkit_kernel.h",
    ] {
        let describe = scratch.step(&old_source("describe-abi"));
        declared += &describe.args(&[header, &in_repository("include")]).stdout();
    }

    let released = fs::read_to_string(old_source("abi.txt")).unwrap();
    assert_eq!(declared, released);
}

#[test]
#[ignore = "builds release 0.1"]
fn the_clients_of_our_own_api_pass() {
    let fixtures = old_fixture("");
    let printed = output_of("olk/api.cpp", &[&fixtures]);
    assert_eq!(printed, "the olk suite passed\n");

    let seconds = "2";
    let printed = output_of("process.cpp", &[&fixtures, seconds]);
    assert!(printed.contains("right answers"), "{printed}");

    let printed = output_of("exhaustion.cpp", &[&fixtures]);
    assert_eq!(printed, "every refusal was an error code\n");
}

#[test]
#[ignore = "builds release 0.1"]
fn the_comgr_client_gets_the_same_answers_or_corrected_ones() {
    let printed = output_of("comgr/transcript.cpp", &[&old_fixture("")]);
    let released = fs::read_to_string(old_source("comgr/transcript.txt")).unwrap();
    assert_eq!(printed.lines().count(), released.lines().count());

    for (today, then) in printed.lines().zip(released.lines()) {
        let is_corrected = CORRECTED_ANSWERS
            .iter()
            .any(|start| then.starts_with(start));
        assert!(today == then || is_corrected, "\n{today}\n{then}");
    }
}

#[test]
#[ignore = "builds release 0.1"]
fn the_liboffload_clients_pass() {
    let printed = output_of("ol/queries.cpp", &[]);
    assert!(printed.starts_with("host device: "), "{printed}");

    let printed = output_of("examples/devices/devices.cpp", &[]);
    assert!(printed.starts_with("device: "), "{printed}");

    let scratch = Scratch::new();
    build_client(&scratch, "ol/device_suite.cpp");
    build_kernels(&scratch, "ol/host_kernels.c");
    let suite = client(&scratch).words("host kernels.so");
    suite.succeeds().with_stdout(SUITE_PASSED);

    build_client(&scratch, "examples/grid/main.c");
    build_kernels(&scratch, "examples/grid/kernel.c");
    let grid = client(&scratch).arg("kernels.so");
    grid.succeeds().with_stdout("837799 takes 524 steps\n");
}

/// Runs the release's Python tests and example on the package in `source`, laid out as a wheel
/// would have it, with today's libraries.
fn assert_python_clients_pass(source: &str) {
    let scratch = Scratch::new();
    scratch.command("cp -r").args(&[source, "."]).succeeds();
    scratch.symlink("offloadkit/liboffloadkit.so", &scratch.library());
    scratch.symlink(
        "offloadkit/libLLVMOffload.so.23.1",
        &scratch.liboffload_23(),
    );
    let python = |script: &str| {
        let interpreter = scratch.step("python3").env("PYTHONPATH", scratch.path(""));
        interpreter.arg(old_source(script))
    };

    python("python/test_package.py")
        .succeeds()
        .with_stderr_containing("Ran 5 tests");
    python("examples/python/with_package.py")
        .args(&[&old_fixture("sample.hipfb"), "gfx90a:xnack-"])
        .succeeds()
        .with_stdout_containing("\nmirror ");
    python("examples/python/with_ctypes.py")
        .args(&[&scratch.library(), &old_fixture("sample.hipfb"), "gfx1100"])
        .succeeds()
        .with_stdout("entry 1 starts with b'\\x7fELF'\n");
}

#[test]
#[ignore = "builds release 0.1"]
fn the_python_clients_pass_on_todays_package() {
    assert_python_clients_pass(&in_repository("python/offloadkit"));
}

#[test]
#[ignore = "builds release 0.1"]
fn the_releases_python_package_runs_on_todays_library() {
    assert_python_clients_pass(&in_release("python/offloadkit"));
}
