//! libFuzzer, on the target that `FUZZ_TARGET` names.
#![no_main]

use std::env;
use std::sync::LazyLock;

use offloadkit_fuzz::Target;

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    offloadkit_fuzz::target(&name).expect("FUZZ_TARGET names no target")
});

// The first run loads any library that the target needs, before libFuzzer counts the code to cover.
libfuzzer_sys::fuzz_target!(init: TARGET(&[]), |input: &[u8]| TARGET(input));
