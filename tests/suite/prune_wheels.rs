//! `prune` on a wheel: its members, its RECORD, and pip's verdict.

use std::io::{Cursor, Read, Write};

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::support::code_objects::code_for;
use crate::support::paths::in_peers;
use crate::support::{Scratch, fixture, read_all};

const WHEEL: &str = "demo-1.0-py3-none-any.whl";
const LIBRARY: &str = "demo/libdemo.so";
const MODULE: &str = "demo/a, b.py";
const RECORD: &str = "demo-1.0.dist-info/RECORD";
const MODULE_ROW: &str = "\"demo/a, b.py\",sha256=as-it-was,1\r\n";
const EXECUTABLE: u32 = 0o755;

type Zip = ZipArchive<Cursor<Vec<u8>>>;

fn old_record() -> String {
    let row = |name: &str| format!("{name},sha256=old,1\r\n");
    let code_rows = row("demo/gfx90a/k.co") + &row("demo/gfx1100/k.co");
    format!("{}{MODULE_ROW}{code_rows}{RECORD},,\r\n", row(LIBRARY))
}

fn with_wheel() -> Scratch {
    let members = [
        (LIBRARY, fixture("plain.hipfb")),
        (MODULE, fixture("kernels.ptx")),
        ("demo/gfx90a/k.co", code_for("gfx90a")),
        ("demo/gfx1100/k.co", code_for("gfx1100")),
        (RECORD, old_record().into()),
        ("demo-1.0.dist-info/RECORD.jws", b"a signature".into()),
    ];
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    // At this level, a member that is compressed again would get other bytes.
    let options = SimpleFileOptions::default().compression_level(Some(1));
    for (name, content) in members {
        let options = options.unix_permissions(EXECUTABLE);
        writer.start_file(name, options).unwrap();
        writer.write_all(&content).unwrap();
    }
    let scratch = Scratch::new();
    scratch.write(WHEEL, writer.finish().unwrap().into_inner());
    scratch
}

fn open(scratch: &Scratch, name: &str) -> Zip {
    ZipArchive::new(Cursor::new(scratch.read(name))).unwrap()
}

fn pruned_for_gfx1100(scratch: &Scratch) -> Zip {
    let prune = scratch.offloadkit(&["prune", WHEEL, "--keep", "gfx1100", "-o", "small/"]);
    prune.succeeds();
    open(scratch, &format!("small/{WHEEL}"))
}

fn read_to_end(mut member: impl Read) -> Vec<u8> {
    let mut content = Vec::new();
    member.read_to_end(&mut content).unwrap();
    content
}

#[test]
fn a_library_is_pruned_and_keeps_its_mode() {
    let mut wheel = pruned_for_gfx1100(&with_wheel());
    let member = wheel.by_name(LIBRARY).unwrap();
    assert_eq!(member.unix_mode().unwrap() & 0o777, EXECUTABLE);
    let entries = read_all(&read_to_end(member)).unwrap();
    let targets: Vec<&str> = entries.iter().map(|entry| entry.target.as_str()).collect();
    assert_eq!(targets, ["host", "gfx1100"]);
}

#[test]
fn a_member_that_does_not_change_is_not_compressed_again() {
    const MODULE_INDEX: usize = 1;
    let scratch = with_wheel();
    let stored = |mut wheel: Zip| read_to_end(wheel.by_index_raw(MODULE_INDEX).unwrap());
    assert!(stored(pruned_for_gfx1100(&scratch)) == stored(open(&scratch, WHEEL)));
}

#[test]
fn the_record_has_a_row_for_each_member_and_loses_its_signature() {
    let mut wheel = pruned_for_gfx1100(&with_wheel());
    let library_size = wheel.by_name(LIBRARY).unwrap().size();
    let record = String::from_utf8(read_to_end(wheel.by_name(RECORD).unwrap())).unwrap();
    let rows: Vec<&str> = record.lines().collect();

    assert_eq!((rows.len(), wheel.len()), (4, 4), "{record}");
    assert!(rows[0].starts_with("demo/libdemo.so,sha256="));
    assert!(rows[0].ends_with(&format!(",{library_size}")));
    assert_eq!(rows[1], MODULE_ROW.trim_end());
    assert!(rows[2].starts_with("demo/gfx1100/k.co,sha256="));
    assert_eq!(rows[3], format!("{RECORD},,"));
}

#[test]
fn a_dry_run_gives_the_true_size_and_pruning_again_changes_nothing() {
    let scratch = with_wheel();
    let prune = || scratch.offloadkit(&["prune", WHEEL, "--keep", "gfx90a", "--json"]);
    let dry = prune().arg("--dry-run").json();
    assert_eq!(dry, prune().arg("--in-place").json());
    let once = scratch.read(WHEEL);
    assert_eq!(dry["bytes_after"], once.len());

    prune().arg("--in-place").succeeds();
    scratch.assert_holds(WHEEL, once);
}

#[test]
#[ignore = "needs the corpus, and Python's package index"]
fn pip_installs_a_pruned_bitsandbytes_and_every_digest_is_right() {
    const NAME: &str = "bitsandbytes-0.51.0-py3-none-any.whl";
    let scratch = Scratch::new();
    scratch
        .offloadkit(&["prune", &in_peers("corpus/bitsandbytes.whl")])
        .args(&["--keep", "sm_86,gfx942", "-o", NAME])
        .succeeds();

    scratch.command("python3 -m venv env").succeeds();
    let python = || scratch.step(&scratch.absolute("env/bin/python"));
    let install = python().words("-m pip install --no-deps --target site wheel");
    install.arg(NAME).succeeds();
    let unpack = python().words("-m wheel unpack").env("PYTHONPATH", "site");
    unpack.arg(NAME).succeeds();
    let check = scratch.command("offloadkit check site/bitsandbytes -t sm_86,gfx942");
    check.succeeds();
}
