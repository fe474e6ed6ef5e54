//! `offloadkit doctor`, on made-up environments.

use serde_json::json;

use crate::support::{Scratch, Step, column, fixture};

const NO: i32 = 1;
const ERROR: i32 = 2;
const SITE: &str = "env/lib/python3.12/site-packages";

/// Installs one library as pip would, as version 1.2 of a package.
fn install(scratch: &Scratch, package: &str, library: &str, content: &[u8]) {
    scratch.write(&format!("{SITE}/{package}/{library}"), content);
    scratch.write(
        &format!("{SITE}/{package}-1.2.dist-info/RECORD"),
        format!("{package}/{library},,\r\n"),
    );
}

fn doctor(scratch: &Scratch, flags: &str) -> Step {
    let step = scratch.command("offloadkit doctor").words(flags);
    step.env("VIRTUAL_ENV", scratch.path("env"))
}

fn with_environment() -> Scratch {
    let scratch = Scratch::new();
    install(
        &scratch,
        "fresh",
        "libfresh.so",
        &fixture("nvidia/zstd.fatbin"),
    );
    install(
        &scratch,
        "hopper",
        "libhopper.so",
        &fixture("nvidia/sm_90a.fatbin"),
    );
    install(&scratch, "radeon", "libradeon.so", &fixture("sample.hipfb"));
    scratch
}

#[test]
fn each_problem_has_its_package_cause_error_and_remedy() {
    let scratch = with_environment();
    let expected = format!(
        "\
sm_86, with a driver for CUDA 12.2: 3 packages with GPU code in {}
hopper 1.2: libhopper.so has no code for sm_86; it has sm_90a
  You will see: \"no kernel image is available for execution on the device\"
  What to do:   install a build for sm_86
fresh 1.2: libfresh.so needs driver 580, for cubins from CUDA 13.5
  You will see: \"CUDA driver version is insufficient for CUDA runtime version\"
  What to do:   update to driver 580 or later, or install a build for an older CUDA
radeon 1.2: it has no code for NVIDIA's GPUs, only another vendor's
  You will see: no GPU is found
  What to do:   install its CUDA build
",
        scratch.absolute("env/lib")
    );
    doctor(&scratch, "--target RTX3090 --driver 535")
        .run()
        .with_code(NO)
        .with_stdout(&expected);
}

#[test]
fn a_machine_with_both_vendors_gpus_can_use_either() {
    let report = doctor(&with_environment(), "-t sm_90,gfx1100 --json").json();
    assert_eq!(
        report["packages"],
        json!(["fresh 1.2", "hopper 1.2", "radeon 1.2"])
    );
    assert_eq!(report["problems"], json!([]));
}

#[test]
fn an_override_is_offered_only_for_a_near_relative() {
    let scratch = Scratch::new();
    install(&scratch, "radeon", "libradeon.so", &fixture("sample.hipfb"));
    doctor(&scratch, "-t 780M")
        .run()
        .with_stdout_containing("HSA_OVERRIDE_GFX_VERSION=11.0.0, which may hang");
    assert!(
        !doctor(&scratch, "-t gfx1201")
            .run()
            .with_code(NO)
            .stdout
            .contains("HSA_")
    );
}

#[test]
fn gaps_come_last_and_are_no_failure() {
    let scratch = Scratch::new();
    install(
        &scratch,
        "ops",
        "libops_cuda118.so",
        &fixture("nvidia/sm_90a.fatbin"),
    );
    scratch.write(
        &format!("{SITE}/ops/libops_cuda128.so"),
        fixture("nvidia/zstd.fatbin"),
    );
    let text = doctor(&scratch, "-t sm_86").stdout();
    let last_line = text.lines().last().unwrap();
    assert!(
        last_line.contains("probably deliberate") && last_line.ends_with("ops 1.2"),
        "{text}"
    );
}

#[test]
fn conda_names_its_packages_too() {
    let scratch = Scratch::new();
    scratch.write("env/lib/libfaiss.so", fixture("nvidia/sm_90a.fatbin"));
    scratch.write(
        "env/conda-meta/lib-faiss-1.9.0-cuda_0.json",
        r#"{"files": ["lib/libfaiss.so"]}"#,
    );
    let step = doctor(&scratch, "-t sm_86 --json").without_env("VIRTUAL_ENV");
    let report = step.env("CONDA_PREFIX", scratch.path("env")).run().json();
    assert_eq!(
        report["problems"][0]["packages"],
        json!(["lib-faiss 1.9.0"])
    );
}

#[test]
fn a_cut_library_is_a_problem_of_its_package() {
    let scratch = Scratch::new();
    install(
        &scratch,
        "cut",
        "libcut.so",
        &fixture("sample.hipfb")[..100],
    );
    let report = doctor(&scratch, "-t gfx1100 --json")
        .run()
        .with_code(NO)
        .json();
    assert_eq!(column(&report["problems"], "kind"), ["unreadable"]);
    assert_eq!(report["problems"][0]["packages"], json!(["cut 1.2"]));
}

#[test]
fn the_answer_never_takes_more_than_twenty_lines() {
    let scratch = with_environment();
    for number in 0..30 {
        install(
            &scratch,
            &format!("p{number}\x1b"),
            "lib.so",
            &fixture("nvidia/sm_90a.fatbin"),
        );
    }
    let text = doctor(&scratch, "-t sm_70,sm_75,sm_80,sm_86,sm_89,sm_100,sm_120")
        .run()
        .with_code(NO)
        .stdout;
    assert!(text.lines().count() <= 20, "{text}");
    assert!(!text.contains('\x1b'));
}

#[test]
fn by_default_the_gpus_and_the_driver_are_this_machines() {
    let scratch = with_environment();
    let double = scratch.client("drivers/cuda_double.cpp");
    double.shared_library("libcuda.so.1").build();
    let on_double = |step: Step| {
        step.env("LD_LIBRARY_PATH", scratch.path(""))
            .run()
            .with_code(NO)
    };
    on_double(doctor(&scratch, "")).with_stdout_containing("sm_86, with a driver for CUDA 12.4");
    for flags in ["-t native", "-t sm_90 --driver native"] {
        let check = scratch.command("offloadkit check env").words(flags);
        on_double(check).with_stdout_containing("supports only CUDA 12.4");
    }
}

#[test]
fn a_path_that_is_not_there_is_an_error() {
    doctor(&Scratch::new(), "absent -t sm_86").fails(ERROR, "absent");
}

#[test]
fn a_driver_that_is_older_than_the_gpu_is_a_problem_whatever_the_code() {
    let scratch = Scratch::new();
    install(&scratch, "old", "old.ptx", &fixture("kernels.ptx"));
    doctor(&scratch, "--target RTX5090 --driver 570").succeeds();
    doctor(&scratch, "--target RTX5090 --driver 565")
        .run()
        .with_code(NO)
        .with_stdout_containing("\nsm_120 itself needs driver 570\n");
    scratch
        .command("offloadkit check env --target RTX5090 --driver 565")
        .succeeds()
        .with_stderr_containing("sm_120 itself needs driver 570");
}
