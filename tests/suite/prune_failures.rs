//! `prune` loses nothing, says what really went wrong, and reports the output that exists.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use rustix::process::{Resource, Signal, geteuid};
use serde_json::json;

use crate::support::code_objects::code_for;
use crate::support::fatbins::fatbin;
use crate::support::make::{bsd_archive, plain, zip};
use crate::support::{Scratch, Step, fixture};

const ERROR: i32 = 2;

/// The folder `in`, with a library and a file for each of two GPUs.
fn install() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in/lib.so", fixture("plain.hipfb"));
    for gpu in ["gfx90a", "gfx1100"] {
        scratch.write(&format!("in/{gpu}/k.co"), code_for(gpu));
    }
    scratch
}

/// Prepares `prune`, bound by the files' modes even if the tests run as root.
fn prune(scratch: &Scratch, arguments: &str) -> Step {
    let mut step = scratch.step("env");
    if geteuid().is_root() {
        step = step.words("setpriv --bounding-set=-dac_override,-dac_read_search,-fowner,-chown");
    }
    step.words("offloadkit prune").words(arguments)
}

fn set_mode(scratch: &Scratch, name: &str, mode: u32) {
    fs::set_permissions(scratch.path(name), Permissions::from_mode(mode)).unwrap();
}

fn assert_input_is_as_it_was(scratch: &Scratch) {
    assert_eq!(scratch.names("in"), ["gfx1100", "gfx90a", "lib.so"]);
    scratch.assert_holds("in/lib.so", fixture("plain.hipfb"));
    scratch.assert_holds("in/gfx90a/k.co", code_for("gfx90a"));
}

#[test]
fn a_file_that_cannot_be_removed_undoes_the_changes_before_it() {
    let scratch = install();
    set_mode(&scratch, "in/gfx90a", 0o555);
    prune(&scratch, "in --keep gfx1100 --in-place").fails(ERROR, "k.co: cannot write");
    assert_input_is_as_it_was(&scratch);
    set_mode(&scratch, "in/gfx90a", 0o755);
}

#[test]
#[ignore = "needs root"]
fn so_does_another_users_file_in_a_sticky_folder() {
    const STRANGER: Option<u32> = Some(54_320);
    let scratch = install();
    for name in ["in/gfx90a", "in/gfx90a/k.co"] {
        chown(scratch.path(name), STRANGER, STRANGER).unwrap();
    }
    set_mode(&scratch, "in/gfx90a", 0o1777);
    prune(&scratch, "in --keep gfx1100 --in-place").fails(ERROR, "k.co: cannot write");
    assert_input_is_as_it_was(&scratch);
}

#[test]
fn a_read_only_tree_is_copied_to_a_new_or_an_empty_folder() {
    for output in ["new/out", "empty"] {
        let scratch = install();
        scratch.make_folder("empty");
        scratch.command("chmod -R a-w in").succeeds();
        prune(&scratch, "in --keep gfx1100 -o")
            .arg(output)
            .succeeds();

        assert_eq!(scratch.names(output), ["gfx1100", "lib.so"]);
        let copy = scratch.path(output).join("gfx1100").metadata().unwrap();
        assert!(copy.permissions().readonly());
        assert!(!scratch.names("").iter().any(|name| name.starts_with('.')));
        scratch.command("chmod -R u+w .").succeeds();
    }
}

#[test]
fn the_working_folder_stays_the_same_folder_when_it_is_the_output() {
    let scratch = install();
    scratch.make_folder("out");
    set_mode(&scratch, "out", 0o700);
    let identity = || {
        scratch
            .path("out")
            .metadata()
            .map(|status| (status.ino(), status.mode()))
    };
    let before = identity().unwrap();
    prune(&scratch, "../in --keep gfx1100 -o .")
        .in_folder("out")
        .succeeds();
    assert_eq!(identity().unwrap(), before);
    assert_eq!(scratch.names("out"), ["gfx1100", "lib.so"]);
}

#[test]
fn every_file_of_the_users_arrives_as_it_was() {
    const SPARSE_SIZE: u64 = 50 << 20;
    let scratch = install();
    let own_names = [
        ".offloadkit-backup",
        ".offloadkit-cache",
        ".offloadkit-settings.toml",
    ];
    for name in own_names {
        scratch.write(&format!("in/{name}"), "mine");
    }
    scratch.symlink("in/default", "gfx90a");
    scratch.write("in/sparse", "start");
    let sparse = File::options()
        .write(true)
        .open(scratch.path("in/sparse"))
        .unwrap();
    sparse.set_len(SPARSE_SIZE).unwrap();
    prune(&scratch, "in --keep gfx1100 -o out").succeeds();

    assert_eq!(scratch.names("out")[..own_names.len()], own_names);
    assert!(scratch.path("out/default").is_dir());
    scratch.assert_holds("out/sparse", scratch.read("in/sparse"));
    let blocks = |name| scratch.path(name).metadata().unwrap().blocks();
    assert!(blocks("out/sparse") <= blocks("in/sparse"));
}

#[test]
fn bytes_appended_to_an_object_file_stay() {
    let scratch = Scratch::new();
    scratch.write("k.o", [&fixture("tiny.o")[..], b"appended"].concat());
    prune(&scratch, "k.o --keep gfx906 --in-place")
        .succeeds()
        .with_stdout_containing("Removed: gfx1100");
    assert!(scratch.read("k.o").ends_with(b"appended"));
}

#[test]
fn a_second_run_in_place_fails_while_the_first_has_the_folder() {
    let scratch = install();
    let mut random = fastrand::Rng::with_seed(1);
    let slow_to_compress: Vec<u8> = (0..4 << 20).map(|_| random.u8(..4)).collect();
    scratch.write("in/large", plain(&[("@gfx1100", &slow_to_compress)]));
    let name_count = scratch.names("in").len();

    let first = scratch.command("offloadkit prune in --keep gfx1100 --in-place");
    let first = first
        .words("--compress --level 19 --for-other-comgr")
        .start();
    // The staging folder appears when the work starts.
    while scratch.names("in").len() == name_count {
        assert!(scratch.exists("in/gfx90a/k.co"));
    }
    first.send(Signal::STOP);
    let others = ["in", "in/lib.so"].map(|input| {
        prune(&scratch, "--keep gfx90a --in-place")
            .arg(input)
            .start()
    });
    let others = others.map(|other| other.wait());
    first.send(Signal::CONT);

    for other in others {
        other
            .with_code(ERROR)
            .with_stderr_containing("another offloadkit is changing it");
    }
    first.wait().with_code(0);
    assert!(scratch.exists("in/gfx1100/k.co"));
}

#[test]
fn a_file_is_not_cut_down_to_its_damaged_entry() {
    const CUBIN: u16 = 2;
    let zeros = [0; 512];
    let amd = plain(&[("@gfx1100", &zeros), ("@gfx90a", &code_for("gfx90a"))]);
    let nvidia = fatbin(&[
        (CUBIN, 90, &zeros),
        (CUBIN, 86, &fixture("nvidia/sm_86.cubin")),
    ]);
    for (damaged, gpu) in [(amd, "gfx1100"), (nvidia, "sm_90")] {
        let scratch = install();
        scratch.write("in/damaged", &damaged);
        let alone = prune(&scratch, "in/damaged --in-place --keep").arg(gpu);
        alone.fails(ERROR, "the code that would stay cannot be loaded");
        prune(&scratch, "in --in-place --keep gfx1100,sm_90").succeeds();
        scratch.assert_holds("in/damaged", damaged);
    }
}

#[test]
fn the_report_counts_a_library_that_stays_whole_and_what_emptying_it_would_save() {
    let scratch = install();
    let for_others = plain(&[
        ("@gfx90a", &code_for("gfx90a")),
        ("@gfx906", &code_for("gfx906")),
    ]);
    scratch.write("in/others.a", bsd_archive(b"k", &for_others));
    let dry_run = |flags: &str| prune(&scratch, "in --keep gfx1100 --dry-run").words(flags);

    let report = dry_run("--json").json();
    assert_eq!(report["kept"], json!(["gfx906", "gfx90a", "gfx1100"]));
    assert_eq!(
        report["removed"],
        json!(["gfx9-generic", "gfx90a:xnack+", "gfx90a:xnack-"])
    );
    let emptied = dry_run("--json --allow-empty").json();
    let size = |report: &serde_json::Value| report["bytes_after"].as_u64().unwrap();
    assert_eq!(report["allow_empty_saves"], size(&report) - size(&emptied));
    dry_run("")
        .succeeds()
        .with_stdout_containing("--allow-empty would save");
}

#[test]
fn an_error_names_its_real_cause() {
    const METHOD_BZIP2: u8 = 12;
    const METHOD_OFFSETS: [(&[u8], usize); 2] = [(b"PK\x03\x04", 8), (b"PK\x01\x02", 10)];
    let scratch = Scratch::new();
    scratch.write("cut/lib.so", &fixture("plain.hipfb")[..5000]);
    let mut wheel = zip(&[("lib.so".into(), fixture("plain.hipfb"))]);
    for (magic, offset) in METHOD_OFFSETS {
        let header = wheel
            .windows(magic.len())
            .position(|bytes| bytes == magic)
            .unwrap();
        wheel[header + offset] = METHOD_BZIP2;
    }
    scratch.write("bzip2.whl", wheel);

    for (input, cause) in [
        ("absent.whl", "absent.whl: No such file"),
        ("cut", "cut/lib.so: "),
        (
            "bzip2.whl",
            "bzip2.whl/lib.so: compression method not supported",
        ),
    ] {
        let failed = prune(&scratch, "--keep gfx1100 -o wheels/")
            .arg(input)
            .fails(ERROR, cause);
        assert!(!failed.stderr.contains("--allow-empty"), "{failed}");
    }
}

#[test]
fn a_wheel_that_cannot_be_written_gives_one_line() {
    let scratch = Scratch::new();
    scratch.write("a.whl", zip(&[("lib.so".into(), fixture("plain.hipfb"))]));
    let limited = prune(&scratch, "a.whl --keep gfx1100 -o b.whl").limit(Resource::Fsize, 100);
    let failed = limited.fails(ERROR, "cannot write");
    assert!(failed.stderr.starts_with("offloadkit: error: "), "{failed}");
    assert_eq!(failed.stderr.lines().count(), 1, "{failed}");
}

#[test]
fn a_zip_file_that_states_too_many_members_is_refused_unread() {
    const MEMBERS: u64 = 5_000_000;
    let start = b"PK\x03\x04";
    let large_end = [
        &b"PK\x06\x06"[..],
        &[0; 28],
        &MEMBERS.to_le_bytes(),
        &[0; 16],
    ]
    .concat();
    let locator = [
        &b"PK\x06\x07\0\0\0\0"[..],
        &(start.len() as u64).to_le_bytes(),
        &[0; 4],
    ]
    .concat();
    let end = [&b"PK\x05\x06"[..], &[0; 18]].concat();
    let scratch = Scratch::new();
    scratch.write(
        "many.whl",
        [&start[..], &large_end, &locator, &end].concat(),
    );
    prune(&scratch, "many.whl --keep gfx1100 --dry-run")
        .fails(ERROR, "5000000 members in one package is past the limit");
}
