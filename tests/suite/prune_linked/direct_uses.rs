//! A bundle whose address the host holds by itself is not moved.

use crate::support::paths::fixture;
use crate::support::{Scratch, Step};

const CODE_MODELS: [&str; 5] = [
    "-fPIE -pie",
    "-fPIE -pie -mcmodel=medium",
    "-fPIE -pie -mcmodel=large",
    "-fno-pie -no-pie",
    "-fno-pie -no-pie -mcmodel=large",
];
const USES: [&str; 4] = [
    "(kept = second) == 0",
    "*(volatile int *)(second + 24)",
    "*(volatile int *)second == 12345",
    "second[index_of_byte]",
];
const REFUSAL: &str = "uses the address of a bundle or fatbin without a wrapper";

/// Builds the program, and prepares to prune it.
fn prune(scratch: &Scratch, model: &str, usage: &str, distance: &str) -> Step {
    let flags: Vec<&str> = model.split(' ').collect();
    scratch
        .client("prune/direct_use.c")
        .flags(&flags)
        .flags(&[
            "-O2",
            &format!("-DUSE={usage}"),
            &format!("-DDISTANCE=\"{distance}\""),
        ])
        .flags(&[&format!("-DBUNDLE=\"{}\"", fixture("plain.hipfb"))])
        .build();
    scratch.command("offloadkit prune direct_use --keep gfx1100 --dry-run")
}

#[test]
fn any_instruction_in_any_code_model_is_a_use() {
    let scratch = Scratch::new();
    for model in CODE_MODELS {
        prune(&scratch, model, "0", "0").succeeds();
        for usage in USES {
            prune(&scratch, model, usage, "0").fails(2, REFUSAL);
        }
    }
}

#[test]
fn a_distance_in_a_table_is_a_use() {
    let scratch = Scratch::new();
    let usage = "distances[index_of_byte]";
    prune(&scratch, CODE_MODELS[0], usage, "first - .").succeeds();
    for distance in ["second - .", "second - distances"] {
        prune(&scratch, CODE_MODELS[0], usage, distance).fails(2, REFUSAL);
    }
}

#[test]
fn replace_does_not_move_such_a_bundle_either() {
    let scratch = Scratch::with_fixtures(&["gfx1100.co"]);
    prune(&scratch, CODE_MODELS[0], USES[0], "0").fails(2, REFUSAL);
    scratch.write(
        "larger.co",
        [scratch.read("gfx1100.co"), vec![0; 20_000]].concat(),
    );
    scratch
        .command("offloadkit replace direct_use --entry 0.1 --with larger.co --in-place")
        .fails(2, REFUSAL);
}
