//! What users stored with a past release still opens. `fixtures/stored/build.sh` makes the files.

use crate::support::paths::fixture;
use crate::support::{Scratch, column};

/// A folder with a copy of release 0.2's cache.
fn with_old_cache() -> Scratch {
    let scratch = Scratch::new();
    let old_cache = fixture("stored/cache-0.2");
    scratch
        .step("cp")
        .args(&["-r", &old_cache, "cache"])
        .succeeds();
    scratch.command("chmod -R go-w cache").succeeds();
    scratch
}

#[test]
fn a_cache_from_0_2_serves_with_no_compiler() {
    let scratch = with_old_cache();
    let client = scratch
        .client("cache/compile.cpp")
        .with_offloadkit()
        .build();
    let expected = std::fs::read_to_string(fixture("stored/cache-0.2.txt")).unwrap();
    scratch
        .step(&client)
        .args(&[&fixture("stored/kernel.cl"), "gfx90a", "-O2"])
        .succeeds()
        .with_stdout(&expected);
}

#[test]
fn a_cache_from_0_2_lists_its_gpu_only_while_it_has_every_step() {
    let whole = with_old_cache();
    let report = whole.command("offloadkit cache --json").json();
    assert_eq!(column(&report["gpus"], "target"), ["gfx90a"]);

    for name in whole.names("cache") {
        let scratch = with_old_cache();
        scratch.remove(&format!("cache/{name}"));
        scratch
            .command("offloadkit cache --require gfx90a")
            .run()
            .with_code(1);
    }
}

#[test]
fn a_baseline_from_0_1_judges_its_kernels_and_takes_the_rest_for_new() {
    const BASELINE: &str = "stored/baseline-0.1.json";
    let scratch =
        Scratch::with_fixtures(&[BASELINE, "sample.hipfb", "spills.co", "nvidia/zstd.fatbin"]);
    let compare = |inputs: &str| {
        let command = scratch
            .command("offloadkit kernels --json --baseline")
            .arg(BASELINE);
        command.words(inputs).run().json()
    };

    let unchanged = compare("sample.hipfb spills.co");
    assert_eq!(unchanged["compared"], 11);
    assert_eq!(unchanged["regressions"], serde_json::json!([]));

    // That release did not read NVIDIA's kernels.
    let with_cuda = compare("sample.hipfb nvidia/zstd.fatbin");
    assert!(column(&with_cuda["regressions"], "target").contains(&"sm_86"));
}
