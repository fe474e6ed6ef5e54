//! A scan of a folder follows links, ends, and reports all that it can.

use crate::support::make::zip;
use crate::support::{Scratch, column, fixture};

const ERROR: i32 = 2;

fn with_sound_library() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("lib/sound", fixture("sample.hipfb"));
    scratch
}

fn listed_paths(scratch: &Scratch) -> Vec<String> {
    let report = scratch.command("offloadkit list lib --json").json();
    column(&report["files"], "path")
        .iter()
        .map(ToString::to_string)
        .collect()
}

#[test]
fn a_linked_folder_is_followed() {
    let scratch = with_sound_library();
    scratch.write("elsewhere/other", fixture("plain.hipfb"));
    scratch.symlink("lib/linked", "../elsewhere");
    assert_eq!(listed_paths(&scratch), ["lib/sound", "lib/linked/other"]);
}

#[test]
fn links_that_loop_or_lead_up_do_not_repeat_or_widen_the_scan() {
    let scratch = with_sound_library();
    scratch.write("beside", fixture("plain.hipfb"));
    scratch.symlink("lib/here", ".");
    scratch.symlink("lib/itself", "itself");
    scratch.symlink("lib/up", "..");
    assert_eq!(listed_paths(&scratch), ["lib/sound"]);
}

#[test]
fn a_pipe_is_not_opened() {
    let scratch = with_sound_library();
    scratch.command("mkfifo lib/pipe").succeeds();
    assert_eq!(listed_paths(&scratch), ["lib/sound"]);
}

#[test]
fn a_damaged_library_is_an_error_after_the_report_on_the_rest() {
    let scratch = with_sound_library();
    let cut = &fixture("plain.hipfb")[..5000];
    scratch.write("lib/a-cut.data", cut);
    scratch.write("lib/z.whl", zip(&[("cut.so".into(), cut.into())]));
    for command in [
        "list lib",
        "check lib -t gfx90a",
        "verify lib",
        "kernels lib",
        "extract lib -o out",
    ] {
        let finished = scratch.command("offloadkit").words(command).run();
        assert!(!finished.stdout.is_empty(), "no report from {finished}");
        finished
            .with_code(ERROR)
            .with_stderr_containing("error: lib/a-cut.data: ")
            .with_stderr_containing("error: lib/z.whl/cut.so: ");
    }
}

#[test]
fn check_does_not_say_yes_past_something_unread() {
    let scratch = with_sound_library();
    scratch.write("lib/cut.so", &fixture("tiny.o")[..100]);
    let finished = scratch
        .command("offloadkit check lib -t gfx90a --json")
        .run();
    let report = finished.with_code(ERROR).json();
    assert_eq!(report["runs"], false);
    assert_eq!(report["targets"][0]["files"][0]["runs"], true);
    assert_eq!(report["errors"].as_array().unwrap().len(), 1);
}

#[test]
fn strays_that_hold_no_code_are_warnings() {
    let scratch = with_sound_library();
    let documents = zip(&[("notes.txt".into(), b"hello".into())]);
    scratch.write("lib/cut.zip", &documents[..documents.len() / 2]);
    scratch.write("lib/.offloadkit-Ab3dE9", &fixture("plain.hipfb")[..5000]);
    scratch.symlink("lib/libgone.so", "libgone.so.1");
    scratch
        .command("offloadkit check lib -t gfx90a")
        .succeeds()
        .with_stderr_containing("warning: lib/cut.zip: ")
        .with_stderr_containing("warning: lib/.offloadkit-Ab3dE9: ")
        .with_stderr_containing("warning: lib/libgone.so: ");
}

#[test]
fn a_wheel_inside_a_zip_file_is_scanned() {
    let scratch = Scratch::new();
    let wheel = zip(&[("k.so".into(), fixture("sample.hipfb"))]);
    scratch.write("lib/build.zip", zip(&[("k.whl".into(), wheel)]));
    assert_eq!(listed_paths(&scratch), ["lib/build.zip/k.whl/k.so"]);
}

#[test]
fn extract_keeps_a_wheels_folders_and_stays_inside_its_own() {
    let scratch = Scratch::new();
    let names = ["a/k.co", "b/k.co", "../../k.co", "a/k?co", "a/k*co"];
    let members = names.map(|name| (name.into(), fixture("gfx1100.co")));
    scratch.write("package.whl", zip(&members));
    scratch
        .command("offloadkit extract package.whl -o out")
        .succeeds();

    assert_eq!(scratch.names(""), ["out", "package.whl"]);
    assert_eq!(scratch.names("out"), ["_.", "a", "b"]);
    assert_eq!(scratch.names("out/a").len(), 3);
    scratch.assert_holds("out/b/k.co-0.0-gfx1100.co", fixture("gfx1100.co"));
}
