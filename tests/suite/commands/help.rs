//! `--help` and the completion scripts.

use crate::support::Scratch;

const SUBCOMMANDS: [&str; 11] = [
    "list",
    "extract",
    "verify",
    "check",
    "kernels",
    "diff",
    "prune",
    "replace",
    "devices",
    "bundler",
    "unbundle-archive",
];

#[test]
fn the_commands_help_has_examples() {
    Scratch::new()
        .command("offloadkit --help")
        .succeeds()
        .with_stdout_containing("Examples:\n  offloadkit ");
}

#[test]
fn each_subcommands_help_has_an_example() {
    let scratch = Scratch::new();
    for subcommand in SUBCOMMANDS {
        let help = scratch.offloadkit(&[subcommand, "--help"]).succeeds();
        assert!(help.stdout.to_lowercase().contains("example"), "{help}");
    }
}

#[test]
fn completions_know_a_subcommands_flags() {
    Scratch::new()
        .command("offloadkit completions bash")
        .succeeds()
        .with_stdout_containing("--allow-empty");
}
