//! `prune` on what linkers really produce.
//!
//! A test links two units, each with a bundle, into the file `in/subject`. A stand-in for HIP's
//! runtime prints the code that COMGR finds in each bundle when that file is loaded. After pruning,
//! the file must print the same lines, without those of the GPUs that were dropped.
//!
//! The ordinary tests make their units with the system's C++ compiler, and use our COMGR. The
//! ignored ones compile real HIP, and use AMD's. The sources are in `capi-tests/prune`.
//! [`cuda`] does the same for NVIDIA's fatbins, and [`replace`] gives such files other code.
#![cfg(target_arch = "x86_64")]

mod cuda;
mod direct_uses;
mod other_hosts;
mod replace;

use crate::support::code_objects::code_for;
use crate::support::paths::{client_source, sid_library};
use crate::support::{Scratch, Step, fixture, make};

/// What is pruned, in terms of how the stand-in runtimes' lines start.
struct Choice {
    /// The list for `--keep`.
    keep: &'static str,
    /// The original must print a line for each of these.
    present: &'static [&'static str],
    /// The lines for these must go.
    dropped: &'static [&'static str],
}

/// HIP's stand-in asks about three GPUs, and pruning keeps one.
const KEEP_GFX90A: Choice = Choice {
    keep: "gfx90a",
    present: &["gfx90a", "gfx1100"],
    dropped: &["gfx906", "gfx1100"],
};
/// Pruning frees at least this many bytes, unless the bundles were already compressed.
const LEAST_SAVING: usize = 60_000;

const HIP_COMPILER: &str = "clang++-22 -nogpulib -no-hip-rt -fPIC -O1 \
    --offload-arch=gfx906 --offload-arch=gfx90a:xnack- --offload-arch=gfx1100";
/// Links the stand-in runtime, without following it to COMGR and what that needs.
const LINK_FLAGS: &str = "-Wl,--build-id,--allow-shlib-undefined -L. -lruntime";

/// What a test may use.
#[derive(Clone, Copy, PartialEq)]
enum Tools {
    /// The system's compiler and binutils, and our COMGR.
    Basic,
    /// Also what `scripts/peers` fetches, and AMD's COMGR.
    Reference,
}

impl Tools {
    /// The commands that a packager might run on a pruned file.
    fn editors(self) -> &'static [&'static str] {
        match self {
            Self::Basic => &["strip"],
            Self::Reference => &[
                "strip",
                "llvm-strip-22",
                "eu-strip",
                "patchelf --set-rpath /a/rather/long/new/path",
            ],
        }
    }
}

/// A folder with both stand-in runtimes in one library, `main.o`, and the units `1.o` and `2.o`.
struct Project {
    scratch: Scratch,
    tools: Tools,
    choice: Choice,
}

impl Project {
    /// A project whose units carry two different plain bundles.
    fn basic() -> Self {
        Self::carrying("plain.hipfb", "")
    }

    /// A project whose second unit carries a fixture. `flags` are for compiling both units.
    fn carrying(fixture_name: &str, flags: &str) -> Self {
        let project = Self::without_units(Tools::Basic);
        project.compile_carrier(1, &large_bundle(), flags);
        project.compile_carrier(2, &fixture(fixture_name), flags);
        project
    }

    /// A project whose units are real HIP, each compiled with its own flags.
    fn hip(first_flags: &str, second_flags: &str) -> Self {
        let project = Self::without_units(Tools::Reference);
        project.compile_hip(1, first_flags);
        project.compile_hip(2, second_flags);
        project
    }

    fn without_units(tools: Tools) -> Self {
        let scratch = Scratch::new();
        let runtime = scratch.client("prune/runtime.cpp");
        let runtime = runtime.flags(&[&client_source("prune/cuda_runtime.cpp")]);
        let runtime = match tools {
            Tools::Basic => runtime.with_offloadkit(),
            Tools::Reference => runtime.with_amd_library(&sid_library("libamd_comgr.so.3")),
        };
        let runtime = runtime.flags(&["-shared", "-fPIC"]);
        runtime.named("libruntime.so").build();
        let main = scratch.client("prune/main.cpp").flags(&["-c", "-fPIC"]);
        main.named("main.o").build();
        for folder in ["in", "out", "edited"] {
            scratch.make_folder(folder);
        }
        Self {
            scratch,
            tools,
            choice: KEEP_GFX90A,
        }
    }

    fn compile_carrier(&self, number: u32, bundle: &[u8], flags: &str) {
        let bundle_name = format!("{number}.hipfb");
        self.scratch.write(&bundle_name, bundle);
        let compiler = self.scratch.command("c++ -std=c++17 -Wall -Werror -fPIC");
        let compiler = compiler.arg(format!("-DBUNDLE=\"{bundle_name}\""));
        compile_unit(compiler.words(flags), "prune/carrier.cpp", number);
    }

    fn compile_hip(&self, number: u32, flags: &str) {
        let compiler = self.scratch.command(HIP_COMPILER).arg("-nogpuinc");
        compile_unit(compiler.words(flags), "prune/unit.hip", number);
    }

    /// Runs a command that must succeed.
    #[track_caller]
    fn run(&self, command: &str) {
        self.scratch.command(command).succeeds();
    }

    /// Links `in/subject` as an executable. `inputs` are the units and any flags.
    #[track_caller]
    fn link_executable(&self, driver: &str, inputs: &str) -> Subject<'_> {
        self.link(driver, &format!("main.o {inputs}"), "in/subject");
        Subject {
            project: self,
            is_library: false,
        }
    }

    /// Links `in/subject` as a library, and `host` as a program that needs it.
    #[track_caller]
    fn link_library(&self, driver: &str, inputs: &str) -> Subject<'_> {
        self.link(driver, &format!("-shared {inputs}"), "in/subject");
        self.link("c++", "main.o -Lin -l:subject", "host");
        Subject {
            project: self,
            is_library: true,
        }
    }

    #[track_caller]
    fn link(&self, driver: &str, inputs: &str, output: &str) {
        let linker = self.scratch.command(driver).words(inputs);
        linker.words(LINK_FLAGS).args(&["-o", output]).succeeds();
    }
}

/// It shrinks by whole pages, so that the bundle after it has to move.
fn large_bundle() -> Vec<u8> {
    let mut large_code = code_for("gfx1100");
    large_code.resize(80_000, 7);
    make::plain(&[
        ("host-x86_64-unknown-linux-gnu-", b""),
        ("@gfx1100", &large_code),
        ("@gfx90a:xnack-", &code_for("gfx90a:xnack-")),
    ])
}

/// What is printed, without the sizes and hashes of a fatbin's entries. Those are of the stored bytes.
fn without_stored_form(printed: &str) -> Vec<&str> {
    let shorten = |line| match str::split_once(line, ',') {
        Some((entry, _)) if entry.starts_with("sm_") => entry,
        _ => line,
    };
    printed.lines().map(shorten).collect()
}

fn compile_unit(compiler: Step, source: &str, number: u32) {
    let compiler = compiler.arg(format!("-DNUMBER={number}"));
    let compiler = compiler.args(&["-c", &client_source(source)]);
    compiler.args(&["-o", &format!("{number}.o")]).succeeds();
}

/// The linked file. It is `in/subject`; its pruned copy goes to `out`, and that one's to `edited`.
struct Subject<'a> {
    project: &'a Project,
    is_library: bool,
}

impl Subject<'_> {
    /// Loads the copy in `folder`, and gives what is printed.
    #[track_caller]
    fn load(&self, folder: &str) -> String {
        let scratch = &self.project.scratch;
        let program = if self.is_library {
            scratch.absolute("host")
        } else {
            scratch.absolute(&format!("{folder}/subject"))
        };
        let libraries = format!("{}:{}", scratch.absolute(folder), scratch.absolute(""));
        let step = match self.project.tools {
            Tools::Basic => scratch.step(&program).env("LD_LIBRARY_PATH", libraries),
            Tools::Reference => scratch.on_sid(&program).env("EXTRA_LIB", libraries),
        };
        step.stdout()
    }

    /// What a pruned copy must print: all that the original does, but for the dropped GPUs.
    #[track_caller]
    fn expected_output(&self) -> String {
        let original = self.load("in");
        // Two files that both printed nothing would also agree.
        let choice = &self.project.choice;
        for start in choice.present.iter().chain(&["caught 3", "build ID"]) {
            let is_printed = original.lines().any(|line| line.starts_with(start));
            assert!(is_printed, "no line starts with {start}:\n{original}");
        }
        let is_kept = |line: &&str| !choice.dropped.iter().any(|gpu| line.starts_with(gpu));
        original.split_inclusive('\n').filter(is_kept).collect()
    }

    /// What readelf finds wrong with the copy in `folder`, without the offsets and indices.
    fn warnings(&self, folder: &str) -> String {
        let readelf = self.project.scratch.command("readelf --all --wide subject");
        let warnings = readelf.in_folder(folder).succeeds().stderr;
        warnings.replace(|letter: char| letter.is_ascii_digit(), "")
    }

    /// Prunes the file, plainly and with compression, and requires each result to work.
    ///
    /// Gives the smaller of the two savings, in bytes.
    #[track_caller]
    fn assert_survives_pruning(&self) -> usize {
        let scratch = &self.project.scratch;
        let expected = self.expected_output();
        let mut largest_size = 0;
        for flags in ["", "--compress"] {
            let prune = scratch.command("offloadkit prune in/subject -o out/subject");
            let keep = ["--keep", self.project.choice.keep];
            prune.args(&keep).words(flags).succeeds();
            let printed = self.load("out");
            assert!(printed == expected || !flags.is_empty(), "{printed}");
            assert_eq!(
                without_stored_form(&printed),
                without_stored_form(&expected)
            );
            assert_eq!(self.warnings("out"), self.warnings("in"));
            largest_size = largest_size.max(scratch.read("out/subject").len());

            for editor in self.project.tools.editors() {
                // With `cp`: while we held the copy open for writing, another test's child could
                // inherit it, and the kernel would then refuse to run it.
                self.project.run("cp out/subject edited/subject");
                scratch.command(editor).arg("edited/subject").succeeds();
                let context = format!("pruned with `{flags}`, after {editor}");
                assert_eq!(self.load("edited"), printed, "{context}");
            }
        }
        scratch.read("in/subject").len() - largest_size
    }

    #[track_caller]
    fn assert_shrinks_and_loads(&self) {
        let saving = self.assert_survives_pruning();
        assert!(saving > LEAST_SAVING, "only {saving} bytes were saved");
    }
}

#[test]
fn a_library_shrinks_and_loads() {
    let project = Project::basic();
    let library = project.link_library("c++", "1.o 2.o");
    library.assert_shrinks_and_loads();
}

#[test]
fn executables_shrink_and_run() {
    let project = Project::basic();
    for driver in ["c++ -pie", "c++ -no-pie"] {
        let executable = project.link_executable(driver, "1.o 2.o");
        executable.assert_shrinks_and_loads();
    }
}

#[test]
fn bundles_that_are_found_through_symbols_shrink_and_load() {
    let project = Project::carrying("plain.hipfb", "-DGLOBAL_SYMBOL");
    let library = project.link_library("c++", "1.o 2.o");
    library.assert_shrinks_and_loads();
}

#[test]
fn a_compressed_bundle_behind_a_plain_one_shrinks_and_loads() {
    let project = Project::carrying("sample.hipfb", "");
    let library = project.link_library("c++", "1.o 2.o");
    library.assert_shrinks_and_loads();
}

#[test]
fn a_library_with_large_pages_and_code_beside_its_bundles_shrinks_and_loads() {
    let project = Project::basic();
    let driver = "c++ -Wl,-z,noseparate-code,-z,max-page-size=16384";
    let library = project.link_library(driver, "1.o 2.o");
    library.assert_shrinks_and_loads();
}

#[test]
fn a_pruned_library_can_be_pruned_again() {
    let project = Project::basic();
    let library = project.link_library("c++", "1.o 2.o");
    project.run("offloadkit prune in/subject --keep gfx90a,gfx1100 --in-place");
    library.assert_shrinks_and_loads();
}

#[test]
fn pruned_objects_and_archives_shrink_link_and_run() {
    assert_objects_shrink_link_and_run(&Project::basic());
}

/// Prunes the two units as one object and as an archive, and links each afterwards.
#[track_caller]
fn assert_objects_shrink_link_and_run(project: &Project) {
    let expected = project.link_executable("c++", "1.o 2.o").expected_output();
    project.run("ld -r 1.o 2.o -o both.o");
    project.run("ar rcs both.a both.o");
    for input in ["both.o", "both.a"] {
        let size = || project.scratch.read(input).len();
        let size_before = size();
        let prune = project.scratch.offloadkit(&["prune", input, "--in-place"]);
        prune.args(&["--keep", project.choice.keep]).succeeds();
        assert!(size() + LEAST_SAVING < size_before, "{input}");

        let printed = project.link_executable("c++", input).load("in");
        assert_eq!(without_build_id(&printed), without_build_id(&expected));
    }
}

/// Each link gives its result a new build ID.
fn without_build_id(printed: &str) -> Vec<&str> {
    let is_other = |line: &&str| !line.starts_with("build ID");
    printed.lines().filter(is_other).collect()
}

#[test]
fn a_library_that_points_into_a_bundle_is_refused() {
    const SOURCE: &str = r#"
        .section .hip_fatbin, "a"
        .balign 4096
        start: .incbin "plain.hipfb"
        .data
        .quad start + 8
    "#;
    let scratch = Scratch::with_fixtures(&["plain.hipfb"]);
    scratch.write("stray.s", SOURCE);
    scratch.command("cc -shared stray.s -o stray.so").succeeds();
    let prune = scratch.command("offloadkit prune stray.so --keep gfx1100 -o out");
    prune.fails(2, "points 8 bytes into .hip_fatbin, where no bundle starts");
    assert!(!scratch.exists("out"));
}

#[test]
#[ignore = "needs the reference tools"]
fn every_linkers_hip_libraries_and_executables_shrink_and_load() {
    let project = Project::hip("", "");
    for linker in ["bfd", "gold", "lld"] {
        let driver = format!("clang++-22 -fuse-ld={linker}");
        let library = project.link_library(&driver, "1.o 2.o");
        library.assert_shrinks_and_loads();
        for inputs in ["-pie 1.o 2.o", "-no-pie 1.o 2.o"] {
            let executable = project.link_executable(&driver, inputs);
            executable.assert_shrinks_and_loads();
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn hip_with_packed_relocations_shrinks_and_loads() {
    let project = Project::hip("", "");
    let inputs = "1.o 2.o -Wl,-z,pack-relative-relocs";
    let library = project.link_library("c++", inputs);
    library.assert_shrinks_and_loads();
    let executable = project.link_executable("clang++-22 -fuse-ld=lld -pie", inputs);
    executable.assert_shrinks_and_loads();
}

#[test]
#[ignore = "needs the reference tools"]
fn hip_with_relocatable_device_code_shrinks_and_loads() {
    let project = Project::hip("-fgpu-rdc", "-fgpu-rdc");
    let inputs = "-fgpu-rdc --hip-link 1.o 2.o";
    let library = project.link_library(HIP_COMPILER, inputs);
    library.assert_shrinks_and_loads();
    let executable = project.link_executable(&format!("{HIP_COMPILER} -fuse-ld=lld"), inputs);
    executable.assert_shrinks_and_loads();
}

#[test]
#[ignore = "needs the reference tools"]
fn hip_with_large_pages_shrinks_and_loads() {
    let project = Project::hip("", "");
    let driver = "c++ -Wl,-z,noseparate-code,-z,max-page-size=16384";
    let library = project.link_library(driver, "1.o 2.o");
    library.assert_shrinks_and_loads();
}

#[test]
#[ignore = "needs the reference tools"]
fn hip_that_is_partly_compressed_shrinks_and_loads() {
    let project = Project::hip("", "--offload-compress");
    let library = project.link_library("c++", "1.o 2.o");
    library.assert_shrinks_and_loads();
}

#[test]
#[ignore = "needs the reference tools"]
fn hip_that_is_too_well_compressed_to_shrink_still_loads() {
    let project = Project::hip("--offload-compress", "--offload-compress");
    let library = project.link_library("c++", "1.o 2.o");
    library.assert_survives_pruning();
}

#[test]
#[ignore = "needs the reference tools"]
fn hip_that_patchelf_has_changed_shrinks_and_loads() {
    const PATCH: &str = "patchelf --set-rpath /an/earlier/path in/subject";
    let project = Project::hip("", "");
    let library = project.link_library("c++", "1.o 2.o");
    project.run(PATCH);
    library.assert_shrinks_and_loads();
    let executable = project.link_executable("c++ -no-pie", "1.o 2.o");
    project.run(PATCH);
    executable.assert_shrinks_and_loads();
}

#[test]
#[ignore = "needs the reference tools"]
fn hip_that_was_pruned_before_or_after_linking_shrinks_again() {
    let project = Project::hip("", "");
    let library = project.link_library("c++", "1.o 2.o");
    project.run("offloadkit prune in/subject --keep gfx90a,gfx1100 --in-place");
    library.assert_shrinks_and_loads();

    project.run("ld -r 1.o 2.o -o both.o");
    project.run("ar rcs both.a both.o");
    project.run("offloadkit prune both.a --keep gfx90a,gfx1100 --in-place");
    let executable = project.link_executable("c++", "both.a");
    executable.assert_shrinks_and_loads();
}
