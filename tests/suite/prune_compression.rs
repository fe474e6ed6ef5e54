//! `prune --compress` tries the COMGR that would read its result.

use std::fs;

use crate::support::make::zip;
use crate::support::paths::rocm_7_library;
use crate::support::tensile::with_flat_tensile_folder;
use crate::support::{Hip, Scratch, Step, fixture};

const REFUSAL: &str = "gives one compressed bundle another's code";

/// Prepares `prune`, on a machine whose loader finds the COMGR of this HIP.
fn prune_beside(scratch: &Scratch, hip: Hip, arguments: &str) -> Step {
    let folder = match hip {
        Hip::V6_4 => String::new(),
        Hip::V7_2 => rocm_7_library(""),
    };
    scratch
        .on_sid(env!("CARGO_BIN_EXE_offloadkit"))
        .arg("prune")
        .words(arguments)
        .env("EXTRA_LIB", folder)
        .env("XDG_CACHE_HOME", scratch.path("user-cache"))
        .without_env("OFFLOADKIT_VENDOR_COMGR")
}

#[test]
#[ignore = "needs the reference tools"]
fn only_a_comgr_that_confuses_bundles_is_a_refusal() {
    for input in ["plain.hipfb", "library"] {
        let scratch = with_flat_tensile_folder();
        scratch.copy_fixture("plain.hipfb");
        let arguments = format!("{input} --keep gfx1100 --compress -o small");
        let refused = prune_beside(&scratch, Hip::V6_4, &arguments).fails(2, REFUSAL);
        refused.with_stderr_containing("--for-other-comgr");
        assert_eq!(scratch.names(""), ["library", "plain.hipfb"]);

        prune_beside(&scratch, Hip::V6_4, &arguments)
            .words("--for-other-comgr --dry-run")
            .succeeds()
            .with_stderr("");
        prune_beside(&scratch, Hip::V7_2, &arguments)
            .succeeds()
            .with_stderr("");
        assert!(!scratch.exists("user-cache"));
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn an_installs_own_comgr_is_the_one_that_is_tried() {
    let scratch = Scratch::new();
    let files = [
        ("lib/libdemo.so".to_owned(), fixture("plain.hipfb")),
        (
            "lib/libamd_comgr.so.3".to_owned(),
            fs::read(Hip::V6_4.comgr()).unwrap(),
        ),
    ];
    for (name, content) in &files {
        scratch.write(name, content);
    }
    scratch.write("demo.whl", zip(&files));
    for input in ["lib", "lib/libdemo.so", "demo.whl"] {
        let arguments = format!("{input} --compress --dry-run");
        prune_beside(&scratch, Hip::V7_2, &arguments).fails(2, REFUSAL);
    }
}

#[test]
fn with_no_comgr_one_line_names_the_release_if_amd_code_is_newly_compressed() {
    let scratch = Scratch::with_fixtures(&["plain.hipfb", "sample.hipfb"]);
    let stderr_for = |name| {
        let prune = scratch.command("offloadkit prune --keep gfx1100 --compress --dry-run");
        prune.arg(name).succeeds().stderr
    };
    let warning = stderr_for("plain.hipfb");
    assert_eq!(warning.lines().count(), 1, "{warning}");
    assert!(warning.contains("COMGR 7.0.2"), "{warning}");
    assert_eq!(stderr_for("sample.hipfb"), "");
}
