//! `offloadkit list`.

use crate::support::{Scratch, fixture};

/// A folder with `two.hipfb`: a compressed bundle and a plain one, with the same five entries.
fn with_two_bundles() -> Scratch {
    let scratch = Scratch::new();
    let bundles = [fixture("sample.hipfb"), fixture("plain.hipfb")];
    scratch.write("two.hipfb", bundles.concat());
    scratch
}

#[test]
fn a_targets_row_sums_its_entries_in_all_bundles() {
    let scratch = with_two_bundles();
    let report = scratch.command("offloadkit list two.hipfb --json").json();

    let rows = report["targets"].as_array().unwrap();
    let row = rows.iter().find(|row| row["target"] == "gfx1100").unwrap();
    assert_eq!(row["entries"], 2);
    assert_eq!(row["bytes"], 2 * fixture("gfx1100.co").len());
}

#[test]
fn the_table_ends_with_a_total() {
    let scratch = with_two_bundles();
    let table = scratch.command("offloadkit list two.hipfb").stdout();
    let total = " 10  total, in 2 bundles of 1 file; code object version 6\n";
    assert!(table.ends_with(total), "{table}");
}

#[test]
fn an_entrys_address_is_one_that_extract_takes() {
    let scratch = with_two_bundles();
    let report = scratch.command("offloadkit list two.hipfb --json").json();
    let entry = &report["files"][0]["bundles"][1]["entries"][1];
    assert_eq!(entry["address"], "1.1");

    scratch
        .command("offloadkit extract two.hipfb --entry 1.1 -o out")
        .succeeds();
    assert_eq!(scratch.names("out"), ["two.hipfb-1.1-gfx1100.co"]);
    scratch.assert_holds("out/two.hipfb-1.1-gfx1100.co", fixture("gfx1100.co"));
}

#[test]
fn a_program_with_no_device_code_is_answered_with_no() {
    Scratch::new()
        .command("offloadkit list /bin/sh")
        .fails(1, "offloadkit: no device code found\n");
}

#[test]
fn a_file_of_an_unknown_kind_is_an_error() {
    Scratch::with_fixtures(&["build.sh"])
        .command("offloadkit list build.sh")
        .fails(2, "build.sh: at offset 0: not a bundle");
}
