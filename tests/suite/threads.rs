//! Threads that share the library's objects, and the threaded suites under ThreadSanitizer.

use crate::support::paths::{client_source, fixture, in_repository};
use crate::support::{BUILD_TIME_LIMIT, Scratch, Step, make};

/// Large enough to come from the pool of pages.
const ENTRY_SIZE: usize = 2 << 20;

/// A report fails the program. The library itself is ready for threads in the child of a `fork`.
const SANITIZER_OPTIONS: &str = "halt_on_error=1 die_after_fork=0 allocator_may_return_null=1";

/// Prepares to run `program`, a build of `sharing.cpp`, and makes the files that it needs.
fn sharing(scratch: &Scratch, program: &str) -> Step {
    let entries = [
        ("@gfx90a", &vec![1; ENTRY_SIZE][..]),
        ("@gfx1100", &vec![2; ENTRY_SIZE][..]),
    ];
    scratch.write("large", make::zstd_ccob(2, &make::plain(&entries)));
    let numbered = scratch.client("forks/numbered.c").flags(&["-DNUMBER=1"]);
    let numbered = numbered.shared_library("numbered.so").build();
    let stalling = scratch.client("forks/stalling.c");
    let stalling = stalling.shared_library("stalling.so").build();
    let vendor = scratch.client("comgr/vendor_double.cpp");
    let vendor = vendor.shared_library("vendor.so").build();
    scratch
        .step(program)
        .args(&[&client_source("fixtures"), "large", &numbered, &stalling])
        .env("OFFLOADKIT_VENDOR_COMGR", vendor)
        .without_env("AMD_COMGR_CACHE")
}

#[test]
fn threads_share_every_kind_of_object() {
    let scratch = Scratch::new();
    let client = scratch.client("sharing.cpp").with_offloadkit();
    let program = client.flags(&["-rdynamic", "-ldl"]).build();
    sharing(&scratch, &program).succeeds();
}

/// A folder, and a build of the library for ThreadSanitizer.
struct Sanitized {
    scratch: Scratch,
    library_folder: String,
}

impl Sanitized {
    fn new() -> Self {
        let scratch = Scratch::new();
        let build = scratch.step(&in_repository("scripts/tsan-library"));
        let printed = build.within(BUILD_TIME_LIMIT).stdout();
        let library_folder = printed.trim().to_owned();
        Self {
            scratch,
            library_folder,
        }
    }

    /// Compiles a source of `capi-tests` with the sanitizer, and gives the result's path.
    fn build(&self, source: &str, flags: &str, output: &str) -> String {
        self.scratch
            .command("clang++-22 -std=c++17 -g -fsanitize=thread -pthread")
            .args(&["-I", &in_repository("include"), &client_source(source)])
            .words(flags)
            .args(&["-o", output])
            .succeeds();
        self.scratch.absolute(output)
    }

    fn program(&self, source: &str, flags: &str) -> String {
        let flags = format!(
            "{flags} -rdynamic -L{} -loffloadkit -ldl",
            self.library_folder
        );
        self.build(source, &flags, "program")
    }

    fn runtime(&self) -> String {
        let question = "clang++-22 -print-file-name=libclang_rt.tsan-x86_64.so";
        self.scratch.command(question).stdout().trim().to_owned()
    }

    /// A worker is the library alone, and gets the sanitizer only as one of its caller's preloads.
    fn with_workers(&self, step: Step) -> Step {
        step.env("LD_PRELOAD", self.runtime())
    }

    #[track_caller]
    fn assert_has_no_race(&self, step: Step) {
        let libraries = format!("{}:{}", self.library_folder, self.scratch.absolute(""));
        let finished = step
            .env("LD_LIBRARY_PATH", libraries)
            .env("TSAN_OPTIONS", SANITIZER_OPTIONS)
            .succeeds();
        assert!(!finished.stderr.contains("ThreadSanitizer"), "{finished}");
    }
}

#[test]
#[ignore = "needs the reference tools, and builds the library for ThreadSanitizer"]
fn the_threaded_suites_pass_under_thread_sanitizer() {
    let sanitized = Sanitized::new();
    let scratch = &sanitized.scratch;

    let program = sanitized.program("sharing.cpp", "-shared-libsan");
    sanitized.assert_has_no_race(sanitized.with_workers(sharing(scratch, &program)));

    // `comgr/workers.cpp` is left out. On a busy machine it can hang in the sanitizer's own locks.

    let program = sanitized.program("process.cpp", "");
    let seconds = "5";
    let threads_and_forks = scratch.step(&program).arg(client_source("fixtures"));
    sanitized.assert_has_no_race(threads_and_forks.arg(seconds));

    let suite = sanitized.program("ol/device_suite.cpp", "");
    let kernels = scratch.client("ol/host_kernels.c").with_our_headers();
    let kernels = kernels.shared_library("kernels.so").build();
    sanitized.build("drivers/cuda_double.cpp", "-shared -fPIC", "libcuda.so.1");
    sanitized.build(
        "drivers/hip_double.cpp",
        "-shared -fPIC",
        "libamdhip64.so.7",
    );
    for (backend, image) in [
        ("host", kernels),
        ("cuda", fixture("kernels.ptx")),
        ("amdgpu", fixture("kernels.hipfb")),
    ] {
        sanitized.assert_has_no_race(scratch.step(&suite).args(&[backend, &image]));
    }
}
