//! `--markdown`, and the script of `action.yml`, which gathers it into a summary.

use crate::support::paths::in_repository;
use crate::support::{Scratch, Step, fixture, make};

#[test]
fn a_name_from_an_input_stays_text_in_one_cell() {
    let scratch = Scratch::new();
    scratch.write("lib/a|<b>[c](d)*\n# e.hipfb", fixture("sample.hipfb"));
    let escaped = r"lib/a\|\<b\>\[c\](d)\*\\n# e.hipfb";
    for line in ["list lib --by file", "check lib -t gfx1030"] {
        let finished = scratch.offloadkit(&[]).words(line).arg("--markdown").run();
        let finished = finished.with_stdout_containing(escaped);
        let mut lines = finished.stdout.lines();
        assert!(
            lines.all(|line| line.is_empty() || line.starts_with("| ")),
            "{finished}"
        );
    }
}

/// Makes a wheel with one file in it.
fn make_wheel(scratch: &Scratch, path: &str, fixture_name: &str) {
    let member = ("code.bin".to_owned(), fixture(fixture_name));
    scratch.write(path, make::zip(&[member]));
}

/// Prepares to run the action's script on `new wheels`, as the runner would.
fn gate(scratch: &Scratch, targets: &str) -> Step {
    make_wheel(scratch, "new wheels/a-2-py3-none-any.whl", "gfx1100.co");
    make_wheel(scratch, "new wheels/b-2-py3-none-any.whl", "sample.hipfb");
    scratch
        .step(&in_repository("scripts/gate-wheels"))
        .env("GITHUB_STEP_SUMMARY", "summary.md")
        .env("GATE_WHEELS", "new wheels/*.whl")
        .env("GATE_TARGETS", targets)
}

#[test]
fn the_gate_passes_sound_wheels_and_shows_their_sizes() {
    let scratch = Scratch::new();
    gate(&scratch, "gfx1100")
        .env("GATE_MAX_SIZE", "100 MiB")
        .succeeds();
    let summary = scratch.read_text("summary.md");
    assert_eq!(summary.matches("| gfx1100 | yes").count(), 2, "{summary}");
    assert!(summary.contains("| gfx9-generic |"), "{summary}");
}

#[test]
fn the_gate_fails_for_any_wheel_and_still_reports_on_the_rest() {
    let scratch = Scratch::new();
    gate(&scratch, "gfx900").fails(1, "a-2-py3-none-any.whl");
    let summary = scratch.read_text("summary.md");
    let (first, second) = summary.split_once("b-2-py3-none-any.whl").unwrap();
    assert!(first.contains("| gfx900 | no"), "{summary}");
    assert!(second.contains("| gfx900 | yes"), "{summary}");
}

#[test]
fn the_gate_fails_for_a_size_a_lost_gpu_or_no_wheel() {
    let scratch = Scratch::new();
    gate(&scratch, "gfx1100")
        .env("GATE_MAX_SIZE", "1KiB")
        .fails(1, "larger than 1KiB");

    make_wheel(&scratch, "a-1-py3-none-any.whl", "sample.hipfb");
    gate(&scratch, "gfx1100")
        .env("GATE_BASELINE", "a-1-*.whl")
        .env("GATE_FAIL_ON", "lost")
        .fails(1, "failed on lost");
    assert!(
        scratch
            .read_text("summary.md")
            .contains("| lost | gfx9-generic")
    );

    gate(&scratch, "gfx1100")
        .env("GATE_WHEELS", "dist/*.whl")
        .fails(1, "nothing matches dist/*.whl");
}
