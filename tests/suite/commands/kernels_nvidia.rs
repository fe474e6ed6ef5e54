//! `offloadkit kernels` on NVIDIA's code, alone and beside AMD's.

use serde_json::{Value, json};

use crate::support::make::plain;
use crate::support::{Scratch, column, fixture};

/// Has `hoard`, which spills, `pick` and `recurse`, which only need a stack, `mirror` and `scale`.
const CUBIN: &str = "nvidia/sm_86.cubin";

const TABLE_FOR_SM_86: &str = "\
REGISTERS  SPILLS  SHARED    STACK  TARGET  KERNEL
       24      26       0       56  sm_86   hoard
       10       0     256        0  sm_86   mirror
        8       0       0      128  sm_86   pick
       24       0       0  unknown  sm_86   recurse
        8       0       0        0  sm_86   scale<float>(float*, float)
";

/// Has the cubin as `new.cubin`, the same as if from an older CUDA as `old.cubin`, and `spills.co`.
fn with_both_vendors() -> Scratch {
    let scratch = Scratch::with_fixtures(&["spills.co"]);
    scratch.write("new.cubin", fixture(CUBIN));
    scratch.write("old.cubin", cubin_without_spill_figures());
    scratch
}

/// The cubin with no attributes that give the CUDA release or mark instructions.
fn cubin_without_spill_figures() -> Vec<u8> {
    const RELEASE_RECORD: [u8; 4] = [4, 0x37, 4, 0];
    const HOARDS_MARKS_RECORD: [u8; 4] = [4, 0x55, 26 * 8, 0];
    const UNUSED_ATTRIBUTE: u8 = 0xff;
    let mut cubin = fixture(CUBIN);
    for record in cubin.as_chunks_mut().0 {
        if [RELEASE_RECORD, HOARDS_MARKS_RECORD].contains(record) {
            record[1] = UNUSED_ATTRIBUTE;
        }
    }
    cubin
}

#[track_caller]
fn report(scratch: &Scratch, arguments: &str) -> Value {
    let step = scratch.command("offloadkit kernels --json");
    step.words(arguments).json()
}

#[test]
fn a_gpu_gets_the_cubin_that_serves_it_however_that_is_stored() {
    let files = [
        CUBIN,
        "nvidia/lz4.fatbin",
        "nvidia/zstd.fatbin",
        "nvidia/groups.fatbin",
    ];
    let scratch = Scratch::with_fixtures(&files);
    for file in files {
        let finished = scratch
            .offloadkit(&["kernels", file, "-t", "sm_89"])
            .succeeds();
        finished.with_stdout(TABLE_FOR_SM_86).with_stderr("");
    }
}

#[test]
fn ptx_beside_a_cubin_for_the_same_gpu_is_not_mentioned() {
    let scratch = Scratch::with_fixtures(&["nvidia/host.o"]);
    let report = report(&scratch, "nvidia/host.o --name mirror");
    let targets = column(&report["kernels"], "target");
    assert_eq!(targets, ["sm_80", "sm_86", "sm_90a"]);
    assert_eq!(report["warnings"], json!([]));
}

#[test]
fn a_gpu_that_only_ptx_serves_is_told_so() {
    Scratch::with_fixtures(&["nvidia/plain.fatbin"])
        .command("offloadkit kernels nvidia/plain.fatbin -t sm_120")
        .fails(1, "warning: nvidia/plain.fatbin: some code is PTX");
}

#[test]
fn an_entry_of_an_unknown_kind_is_only_a_warning() {
    const FIRST_ENTRYS_KIND: usize = 16;
    const FIRST_ENTRYS_SM_NUMBER: usize = 44;
    let mut fatbin = fixture("nvidia/plain.fatbin");
    fatbin[FIRST_ENTRYS_KIND] = 0x33;
    fatbin[FIRST_ENTRYS_SM_NUMBER] = 75;
    let scratch = Scratch::new();
    scratch.write("odd", fatbin);
    let finished = scratch.command("offloadkit kernels odd").succeeds();
    finished.with_stderr_containing("odd: some code is of a kind that OffloadKit cannot look into");
}

#[test]
fn relocatable_code_is_marked_as_such() {
    let scratch = Scratch::with_fixtures(&["nvidia/rdc.o"]);
    let report = report(&scratch, "nvidia/rdc.o -t sm_80");
    let names = column(&report["kernels"], "name");
    assert_eq!(
        names,
        ["hoard", "mirror", "pick", "recurse", "_Z5scaleIfEvPT_S0_"]
    );
    assert_eq!(report["kernels"][1]["shared_bytes"], 256);
    assert_eq!(report["kernels"][1]["relocatable"], true);
    assert!(
        report["warnings"]
            .to_string()
            .contains("some code is relocatable")
    );
}

#[test]
fn a_cubin_in_a_bundle_is_read_and_must_be_one() {
    let scratch = Scratch::new();
    let entries = [
        ("openmp-nvptx64-nvidia-cuda--sm_86", &fixture(CUBIN)[..]),
        ("openmp-nvptx64-nvidia-cuda--sm_90", &fixture("spills.co")),
    ];
    scratch.write("bundle", plain(&entries));
    scratch
        .command("offloadkit kernels bundle")
        .fails(2, "entry 0.1: labelled sm_90, but not a cubin")
        .with_stdout(TABLE_FOR_SM_86);
}

#[test]
fn an_entry_that_cannot_be_decompressed_is_an_error_after_the_rest() {
    const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
    let mut fatbin = fixture("nvidia/zstd.fatbin");
    let last_frame = fatbin.windows(4).rposition(|bytes| bytes == ZSTD_MAGIC);
    fatbin[last_frame.unwrap()] = 0;
    let scratch = Scratch::new();
    scratch.write("damaged", fatbin);
    scratch
        .command("offloadkit kernels damaged -t sm_86,sm_120")
        .fails(2, "damaged: entry 0.5")
        .with_stdout(TABLE_FOR_SM_86);
}

#[test]
fn each_vendor_has_a_table_with_its_own_figures() {
    let expected = "\
VGPR  AGPR  SGPR  SPILLS  LDS  SCRATCH  WAVE  OCCUPANCY  LIMIT  TARGET   FILE       ENTRY  KERNEL
  16     0     2    26/0    0      108    32      16/16      -  gfx1100  spills.co  0.0    hoard

REGISTERS  SPILLS  SHARED  STACK  TARGET  FILE       ENTRY  KERNEL
       24      26       0     56  sm_86   new.cubin  0.0    hoard
       24       -       0     56  sm_86   old.cubin  0.0    hoard
";
    with_both_vendors()
        .command("offloadkit kernels new.cubin old.cubin spills.co --name hoard")
        .succeeds()
        .with_stdout(expected);
}

#[test]
fn the_json_has_only_the_figures_that_exist() {
    let report = report(&with_both_vendors(), "old.cubin --name recurse");
    let expected = json!([{
        "name": "recurse",
        "demangled_name": "recurse",
        "target": "sm_86",
        "file": "old.cubin",
        "address": "0.0",
        "registers": 24,
        "shared_bytes": 0,
        "stack_bytes": null,
        "code_bytes": 896,
        "relocatable": false,
    }]);
    assert_eq!(report["kernels"], expected);
}

#[test]
fn an_amd_kernel_has_the_json_of_release_0_1() {
    let report = report(&with_both_vendors(), "spills.co --name hoard");
    let expected = json!({
        "name": "hoard",
        "demangled_name": "hoard",
        "target": "gfx1100",
        "file": "spills.co",
        "address": "0.0",
        "vgprs": 16,
        "agprs": 0,
        "sgprs": 2,
        "vgpr_spills": 26,
        "sgpr_spills": 0,
        "lds_bytes": 0,
        "scratch_bytes": 108,
        "wavefront_size": 32,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&report["kernels"][0][field], value, "{field}");
    }
}

#[test]
fn an_unknown_stack_sorts_first() {
    let report = report(&with_both_vendors(), "new.cubin --sort stack");
    let names = column(&report["kernels"], "name");
    assert_eq!(names[..3], ["recurse", "pick", "hoard"]);
}

#[test]
fn a_figure_that_is_absent_sorts_after_zero() {
    let scratch = with_both_vendors();
    let files_sorted_by = |key: &str| {
        let arguments = format!("old.cubin new.cubin spills.co --name scale --sort {key}");
        column(&report(&scratch, &arguments)["kernels"], "file").join(" ")
    };
    assert_eq!(files_sorted_by("shared"), "old.cubin new.cubin spills.co");
    assert_eq!(files_sorted_by("spills"), "spills.co new.cubin old.cubin");
}

#[test]
fn the_spilling_filter_says_what_it_could_not_judge() {
    let finished = with_both_vendors()
        .command("offloadkit kernels new.cubin old.cubin --spilling --json")
        .succeeds()
        .with_stderr_containing("passed over 5 NVIDIA kernels with no spill figures");
    assert_eq!(column(&finished.json()["kernels"], "file"), ["new.cubin"]);
}

#[test]
fn more_spill_instructions_than_before_fail_the_baseline() {
    let scratch = with_both_vendors();
    let mut baseline = report(&scratch, "new.cubin spills.co");
    scratch.write("same", baseline.to_string());
    scratch
        .command("offloadkit kernels new.cubin spills.co --baseline same")
        .succeeds()
        .with_stdout("No new or larger spills in 8 kernels\n");

    let nvidias_hoard = &mut baseline["kernels"][1];
    nvidias_hoard["spill_instructions"] = 2.into();
    scratch.write("fewer", baseline.to_string());
    let expected = "\
SPILLS BEFORE  NOW  TARGET  KERNEL
            2   26  sm_86   hoard
";
    scratch
        .command("offloadkit kernels new.cubin spills.co --baseline fewer")
        .run()
        .with_code(1)
        .with_stdout(expected);
}

#[test]
fn a_new_kernel_that_spills_fails_the_baseline() {
    let scratch = with_both_vendors();
    scratch.write(
        "baseline",
        report(&scratch, "new.cubin --name mirror").to_string(),
    );
    let step = scratch.command("offloadkit kernels new.cubin --baseline baseline --json");
    let expected = json!([{
        "name": "hoard",
        "demangled_name": "hoard",
        "target": "sm_86",
        "before": null,
        "after": { "spill_instructions": 26 },
    }]);
    assert_eq!(step.run().with_code(1).json()["regressions"], expected);
}

#[test]
fn spills_that_either_side_lacks_are_not_compared() {
    let scratch = with_both_vendors();
    for (before, now) in [("old.cubin", "new.cubin"), ("new.cubin", "old.cubin")] {
        scratch.write("baseline", report(&scratch, before).to_string());
        scratch
            .offloadkit(&["kernels", now, "--baseline", "baseline"])
            .fails(1, "nothing was compared")
            .with_stderr_containing("passed over 5 NVIDIA kernels")
            .with_stdout("");
    }
}

#[test]
fn a_baseline_of_amds_kernels_lets_no_nvidia_spill_pass() {
    let scratch = with_both_vendors();
    scratch.write("baseline", report(&scratch, "spills.co").to_string());
    scratch
        .command("offloadkit kernels new.cubin spills.co --baseline baseline")
        .run()
        .with_code(1)
        .with_stdout_containing("new   26  sm_86   hoard");
}

#[test]
fn an_amd_kernel_without_its_spills_is_no_baseline() {
    let scratch = with_both_vendors();
    let baseline = json!({ "kernels": [{ "name": "hoard", "target": "gfx1100" }] });
    scratch.write("baseline", baseline.to_string());
    scratch
        .command("offloadkit kernels spills.co --baseline baseline")
        .fails(2, "missing field `vgpr_spills`");
}
