//! `prune` on a folder: what goes, what stays, and that a failure costs nothing.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, UNIX_EPOCH};

use rustix::process::{Resource, Signal};
use serde_json::Value;

use crate::support::code_objects::code_for;
use crate::support::kpack::archive;
use crate::support::make::{bsd_archive, plain};
use crate::support::tensile::with_tensile_files;
use crate::support::{Scratch, column, fixture, read_all};

const ERROR: i32 = 2;
const DESTINATIONS: [(&str, &str); 2] = [("-o small", "small"), ("--in-place", "lib")];

/// What is left of the Tensile folder for gfx1100.
const FOR_GFX1100: [&str; 5] = [
    "TensileLibrary_HH_fallback.dat",
    "TensileLibrary_HH_fallback_gfx1100.hsaco",
    "TensileLibrary_SS_gfx1100.co",
    "TensileLibrary_SS_gfx1100.dat",
    "TensileLibrary_lazy_gfx1100.dat",
];

/// The folder `lib`, with a library and a Tensile folder for gfx90a and gfx1100.
fn install() -> Scratch {
    let scratch = with_tensile_files(|_| "lib/library".into());
    scratch.write("lib/libblas.so.1", fixture("plain.hipfb"));
    scratch
}

#[track_caller]
fn prune(scratch: &Scratch, arguments: &str) -> Value {
    let command = scratch.command("offloadkit prune lib --json");
    command.words(arguments).json()
}

/// Every name under `lib` with its type and mode, and a checksum of every file.
#[track_caller]
fn snapshot(scratch: &Scratch) -> String {
    let find = scratch.command("find lib -type f -exec cksum {} ; , -printf %p:%y:%m\\n");
    let mut lines: Vec<String> = find.stdout().lines().map(String::from).collect();
    lines.sort();
    lines.join("\n")
}

#[track_caller]
fn reason_for_keeping(report: &Value, path: &str) -> String {
    let mut files = report["not_pruned"].as_array().unwrap().iter();
    let file = files.find(|file| file["path"] == path);
    let file = file.unwrap_or_else(|| panic!("{path} is not reported in {report:#}"));
    file["reason"].as_str().unwrap().into()
}

#[test]
fn libraries_are_pruned_and_other_gpus_files_go() {
    for (destination, result) in DESTINATIONS {
        let scratch = install();
        prune(&scratch, &format!("--keep gfx1100 {destination}"));
        assert_eq!(scratch.names(result), ["libblas.so.1", "library"]);
        assert_eq!(scratch.names(&format!("{result}/library")), FOR_GFX1100);

        let library = read_all(&scratch.read(&format!("{result}/libblas.so.1"))).unwrap();
        let targets: Vec<&str> = library.iter().map(|entry| entry.target.as_str()).collect();
        assert_eq!(targets, ["host", "gfx1100"]);
        let check = scratch.offloadkit(&["check", result, "-t", "gfx1100"]);
        check.succeeds();
    }
}

#[test]
fn links_modes_and_times_are_kept() {
    const MODE: u32 = 0o751;
    const SECONDS: i64 = 1_000_000_000;
    for (destination, result) in DESTINATIONS {
        let scratch = install();
        scratch.write("lib/docs/notes", "text");
        scratch.make_folder("lib/empty");
        scratch.symlink("lib/libblas.so", "libblas.so.1");
        scratch.symlink("lib/dangling", "nowhere");
        fs::hard_link(scratch.path("lib/libblas.so.1"), scratch.path("lib/twin")).unwrap();
        let names = ["libblas.so.1", "docs/notes", "docs", "library", ""];
        for name in names {
            let file = File::open(scratch.path("lib").join(name)).unwrap();
            file.set_permissions(Permissions::from_mode(MODE)).unwrap();
            let time = UNIX_EPOCH + Duration::from_secs(SECONDS as u64);
            file.set_modified(time).unwrap();
        }
        prune(&scratch, &format!("--keep gfx1100 {destination}"));

        let path = |name| scratch.path(result).join(name);
        let status = |name| path(name).metadata().unwrap();
        for name in names {
            assert_eq!(status(name).mode() & 0o7777, MODE, "{name}");
            assert_eq!(status(name).mtime(), SECONDS, "{name}");
        }
        assert_eq!(status("twin").ino(), status("libblas.so.1").ino());
        assert_eq!(path("libblas.so").read_link().unwrap(), *"libblas.so.1");
        assert_eq!(path("dangling").read_link().unwrap(), *"nowhere");
        assert!(status("empty").is_dir());
    }
}

#[test]
fn nothing_goes_on_its_name_alone() {
    let scratch = install();
    scratch.write("lib/db/gfx942.kdb", "a database");
    scratch.write("lib/k-gfx942.co", code_for("gfx1100"));
    scratch.write("lib/cut-gfx942.co", &code_for("gfx942")[..40]);
    let report = prune(&scratch, "--keep gfx1100 -o small");

    let expected = "only its name says that it is for gfx942";
    assert_eq!(reason_for_keeping(&report, "db/gfx942.kdb"), expected);
    assert!(!reason_for_keeping(&report, "cut-gfx942.co").is_empty());
    for name in ["db/gfx942.kdb", "k-gfx942.co", "cut-gfx942.co"] {
        scratch.assert_holds(
            &format!("small/{name}"),
            scratch.read(&format!("lib/{name}")),
        );
    }
}

#[test]
fn other_gpus_code_stays_if_a_kept_gpu_may_open_it() {
    let scratch = install();
    scratch.write("lib/transform.hsaco", code_for("gfx908"));
    scratch.write("lib/k-gfx906.co", code_for("gfx906"));
    scratch.symlink("lib/k-gfx1100.co", "k-gfx906.co");
    let report = prune(&scratch, "--keep gfx1100 -o small");

    let expected = "it has code for gfx908 alone, but its path names no GPU";
    assert_eq!(reason_for_keeping(&report, "transform.hsaco"), expected);
    let expected = "it has code for gfx906 alone, but its link k-gfx1100.co names gfx1100";
    assert_eq!(reason_for_keeping(&report, "k-gfx906.co"), expected);
    scratch.assert_holds("small/k-gfx1100.co", code_for("gfx906"));
}

#[test]
fn a_file_goes_with_its_links_and_the_folders_that_it_leaves_empty() {
    for (destination, result) in DESTINATIONS {
        let scratch = Scratch::new();
        for gpu in ["gfx942", "gfx950", "gfx11-generic"] {
            scratch.write(&format!("lib/{gpu}/moe/k.co"), code_for(gpu));
        }
        scratch.symlink("lib/gfx950/link.co", "moe/k.co");
        prune(&scratch, &format!("--keep gfx942,gfx1100 {destination}"));
        assert_eq!(scratch.names(result), ["gfx11-generic", "gfx942"]);
    }
}

#[test]
fn a_full_target_id_removes_the_files_for_the_other_setting() {
    let scratch = install();
    prune(&scratch, "--keep gfx90a:xnack- -o small");
    let stem = "small/library/TensileLibrary_HH_fallback_gfx90a";
    assert!(scratch.exists(&format!("{stem}-xnack-.hsaco")));
    assert!(!scratch.exists(&format!("{stem}-xnack+.hsaco")));
}

#[test]
fn a_library_that_cannot_be_pruned_is_kept_and_reported() {
    let scratch = install();
    let for_others = plain(&[("@gfx906", b"code"), ("@gfx908", b"code")]);
    scratch.write("lib/others.a", bsd_archive(b"k", &for_others));
    scratch.write("lib/openmp.bin", fixture("offload-v2.bin"));
    let report = prune(&scratch, "--keep gfx1100 -o small");

    assert!(reason_for_keeping(&report, "others.a").contains("without device code"));
    assert!(reason_for_keeping(&report, "openmp.bin").contains("cannot be pruned"));
    scratch.assert_holds("small/others.a", scratch.read("lib/others.a"));
}

#[test]
fn the_other_vendors_files_are_left_alone() {
    let scratch = install();
    scratch.write("lib/k-sm_86.cubin", fixture("nvidia/sm_86.cubin"));
    let report = prune(&scratch, "--keep gfx1100 -o for-amd");
    assert_eq!(report["left_alone"], serde_json::json!(["sm_86"]));
    assert!(scratch.exists("for-amd/k-sm_86.cubin"));

    let report = prune(&scratch, "--keep sm_89 --compress -o for-nvidia");
    assert_eq!(report["changes"], serde_json::json!([]));
}

#[test]
fn other_gpus_kpack_archives_go() {
    for (destination, result) in DESTINATIONS {
        let scratch = Scratch::with_fixtures(&["kpack/lib/libtwo.so"]);
        fs::rename(scratch.path("kpack"), scratch.path("lib")).unwrap();
        for gpu in ["gfx90a", "gfx1100"] {
            let keys = ["lib/libtwo.so#0", "lib/libtwo.so#1"];
            let objects = keys.map(|key| (key, gpu, code_for(gpu)));
            scratch.write(&format!("lib/.kpack/demo_{gpu}.kpack"), archive(&objects));
        }
        prune(&scratch, &format!("--keep gfx90a {destination}"));
        let archives = scratch.names(&format!("{result}/.kpack"));
        assert_eq!(archives, ["demo_gfx90a.kpack"]);
        let check = scratch.offloadkit(&["check", result, "-t", "gfx90a", "--all"]);
        check.succeeds().with_stdout_containing("libtwo.so");
    }
}

#[test]
fn compressing_wraps_bare_code_in_a_tensile_folder_and_nowhere_else() {
    let scratch = install();
    scratch.write("lib/hsa/gfx1100/k.co", code_for("gfx1100"));
    prune(&scratch, "--keep gfx1100 --compress -o small");

    let wrapped = scratch.read("small/library/TensileLibrary_SS_gfx1100.co");
    assert!(wrapped.starts_with(b"CCOB"));
    assert_eq!(read_all(&wrapped).unwrap()[1].content, code_for("gfx1100"));
    scratch.assert_holds("small/hsa/gfx1100/k.co", code_for("gfx1100"));
}

#[test]
fn a_dry_run_reports_what_a_real_one_does_with_the_largest_saving_first() {
    let scratch = install();
    let before = snapshot(&scratch);
    let dry = prune(&scratch, "--keep gfx1100 --compress --in-place --dry-run");
    assert_eq!(snapshot(&scratch), before);
    assert_eq!(column(&dry["changes"], "path")[0], "libblas.so.1");
    assert_eq!(dry, prune(&scratch, "--keep gfx1100 --compress --in-place"));

    let again = prune(&scratch, "--keep gfx1100 --compress --in-place");
    assert_eq!(again["changes"], serde_json::json!([]));
}

#[test]
fn a_bad_request_changes_nothing() {
    let scratch = install();
    scratch.write("taken/file", "text");
    let before = snapshot(&scratch);
    for (arguments, message) in [
        ("--keep gfx90a,gfx1l00 --in-place", "not a known processor"),
        ("--keep gfx1201 --in-place", "nothing in it serves gfx1201"),
        ("--keep gfx90a -o lib/", "use --in-place"),
        ("--keep gfx90a -o lib/small", "lies inside the input"),
        ("--keep gfx90a -o taken", "exists already"),
    ] {
        let prune = scratch.command("offloadkit prune lib").words(arguments);
        prune.fails(ERROR, message);
        assert_eq!(snapshot(&scratch), before);
    }
}

#[test]
fn a_result_that_would_not_serve_the_gpu_is_refused() {
    let scratch = install();
    let needed = "TensileLibrary_SS_gfx1100.co";
    scratch.write(needed, code_for("gfx1100"));
    scratch.remove(&format!("lib/library/{needed}"));
    scratch.symlink(&format!("lib/library/{needed}"), &format!("../../{needed}"));
    scratch.make_folder("elsewhere");

    let prune = || scratch.command("offloadkit prune lib --keep gfx1100");
    let moved = prune().words("-o elsewhere/small");
    moved.fails(ERROR, "./library would no longer serve gfx1100");
    assert!(scratch.names("elsewhere").is_empty());
    prune().arg("--in-place").succeeds();
}

#[test]
fn a_full_disk_changes_nothing() {
    const LESS_THAN_THE_LIBRARY: u64 = 4096;
    for (destination, _) in DESTINATIONS {
        let scratch = install();
        let before = snapshot(&scratch);
        let prune = scratch.command("offloadkit prune lib --keep gfx1100");
        let limited = prune.limit(Resource::Fsize, LESS_THAN_THE_LIBRARY);
        limited.words(destination).fails(ERROR, "cannot write");
        assert_eq!(snapshot(&scratch), before);
        assert_eq!(scratch.names(""), ["lib"]);
    }
}

#[test]
fn an_interrupt_changes_nothing() {
    let scratch = install();
    let mut random = fastrand::Rng::with_seed(1);
    let slow_to_compress: Vec<u8> = (0..16 << 20).map(|_| random.u8(..4)).collect();
    scratch.write("lib/large", plain(&[("@gfx1100", &slow_to_compress)]));
    let before = snapshot(&scratch);
    let name_count = scratch.names("lib").len();

    let prune = scratch.command("offloadkit prune lib --keep gfx1100 --in-place");
    let running = prune.words("--compress --level 22").start();
    // The staging folder appears when the work starts.
    while scratch.names("lib").len() == name_count {
        assert!(scratch.exists("lib/library/TensileLibrary_SS_gfx90a.co"));
        std::thread::sleep(Duration::from_millis(1));
    }
    running.send(Signal::TERM);
    assert_eq!(running.wait().status.signal(), Some(Signal::TERM.as_raw()));
    assert_eq!(snapshot(&scratch), before);
}
