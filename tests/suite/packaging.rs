//! What CMake installs, used from outside the checkout.
//!
//! An installation is slow to make, so one test makes it and then checks all that it offers.
//! The wheel is in [`crate::python`].

use std::fs;

use crate::support::paths::{self, client_source};
use crate::support::{AMD, Scratch, Step, fixture};

const STAND_INS: &str = "prefix/lib/offloadkit/stand-in";

#[test]
#[ignore = "needs CMake and pkg-config, and makes a release build"]
fn cmake_installs_a_prefix_that_can_be_moved() {
    let scratch = Scratch::new();
    scratch.install_with_cmake("first-prefix");
    fs::rename(scratch.path("first-prefix"), scratch.path("prefix")).unwrap();

    assert_eq!(
        scratch.names("prefix/lib"),
        ["cmake", "liboffloadkit.so", "offloadkit", "pkgconfig"]
    );
    assert_eq!(scratch.names("prefix/bin"), ["offloadkit"]);
    assert_eq!(scratch.names("prefix/include"), ["offloadkit"]);

    assert_cmake_finds_our_package(&scratch);
    assert_cmake_finds_the_comgr_stand_in(&scratch);
    assert_pkg_config_finds_us(&scratch);
    assert_the_liboffload_stand_in_links(&scratch);
    assert_llvm_23_can_be_chosen(&scratch);
    assert_the_stand_in_commands_run(&scratch);
    assert_run_finds_the_stand_ins(&scratch);
    assert_the_library_needs_little(&scratch);
}

/// Builds a project of `capi-tests` in `build_folder`, with packages from `prefix`.
fn build_cmake_project(scratch: &Scratch, project: &str, build_folder: &str, prefix: &str) {
    scratch
        .step("cmake")
        .args(&["-S", &client_source(project), "-B", build_folder])
        .arg(format!("-DCMAKE_PREFIX_PATH={}", scratch.absolute(prefix)))
        .succeeds();
    scratch
        .command("cmake --build")
        .arg(build_folder)
        .succeeds();
}

/// Prepares to run a program in the scratch folder, without the library path that cargo gives
/// tests.
fn program(scratch: &Scratch, name: &str) -> Step {
    let path = scratch.absolute(name);
    scratch.step(&path).without_env("LD_LIBRARY_PATH")
}

/// Runs a build of the example `unbundle.c`.
#[track_caller]
fn assert_unbundles(example: Step) {
    let finished = example
        .arg(paths::fixture("sample.hipfb"))
        .arg(format!("hipv4-{AMD}-gfx1100"))
        .succeeds();
    assert!(finished.stdout_bytes == fixture("gfx1100.co"), "{finished}");
}

fn assert_cmake_finds_our_package(scratch: &Scratch) {
    build_cmake_project(scratch, "examples/devices", "with-package", "prefix");
    program(scratch, "with-package/devices")
        .succeeds()
        .with_stdout_containing("device: ");
}

fn assert_cmake_finds_the_comgr_stand_in(scratch: &Scratch) {
    build_cmake_project(scratch, "stand-in-project", "with-stand-in", STAND_INS);
    assert_unbundles(program(scratch, "with-stand-in/unbundle"));
}

fn assert_pkg_config_finds_us(scratch: &Scratch) {
    let flags = scratch
        .command("pkg-config --cflags --libs offloadkit")
        .env("PKG_CONFIG_PATH", "prefix/lib/pkgconfig")
        .stdout();
    scratch
        .command("cc -o with-pkg-config")
        .arg(client_source("examples/unbundle.c"))
        .words(&flags)
        .succeeds();
    assert_unbundles(program(scratch, "with-pkg-config").env("LD_LIBRARY_PATH", "prefix/lib"));
}

fn assert_the_liboffload_stand_in_links(scratch: &Scratch) {
    scratch
        .command("c++ -o with-liboffload -Iprefix/include/offloadkit")
        .arg(client_source("examples/devices/devices.cpp"))
        .args(&["-L", STAND_INS, "-lLLVMOffload"])
        .succeeds();
    program(scratch, "with-liboffload")
        .env("LD_LIBRARY_PATH", scratch.path(STAND_INS))
        .succeeds()
        .with_stdout_containing("device: ");
}

fn assert_llvm_23_can_be_chosen(scratch: &Scratch) {
    build_cmake_project(scratch, "llvm-23-project", "with-23", "prefix");
    program(scratch, "with-23/queries")
        .succeeds()
        .with_stdout_containing("host device: ");

    let folder = format!("{STAND_INS}/llvm-23");
    scratch
        .command("c++ -std=c++17 -o with-flags -Iprefix/include/offloadkit/llvm-23")
        .arg(client_source("ol/queries_23.cpp"))
        .args(&["-L", &folder, "-lLLVMOffload", "-ldl"])
        .succeeds();
    program(scratch, "with-flags")
        .env("LD_LIBRARY_PATH", scratch.path(folder))
        .succeeds()
        .with_stdout_containing("host device: ");
}

fn assert_the_stand_in_commands_run(scratch: &Scratch) {
    for name in ["clang-offload-bundler", "clang-unbundle-archive"] {
        program(scratch, &format!("{STAND_INS}/{name}"))
            .arg("--version")
            .succeeds()
            .with_stdout_containing(&format!("OffloadKit {name}"));
    }
}

fn assert_run_finds_the_stand_ins(scratch: &Scratch) {
    let client = scratch.client("comgr/which.c").build();
    program(scratch, "prefix/bin/offloadkit")
        .args(&["run", &client, "libamd_comgr.so.3"])
        .succeeds()
        .with_stdout("stand-in with none\n");
}

fn assert_the_library_needs_little(scratch: &Scratch) {
    let library = "prefix/lib/liboffloadkit.so";
    let headers = scratch.command("objdump -p").arg(library).stdout();
    let mut needed: Vec<&str> = headers
        .lines()
        .filter_map(|line| line.trim().strip_prefix("NEEDED"))
        .map(str::trim)
        .filter(|name| !name.starts_with("ld-linux"))
        .collect();
    needed.sort();
    assert_eq!(needed, ["libc.so.6", "libgcc_s.so.1"]);
}
