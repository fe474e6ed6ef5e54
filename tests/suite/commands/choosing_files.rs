//! `--include`, `--exclude`, and the paths of a package's members.

use crate::support::make::zip;
use crate::support::{Scratch, column, fixture};

const ERROR: i32 = 2;
const FILES: [&str; 3] = ["pkg/a.hipfb", "pkg/b.so", "pkg/tests/c.so"];

/// The same files, in the folder `demo` and in `demo.whl`.
fn with_folder_and_wheel() -> Scratch {
    let scratch = Scratch::new();
    let members = FILES.map(|path| (path.to_owned(), fixture("sample.hipfb")));
    for (path, content) in &members {
        scratch.write(&format!("demo/{path}"), content);
    }
    scratch.write("demo.whl", zip(&members));
    scratch
}

#[test]
fn patterns_choose_alike_in_a_folder_and_a_wheel() {
    let scratch = with_folder_and_wheel();
    let cases: [(&str, &[&str]); 4] = [
        ("--include *.so", &FILES[1..]),
        ("--exclude tests", &FILES[..2]),
        ("--include pkg/tests/", &FILES[2..]),
        ("--include *.so --exclude tests", &FILES[1..2]),
    ];
    for input in ["demo", "demo.whl"] {
        for (flags, taken) in cases {
            let listed = scratch
                .command("offloadkit list --json")
                .arg(input)
                .words(flags)
                .json();
            let expected: Vec<String> =
                taken.iter().map(|path| format!("{input}/{path}")).collect();
            assert_eq!(column(&listed["files"], "path"), expected);
        }
    }
}

#[test]
fn every_command_that_scans_leaves_out_what_is_excluded() {
    let scratch = with_folder_and_wheel();
    scratch.write("demo/pkg/tests/c.so", &fixture("sample.hipfb")[..100]);
    for command in [
        "list",
        "verify",
        "kernels",
        "check -t gfx1100",
        "extract -t gfx1100 -o out",
        "diff demo",
    ] {
        let step = || scratch.command("offloadkit").words(command).arg("demo");
        step().fails(ERROR, "c.so");
        step().words("--exclude tests").succeeds();
    }
}

#[test]
fn prune_keeps_what_is_excluded_as_it_is() {
    let scratch = with_folder_and_wheel();
    scratch
        .command("offloadkit prune demo --keep gfx1100 --exclude tests -o out")
        .succeeds();
    scratch.assert_holds("out/pkg/tests/c.so", fixture("sample.hipfb"));
    assert!(scratch.read("out/pkg/b.so").len() < fixture("sample.hipfb").len());
}

#[test]
fn a_member_can_be_pruned_into_a_file_of_its_own() {
    let scratch = with_folder_and_wheel();
    scratch
        .command("offloadkit prune demo.whl/pkg/b.so --keep gfx1100 -o member")
        .succeeds();
    scratch
        .command("offloadkit prune demo/pkg/b.so --keep gfx1100 -o file")
        .succeeds();
    scratch.assert_holds("member", scratch.read("file"));
}

#[test]
fn a_member_that_is_not_there_is_an_error() {
    let scratch = with_folder_and_wheel();
    scratch
        .command("offloadkit list demo.whl/pkg/d.so")
        .fails(ERROR, "the package has no such file");
}
