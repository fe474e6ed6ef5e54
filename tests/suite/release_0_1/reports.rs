//! Today's command beside release 0.1's: its flags, its JSON, and the files that it wrote.

use serde_json::Value;

use super::in_release;
use crate::support::{AMD, Scratch, Step};

const NO: i32 = 1;

const SUBCOMMANDS: [&str; 6] = ["list", "extract", "verify", "check", "kernels", "prune"];

/// Between them, these give every field of the release's JSON a value.
const REPORTS: [&str; 14] = [
    "list sample.hipfb plain.hipfb gfx1100.co",
    "list gnu.a bsd.a tiny.o tiny.obj tiny.dll tiny.hipi",
    "list offload-v1.bin offload-v2.bin",
    "list install",
    "check sample.hipfb --target gfx1100,gfx90a,gfx902:xnack+",
    "check sample.hipfb --target gfx1103",
    "check install --target gfx1100",
    "check install --target gfx90a",
    "kernels sample.hipfb",
    "kernels spills.co --spilling",
    "kernels merged.co plain.hipfb --sort vgprs",
    "prune plain.hipfb --keep gfx90a,gfx1030 --dry-run",
    "prune plain.hipfb --keep gfx1030 --allow-empty --dry-run",
    "devices",
];

/// A folder with the release's fixtures, and an install made of some of them.
fn with_old_fixtures() -> Scratch {
    let scratch = Scratch::new();
    let fixtures = in_release("capi-tests/fixtures/.");
    scratch.command("cp -r").args(&[&fixtures, "."]).succeeds();
    scratch.write("install/library.so", scratch.read("sample.hipfb"));
    scratch.write("install/code/k-gfx1100.co", scratch.read("gfx1100.co"));
    scratch.write("install/code/k-gfx906.co", scratch.read("merged.co"));
    scratch
}

fn released(scratch: &Scratch, arguments: &str) -> Step {
    let command = in_release("target/debug/offloadkit");
    scratch.step(&command).words(arguments)
}

fn today(scratch: &Scratch, arguments: &str) -> Step {
    scratch.step("offloadkit").words(arguments)
}

/// Requires each field of `then` to be in `now`, with the same value. `place` is for the message.
#[track_caller]
fn assert_still_holds(then: &Value, now: &Value, place: &str) {
    match (then, now) {
        (Value::Object(old_fields), Value::Object(fields)) => {
            for (name, old_value) in old_fields {
                let place = format!("{place}.{name}");
                let Some(value) = fields.get(name) else {
                    panic!("{place} is gone");
                };
                // The host's driver is OffloadKit itself.
                if name != "driver_version" {
                    assert_still_holds(old_value, value, &place);
                }
            }
        }
        (Value::Array(old_items), Value::Array(items)) => {
            assert_eq!(old_items.len(), items.len(), "the length of {place}");
            for (index, old_item) in old_items.iter().enumerate() {
                assert_still_holds(old_item, &items[index], &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(then, now, "{place}"),
    }
}

#[test]
#[ignore = "builds release 0.1"]
fn every_json_field_and_exit_code_is_as_it_was() {
    let scratch = with_old_fixtures();
    for arguments in REPORTS {
        let then = released(&scratch, arguments).arg("--json").run();
        let now = today(&scratch, arguments).arg("--json").run();
        assert_eq!(then.status, now.status, "{now}");
        assert_still_holds(&then.json(), &now.json(), &format!("`{arguments}`"));
    }
}

#[test]
#[ignore = "builds release 0.1"]
fn every_flag_is_still_there() {
    let scratch = Scratch::new();
    let flags_in = |help: String| -> Vec<String> {
        let words = help.split([' ', '\n', ',']);
        let flags = words.filter(|word| word.starts_with('-'));
        flags.map(str::to_owned).collect()
    };
    for subcommand in SUBCOMMANDS {
        let old_flags = flags_in(released(&scratch, subcommand).arg("--help").stdout());
        let flags = flags_in(today(&scratch, subcommand).arg("--help").stdout());
        assert!(!old_flags.is_empty());
        for flag in old_flags {
            assert!(flags.contains(&flag), "{subcommand} has lost {flag}");
        }
    }
}

#[test]
#[ignore = "builds release 0.1"]
fn a_baseline_from_the_release_still_judges_spills() {
    let scratch = with_old_fixtures();
    for (input, baseline) in [("sample.hipfb", "before.json"), ("spills.co", "after.json")] {
        let report = released(&scratch, "kernels --json").arg(input).stdout();
        scratch.write(baseline, report);
    }

    // Every kernel of the baseline is read: two for each of four targets.
    let report = today(
        &scratch,
        "kernels sample.hipfb --baseline before.json --json",
    )
    .json();
    assert_eq!(report["compared"], 8);

    today(&scratch, "kernels spills.co --baseline after.json").succeeds();
    today(&scratch, "kernels spills.co --baseline before.json")
        .run()
        .with_code(NO)
        .with_stdout_containing("hoard");
}

#[test]
#[ignore = "builds release 0.1"]
fn extracted_files_have_the_same_names_and_content() {
    let scratch = with_old_fixtures();
    for input in ["sample.hipfb", "gnu.a", "offload-v2.bin"] {
        released(&scratch, "extract -o then").arg(input).succeeds();
        today(&scratch, "extract -o now").arg(input).succeeds();
    }
    assert!(!scratch.names("then").is_empty());
    scratch.command("diff -r then now").succeeds();
}

#[test]
#[ignore = "builds release 0.1"]
fn the_bundles_that_the_release_wrote_open_whole() {
    let scratch = with_old_fixtures();
    let bundle =
        format!("bundler -type=o -targets=hipv4-{AMD}-gfx1100 -input=gfx1100.co -output=written");
    for writer in [
        "prune sample.hipfb --keep gfx1100 -o written",
        "prune plain.hipfb --keep gfx1100 --compress -o written",
        &bundle,
        &format!("{bundle} -compress"),
    ] {
        scratch.remove("written");
        released(&scratch, writer).succeeds();
        today(&scratch, "verify written").succeeds();
        let code = today(&scratch, "extract written --target gfx1100 -o -").succeeds();
        scratch.assert_holds("gfx1100.co", code.stdout_bytes);
    }
}
