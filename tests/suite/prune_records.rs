//! pip's and conda's records stay true when `prune` or `replace` changes the files that they list.

use std::io::{Cursor, Read};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::code_objects::code_for;
use crate::support::make::zip;
use crate::support::{Scratch, fixture};

const SITE: &str = "lib/site-packages";
const DEMO_FILES: [&str; 3] = ["demo/libdemo.so", "demo/k_gfx1100.co", "demo/k_gfx90a.co"];
const DEMO_RECORD: &str = "demo-1.0.dist-info/RECORD";
const OTHER_RECORD: &str = "other-1.0.dist-info/RECORD";
const CONDA_RECORD: &str = "conda-meta/demo-1.0-0.json";

fn read_in_site(scratch: &Scratch, top: &str, name: &str) -> Vec<u8> {
    scratch.read(&format!("{top}/{SITE}/{name}"))
}

/// The true record of those of `names` that are in the environment `top`.
fn python_record(scratch: &Scratch, top: &str, names: &[&str]) -> String {
    let mut record = String::new();
    for name in names
        .iter()
        .filter(|name| scratch.exists(&format!("{top}/{SITE}/{name}")))
    {
        let content = read_in_site(scratch, top, name);
        let digest = URL_SAFE_NO_PAD.encode(Sha256::digest(&content));
        record += &format!("{name},sha256={digest},{}\r\n", content.len());
    }
    record
}

/// The same for conda, which also lists pip's record.
fn conda_record(scratch: &Scratch, top: &str) -> Value {
    let names = DEMO_FILES
        .iter()
        .chain([&DEMO_RECORD])
        .map(|name| format!("{SITE}/{name}"));
    let names: Vec<String> = names
        .filter(|name| scratch.exists(&format!("{top}/{name}")))
        .collect();
    let describe = |name: &String| {
        let content = scratch.read(&format!("{top}/{name}"));
        let digest: String = Sha256::digest(&content)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        json!({"_path": name, "sha256_in_prefix": digest, "size_in_bytes": content.len()})
    };
    let paths: Vec<Value> = names.iter().map(describe).collect();
    json!({"name": "demo", "files": names, "paths_data": {"paths": paths}})
}

/// The conda environment `env`, with the packages `demo` and `other`.
fn environment() -> Scratch {
    let scratch = Scratch::new();
    let write =
        |name: &str, content: Vec<u8>| scratch.write(&format!("env/{SITE}/{name}"), content);
    write(DEMO_FILES[0], fixture("plain.hipfb"));
    write(DEMO_FILES[1], code_for("gfx1100"));
    write(DEMO_FILES[2], code_for("gfx90a"));
    write("other.py", b"x = 1".into());
    write(
        DEMO_RECORD,
        python_record(&scratch, "env", &DEMO_FILES).into(),
    );
    write(
        OTHER_RECORD,
        python_record(&scratch, "env", &["other.py"]).into(),
    );
    scratch.write(
        &format!("env/{CONDA_RECORD}"),
        conda_record(&scratch, "env").to_string(),
    );
    scratch
}

#[track_caller]
fn assert_records_are_true(scratch: &Scratch, top: &str) {
    assert_ne!(
        read_in_site(scratch, top, DEMO_FILES[0]),
        fixture("plain.hipfb")
    );
    for (record, names) in [
        (DEMO_RECORD, &DEMO_FILES[..]),
        (OTHER_RECORD, &["other.py"]),
    ] {
        let actual = String::from_utf8(read_in_site(scratch, top, record)).unwrap();
        assert_eq!(actual, python_record(scratch, top, names));
    }
    let actual: Value =
        serde_json::from_slice(&scratch.read(&format!("{top}/{CONDA_RECORD}"))).unwrap();
    assert_eq!(actual, conda_record(scratch, top));
}

#[test]
fn a_copy_of_an_environment_has_true_records() {
    let scratch = environment();
    scratch
        .command("offloadkit prune env --keep gfx1100 -o small")
        .succeeds();
    assert_records_are_true(&scratch, "small");
}

#[test]
fn the_records_stay_true_whichever_part_of_an_environment_changes_in_place() {
    for part in [
        "",
        SITE,
        "lib/site-packages/demo",
        "lib/site-packages/demo/libdemo.so",
    ] {
        let scratch = environment();
        let prune = scratch.command("offloadkit prune --keep gfx1100 --in-place");
        prune.arg(format!("env/{part}")).succeeds();
        assert_records_are_true(&scratch, "env");
    }
}

#[test]
fn replacing_code_in_place_keeps_the_records_true() {
    let scratch = environment();
    scratch.write("new.co", code_for("gfx11-generic"));
    scratch
        .command("offloadkit replace --entry 0.1 --with new.co --in-place")
        .arg(format!("env/{SITE}/{}", DEMO_FILES[0]))
        .succeeds();
    assert_records_are_true(&scratch, "env");
}

#[test]
fn each_package_of_a_zip_file_keeps_a_record_of_its_own_files() {
    let scratch = environment();
    let names = scratch.command("find env -type f").stdout();
    let members: Vec<_> = names
        .lines()
        .map(|name| (name.to_owned(), scratch.read(name)))
        .collect();
    scratch.write("layer.zip", zip(&members));
    scratch
        .command("offloadkit prune layer.zip --keep gfx1100 --in-place")
        .succeeds();

    let mut pruned = zip::ZipArchive::new(Cursor::new(scratch.read("layer.zip"))).unwrap();
    for (name, _) in members {
        let Ok(mut member) = pruned.by_name(&name) else {
            continue;
        };
        let mut content = Vec::new();
        member.read_to_end(&mut content).unwrap();
        scratch.write(&format!("unpacked/{name}"), content);
    }
    assert_records_are_true(&scratch, "unpacked/env");
}
