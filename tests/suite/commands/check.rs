//! `offloadkit check`, which answers as the HIP runtime would choose.

use crate::support::code_objects::code_for;
use crate::support::make::plain;
use crate::support::{Scratch, fixture};

const YES: i32 = 0;
const NO: i32 = 1;

const SPIRV_MAGIC: &[u8] = b"\x03\x02\x23\x07";

/// Checks a file named `library` that has this content, and requires this exit code and report.
#[track_caller]
fn assert_answer(content: &[u8], flags: &str, code: i32, report: &str) {
    let scratch = Scratch::new();
    scratch.write("library", content);
    scratch
        .command("offloadkit check library --all")
        .words(flags)
        .run()
        .with_code(code)
        .with_stdout(report);
}

/// A bundle whose code for gfx90a needs XNACK to be on.
fn only_with_xnack() -> Vec<u8> {
    plain(&[
        ("@gfx90a:xnack+", &code_for("gfx90a:xnack+")),
        ("@gfx906", &code_for("gfx906")),
    ])
}

#[test]
fn a_gpu_is_served_by_its_own_code() {
    let expected = "\
gfx1100: yes; needs ROCm 7.1, for compressed bundles of version 3
  yes  library: 1 bundle; code object version 6
gfx90a: yes; needs ROCm 7.1, for compressed bundles of version 3
  yes  library: 1 bundle; code object version 6
";
    assert_answer(
        &fixture("sample.hipfb"),
        "-t gfx1100 -t gfx90a",
        YES,
        expected,
    );
}

#[test]
fn a_gpu_is_served_by_its_generic_target() {
    let expected = "\
gfx902:xnack+: yes; needs ROCm 7.1, for compressed bundles of version 3
  yes  library: 1 bundle; code object version 6
";
    assert_answer(&fixture("sample.hipfb"), "-t gfx902:xnack+", YES, expected);
}

#[test]
fn any_gpu_is_served_by_spirv() {
    let bundle = plain(&[
        ("hip-spirv64-amd-amdhsa--amdgcnspirv", SPIRV_MAGIC),
        ("@gfx906", b"code"),
    ]);
    let expected = "\
gfx1201: yes; needs ROCm 6.4, for SPIR-V
  yes  library: 1 bundle
";
    assert_answer(&bundle, "-t gfx1201", YES, expected);
}

#[test]
fn offload_binaries_of_one_target_each_are_judged_together() {
    // The fixture's images are text. Given its magic, each passes for bitcode.
    let mut binaries = fixture("offload-v1.bin");
    while let Some(image) = binaries.windows(8).position(|bytes| bytes == b"code for") {
        binaries[image..][..4].copy_from_slice(b"BC\xc0\xde");
    }
    let expected = "\
gfx906: yes
  yes  library: 2 bundles
gfx1100: yes
  yes  library: 2 bundles
";
    assert_answer(&binaries, "-t gfx906,gfx1100", YES, expected);
}

#[test]
fn a_near_relatives_code_does_not_serve() {
    let expected = "\
gfx1103: no
  no   library: 1 bundle
         bundle 0 has gfx9-generic, gfx90a:xnack+, gfx90a:xnack-, gfx1100
";
    assert_answer(&fixture("sample.hipfb"), "-t gfx1103", NO, expected);
}

#[test]
fn a_library_with_a_bundle_for_other_gpus_runs_partly() {
    let library = [fixture("sample.hipfb"), only_with_xnack()].concat();
    let expected = "\
gfx1100: partly; needs ROCm 7.1, for compressed bundles of version 3
  partly library: 2 bundles; code object version 6
         no code for mirror; there is some for gfx906, gfx90a:xnack+
         no code for scale<float>(float*, float); there is some for gfx906, gfx90a:xnack+
         bundle 1 has gfx906, gfx90a:xnack+
";
    assert_answer(&library, "-t gfx1100", NO, expected);
}

#[test]
fn code_for_the_opposite_setting_of_a_feature_does_not_serve() {
    let expected = "\
gfx90a:xnack-: no
  no   library: 1 bundle
         bundle 0 has gfx906, gfx90a:xnack+
";
    assert_answer(&only_with_xnack(), "-t gfx90a:xnack-", NO, expected);
}

#[test]
fn a_target_that_leaves_features_open_is_told_which_settings_work() {
    let expected = "\
gfx90a: yes, but only as gfx90a:sramecc-:xnack+ or gfx90a:sramecc+:xnack+; needs ROCm 6.4, for code object version 6
  yes  library: 1 bundle; code object version 6
";
    assert_answer(&only_with_xnack(), "-t gfx90a", YES, expected);
}
