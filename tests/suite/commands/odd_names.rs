//! Names inside an input are only ever text: they neither steer the terminal nor choose where files
//! go.

use crate::support::make::{PLAIN_FIRST_ID_OFFSET, bsd_archive, plain};
use crate::support::{Scratch, Step, fixture};

const ESCAPE: char = '\x1b';

/// A folder with `odd.hipfb`, whose IDs climb out of a folder, clear the screen, repeat, are too
/// long for a file's name, and are not UTF-8.
fn with_odd_ids() -> Scratch {
    let long_id = "x".repeat(4000);
    let mut bundle = plain(&[
        ("../../escape", b"a"),
        ("@../\x1b[2J\"", b"b"),
        ("@../\x1b[2J\"", b"c"),
        (&long_id, b"d"),
    ]);
    bundle[PLAIN_FIRST_ID_OFFSET] = 0xff;

    let scratch = Scratch::new();
    scratch.write("odd.hipfb", bundle);
    scratch
}

/// A folder with `deep/odd.a`, whose one member has an equally odd name.
fn with_odd_member() -> Scratch {
    let archive = bsd_archive(b"../../\x1b[2J\xff\"\n.o\0", &fixture("tiny.o"));
    let scratch = Scratch::new();
    scratch.write("deep/odd.a", archive);
    scratch
}

/// Requires the sequence that clears the screen to be shown, without the byte that makes it work.
#[track_caller]
fn assert_prints_harmless_text(step: Step) {
    let finished = step.succeeds().with_stdout_containing("[2J");
    assert!(!finished.stdout.contains(ESCAPE), "{finished}");
}

#[test]
fn list_escapes_an_id() {
    let scratch = with_odd_ids();
    assert_prints_harmless_text(scratch.command("offloadkit list --entries odd.hipfb"));
}

#[test]
fn the_bundler_escapes_an_id() {
    let scratch = with_odd_ids();
    let list = scratch.command("offloadkit bundler -type=o -list -input=odd.hipfb");
    assert_prints_harmless_text(list);
}

#[test]
fn odd_ids_still_give_valid_json() {
    let scratch = with_odd_ids();
    let report = scratch.command("offloadkit list --json odd.hipfb").json();
    assert_eq!(report["total"]["entries"], 4);
}

#[test]
fn each_odd_id_gets_a_file_of_its_own_inside_the_output_folder() {
    let scratch = with_odd_ids();
    scratch
        .command("offloadkit extract odd.hipfb -o deep/out")
        .succeeds();
    assert_eq!(scratch.names("deep/out").len(), 4);
    assert_eq!(scratch.names("deep"), ["out"]);
    assert_eq!(scratch.names(""), ["deep", "odd.hipfb"]);
}

#[test]
fn list_escapes_a_members_name() {
    let scratch = with_odd_member();
    assert_prints_harmless_text(scratch.command("offloadkit list --entries deep/odd.a"));
}

#[test]
fn json_has_a_members_name_as_nearly_as_utf_8_allows() {
    let scratch = with_odd_member();
    let report = scratch.command("offloadkit list --json deep/odd.a").json();
    let member = &report["files"][0]["bundles"][0]["member"];
    assert_eq!(member, "../../\x1b[2J\u{fffd}\"\n.o");
}

#[test]
fn an_odd_members_code_is_extracted_inside_the_output_folder() {
    let scratch = with_odd_member();
    scratch
        .command("offloadkit extract odd.a -t gfx906 -o out")
        .in_folder("deep")
        .succeeds();
    assert_eq!(scratch.names("deep/out").len(), 1);
    assert_eq!(scratch.names("deep"), ["odd.a", "out"]);
    assert_eq!(scratch.names(""), ["deep"]);
}

#[test]
fn a_device_archive_gets_no_path_from_a_members_name() {
    let scratch = with_odd_member();
    scratch
        .command("clang-unbundle-archive -input=odd.a -offload-arch=gfx906 -output=device.a")
        .in_folder("deep")
        .succeeds();
    assert_eq!(scratch.names(""), ["deep"]);

    let members = scratch.command("ar t deep/device.a").stdout();
    assert!(members.ends_with(".bc\n"), "{members}");
    assert!(!members.contains('/'), "{members}");
}
