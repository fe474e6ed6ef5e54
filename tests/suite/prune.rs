//! `prune` on bundles, objects and archives, and its care for the files that it touches.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::process::Resource;

use crate::support::make::{sample_with_wrong_hash, zstd_ccob};
use crate::support::{Scratch, fixture, read_all};

/// The exit code of every refusal.
const ERROR: i32 = 2;

/// The targets of `plain.hipfb`, and of `sample.hipfb`, which is the same bundle compressed.
const ALL_TARGETS: [&str; 5] = [
    "host",
    "gfx1100",
    "gfx9-generic",
    "gfx90a:xnack+",
    "gfx90a:xnack-",
];

fn targets(file: &[u8]) -> Vec<String> {
    let entries = read_all(file).unwrap();
    entries.into_iter().map(|entry| entry.target).collect()
}

/// Prunes one of those two bundles, and gives the result.
///
/// That must be smaller, as large as a dry run foretells, and hold exactly the `kept` entries.
#[track_caller]
fn prune_bundle(input: &str, flags: &str, kept: &[&str]) -> Vec<u8> {
    let scratch = Scratch::with_fixtures(&[input]);
    let prune = || scratch.offloadkit(&["prune", input]).words(flags);
    let forecast = prune().words("--dry-run --json").json();
    assert_eq!(scratch.names(""), [input]);
    prune().words("-o out").succeeds();
    scratch.command("offloadkit verify out").succeeds();

    let output = scratch.read("out");
    assert!(output.len() < fixture(input).len());
    assert_eq!(forecast["bytes_after"], output.len());
    assert_eq!(targets(&output), kept);
    let originals = read_all(&fixture("plain.hipfb")).unwrap();
    for entry in read_all(&output).unwrap() {
        assert!(originals.contains(&entry), "{} has changed", entry.target);
    }
    output
}

#[test]
fn a_processor_keeps_all_its_variants() {
    let kept = ["host", "gfx90a:xnack+", "gfx90a:xnack-"];
    let output = prune_bundle("plain.hipfb", "--keep gfx90a", &kept);
    assert!(output.starts_with(b"__CLANG"));
}

#[test]
fn a_variant_keeps_itself_and_a_processor_its_generic_code() {
    let kept = ["host", "gfx9-generic", "gfx90a:xnack-"];
    let output = prune_bundle("plain.hipfb", "--keep gfx90a:xnack-,gfx906", &kept);
    assert!(output.starts_with(b"__CLANG"));
}

#[test]
fn compressing_alone_keeps_everything_and_writes_version_2() {
    let output = prune_bundle("plain.hipfb", "--compress", &ALL_TARGETS);
    assert!(output.starts_with(b"CCOB\x02"));
}

#[test]
fn a_compressed_bundle_stays_compressed_in_its_version() {
    let output = prune_bundle("sample.hipfb", "--keep gfx1100", &["host", "gfx1100"]);
    assert!(output.starts_with(b"CCOB\x03"));
}

#[test]
fn a_level_applies_to_a_bundle_that_is_compressed_already() {
    prune_bundle("sample.hipfb", "--compress --level 19", &ALL_TARGETS);
}

#[test]
fn compressing_rewrites_version_1_and_leaves_later_ones() {
    let scratch = Scratch::with_fixtures(&["sample.hipfb"]);
    scratch.write("old", zstd_ccob(1, &fixture("plain.hipfb")));
    for name in ["old", "sample.hipfb"] {
        let prune = scratch.command("offloadkit prune --compress --in-place");
        prune.arg(name).succeeds();
    }
    assert!(scratch.read("old").starts_with(b"CCOB\x02"));
    assert_eq!(targets(&scratch.read("old")), ALL_TARGETS);
    scratch.assert_holds("sample.hipfb", fixture("sample.hipfb"));
}

/// A folder in which `out` is a fixture with only its code for gfx906.
fn keep_gfx906(input: &str) -> Scratch {
    let scratch = Scratch::with_fixtures(&[input]);
    let prune = scratch.offloadkit(&["prune", input]);
    prune.words("--keep gfx906 -o out").succeeds();
    scratch
}

#[test]
fn elf_and_coff_object_bundles_are_pruned() {
    for input in ["tiny.o", "tiny.obj"] {
        let output = keep_gfx906(input).read("out");
        assert_eq!(targets(&output), ["host", "gfx906"], "{input}");
    }
}

#[test]
fn a_text_bundle_is_pruned() {
    assert_eq!(targets(&keep_gfx906("tiny.hipi").read("out")), ["gfx906"]);
}

#[test]
fn an_archive_keeps_its_members_and_its_index() {
    let scratch = keep_gfx906("bsd.a");
    assert_eq!(targets(&scratch.read("out")), ["host", "gfx906", "gfx906"]);
    let members = scratch.command("ar t out").stdout();
    assert_eq!(members, "a-member-with-a-long-name.o\nhost.c\ntiny.bc\n");

    let symbols = scratch.command("nm --print-armap out").stdout();
    let is_in_index = |line: &&str| line.contains(" in ");
    let index: Vec<&str> = symbols.lines().filter(is_in_index).collect();
    assert_eq!(index, ["answer in a-member-with-a-long-name.o"]);
}

/// Requires `prune` to fail with `message`, to write nothing and to leave its input alone.
#[track_caller]
fn assert_refused(input: &[u8], flags: &str, message: &str) {
    let scratch = Scratch::new();
    scratch.write("input", input);
    let prune = scratch.command("offloadkit prune input");
    prune.words(flags).fails(ERROR, message);
    assert_eq!(scratch.names(""), ["input"]);
    scratch.assert_holds("input", input);
}

#[test]
fn a_bundle_with_a_wrong_hash_is_not_repacked() {
    let damaged = sample_with_wrong_hash();
    assert_refused(&damaged, "--keep gfx1100 -o out", "hash mismatch");
}

#[test]
fn a_choice_that_leaves_no_code_is_refused() {
    let bundle = fixture("plain.hipfb");
    assert_refused(&bundle, "--keep gfx1103 -o out", "--allow-empty");
}

#[test]
fn another_processors_elf_file_is_refused() {
    let object = fixture("big-endian.o");
    assert_refused(&object, "--keep gfx1100 -o out", "for x86-64 and AArch64");
}

#[test]
fn an_offload_binary_is_refused() {
    let binary = fixture("offload-v2.bin");
    assert_refused(&binary, "--keep gfx1100 -o out", "cannot be pruned");
    assert_refused(
        &binary,
        "--compress -o out",
        "other code must be built again",
    );
}

/// A folder with a bundle called `file`, and `link`, a symbolic link to it.
fn file_and_link() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("file", fixture("plain.hipfb"));
    scratch.symlink("link", "file");
    scratch
}

#[track_caller]
fn assert_untouched(scratch: &Scratch) {
    assert_eq!(scratch.names(""), ["file", "link"]);
    scratch.assert_holds("file", fixture("plain.hipfb"));
}

#[test]
fn an_output_that_links_to_the_input_is_refused() {
    let scratch = file_and_link();
    let prune = scratch.command("offloadkit prune file --keep gfx1100 -o link");
    prune.fails(ERROR, "--in-place");
    assert_untouched(&scratch);
}

#[test]
fn a_failed_write_in_place_leaves_the_input_whole() {
    let scratch = file_and_link();
    let prune = scratch.command("offloadkit prune file --keep gfx1100 --in-place");
    prune
        .limit(Resource::Fsize, 4096)
        .fails(ERROR, "cannot write");
    assert_untouched(&scratch);
}

#[test]
fn pruning_in_place_follows_a_link_and_keeps_the_mode() {
    const MODE: u32 = 0o751;
    let scratch = file_and_link();
    fs::set_permissions(scratch.path("file"), Permissions::from_mode(MODE)).unwrap();
    let prune = scratch.command("offloadkit prune link --in-place");
    prune.words("--keep gfx1103 --allow-empty").succeeds();

    assert_eq!(targets(&scratch.read("file")), ["host"]);
    assert!(scratch.path("link").is_symlink());
    let permissions = fs::metadata(scratch.path("file")).unwrap().permissions();
    assert_eq!(permissions.mode() & 0o7777, MODE);
}
