//! libFuzzer, on the target that `FUZZ_TARGET` names.
#![no_main]

use std::sync::LazyLock;

use offloadkit_fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS
        .iter()
        .find(|(known, _)| *known == name)
        .expect("FUZZ_TARGET names no target")
        .1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
