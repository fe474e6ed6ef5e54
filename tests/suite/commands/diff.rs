//! `offloadkit diff`.

use serde_json::{Value, json};

use crate::support::code_objects::{code_for, with_figure};
use crate::support::make::{plain, zip};
use crate::support::{Scratch, Step, column, fixture};

const SCALE: &str = "_Z5scaleIfEvPT_S0_";

/// The sample's code for gfx1100, in which `scale` spills this many registers.
fn spilling(count: u8) -> Vec<u8> {
    with_figure(fixture("gfx1100.co"), ".vgpr_spill_count", count)
}

/// A bundle for each of these spill counts, as in a library of several source files.
fn copies(spill_counts: &[u8]) -> Vec<u8> {
    let bundle = |&count: &u8| plain(&[("@gfx1100", &spilling(count))]);
    spill_counts.iter().flat_map(bundle).collect()
}

fn with_builds(old: Vec<u8>, new: Vec<u8>) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("old", old);
    scratch.write("new", new);
    scratch
}

fn diff(scratch: &Scratch, flags: &str) -> Step {
    scratch.command("offloadkit diff old new").words(flags)
}

#[track_caller]
fn report(scratch: &Scratch) -> Value {
    diff(scratch, "--json").json()
}

#[test]
fn compression_is_no_difference() {
    let scratch = with_builds(fixture("plain.hipfb"), fixture("sample.hipfb"));
    diff(&scratch, "--fail-on any")
        .succeeds()
        .with_stdout_containing(
            "8 kernels in both builds: 0 worse, 0 otherwise changed; 0 removed",
        );
}

#[test]
fn only_the_kinds_asked_for_fail() {
    let scratch = with_builds(spilling(0), spilling(7));
    let row = "vgpr_spills 0 -> 7; in new, entry 0.0\n";
    diff(&scratch, "").succeeds().with_stdout_containing(row);
    diff(&scratch, "--fail-on lost,occupancy,registers").succeeds();
    diff(&scratch, "--fail-on lost,spills").fails(1, "failed on spills\n");
}

#[test]
fn a_change_for_the_better_fails_only_any() {
    let scratch = with_builds(spilling(7), spilling(0));
    diff(&scratch, "--fail-on spills").succeeds();
    diff(&scratch, "--fail-on any").fails(1, "failed on any");
}

#[test]
fn each_figure_has_its_kind() {
    for (key, kind) in [
        (".sgpr_spill_count", "spills"),
        (".private_segment_fixed_size", "scratch"),
        (".group_segment_fixed_size", "lds"),
        (".vgpr_count", "registers"),
        (".sgpr_count", "registers"),
    ] {
        let old = fixture("gfx1100.co");
        let scratch = with_builds(old.clone(), with_figure(old, key, 100));
        assert_eq!(report(&scratch)["kernels"][0]["kinds"], json!([kind]));
    }
}

#[test]
fn a_lower_occupancy_is_worse() {
    let old = fixture("gfx906.o");
    let scratch = with_builds(old.clone(), with_figure(old, ".sgpr_count", 96));
    let change = json!({"figure": "occupancy", "old": 10, "new": 8, "worse": true});
    assert_eq!(report(&scratch)["kernels"][0]["changes"][0], change);
    diff(&scratch, "--fail-on occupancy").fails(1, "failed on occupancy");
}

#[test]
fn the_worst_comes_first_unless_another_kind_is_unwanted() {
    let new = with_figure(fixture("spills.co"), ".vgpr_count", 100);
    let scratch = with_builds(fixture("gfx1100.co"), new);
    let kernels = &report(&scratch)["kernels"];
    assert_eq!(column(kernels, "name"), ["hoard", SCALE]);
    assert_eq!(kernels[0]["kinds"], json!(["spills", "added"]));

    let failure = diff(&scratch, "--fail-on registers --json")
        .run()
        .with_code(1);
    assert_eq!(column(&failure.json()["kernels"], "name"), [SCALE, "hoard"]);
}

#[test]
fn a_kernel_that_is_gone_is_listed() {
    let scratch = with_builds(fixture("spills.co"), fixture("gfx1100.co"));
    diff(&scratch, "--fail-on removed")
        .fails(1, "failed on removed")
        .with_stdout_containing("removed  gfx1100  hoard\n");
}

#[test]
fn a_lost_target_is_one_row_whatever_its_kernels() {
    let scratch = with_builds(fixture("sample.hipfb"), fixture("gfx1100.co"));
    let report = report(&scratch);
    let statuses = column(&report["targets"], "status");
    assert_eq!(statuses, ["removed", "removed", "removed", "same"]);
    assert_eq!(report["kernels"], json!([]));
    assert_eq!(report["removed"], 6);
    diff(&scratch, "--fail-on lost").fails(1, "failed on lost");
    diff(&scratch, "--fail-on any --target gfx1100").succeeds();
}

#[test]
fn a_gained_target_that_spills_fails_on_spills() {
    let other = plain(&[("@gfx1101", &spilling(3))]);
    let scratch = with_builds(copies(&[0]), [copies(&[0]), other].concat());
    diff(&scratch, "--fail-on spills,gained").fails(1, "failed on spills, gained");
}

#[test]
fn a_target_with_new_features_has_the_same_kernels() {
    let new = with_figure(code_for("gfx90a:xnack-"), ".vgpr_count", 100);
    let scratch = with_builds(code_for("gfx90a"), new);
    diff(&scratch, "--fail-on registers").fails(1, "failed on registers");
}

#[test]
fn one_copy_of_a_kernel_cannot_get_worse_behind_another() {
    let scratch = with_builds(copies(&[9, 0]), copies(&[9, 5]));
    diff(&scratch, "--fail-on spills")
        .fails(1, "failed on spills")
        .with_stdout_containing("vgpr_spills 0 -> 5; in new, entry 1.0");
}

#[test]
fn copies_may_be_reordered_repeated_and_dropped() {
    for new in [&[0, 9][..], &[9, 0, 9], &[9]] {
        let scratch = with_builds(copies(&[9, 0]), copies(new));
        assert_eq!(report(&scratch)["kernels"], json!([]), "{new:?}");
    }
}

#[test]
fn a_folders_libraries_are_compared_with_their_namesakes_in_a_wheel() {
    let scratch = Scratch::new();
    scratch.write("old/lib/liba.so.1", spilling(9));
    scratch.write("old/lib/libb.so.1", spilling(0));
    let members = [
        ("lib/liba.so.2".into(), spilling(0)),
        ("lib/libb.so.2".into(), spilling(9)),
    ];
    scratch.write("new", zip(&members));
    let worst = &report(&scratch)["kernels"][0];
    assert_eq!(worst["old"]["file"], "old/lib/libb.so.1");
    assert_eq!(worst["new"]["file"], "new/lib/libb.so.2");
}

#[test]
fn a_target_is_lost_if_one_library_loses_it() {
    let scratch = Scratch::new();
    for file in ["old/liba.so", "old/libb.so", "new/liba.so"] {
        scratch.write(file, fixture("sample.hipfb"));
    }
    scratch.write("new/libb.so", fixture("gfx1100.co"));
    diff(&scratch, "--fail-on lost")
        .fails(1, "failed on lost")
        .with_stdout_containing("gfx9-generic, lost in libb.so\n");
}

#[test]
fn a_cut_file_in_either_build_is_an_error_after_the_report() {
    let sample = fixture("sample.hipfb");
    for side in ["old", "new"] {
        let scratch = Scratch::new();
        scratch.write("old/a.hipfb", &sample);
        scratch.write("new/a.hipfb", &sample);
        let cut_file = format!("{side}/b.hipfb");
        scratch.write(&cut_file, &sample[..sample.len() / 2]);
        diff(&scratch, "")
            .fails(2, &cut_file)
            .with_stdout_containing("incomplete");
        assert_eq!(diff(&scratch, "--json").run().json()["passes"], false);
    }
}

#[test]
fn builds_without_the_code_asked_about_do_not_pass() {
    let scratch = with_builds(spilling(0), spilling(0));
    diff(&scratch, "-t gfx90a").fails(1, "new has no code for the targets chosen");
    scratch.make_folder("empty");
    let step = scratch.command("offloadkit diff old empty");
    step.fails(1, "empty has no device code");
}

#[test]
fn a_figure_that_no_kernel_has_does_not_pass() {
    let cubin = fixture("nvidia/sm_86.cubin");
    let scratch = with_builds(cubin.clone(), cubin);
    diff(&scratch, "--fail-on spills,scratch,lds,registers").succeeds();
    diff(&scratch, "--fail-on occupancy").fails(1, "cannot judge occupancy");

    let bitcode = plain(&[("@gfx906", &fixture("gfx906.bc"))]);
    let scratch = with_builds(bitcode.clone(), bitcode);
    diff(&scratch, "--fail-on spills").fails(1, "cannot judge spills");
}

#[test]
fn ptx_is_a_target_of_its_own() {
    let scratch = with_builds(fixture("nvidia/zstd.fatbin"), fixture("nvidia/sm_86.cubin"));
    diff(&scratch, "")
        .succeeds()
        .with_stdout_containing(" (ptx)\n");
}

#[test]
fn a_long_list_is_cut_unless_all_is_asked_for() {
    let scratch = with_builds(copies(&[0; 23]), copies(&[1; 23]));
    let tail = "... and 3 more, which --all shows\n";
    assert!(diff(&scratch, "").stdout().contains(tail));
    assert_eq!(
        diff(&scratch, "--all").stdout().matches("0 -> 1").count(),
        23
    );
}
