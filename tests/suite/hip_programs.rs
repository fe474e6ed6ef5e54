//! Programs on AMD's HIP runtime print and launch the same with our stand-in as with AMD's COMGR 7.2.4.

use std::os::unix::fs::symlink;

use crate::support::paths::{fixture, in_peers};
use crate::support::{Hip, Scratch, Simulated};

/// One machine has them all.
const GPUS: [&str; 6] = [
    "gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201",
];
const TWO_GPUS: [&str; 2] = ["gfx90a", "gfx1100"];

const COMPRESS: &str = "--offload-compress";
const ROCBLAS_FOLDER: &str = "corpus/librocblas4";
const ROCBLAS: &str = "librocblas.so.4";

/// A command on AMD's COMGR 7.2.4. Libraries are looked for in the scratch folder too.
#[track_caller]
fn run_on_amd(scratch: &Scratch, hip: Hip, gpus: &[&str], command: &[&str]) -> Simulated {
    let run = scratch
        .simulate(hip, gpus)
        .with_comgr_7_2()
        .with_caches()
        .search(".")
        .succeeds(command);
    run.assert_loaded(&Hip::V7_2.comgr());
    run.assert_not_loaded(&scratch.comgr_stand_in());
    run
}

/// Runs a command on both COMGRs, requires them to agree, and gives our run.
#[track_caller]
fn compare(scratch: &Scratch, hip: Hip, gpus: &[&str], command: &[&str]) -> Simulated {
    let amd = run_on_amd(scratch, hip, gpus, command);
    let ours = scratch
        .simulate(hip, gpus)
        .with_comgr_7_2()
        .with_caches()
        .search(".")
        .on_stand_in()
        .succeeds(command);
    ours.assert_loaded(&scratch.comgr_stand_in());
    ours.assert_same_as(&amd);
    ours
}

/// Requires that `report` loaded, relocated and launched the code for these processors, in this order.
#[track_caller]
fn assert_ran_code_for(report: &Simulated, processors: &[&str]) {
    assert_eq!(report.values("code"), processors);
    assert_eq!(report.values("relocated"), vec!["yes"; processors.len()]);
    assert_eq!(report.launches("probe "), processors.len());
    assert!(
        !report.values("filled").contains(&"no"),
        "{}",
        report.finished
    );
}

#[test]
#[ignore = "needs the reference tools"]
fn a_plain_program_runs_as_on_amds_comgr() {
    let scratch = Scratch::new();
    let report = scratch.report_client(&GPUS, &[]).build();
    for hip in Hip::ALL {
        assert_ran_code_for(&compare(&scratch, hip, &GPUS, &[&report]), &GPUS);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_compressed_program_runs_as_on_amds_comgr() {
    let scratch = Scratch::new();
    let report = scratch.report_client(&GPUS, &[COMPRESS]).build();
    for hip in Hip::ALL {
        assert_ran_code_for(&compare(&scratch, hip, &GPUS, &[&report]), &GPUS);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_generic_program_runs_as_on_amds_comgr() {
    let gpus = ["gfx942", "gfx1030", "gfx1100", "gfx1201"];
    let generics = [
        "gfx9-4-generic",
        "gfx10-3-generic",
        "gfx11-generic",
        "gfx12-generic",
    ];
    let scratch = Scratch::new();
    let plain = scratch.report_client(&generics, &[]).named("plain").build();
    let compressed = scratch
        .report_client(&generics, &[COMPRESS])
        .named("compressed")
        .build();
    for hip in Hip::ALL {
        for report in [&plain, &compressed] {
            assert_ran_code_for(&compare(&scratch, hip, &gpus, &[report]), &generics);
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_pruned_program_runs_as_the_whole_one_does() {
    let scratch = Scratch::new();
    let whole = scratch.report_client(&GPUS, &[]).build();
    let prune = ["prune", &whole, "--keep", &TWO_GPUS.join(",")];
    scratch.offloadkit(&prune).args(&["-o", "plain"]).succeeds();
    scratch
        .offloadkit(&prune)
        .args(&["--compress", "-o", "compressed"])
        .succeeds();

    for hip in Hip::ALL {
        let expected = run_on_amd(&scratch, hip, &TWO_GPUS, &[&whole]);
        assert_ran_code_for(&expected, &TWO_GPUS);
        for pruned in ["plain", "compressed"] {
            assert!(scratch.read(pruned).len() < scratch.read(&whole).len());
            compare(&scratch, hip, &TWO_GPUS, &[pruned]).assert_same_as(&expected);
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn bundles_load_as_modules_as_on_amds_comgr() {
    let scratch = Scratch::new();
    let report = scratch.report_client(&TWO_GPUS, &[]).build();
    scratch.compile_kernels(&TWO_GPUS, &["--offload-device-only"], "plain.hipfb");
    scratch.compile_kernels(
        &TWO_GPUS,
        &["--offload-device-only", COMPRESS],
        "compressed.hipfb",
    );
    for hip in Hip::ALL {
        let ours = compare(
            &scratch,
            hip,
            &TWO_GPUS,
            &[&report, "plain.hipfb", "compressed.hipfb"],
        );
        assert_ran_code_for(&ours, &["gfx90a", "gfx90a", "gfx1100", "gfx1100"]);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_bare_code_object_loads_as_a_module_as_on_amds_comgr() {
    let gpus = ["gfx942"];
    let scratch = Scratch::new();
    let report = scratch.report_client(&gpus, &[]).build();
    scratch.compile_kernels(
        &gpus,
        &["--offload-device-only", "--no-gpu-bundle-output"],
        "bare.co",
    );
    for hip in Hip::ALL {
        assert_ran_code_for(&compare(&scratch, hip, &gpus, &[&report, "bare.co"]), &gpus);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn hip_7_works_out_the_true_occupancy() {
    // These are the families whose limits COMGR 7.0 understates.
    let gpus = ["gfx90a", "gfx950", "gfx1030"];
    let scratch = Scratch::new();
    let report = scratch.report_client(&gpus, &[]).build();
    let ours = compare(&scratch, Hip::V7_2, &gpus, &[&report]);
    assert_eq!(ours.values("regsPerBlock"), ["131072", "131072", "131072"]);
    assert_eq!(ours.values("occupancy"), ["12", "12", "12"]);
}

#[test]
#[ignore = "needs the reference tools"]
fn no_hip_takes_code_for_a_near_relative() {
    let scratch = Scratch::new();
    let report = scratch.report_client(&["gfx1030"], &[]).build();
    for hip in Hip::ALL {
        let machine = || {
            scratch
                .simulate(hip, &["gfx1031"])
                .with_comgr_7_2()
                .with_caches()
        };
        for run in [
            machine().run(&[&report]),
            machine().on_stand_in().run(&[&report]),
        ] {
            assert!(!run.finished.status.success(), "{}", run.finished);
            assert_eq!(run.launches("probe "), 0);
            assert_eq!(run.launches("__amd_rocclr_fill"), 1, "{}", run.finished);
        }
    }
}

/// Builds the rocBLAS client, and links rocBLAS's folder of kernels into the scratch folder.
fn build_sgemm(scratch: &Scratch) -> String {
    symlink(
        in_peers(&format!("{ROCBLAS_FOLDER}/rocblas")),
        scratch.path("rocblas"),
    )
    .unwrap();
    let client = scratch
        .client("hip/sgemm.cpp")
        .with_amd_library(&whole_rocblas());
    client.with_amd_library(&Hip::V6_4.runtime()).build()
}

fn whole_rocblas() -> String {
    in_peers(&format!("{ROCBLAS_FOLDER}/{ROCBLAS}"))
}

#[track_caller]
fn assert_multiplied_on_two_gpus(sgemm: &Simulated) {
    const SIZES: usize = 2;
    assert_eq!(
        sgemm.launches("Cijk_"),
        SIZES * TWO_GPUS.len(),
        "{}",
        sgemm.dispatches
    );
}

#[test]
#[ignore = "needs the reference tools"]
fn rocblas_multiplies_as_on_amds_comgr() {
    let scratch = Scratch::new();
    let sgemm = build_sgemm(&scratch);
    symlink(whole_rocblas(), scratch.path(ROCBLAS)).unwrap();
    for hip in Hip::ALL {
        assert_multiplied_on_two_gpus(&compare(&scratch, hip, &TWO_GPUS, &[&sgemm]));
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn a_pruned_rocblas_multiplies_as_the_whole_one_does() {
    let scratch = Scratch::new();
    let sgemm = build_sgemm(&scratch);
    let prune = ["prune", &whole_rocblas(), "--keep", &TWO_GPUS.join(",")];
    scratch
        .offloadkit(&prune)
        .args(&["--compress", "--level", "1", "-o", ROCBLAS])
        .succeeds();

    for hip in Hip::ALL {
        let machine = scratch
            .simulate(hip, &TWO_GPUS)
            .with_comgr_7_2()
            .with_caches();
        let expected = machine
            .search(&in_peers(ROCBLAS_FOLDER))
            .succeeds(&[&sgemm]);
        expected.assert_loaded(&whole_rocblas());

        let pruned = compare(&scratch, hip, &TWO_GPUS, &[&sgemm]);
        pruned.assert_loaded(&scratch.absolute(ROCBLAS));
        pruned.assert_same_as(&expected);
        assert_multiplied_on_two_gpus(&pruned);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn rocblas_multiplies_the_same_from_its_pruned_and_compressed_folder() {
    const GPU: [&str; 1] = ["gfx90a"];
    const MOST_BYTES: u64 = 360_000_000;
    let scratch = Scratch::new();
    let sgemm = build_sgemm(&scratch);
    let whole = in_peers(ROCBLAS_FOLDER);
    let prune = scratch.offloadkit(&["prune", &whole, "--keep", GPU[0]]);
    let report = prune.words("--compress -o small --json").json();
    assert!(report["bytes_after"].as_u64().unwrap() <= MOST_BYTES);
    assert_eq!(report["not_pruned"], serde_json::json!([]));

    for hip in Hip::ALL {
        let machine = || scratch.simulate(hip, &GPU).with_comgr_7_2().with_caches();
        let expected = machine().search(&whole).succeeds(&[&sgemm]);
        expected.assert_loaded(&whole_rocblas());
        assert_ne!(expected.launches("Cijk_"), 0);

        for machine in [machine(), machine().on_stand_in()] {
            let pruned = machine.search("small").succeeds(&[&sgemm]);
            pruned.assert_loaded(&scratch.absolute(&format!("small/{ROCBLAS}")));
            pruned.assert_same_as(&expected);
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn the_readmes_pruned_rocblas_multiplies_on_debians_hip_with_its_defaults() {
    const EXAMPLE: &str = "offloadkit prune rocblas-install --keep gfx90a -o small";
    assert!(include_str!("../../README.md").contains(&format!("$ {EXAMPLE} |")));
    let scratch = Scratch::new();
    let sgemm = build_sgemm(&scratch);
    scratch.symlink("rocblas-install", &in_peers(ROCBLAS_FOLDER));
    scratch.command(EXAMPLE).succeeds();

    let run_from = |folder| {
        let machine = scratch.simulate(Hip::V6_4, &["gfx90a"]).with_caches();
        machine.search(folder).succeeds(&[&sgemm])
    };
    let pruned = run_from("small");
    pruned.assert_loaded(&Hip::V6_4.comgr());
    pruned.assert_same_as(&run_from("rocblas-install"));
}

#[test]
#[ignore = "needs the reference tools"]
fn the_amd_back_end_passes_the_device_suite() {
    let scratch = Scratch::new();
    let suite = scratch
        .client("ol/device_suite.cpp")
        .with_offloadkit()
        .build();
    for hip in Hip::ALL {
        // The image has code for the first itself, and generic code for the second.
        for gpu in TWO_GPUS {
            let machine = || scratch.simulate(hip, &[gpu]).with_comgr_7_2().with_caches();
            let command = [&suite, "amdgpu", &fixture("kernels.hipfb")];
            let amd = machine().succeeds(&command);
            let ours = machine().on_stand_in().succeeds(&command);
            amd.assert_not_loaded(&scratch.comgr_stand_in());
            ours.assert_loaded(&scratch.comgr_stand_in());
            assert_eq!(ours.finished.stdout, "the device suite passed\n");
            assert_eq!(ours.finished.stdout, amd.finished.stdout);
            assert_eq!(sorted_launches(&ours), sorted_launches(&amd));
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn the_amd_back_end_passes_the_device_suite_through_llvm_23s_calls() {
    let scratch = Scratch::new();
    let suite = scratch.client("ol/device_suite.cpp");
    let suite = suite.with_our_liboffload_23().build();
    for hip in Hip::ALL {
        for gpu in TWO_GPUS {
            let machine = scratch.simulate(hip, &[gpu]).with_comgr_7_2().with_caches();
            let command = [&suite, "amdgpu", &fixture("kernels.hipfb")];
            let run = machine.on_stand_in().succeeds(&command);
            assert_eq!(run.finished.stdout, "the device suite passed\n");
        }
    }
}

/// For a program with several threads, whose launches come in no fixed order.
fn sorted_launches(run: &Simulated) -> Vec<&str> {
    let mut launches: Vec<&str> = run.dispatches.lines().collect();
    launches.sort_unstable();
    launches
}
