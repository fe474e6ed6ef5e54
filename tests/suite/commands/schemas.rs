//! `offloadkit schema`. Every report that another test reads is also held to its schema.

use serde_json::json;

use crate::support::{Scratch, schemas};

#[test]
fn every_command_that_prints_json_has_a_schema() {
    let scratch = Scratch::new();
    let help = scratch.command("offloadkit --help").stdout();
    let (_, listing) = help.split_once("Commands:\n").unwrap();
    let (listing, _) = listing.split_once("\n\n").unwrap();

    let mut count = 0;
    for line in listing.lines().filter(|line| !line.starts_with("   ")) {
        let name = line.split_whitespace().next().unwrap();
        let options = scratch.offloadkit(&["help", name]).stdout();
        if options.contains("  --json") {
            let empty = json!({});
            assert!(schemas::violation(name, &empty).is_some(), "{name}");
            count += 1;
        }
    }
    assert_eq!(count, 10);
}

#[test]
fn a_wrong_value_deep_in_a_report_breaks_its_schema() {
    let scratch = Scratch::with_fixtures(&["sample.hipfb"]);
    let mut report = scratch
        .command("offloadkit check sample.hipfb -t gfx1100 --json")
        .json();
    report["targets"][0]["files"][0]["verdict"] = json!("perhaps");
    let violation = schemas::violation("check", &report).unwrap();
    assert!(
        violation.contains("/targets/0/files/0/verdict"),
        "{violation}"
    );
}
