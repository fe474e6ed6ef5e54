//! What a failed COMGR call leaves in `olk_last_error`.

use crate::support::Scratch;
use crate::support::paths::fixture;

const CODE_OBJECT: &str = "gfx1100.co";

/// The status of the last call in one of the client's cases, and the reason that it then reads.
#[track_caller]
fn status_and_reason(case: &str) -> String {
    let scratch = Scratch::new();
    let client = scratch.client("comgr/last_error.c").with_offloadkit();
    let step = scratch.step(&client.build());
    step.args(&[case, &fixture(CODE_OBJECT)]).succeeds().stdout
}

#[test]
fn a_null_pointer_is_named() {
    let expected = "INVALID_ARGUMENT: the pointer to isa_name is null";
    assert_eq!(status_and_reason("null_pointer"), expected);
}

#[test]
fn a_stale_handle_is_named_by_its_type() {
    let expected = "INVALID_ARGUMENT: the data handle is not valid";
    assert_eq!(status_and_reason("stale_handle"), expected);
}

#[test]
fn an_unknown_enumerator_is_explained() {
    let expected =
        "INVALID_ARGUMENT: an enum argument has a value that amd_comgr.h does not define";
    assert_eq!(status_and_reason("unknown_enumerator"), expected);
}

#[test]
fn a_fault_in_a_file_comes_with_its_offset() {
    let printed = status_and_reason("slice_past_the_end");
    let start = "ERROR: at offset 0: the data is cut short: the magic";
    assert!(printed.starts_with(start), "{printed}");
}

#[test]
fn a_missing_metadata_key_is_explained() {
    let expected = "ERROR: the metadata map has no such key";
    assert_eq!(status_and_reason("missing_key"), expected);
}

#[test]
fn a_later_failure_replaces_the_reason() {
    let expected = "ERROR: the metadata map has no such key";
    assert_eq!(status_and_reason("two_failures"), expected);
}

#[test]
fn a_success_leaves_the_reason_alone() {
    let expected = "SUCCESS: the metadata map has no such key";
    assert_eq!(status_and_reason("success_after_a_failure"), expected);
}
