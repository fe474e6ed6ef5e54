//! clang building HIP programs with our bundler. The example loader then finds their kernels.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::paths::{client_source, fixture, in_llvm_22};
use crate::support::{Scratch, Step};

/// Stands where clang looks for the bundler, and leaves proof that it was called.
const RECORDING_BUNDLER: &str = r#"#!/bin/sh
touch bundler-was-called
exec offloadkit bundler "$@"
"#;

/// A folder in which clang uses our bundler, with the example loader compiled as `loader.o`.
struct Build {
    scratch: Scratch,
}

impl Build {
    fn new() -> Self {
        let scratch = Scratch::new();
        let bundler = "tools/clang-offload-bundler";
        scratch.write(bundler, RECORDING_BUNDLER);
        fs::set_permissions(scratch.path(bundler), Permissions::from_mode(0o755)).unwrap();
        // The new driver's wrapper runs the bundler that lies beside itself.
        scratch
            .step("cp")
            .args(&[&in_llvm_22("bin/clang-linker-wrapper"), "tools"])
            .succeeds();

        scratch
            .client("examples/loader/loader.c")
            .flags(&["-c"])
            .with_offloadkit()
            .named("loader.o")
            .build();
        Self { scratch }
    }

    fn clang(&self) -> Step {
        // The copy of the wrapper finds the rest of LLVM through the path.
        let path = format!("{}:{}", self.scratch.search_path(), in_llvm_22("bin"));
        self.scratch
            .command("clang++-22 -B tools -nogpulib -no-hip-rt")
            .words("--offload-arch=gfx906 --offload-arch=gfx1100")
            .env("PATH", path)
    }

    #[track_caller]
    fn compile(&self, source: &str, flags: &str) {
        self.clang()
            .words("-nogpuinc -fPIC -c")
            .arg(source)
            .words(flags)
            .succeeds();
    }

    #[track_caller]
    fn compile_sample(&self, flags: &str) {
        self.compile(&fixture("sources/sample.hip"), flags);
    }

    /// Adds the loader and our library to a linker's command line, and runs it.
    #[track_caller]
    fn link(&self, linker: Step) {
        let links = self.scratch.links();
        linker
            .args(&["loader.o", "-pthread", "-L", &links, "-loffloadkit"])
            .arg(format!("-Wl,-rpath,{links}"))
            .words("-o program")
            .succeeds();
    }

    /// Runs the program, whose bundle must be stored in this way: "plain" or "compressed".
    #[track_caller]
    fn assert_kernels_are_found(&self, storage: &str) {
        assert!(self.scratch.exists("bundler-was-called"));
        let finished = self
            .scratch
            .step(&self.scratch.absolute("program"))
            .env("GPU", "gfx906:xnack-")
            .succeeds()
            .with_stdout_containing("  mirror\n");
        let heading = format!("gfx906, {storage}:");
        assert!(finished.stdout.starts_with(&heading), "{finished}");
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn an_ordinary_build_works() {
    let build = Build::new();
    build.compile_sample("-o sample.o");
    build.link(build.scratch.command("c++ sample.o"));
    build.assert_kernels_are_found("plain");
}

#[test]
#[ignore = "needs the reference tools"]
fn a_compressed_build_works() {
    let build = Build::new();
    build.compile_sample("--offload-compress -o sample.o");
    build.link(build.scratch.command("c++ sample.o"));
    build.assert_kernels_are_found("compressed");
}

#[test]
#[ignore = "needs the reference tools"]
fn a_build_with_the_new_driver_works() {
    let build = Build::new();
    build.compile_sample("--offload-new-driver -o sample.o");
    build.link(build.scratch.command("c++ sample.o"));
    build.assert_kernels_are_found("plain");
}

#[test]
#[ignore = "needs the reference tools"]
fn relocatable_device_code_is_linked_from_an_archive() {
    let build = Build::new();
    build.compile_sample("-fgpu-rdc -o sample.o");
    build
        .scratch
        .command("ar rc libsample.a sample.o")
        .succeeds();
    let unit = client_source("prune/unit.hip");
    build.compile(&unit, "-fgpu-rdc -DNUMBER=1 -o unit.o");

    let flags = "-fgpu-rdc --hip-link -Wall -Werror -Wno-unused-command-line-argument";
    build.link(build.clang().words(flags).words("unit.o -L. -lsample"));
    build.assert_kernels_are_found("plain");
}

#[test]
#[ignore = "needs the reference tools"]
fn a_build_from_preprocessed_source_works() {
    let build = Build::new();
    build.compile_sample("-E -o sample.hipi");
    build.compile("sample.hipi", "-o sample.o");
    build.link(build.scratch.command("c++ sample.o"));
    build.assert_kernels_are_found("plain");
}
