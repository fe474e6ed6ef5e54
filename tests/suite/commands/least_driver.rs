//! What `check` says of drivers and ROCm releases, and of entries that none would load.

use serde_json::Value;

use crate::support::code_objects::{code_for, with_version};
use crate::support::fatbins::{CUBIN, PTX, cubin_from, fatbin};
use crate::support::make::{plain, zstd_ccob};
use crate::support::{Scratch, fixture};

const NO: i32 = 1;
const ERROR: i32 = 2;

fn verdict(content: &[u8], flags: &str) -> Value {
    let scratch = Scratch::new();
    scratch.write("code", content);
    let check = scratch.command("offloadkit check code --json").words(flags);
    check.run().json()["targets"][0].take()
}

fn ptx_of_version(version: &str) -> Vec<u8> {
    format!(".version {version}\n.target sm_80\n.entry k() {{}}\0").into_bytes()
}

#[test]
fn each_answer_has_the_least_driver_and_what_sets_it() {
    let cases = [
        (ptx_of_version("8.2"), "535", "PTX 8.2", "530"),
        (
            fatbin(&[(PTX, 80, &ptx_of_version("8.7"))]),
            "570",
            "PTX 8.7",
            "12.6",
        ),
        (cubin_from(118), "450", "cubins from CUDA 11.8", "440.33.01"),
        (cubin_from(126), "525", "cubins from CUDA 12.6", "11.8"),
        (
            fixture("nvidia/zstd.fatbin"),
            "580",
            "cubins from CUDA 13.5",
            "575.51",
        ),
    ];
    for (code, driver, cause, too_old) in cases {
        let any_driver = verdict(&code, "-t sm_86");
        assert_eq!(any_driver["verdict"], "yes");
        assert_eq!(any_driver["needs"]["driver"], driver);
        assert_eq!(any_driver["needs"]["cause"], cause);
        assert_eq!(
            verdict(&code, &format!("-t sm_86 --driver {driver}"))["verdict"],
            "yes"
        );
        assert_eq!(
            verdict(&code, &format!("-t sm_86 --driver {too_old}"))["verdict"],
            "no"
        );
    }
}

#[test]
fn only_what_the_gpu_would_load_sets_the_driver() {
    let code = fatbin(&[
        (CUBIN, 86, &cubin_from(128)),
        (PTX, 80, &ptx_of_version("8.7")),
    ]);
    assert_eq!(verdict(&code, "-t sm_89")["needs"]["driver"], "525");
    assert_eq!(verdict(&code, "-t sm_90")["needs"]["driver"], "570");
}

#[test]
fn tegra_takes_ptx_before_a_desktop_cubin_unless_the_driver_is_new() {
    let cubin = cubin_from(126);
    let with_ptx = fatbin(&[(CUBIN, 86, &cubin), (PTX, 80, &ptx_of_version("8.2"))]);
    assert_eq!(verdict(&with_ptx, "-t sm_87")["needs"]["cause"], "PTX 8.2");
    assert_eq!(
        verdict(&with_ptx, "-t sm_87 --driver 13.2")["files"][0]["nvidia"]["cubin"],
        1
    );
    for (flags, expected) in [
        ("", "no"),
        ("--driver 12.6", "no"),
        ("--driver 13.2", "yes"),
    ] {
        assert_eq!(
            verdict(&cubin, &format!("-t sm_87 {flags}"))["verdict"],
            expected
        );
    }
}

#[test]
fn a_driver_that_is_none_is_refused() {
    let scratch = Scratch::with_fixtures(&["sample.hipfb"]);
    scratch
        .command("offloadkit check sample.hipfb -t sm_86 --driver new")
        .fails(ERROR, "such as 535");
}

#[test]
fn the_format_decides_the_least_rocm() {
    let old_code = plain(&[("@gfx90a", &with_version(code_for("gfx90a"), 5))]);
    assert_eq!(verdict(&old_code, "-t gfx90a")["needs"], Value::Null);
    assert_eq!(
        verdict(&zstd_ccob(2, &old_code), "-t gfx90a")["needs"]["release"],
        "ROCm 6.2"
    );
    assert_eq!(
        verdict(&code_for("gfx90a"), "-t gfx90a --driver 450")["needs"]["release"],
        "ROCm 6.4"
    );
}

#[test]
fn the_first_version_of_compression_is_a_no_until_it_is_rewritten() {
    let scratch = Scratch::new();
    scratch.write("p/old", zstd_ccob(1, &fixture("plain.hipfb")));
    scratch
        .command("offloadkit check p -t gfx1100")
        .run()
        .with_code(NO)
        .with_stdout_containing("version 1");
    scratch
        .command("offloadkit prune p --keep gfx1100 --compress --in-place")
        .succeeds();
    scratch.command("offloadkit check p -t gfx1100").succeeds();
}

#[test]
fn a_fatbins_entry_must_be_whole_and_what_its_header_says() {
    let ptx = ptx_of_version("8.0");
    let cases: [(u16, &[u8], &str); 5] = [
        (PTX, &ptx[..ptx.len() - 2], "ends inside a function"),
        (PTX, &fixture("nvidia/sm_86.cubin"), "is not PTX"),
        (CUBIN, &ptx, "is not a cubin"),
        (CUBIN, b"BC\xc0\xdejunk", "is not a cubin"),
        (CUBIN, &[0; 256], "not code"),
    ];
    for (kind, content, reason) in cases {
        let scratch = Scratch::new();
        scratch.write("code", fatbin(&[(kind, 86, content)]));
        for command in ["offloadkit check code -t sm_86", "offloadkit verify code"] {
            scratch
                .command(command)
                .run()
                .with_code(NO)
                .with_stdout_containing(reason);
        }
    }
}
