//! The cache of forwarded compiles, in front of AMD's real compiler.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use crate::support::paths::{in_repository, rocm_7_library, sid_library};
use crate::support::{Finished, Scratch, Step};

const SOURCE: &str = "kernel void store(global float *out) { *out = *out * VALUE + 1; }";
const USUAL_ARGUMENTS: [&str; 3] = ["kernel.cl", "gfx90a", "-DVALUE=3"];
/// One for each of the client's five steps.
const ENTRIES_PER_COMPILE: usize = 5;

/// What the client says of its result, with a digest of the code.
#[derive(Debug, PartialEq)]
enum Code {
    /// A worker was started for the vendor's library.
    Compiled(String),
    /// None was.
    Replayed(String),
}
use Code::{Compiled, Replayed};

impl From<Finished> for Code {
    #[track_caller]
    fn from(finished: Finished) -> Self {
        let finished = finished.with_code(0);
        match finished.stdout.trim().split_once(' ') {
            Some(("compiled", digest)) => Compiled(digest.to_owned()),
            Some(("replayed", digest)) => Replayed(digest.to_owned()),
            _ => panic!("unexpected output from {finished}"),
        }
    }
}

/// A client that compiles OpenCL through us, with a cache folder of its own.
struct Compiler {
    scratch: Scratch,
    client: String,
}

impl Compiler {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.write("kernel.cl", SOURCE);
        let client = scratch
            .client("cache/compile.cpp")
            .with_offloadkit()
            .build();
        Self { scratch, client }
    }

    /// A compiler whose cache holds the usual compile, and that compile's digest.
    fn warmed() -> (Self, String) {
        let compiler = Self::new();
        let digest = compiled(compiler.usual());
        assert_eq!(code(compiler.usual()), Replayed(digest.clone()));
        (compiler, digest)
    }

    fn usual(&self) -> Step {
        self.with_arguments(&USUAL_ARGUMENTS)
    }

    fn with_arguments(&self, arguments: &[&str]) -> Step {
        let peers = self.scratch.step(&in_repository("scripts/peers"));
        peers
            .args(&["run", &self.client])
            .args(arguments)
            .env("EXTRA_LIB", self.scratch.path("libraries"))
            .env(
                "OFFLOADKIT_VENDOR_COMGR",
                rocm_7_library("libamd_comgr.so.3"),
            )
            // AMD's own cache is on too, and must not reach the user's folder.
            .env("XDG_CACHE_HOME", self.scratch.path("user-cache"))
            .without_env("AMD_COMGR_CACHE")
    }

    fn entries(&self) -> Vec<String> {
        let names = self.scratch.names("cache");
        names.iter().map(|name| format!("cache/{name}")).collect()
    }

    /// Puts a copy of a library where the client's loader looks first.
    fn copy_library(&self, original: &str, name: &str) -> String {
        let copy = format!("libraries/{name}");
        self.scratch.write(&copy, fs::read(original).unwrap());
        self.scratch.absolute(&copy)
    }
}

#[track_caller]
fn code(step: Step) -> Code {
    step.run().into()
}

/// Requires a miss, and gives the digest.
#[track_caller]
fn compiled(step: Step) -> String {
    match code(step) {
        Compiled(digest) => digest,
        Replayed(_) => panic!("a stored result was used"),
    }
}

fn touch(path: &str) {
    File::open(path)
        .unwrap()
        .set_modified(SystemTime::now())
        .unwrap();
}

#[test]
#[ignore = "needs the reference tools"]
fn a_replay_gives_what_the_compiler_gives_with_the_cache_off() {
    let (compiler, digest) = Compiler::warmed();
    assert_eq!(compiler.entries().len(), ENTRIES_PER_COMPILE);
    assert_eq!(
        code(compiler.usual().env("AMD_COMGR_CACHE", "0")),
        Compiled(digest)
    );
}

#[test]
#[ignore = "needs the reference tools"]
fn the_source_the_processor_and_each_option_change_the_result() {
    let (compiler, usual_digest) = Compiler::warmed();
    compiler
        .scratch
        .write("other.cl", SOURCE.replace("+ 1", "+ 2"));
    let variants: [&[&str]; 5] = [
        &["other.cl", "gfx90a", "-DVALUE=3"],
        &["kernel.cl", "gfx1100", "-DVALUE=3"],
        &["kernel.cl", "gfx90a:xnack+", "-DVALUE=3"],
        &["kernel.cl", "gfx90a", "-DVALUE=5"],
        &["kernel.cl", "gfx90a", "-DVALUE=3", "-O0"],
    ];
    for arguments in variants {
        let digest = compiled(compiler.with_arguments(arguments));
        assert_ne!(digest, usual_digest, "{arguments:?}");
        assert_eq!(code(compiler.with_arguments(arguments)), Replayed(digest));
    }
    assert_eq!(code(compiler.usual()), Replayed(usual_digest));
}

#[test]
#[ignore = "needs the reference tools"]
fn a_variable_that_the_compiler_reads_is_a_miss() {
    let (compiler, _) = Compiler::warmed();
    for name in ["ROCM_PATH", "LLVM_PATH", "CPATH", "HIP_DEVICE_LIB_PATH"] {
        compiled(compiler.usual().env(name, compiler.scratch.path("absent")));
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_variable_that_asks_for_side_effects_gets_them() {
    let (compiler, digest) = Compiler::warmed();
    let logging = compiler
        .usual()
        .env("AMD_COMGR_REDIRECT_LOGS", "log")
        .env("AMD_COMGR_EMIT_VERBOSE_LOGS", "1");
    assert_eq!(code(logging), Compiled(digest));
    let log = compiler.scratch.read_text("log");
    assert!(!log.is_empty());

    let printing = compiler
        .usual()
        .env("AMD_COMGR_REDIRECT_LOGS", "stdout")
        .env("AMD_COMGR_EMIT_VERBOSE_LOGS", "1");
    let end_of_a_step = "ReturnStatus";
    let steps_printed = printing.stdout().matches(end_of_a_step).count();
    assert_eq!(steps_printed, log.matches(end_of_a_step).count());
}

#[test]
#[ignore = "needs the reference tools"]
fn clangs_configuration_file_changes_the_result() {
    let compiler = Compiler::new();
    let configured = || {
        let step = compiler.with_arguments(&["kernel.cl", "gfx90a"]);
        step.env("LLVM_PATH", compiler.scratch.path("llvm"))
    };
    compiler.scratch.write("llvm/bin/clang.cfg", "-DVALUE=3\n");
    let before = compiled(configured());
    assert_eq!(code(configured()), Replayed(before.clone()));

    compiler.scratch.write("llvm/bin/clang.cfg", "-DVALUE=5\n");
    assert_ne!(compiled(configured()), before);
}

#[test]
#[ignore = "needs the reference tools"]
fn another_or_an_upgraded_vendor_library_is_a_miss() {
    let (compiler, _) = Compiler::warmed();
    let older = compiler.copy_library(&sid_library("libamd_comgr.so.3"), "older-comgr.so");
    let on_older = || compiler.usual().env("OFFLOADKIT_VENDOR_COMGR", &older);
    let digest = compiled(on_older());
    assert_eq!(code(on_older()), Replayed(digest.clone()));

    touch(&older);
    assert_eq!(code(on_older()), Compiled(digest));
}

#[test]
#[ignore = "needs the reference tools"]
fn an_upgraded_dependency_of_the_vendor_library_is_a_miss() {
    let compiler = Compiler::new();
    let dependency = compiler.copy_library(&sid_library("libzstd.so.1"), "libzstd.so.1");
    let digest = compiled(compiler.usual());
    assert_eq!(code(compiler.usual()), Replayed(digest.clone()));

    touch(&dependency);
    assert_eq!(code(compiler.usual()), Compiled(digest.clone()));
    assert_eq!(code(compiler.usual()), Replayed(digest));
}

#[test]
#[ignore = "needs the reference tools"]
fn a_dependency_taken_off_the_loaders_path_is_a_miss() {
    let compiler = Compiler::new();
    compiler.copy_library(&sid_library("libzstd.so.1"), "libzstd.so.1");
    let with_own_zstd = || {
        compiler
            .usual()
            .env("LD_LIBRARY_PATH", compiler.scratch.path("libraries"))
    };
    let digest = compiled(with_own_zstd());
    assert_eq!(code(with_own_zstd()), Replayed(digest.clone()));
    assert_eq!(
        code(compiler.usual().without_env("EXTRA_LIB")),
        Compiled(digest)
    );
}

#[test]
#[ignore = "needs the reference tools"]
fn a_dependency_that_is_preloaded_or_no_longer_is_a_miss() {
    for is_preloaded_first in [true, false] {
        let compiler = Compiler::new();
        let other_zstd = compiler.copy_library(&sid_library("libzstd.so.1"), "other-zstd.so");
        let step = |is_preloaded| {
            let preload = if is_preloaded {
                other_zstd.as_str()
            } else {
                ""
            };
            compiler.usual().env("PRELOAD", preload)
        };
        let digest = compiled(step(is_preloaded_first));
        assert_eq!(code(step(!is_preloaded_first)), Compiled(digest.clone()));
        for is_preloaded in [true, false] {
            assert_eq!(code(step(is_preloaded)), Replayed(digest.clone()));
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn only_a_preload_that_has_llvms_symbols_is_a_miss() {
    let (compiler, digest) = Compiler::warmed();
    let with_preload_of = |function: &str| {
        let scratch = &compiler.scratch;
        scratch.write("shim.c", format!("void {function}(void) {{}}"));
        scratch
            .command("cc -shared -fPIC shim.c -o shim.so")
            .succeeds();
        code(compiler.usual().env("LD_PRELOAD", scratch.path("shim.so")))
    };
    assert_eq!(with_preload_of("unrelated"), Replayed(digest.clone()));
    assert_eq!(with_preload_of("_ZN4llvm6unusedEv"), Compiled(digest));
}

#[test]
#[ignore = "needs the reference tools"]
fn an_option_that_we_have_never_seen_is_cached_unless_it_names_a_file() {
    let compiler = Compiler::new();
    let step = || compiler.usual().words("-mllvm -unroll-threshold=77");
    let digest = compiled(step());
    assert_eq!(code(step()), Replayed(digest.clone()));

    compiler.scratch.write("77", "");
    assert_eq!(code(step()), Compiled(digest));
}

#[test]
#[ignore = "needs the reference tools"]
fn the_newest_comgrs_configuration_folders_are_covered() {
    let compiler = Compiler::new();
    let vendor = compiler.copy_library(&rocm_7_library("libamd_comgr.so.3"), "comgr.so");
    let step = || compiler.usual().env("OFFLOADKIT_VENDOR_COMGR", &vendor);
    compiled(step());
    for folder in ["llvm/bin", "libraries/llvm/bin", "bin"] {
        compiler
            .scratch
            .write(&format!("{folder}/clang.cfg"), "-O1\n");
        compiled(step());
    }
    compiled(step().env("AMD_COMGR_LOG_LEVEL", "0"));
}

#[test]
#[ignore = "needs the reference tools"]
fn the_log_says_what_became_of_each_step_and_why() {
    let compiler = Compiler::new();
    let assert_logs = |step: Step, text: &str| {
        let finished = step.env("OFFLOADKIT_CACHE_LOG", "1").succeeds();
        let line = format!("OffloadKit: COMPILE_SOURCE_TO_BC for gfx90a: {text}");
        finished.with_stderr_containing(&line);
    };
    assert_logs(
        compiler.usual(),
        "compiled and stored, since the cache has no entry",
    );
    assert_logs(compiler.usual(), "taken from the cache");
    assert_logs(
        compiler.usual().env("CPATH", "/absent"),
        "compiled and stored, since its entry is from another compiler",
    );
    assert_logs(
        compiler.usual().arg("-g"),
        "compiled and not stored, since the option -g",
    );
    assert_logs(
        compiler.usual().env("AMD_COMGR_CACHE", "0"),
        "compiled and not stored, since AMD_COMGR_CACHE is set",
    );
    compiler
        .scratch
        .write("kernel.cl", format!("#define A\n{SOURCE}"));
    assert_logs(
        compiler.usual(),
        "compiled and not stored, since the source has '#'",
    );
}

#[test]
#[ignore = "needs the reference tools"]
fn a_setting_that_was_removed_taints_no_later_step() {
    let (_, usual_digest) = Compiler::warmed();
    for variable in ["AMD_COMGR_DRIVER_OPTIONS_APPEND", "LLVM_PATH"] {
        let compiler = Compiler::new();
        compiled(
            compiler
                .usual()
                .env(variable, "-O1")
                .env("UNSET_AFTER_FIRST_STEP", variable),
        );
        assert_eq!(compiled(compiler.usual()), usual_digest);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_changed_header_is_never_served_stale() {
    let compiler = Compiler::new();
    let header = compiler.scratch.absolute("value.h");
    compiler
        .scratch
        .write("includes.cl", format!("#include \"{header}\"\n{SOURCE}"));
    let by_directive: &[&str] = &["includes.cl", "gfx90a"];
    let by_option: &[&str] = &["kernel.cl", "gfx90a", "-include", &header];
    for arguments in [by_directive, by_option] {
        compiler.scratch.write("value.h", "#define VALUE 3\n");
        let before = compiled(compiler.with_arguments(arguments));
        compiler.scratch.write("value.h", "#define VALUE 5\n");
        assert_ne!(compiled(compiler.with_arguments(arguments)), before);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_failure_is_not_stored() {
    let compiler = Compiler::new();
    for _ in 0..2 {
        let failed = compiler
            .with_arguments(&["kernel.cl", "gfx90a"])
            .run()
            .with_code(1);
        assert!(
            failed.stdout.contains("undeclared identifier 'VALUE'"),
            "{failed}"
        );
    }
    // Only the step before it, which adds the headers, succeeded.
    assert_eq!(compiler.entries().len(), 1);
}

#[test]
#[ignore = "needs the reference tools"]
fn processes_that_race_with_each_other_and_with_clearing_agree() {
    const RACERS: usize = 6;
    let compiler = Compiler::new();
    let expected = compiled(compiler.usual().env("AMD_COMGR_CACHE", "0"));
    let racers: Vec<_> = (0..RACERS).map(|_| compiler.usual().start()).collect();
    for racer in racers {
        compiler
            .scratch
            .offloadkit(&["cache", "--clear"])
            .succeeds();
        let (Compiled(digest) | Replayed(digest)) = racer.wait().into();
        assert_eq!(digest, expected);
    }

    compiler.usual().succeeds();
    assert_eq!(code(compiler.usual()), Replayed(expected));
}

#[test]
#[ignore = "needs the reference tools"]
fn a_damaged_entry_is_a_miss_and_is_replaced() {
    let (compiler, digest) = Compiler::warmed();
    let damages: [fn(&mut Vec<u8>); 5] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.push(0),
        |bytes| bytes[0] ^= 1,
        |bytes| *bytes.iter_mut().nth_back(100).unwrap() ^= 1,
    ];
    for damage in damages {
        for entry in compiler.entries() {
            let mut bytes = compiler.scratch.read(&entry);
            damage(&mut bytes);
            compiler.scratch.write(&entry, bytes);
        }
        assert_eq!(code(compiler.usual()), Compiled(digest.clone()));
        assert_eq!(code(compiler.usual()), Replayed(digest.clone()));
        compiler
            .scratch
            .offloadkit(&["cache", "--clear"])
            .succeeds();
        compiler.usual().succeeds();
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn an_entry_under_another_entrys_name_is_a_miss() {
    let (compiler, digest) = Compiler::warmed();
    let entries = compiler.entries();
    let first = compiler.scratch.read(&entries[0]);
    for entry in &entries[1..] {
        compiler.scratch.write(entry, &first);
    }
    assert_eq!(code(compiler.usual()), Compiled(digest));
}

#[test]
#[ignore = "needs the reference tools"]
fn a_folder_that_cannot_be_made_or_written_fails_no_compile() {
    let compiler = Compiler::new();
    let expected = compiled(compiler.usual());
    // Not even root can make a file in /proc.
    for folder in ["/proc", "/proc/absent", "kernel.cl"] {
        let step = compiler.usual().env("OFFLOADKIT_CACHE_DIR", folder);
        assert_eq!(code(step), Compiled(expected.clone()));
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_full_folder_fails_no_compile_and_keeps_no_part_of_an_entry() {
    let compiler = Compiler::new();
    let full_disk = compiler
        .scratch
        .client("cache/full_disk.c")
        .flags(&["-shared", "-fPIC"])
        .build();
    let digest = compiled(compiler.usual().env("LD_PRELOAD", full_disk));
    assert_eq!(compiler.entries(), Vec::<String>::new());
    assert_eq!(code(compiler.usual()), Compiled(digest));
}

#[test]
#[ignore = "needs the reference tools"]
fn a_folder_that_others_can_write_is_not_read() {
    let (compiler, digest) = Compiler::warmed();
    fs::set_permissions(
        compiler.scratch.path("cache"),
        Permissions::from_mode(0o777),
    )
    .unwrap();
    assert_eq!(code(compiler.usual()), Compiled(digest));

    let report = compiler.scratch.offloadkit(&["cache", "--json"]).json();
    assert_eq!(report["unused_because"], "other users can write to it");
}

#[test]
#[ignore = "needs the reference tools"]
fn with_no_vendor_library_any_compilers_result_is_used() {
    let (compiler, digest) = Compiler::warmed();
    for vendor in ["", "/absent/libamd_comgr.so.3"] {
        let step = compiler.usual().env("OFFLOADKIT_VENDOR_COMGR", vendor);
        assert_eq!(code(step), Replayed(digest.clone()));
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn the_default_folder_is_private_and_in_the_users_cache() {
    let compiler = Compiler::new();
    compiled(compiler.usual().without_env("OFFLOADKIT_CACHE_DIR"));
    assert_eq!(
        compiler.scratch.names("user-cache/offloadkit").len(),
        ENTRIES_PER_COMPILE
    );

    let folder = fs::metadata(compiler.scratch.path("user-cache/offloadkit")).unwrap();
    assert_eq!(folder.permissions().mode() & 0o777, 0o700);
}

#[test]
#[ignore = "needs the reference tools"]
fn the_command_counts_and_clears_the_entries() {
    let (compiler, digest) = Compiler::warmed();
    let scratch = &compiler.scratch;
    let bytes: usize = compiler
        .entries()
        .iter()
        .map(|entry| scratch.read(entry).len())
        .sum();
    let report = scratch.offloadkit(&["cache", "--json"]).json();
    assert_eq!(report["entries"], ENTRIES_PER_COMPILE);
    assert_eq!(report["bytes"], bytes);

    let report = scratch.offloadkit(&["cache", "--clear", "--json"]).json();
    assert_eq!(report["removed_entries"], ENTRIES_PER_COMPILE);
    assert_eq!(report["entries"], 0);
    assert_eq!(code(compiler.usual()), Compiled(digest));
}

#[test]
fn the_command_shows_a_missing_folder_as_empty_and_says_what_turns_it_off() {
    let scratch = Scratch::new();
    let shown = scratch.offloadkit(&["cache"]).succeeds();
    assert!(
        shown.stdout.contains("Entries:  0 of at most 4096\n"),
        "{shown}"
    );
    assert!(
        shown
            .stdout
            .contains("Not used: AMD_COMGR_CACHE turns it off\n"),
        "{shown}"
    );
    assert!(!scratch.path("cache").exists());
}
