//! `offloadkit extract`.

use std::fs::File;

use crate::support::make::zip;
use crate::support::{Scratch, fixture};

const GFX1100: &str = "sample.hipfb-0.1-gfx1100.co";
const GFX9_GENERIC: &str = "sample.hipfb-0.2-gfx9-generic.co";
const GFX90A_XNACK_ON: &str = "sample.hipfb-0.3-gfx90a_xnack+.co";
const GFX90A_XNACK_OFF: &str = "sample.hipfb-0.4-gfx90a_xnack-.co";

/// Extracts from the sample into the folder `out`.
#[track_caller]
fn extract_sample(flags: &str) -> Scratch {
    let scratch = Scratch::with_fixtures(&["sample.hipfb"]);
    scratch
        .command("offloadkit extract sample.hipfb -o out")
        .words(flags)
        .succeeds();
    scratch
}

#[test]
fn with_no_target_every_entry_that_has_code_is_written() {
    let scratch = extract_sample("");
    assert_eq!(
        scratch.names("out"),
        [GFX1100, GFX9_GENERIC, GFX90A_XNACK_ON, GFX90A_XNACK_OFF]
    );
    scratch.assert_holds(&format!("out/{GFX1100}"), fixture("gfx1100.co"));
}

#[test]
fn a_bare_processor_picks_all_its_variants() {
    let scratch = extract_sample("-t gfx90a");
    assert_eq!(scratch.names("out"), [GFX90A_XNACK_ON, GFX90A_XNACK_OFF]);
}

#[test]
fn a_target_with_features_picks_what_is_compatible() {
    let scratch = extract_sample("-t gfx90a:sramecc+:xnack-");
    assert_eq!(scratch.names("out"), [GFX90A_XNACK_OFF]);
}

#[test]
fn a_target_that_picks_nothing_is_told_what_there_is() {
    let scratch = Scratch::with_fixtures(&["sample.hipfb"]);
    let message = "nothing for gfx1103; \
        sample.hipfb has gfx9-generic, gfx90a:xnack+, gfx90a:xnack-, gfx1100\n";
    scratch
        .command("offloadkit extract sample.hipfb -t gfx1103 -o out")
        .fails(1, message);
    assert!(!scratch.exists("out"));
}

#[test]
fn a_cubin_from_a_group_loses_its_padding() {
    /// What cuobjdump extracts. In the group it takes the next multiple of 8.
    const SIZE: usize = 23_946;
    let scratch = Scratch::with_fixtures(&["nvidia/groups.fatbin"]);
    scratch
        .command("offloadkit extract nvidia/groups.fatbin -t sm_120 -o out")
        .succeeds();
    assert_eq!(
        scratch.read("out/groups.fatbin-0.5-sm_120.cubin").len(),
        SIZE
    );
}

#[test]
fn one_entry_goes_to_stdout() {
    let scratch = Scratch::with_fixtures(&["sample.hipfb"]);
    let step = scratch.command("offloadkit extract sample.hipfb -t gfx1100 -o -");
    assert_eq!(step.succeeds().stdout_bytes, fixture("gfx1100.co"));
    assert!(!scratch.exists("-"));
}

#[test]
fn several_entries_do_not_go_to_stdout() {
    let message = "2 entries are chosen, but only one can be written: \
        0.3 (gfx90a:xnack+), 0.4 (gfx90a:xnack-)\n";
    Scratch::with_fixtures(&["sample.hipfb"])
        .command("offloadkit extract sample.hipfb -t gfx90a -o -")
        .fails(2, message)
        .with_stdout("");
}

#[test]
fn nothing_goes_to_stdout_when_another_file_might_have_been_meant() {
    let scratch = Scratch::new();
    let sample = fixture("sample.hipfb");
    scratch.write("lib/a.hipfb", &sample);
    let extract = || scratch.command("offloadkit extract lib --entry 0.1 -o -");

    scratch.write("lib/b.hipfb", &sample);
    extract()
        .fails(2, "0.1 (gfx1100) of lib/b.hipfb")
        .with_stdout("");
    scratch.write("lib/b.hipfb", &sample[..sample.len() / 2]);
    extract().fails(2, "lib/b.hipfb").with_stdout("");
}

#[test]
fn nothing_goes_to_stdout_when_part_of_the_choice_is_missing() {
    Scratch::with_fixtures(&["sample.hipfb"])
        .command("offloadkit extract sample.hipfb --entry 0.1,0.9 -o -")
        .fails(1, "nothing for entry 0.9")
        .with_stdout("");
}

#[test]
fn an_entry_does_not_go_to_a_terminal() {
    let new_terminal = File::options().write(true).open("/dev/ptmx").unwrap();
    Scratch::with_fixtures(&["gfx1100.co"])
        .command("offloadkit extract gfx1100.co -o -")
        .stdout_to(new_terminal)
        .fails(2, "not written to a terminal");
}

#[test]
fn a_kernels_file_and_entry_fetch_its_code_from_a_wheel() {
    let wheel = zip(&[
        ("k/other.co".into(), fixture("merged.co")),
        ("k/sample.hipfb".into(), fixture("sample.hipfb")),
    ]);
    let scratch = Scratch::new();
    scratch.write("wheels.zip", zip(&[("k.whl".into(), wheel.clone())]));
    scratch.write("k.whl", wheel);
    for input in ["k.whl", "wheels.zip"] {
        let query = scratch.command("offloadkit kernels -t gfx1100 --name mirror --json");
        let kernel = &query.arg(input).json()["kernels"][0];
        let file = kernel["file"].as_str().unwrap();
        let address = kernel["address"].as_str().unwrap();
        let step = scratch.offloadkit(&["extract", file, "--entry", address, "-o", "-"]);
        assert_eq!(step.succeeds().stdout_bytes, fixture("gfx1100.co"));
    }
    scratch
        .command("offloadkit extract k.whl/k/absent.so -o out")
        .fails(2, "k.whl/k/absent.so: the package has no such file");
}
