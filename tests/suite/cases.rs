//! `capi-tests/cases.h`, which runs the C++ suites. If it hid a failure, they would all pass.

use crate::support::{Finished, Scratch};

#[track_caller]
fn run_sample(arguments: &[&str]) -> Finished {
    let scratch = Scratch::new();
    let sample = scratch.client("cases_sample.cpp").build();
    scratch.step(&sample).args(arguments).run()
}

#[test]
fn each_kind_of_failure_is_named_and_the_later_cases_still_run() {
    run_sample(&[])
        .with_code(1)
        .with_stdout("the first case ran\na later case ran\n")
        .with_stderr_containing(r#"failed: contains("some text", "other text")"#)
        .with_stderr_containing("FAILED fails_a_check (Aborted)\n")
        .with_stderr_containing("FAILED crashes (Segmentation fault)\n")
        .with_stderr_containing("FAILED exits_early (exit code 0)\n");
}

#[test]
fn a_failure_on_exit_fails_the_suite() {
    run_sample(&["spoils_the_exit"])
        .with_code(1)
        .with_stderr("FAILED on exit, after the last case (exit code 1)\n");
}

#[test]
fn a_case_can_be_picked_alone() {
    run_sample(&["passes_after_failures"])
        .with_code(0)
        .with_stdout("a later case ran\n")
        .with_stderr("");
}

#[test]
fn picking_a_case_that_would_not_run_is_an_error() {
    run_sample(&["passes", "does_not_apply"])
        .with_code(2)
        .with_stdout("")
        .with_stderr_containing("no case that applies is named does_not_apply\n");
}

#[test]
fn the_list_has_the_cases_that_apply() {
    run_sample(&["--list"]).with_code(0).with_stdout(
        "passes\nfails_a_check\ncrashes\nexits_early\npasses_after_failures\nspoils_the_exit\n",
    );
}
