//! `offloadkit extract`.

use crate::support::{Scratch, fixture};

const GFX1100: &str = "sample.hipfb-0.1-gfx1100.co";
const GFX9_GENERIC: &str = "sample.hipfb-0.2-gfx9-generic.co";
const GFX90A_XNACK_ON: &str = "sample.hipfb-0.3-gfx90a_xnack+.co";
const GFX90A_XNACK_OFF: &str = "sample.hipfb-0.4-gfx90a_xnack-.co";

/// Extracts from the sample into the folder `out`.
#[track_caller]
fn extract_sample(flags: &str) -> Scratch {
    let scratch = Scratch::with_fixtures(&["sample.hipfb"]);
    scratch
        .command("offloadkit extract sample.hipfb -o out")
        .words(flags)
        .succeeds();
    scratch
}

#[test]
fn with_no_target_every_entry_that_has_code_is_written() {
    let scratch = extract_sample("");
    assert_eq!(
        scratch.names("out"),
        [GFX1100, GFX9_GENERIC, GFX90A_XNACK_ON, GFX90A_XNACK_OFF]
    );
    scratch.assert_holds(&format!("out/{GFX1100}"), fixture("gfx1100.co"));
}

#[test]
fn a_bare_processor_picks_all_its_variants() {
    let scratch = extract_sample("-t gfx90a");
    assert_eq!(scratch.names("out"), [GFX90A_XNACK_ON, GFX90A_XNACK_OFF]);
}

#[test]
fn a_target_with_features_picks_what_is_compatible() {
    let scratch = extract_sample("-t gfx90a:sramecc+:xnack-");
    assert_eq!(scratch.names("out"), [GFX90A_XNACK_OFF]);
}

#[test]
fn a_target_that_picks_nothing_is_told_what_there_is() {
    let scratch = Scratch::with_fixtures(&["sample.hipfb"]);
    let message = "nothing for gfx1103; \
        sample.hipfb has gfx1100, gfx9-generic, gfx90a:xnack+, gfx90a:xnack-\n";
    scratch
        .command("offloadkit extract sample.hipfb -t gfx1103 -o out")
        .fails(1, message);
    assert!(!scratch.exists("out"));
}

#[test]
fn a_cubin_from_a_group_loses_its_padding() {
    /// What cuobjdump extracts. In the group it takes the next multiple of 8.
    const SIZE: usize = 23_946;
    let scratch = Scratch::with_fixtures(&["nvidia/groups.fatbin"]);
    scratch
        .command("offloadkit extract nvidia/groups.fatbin -t sm_120 -o out")
        .succeeds();
    assert_eq!(
        scratch.read("out/groups.fatbin-0.5-sm_120.cubin").len(),
        SIZE
    );
}
