//! Targets as people type them, for every subcommand that takes some.

use crate::support::code_objects::code_for;
use crate::support::make::plain;
use crate::support::{Hip, Scratch, column, fixture};

const ERROR: i32 = 2;

/// Each subcommand, up to its list of targets.
const COMMANDS: [&str; 4] = [
    "offloadkit prune plain.hipfb --in-place --keep",
    "offloadkit extract plain.hipfb -o out -t",
    "offloadkit check plain.hipfb -t",
    "offloadkit kernels plain.hipfb -t",
];

/// Requires every subcommand to refuse `list` with this advice, and to write nothing.
#[track_caller]
fn assert_refused(list: &str, advice: &str) {
    for command in COMMANDS {
        let scratch = Scratch::with_fixtures(&["plain.hipfb"]);
        scratch.command(command).arg(list).fails(ERROR, advice);
        assert_eq!(scratch.names(""), ["plain.hipfb"]);
        scratch.assert_holds("plain.hipfb", fixture("plain.hipfb"));
    }
}

#[test]
fn a_mistyped_processor_is_refused_with_the_nearest_names() {
    assert_refused("gfx90a,gfx1l00", "did you mean gfx1100");
}

#[test]
fn products_and_other_tools_spellings_are_understood() {
    let cases: [(&str, &[&str]); 6] = [
        ("MI300X,780M", &["gfx942", "gfx1103"]),
        ("RX 7900 XTX", &["gfx1100"]),
        ("gfx90a 11.0.0", &["gfx90a", "gfx1100"]),
        ("T4 GTX1080", &["sm_75", "sm_61"]),
        ("RTX 5090, DGX Spark", &["sm_120", "sm_121"]),
        ("8.0;8.6;9.0+PTX", &["sm_80", "sm_86", "sm_90"]),
    ];
    let scratch = Scratch::with_fixtures(&["plain.hipfb"]);
    for (list, expected) in cases {
        let check = scratch.command("offloadkit check plain.hipfb --json -t");
        let report = check.arg(list).run().json();
        assert_eq!(column(&report["targets"], "target"), expected);
    }
}

#[test]
fn a_name_that_could_mean_two_things_is_refused() {
    assert_refused("blackwell", "type sm_100 or sm_120");
}

#[test]
fn a_later_sm_number_is_judged_but_may_not_decide_what_prune_deletes() {
    let scratch = Scratch::new();
    scratch.write("k", fixture("nvidia/portable.fatbin"));
    scratch
        .command("offloadkit check k -t sm_107,sm_130")
        .succeeds();
    scratch
        .command("offloadkit prune k --keep sm_130 --in-place")
        .fails(ERROR, "sm_130");
    scratch.assert_holds("k", fixture("nvidia/portable.fatbin"));
}

#[test]
fn an_empty_list_does_not_mean_everything() {
    assert_refused(";", "the list is empty");
}

#[test]
fn lists_split_on_commas_semicolons_and_spaces() {
    let scratch = Scratch::with_fixtures(&["plain.hipfb"]);
    for list in ["gfx90a,gfx1100", "gfx90a;gfx1100", "gfx90a gfx1100"] {
        let report = scratch
            .command("offloadkit check plain.hipfb --json -t")
            .arg(list)
            .json();
        assert_eq!(column(&report["targets"], "target"), ["gfx90a", "gfx1100"]);
    }
}

#[test]
fn a_known_processor_that_the_input_lacks_is_only_a_warning() {
    Scratch::with_fixtures(&["plain.hipfb"])
        .command("offloadkit prune plain.hipfb --keep gfx90a,gfx1201 --in-place")
        .succeeds()
        .with_stderr_containing("warning: the file has no code for gfx1201");
}

#[test]
fn an_unknown_processor_that_the_input_has_is_accepted() {
    let scratch = Scratch::new();
    scratch.write("new", plain(&[("@gfx1400", b"new"), ("@gfx90a", b"old")]));
    let report = scratch
        .command("offloadkit prune new --keep gfx1400 --dry-run --json")
        .json();
    assert_eq!(report["kept"][0], "gfx1400");
}

#[test]
fn extract_and_kernels_find_generic_code_only_where_it_would_be_loaded() {
    let scratch = Scratch::new();
    let generic = code_for("gfx11-generic");
    scratch.write(
        "k",
        plain(&[
            ("@gfx11-generic", &generic),
            ("@gfx1100", &code_for("gfx1100")),
        ]),
    );
    for (gpu, address, target) in [
        ("gfx1101", "0.0", "gfx11-generic"),
        ("gfx1100", "0.1", "gfx1100"),
    ] {
        scratch
            .offloadkit(&["extract", "k", "-t", gpu, "-o", gpu])
            .succeeds();
        assert_eq!(scratch.names(gpu), [format!("k-{address}-{target}.co")]);
        let report = scratch
            .offloadkit(&["kernels", "k", "-t", gpu, "--json"])
            .json();
        assert_eq!(column(&report["kernels"], "target"), [target, target]);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn native_means_the_gpus_of_the_machine() {
    let scratch = Scratch::with_fixtures(&["plain.hipfb"]);
    let program = format!("{}/offloadkit", scratch.links());
    let command = [&program, "check", "plain.hipfb", "-t", "native", "--json"];
    let machine = scratch.simulate(Hip::V6_4, &["gfx90a", "gfx1100"]);
    let report = machine.run(&command).finished.with_code(0).json();
    let targets = column(&report["targets"], "target");
    assert_eq!(targets, ["gfx90a:sramecc+:xnack-", "gfx1100"]);
}
