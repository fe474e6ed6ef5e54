//! Our `clang-unbundle-archive`.

use crate::support::make::plain;
use crate::support::{Scratch, Step, fixture};

/// Makes `in.a`, of three members:
///
/// - `libbc-x.o`, a plain bundle for gfx906:xnack- and sm_70;
/// - `libpacked.o`, a compressed bundle for gfx9-generic and others;
/// - `y.o`, an object bundle for gfx906 and gfx1100.
fn with_archive() -> Scratch {
    let two_vendors = plain(&[
        ("@gfx906:xnack-", b"a"),
        ("openmp-nvptx64-nvidia-cuda--sm_70", b"b"),
    ]);
    let scratch = Scratch::new();
    scratch.write("libbc-x.o", two_vendors);
    scratch.write("libpacked.o", fixture("sample.hipfb"));
    scratch.write("y.o", fixture("tiny.o"));
    scratch
        .command("ar rc in.a libbc-x.o libpacked.o y.o")
        .succeeds();
    scratch
}

/// Prepares to unbundle `in.a` into `out.a`.
fn unbundle(scratch: &Scratch, flags: &str) -> Step {
    scratch
        .command("clang-unbundle-archive -input=in.a -output=out.a")
        .words(flags)
}

#[track_caller]
fn output_members(scratch: &Scratch) -> Vec<String> {
    let listing = scratch.command("ar t out.a").stdout();
    listing.lines().map(str::to_owned).collect()
}

#[test]
fn compatible_amd_code_is_named_as_bitcode() {
    let scratch = with_archive();
    unbundle(&scratch, "-offload-arch=gfx906:xnack-").succeeds();
    assert_eq!(output_members(&scratch), ["libbc-x.bc", "libbc-y.bc"]);
}

#[test]
fn nvidia_code_is_named_as_a_cubin() {
    let scratch = with_archive();
    unbundle(&scratch, "--offload-arch=sm_70").succeeds();
    assert_eq!(output_members(&scratch), ["libx.cubin"]);
}

#[test]
fn the_type_flag_sets_the_members_extension() {
    let scratch = with_archive();
    unbundle(&scratch, "-offload-arch gfx9-generic -type=o").succeeds();
    assert_eq!(output_members(&scratch), ["libpacked.o"]);
}

#[test]
fn the_host_output_is_the_input() {
    let scratch = with_archive();
    unbundle(&scratch, "-offload-arch=gfx9-generic -host-output=host.a").succeeds();
    scratch.assert_holds("host.a", scratch.read("in.a"));
}

#[test]
fn a_dry_run_writes_nothing() {
    let scratch = with_archive();
    let names_before = scratch.names("");
    scratch
        .command("offloadkit unbundle-archive -input=in.a -offload-arch=sm_70 -dry-run")
        .words("-output=out.a -host-output=host.a")
        .succeeds();
    assert_eq!(scratch.names(""), names_before);
}

#[test]
fn a_target_that_no_member_serves_is_an_error_and_writes_nothing() {
    let scratch = with_archive();
    let names_before = scratch.names("");
    unbundle(&scratch, "-offload-arch=gfx803 -host-output=host.a")
        .fails(1, "no member has code for gfx803");
    assert_eq!(scratch.names(""), names_before);
}
