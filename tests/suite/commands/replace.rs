//! `offloadkit replace` on files that need no linker. `prune_linked::replace` has the others.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::code_objects::{code_for, stripped};
use crate::support::fatbins::{CUBIN, PTX, fatbin};
use crate::support::{Scratch, Step, fixture, make, read_all};

/// The exit code of every refusal.
const ERROR: i32 = 2;
/// Code for gfx1100, which is larger than any other fixture's for it.
const LARGER_CODE: &str = "spills.co";

/// A folder with the files `input` and `code`.
fn folder_with(input: &[u8], code: &[u8]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("input", input);
    scratch.write("code", code);
    scratch
}

fn replace(scratch: &Scratch, address: &str) -> Step {
    let command = scratch.command("offloadkit replace input --with code");
    command.args(&["--entry", address])
}

/// Requires only the entry at `address` to change, which is at `position` among all the file's.
///
/// Gives the folder, where the result is `out`.
#[track_caller]
fn assert_replaces(input: &[u8], address: &str, position: usize, code: &[u8]) -> Scratch {
    let scratch = folder_with(input, code);
    replace(&scratch, address).words("-o out").succeeds();
    let mut expected = read_all(input).unwrap();
    assert!(expected[position].content != code);
    expected[position].content = code.to_vec();
    let mut found = read_all(&scratch.read("out")).unwrap();
    // In an object bundle the host's entry is the rest of the file, with its table of section names.
    found.retain(|entry| entry.target != "host");
    expected.retain(|entry| entry.target != "host");
    assert!(found == expected);
    scratch.assert_holds("input", input);
    scratch
}

#[track_caller]
fn assert_refused(input: &[u8], address: &str, code: &[u8], message: &str) {
    let scratch = folder_with(input, code);
    let in_place = replace(&scratch, address).arg("--in-place");
    in_place.fails(ERROR, message);
    assert_eq!(scratch.names(""), ["code", "input"]);
    scratch.assert_holds("input", input);
}

fn bundle_for(target: &str) -> Vec<u8> {
    make::plain(&[(&format!("@{target}"), b"old")])
}

fn ptx_for(target: &str) -> Vec<u8> {
    format!(".version 8.8\n.target {target}\n\0").into_bytes()
}

/// The code of one entry of a fatbin among the fixtures.
fn nvidia_code(name: &str, position: usize) -> Vec<u8> {
    let entries = read_all(&fixture(&format!("nvidia/{name}")));
    entries.unwrap().remove(position).content
}

#[test]
fn an_entry_of_a_plain_or_compressed_bundle_is_replaced() {
    for name in ["plain.hipfb", "sample.hipfb"] {
        let input = fixture(name);
        let scratch = assert_replaces(&input, "0.1", 1, &fixture(LARGER_CODE));
        scratch.command("offloadkit verify out").succeeds();
        let magic_and_version = &input[..6];
        assert!(scratch.read("out").starts_with(magic_and_version), "{name}");
    }
}

#[test]
fn an_entry_of_an_object_or_of_an_archives_member_is_replaced() {
    let code = fixture(LARGER_CODE);
    assert_replaces(&fixture("tiny.o"), "0.2", 2, &code);
    assert_replaces(&fixture("tiny.obj"), "0.2", 2, &code);
    assert_replaces(&fixture("gnu.a"), "0.2", 2, &code);
    assert_replaces(&fixture("gnu.a"), "1.1", 4, &code);
}

#[test]
fn a_text_bundle_takes_text_alone() {
    let input = fixture("tiny.hipi");
    assert_replaces(&input, "0.0", 0, b"int other;\n");
    assert_refused(&input, "0.1", &fixture(LARGER_CODE), "is not text");
    assert_refused(&input, "0.1", &input, "has one of the marks");
}

#[test]
fn a_cubin_is_replaced_however_it_is_stored() {
    let larger = fixture("nvidia/sm_86.cubin");
    assert_replaces(&fixture("nvidia/plain.fatbin"), "0.2", 2, &larger);
    let smaller = nvidia_code("plain.fatbin", 2);
    for name in ["lz4.fatbin", "zstd.fatbin", "groups.fatbin"] {
        let scratch = assert_replaces(&fixture(&format!("nvidia/{name}")), "0.2", 2, &smaller);
        scratch.command("offloadkit verify out").succeeds();
    }
    assert_replaces(&fixture("nvidia/host.o"), "0.2", 2, &larger);
}

#[test]
fn ptx_gets_its_closing_nul() {
    let ptx = ptx_for("sm_75");
    for name in ["nvidia/plain.fatbin", "nvidia/zstd.fatbin"] {
        let scratch = folder_with(&fixture(name), ptx.strip_suffix(b"\0").unwrap());
        let entries = read_all(&fixture(name)).unwrap();
        let is_ptx = |content: &[u8]| !content.starts_with(b"\x7fELF");
        let position = entries
            .iter()
            .position(|entry| is_ptx(&entry.content))
            .unwrap();
        let address = format!("0.{position}");
        replace(&scratch, &address).words("-o out").succeeds();
        assert_eq!(
            read_all(&scratch.read("out")).unwrap()[position].content,
            ptx
        );
    }
}

#[test]
fn code_that_serves_more_gpus_than_the_entry_is_taken() {
    assert_replaces(&bundle_for("gfx90a:xnack+"), "0.0", 0, &code_for("gfx90a"));
    assert_replaces(&bundle_for("gfx1100"), "0.0", 0, &code_for("gfx11-generic"));
    let for_sm_80 = nvidia_code("plain.fatbin", 1);
    assert_replaces(&fatbin(&[(CUBIN, 86, b"old")]), "0.0", 0, &for_sm_80);
}

#[test]
fn code_that_leaves_out_one_of_the_entrys_gpus_is_refused_with_both_names() {
    for (entry, code) in [
        ("gfx90a", "gfx942"),
        ("gfx90a", "gfx90a:xnack-"),
        ("gfx90a:xnack+", "gfx90a:xnack-"),
        ("gfx11-generic", "gfx1100"),
        ("gfx1030", "gfx11-generic"),
    ] {
        let message = format!("entry 0.0, for {entry}: this file holds code for {code}");
        assert_refused(&bundle_for(entry), "0.0", &code_for(code), &message);
    }
}

#[test]
fn nvidia_code_that_leaves_out_one_of_the_entrys_gpus_is_refused() {
    let cubin = fixture("nvidia/sm_86.cubin");
    let message = "for sm_80: this file holds code for sm_86, which does not run on sm_80";
    assert_refused(&fatbin(&[(CUBIN, 80, b"old")]), "0.0", &cubin, message);
    let input = fatbin(&[(PTX, 100, b"old")]);
    let message = "for sm_100: this file holds code for sm_100f, which does not run on sm_";
    assert_refused(&input, "0.0", &ptx_for("sm_100f"), message);
}

#[test]
fn the_other_vendors_code_is_refused_with_both_names() {
    let cubin = fixture("nvidia/sm_86.cubin");
    let message = "for gfx1100: this file holds code for sm_86";
    assert_refused(&bundle_for("gfx1100"), "0.0", &cubin, message);
    let input = fatbin(&[(CUBIN, 86, b"old")]);
    let message = "for sm_86: this file holds code for gfx1100";
    assert_refused(&input, "0.0", &code_for("gfx1100"), message);
}

#[test]
fn code_in_another_form_than_the_entrys_is_refused() {
    let cubin = fixture("nvidia/sm_86.cubin");
    let input = fatbin(&[(CUBIN, 86, b"old"), (PTX, 86, b"old")]);
    assert_refused(&input, "0.0", &ptx_for("sm_86"), "is not a cubin");
    assert_refused(&input, "0.1", &cubin, "is not PTX");

    let relocatable = fixture("nvidia/rdc.o");
    assert_refused(&relocatable, "0.3", &cubin, "is linked already");
    assert_refused(&relocatable, "0.0", &cubin, "are not looked into");
    let linked = make::plain(&[("@gfx906", &code_for("gfx906"))]);
    for unfinished in ["gfx906.o", "gfx906.bc"] {
        let code = fixture(unfinished);
        assert_refused(&linked, "0.0", &code, "not yet compiled and linked");
    }
}

#[test]
fn what_no_runtime_could_load_is_refused() {
    let input = fixture("sample.hipfb");
    let code = code_for("gfx1100");
    assert_refused(&input, "0.1", b"", "this file is empty");
    assert_refused(&input, "0.1", b"hello", "is not code of any known kind");
    assert_refused(&input, "0.1", &code[..code.len() / 2], "is damaged");
    assert_refused(&input, "0.1", &stripped(code), "was stripped");
    assert_refused(
        &input,
        "0.1",
        &fixture("tiny.o"),
        "another kind of processor",
    );
    assert_refused(&input, "0.1", &input, "extract an entry from it first");
}

#[test]
fn an_entry_that_is_missing_or_cannot_change_is_refused() {
    let code = code_for("gfx1100");
    for (name, address, message) in [
        ("sample.hipfb", "0.0", "is the host's"),
        (
            "sample.hipfb",
            "0.5",
            "no entry 0.5: that bundle's last is 0.4",
        ),
        (
            "sample.hipfb",
            "1.0",
            "no entry 1.0: the last bundle is number 0",
        ),
        ("gfx1100.co", "0.0", "is a whole file"),
        ("offload-v1.bin", "0.0", "is in an LLVM offload binary"),
        ("kpack/plain.kpack", "0.0", "is in a kpack archive"),
        ("kpack/lib/libtwo.so", "0.0", "moved to kpack archives"),
    ] {
        assert_refused(&fixture(name), address, &code, message);
    }
}

#[test]
fn a_bundle_with_a_wrong_hash_is_not_given_a_right_one() {
    let code = code_for("gfx1100");
    assert_refused(&make::sample_with_wrong_hash(), "0.1", &code, "hash");
}

#[test]
fn the_input_changes_only_in_place_and_then_keeps_its_mode() {
    const MODE: u32 = 0o750;
    let code = fixture(LARGER_CODE);
    let scratch = folder_with(&fixture("sample.hipfb"), &code);
    fs::set_permissions(scratch.path("input"), fs::Permissions::from_mode(MODE)).unwrap();
    let over_input = replace(&scratch, "0.1").words("-o input");
    over_input.fails(ERROR, "use --in-place");
    let to_stdout = replace(&scratch, "0.1").words("-o -");
    to_stdout.fails(ERROR, "must be a regular file");
    replace(&scratch, "0.1").fails(ERROR, "--in-place");

    replace(&scratch, "0.1").arg("--in-place").succeeds();
    assert!(read_all(&scratch.read("input")).unwrap()[1].content == code);
    let permissions = scratch.path("input").metadata().unwrap().permissions();
    assert_eq!(permissions.mode() & 0o777, MODE);
}

#[test]
fn the_report_has_the_sizes_and_the_kernels_that_are_lost() {
    let old_code = fixture("gfx1100.co");
    let code = fixture(LARGER_CODE);
    let input = make::plain(&[("@gfx1100", &old_code)]);
    let scratch = folder_with(&input, b"");
    let command = scratch.command("offloadkit replace input -e 0.0 --with - -o new/out --json");
    let finished = command.stdin(code.clone()).succeeds();
    let expected = json!({
        "file": "input",
        "address": "0.0",
        "target": "gfx1100",
        "entry_bytes_before": old_code.len(),
        "entry_bytes_after": code.len(),
        "bytes_before": input.len(),
        "bytes_after": scratch.read("new/out").len(),
        "lost_kernels": [],
    });
    assert_eq!(finished.json(), expected);

    scratch.write("code", &old_code);
    let back = scratch.command("offloadkit replace new/out -e 0.0 --with code --in-place");
    back.succeeds()
        .with_stderr_containing("the new code lacks 1 kernel of the old");
    scratch.assert_holds("new/out", input);
}
