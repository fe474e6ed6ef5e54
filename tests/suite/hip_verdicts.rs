//! `check` says yes exactly where AMD's real HIP, on a simulated GPU, loads and launches the code.

use crate::support::code_objects::with_version;
use crate::support::make::{plain, zstd_ccob};
use crate::support::paths::{client_source, in_llvm_22};
use crate::support::{Hip, Scratch};

/// The simulated GPU, with the features that it reports.
const DEVICE: &str = "gfx90a:sramecc+:xnack-";

fn compile(scratch: &Scratch, target: &str, output: &str) -> Vec<u8> {
    scratch
        .command("clang-22 -x hip -nogpuinc -nogpulib -O2")
        .words("--offload-device-only --no-gpu-bundle-output")
        .arg(format!("--offload-arch={target}"))
        .args(&[&client_source("hip/kernels.hip"), "-o", output])
        .succeeds();
    scratch.read(output)
}

#[test]
#[ignore = "needs the reference tools"]
fn check_agrees_with_hip() {
    let scratch = Scratch::new();
    scratch.report_client(&["gfx90a"], &[]).build();
    let sound = compile(&scratch, "gfx90a", "sound.co");
    let for_xnack = compile(&scratch, "gfx90a:xnack+", "xnack.co");
    let for_gfx942 = compile(&scratch, "gfx942", "gfx942.co");
    scratch.write("says-less", plain(&[("@gfx90a", &for_xnack)]));
    scratch.write("says-more", plain(&[("@gfx90a:xnack-", &sound)]));
    scratch.write("says-other", plain(&[("@gfx90a", &for_gfx942)]));
    scratch.write("version-1", zstd_ccob(1, &plain(&[("@gfx90a", &sound)])));
    scratch.write("empty.co", "");
    let objcopy = || scratch.step(&in_llvm_22("bin/llvm-objcopy"));
    objcopy()
        .words("--strip-all sound.co stripped.co")
        .succeeds();
    objcopy()
        .words("--strip-debug sound.co no-debug.co")
        .succeeds();
    objcopy()
        .words("--remove-section .hip_fatbin report hollow")
        .succeeds();

    let cases: [(&[&str], bool); 10] = [
        (&["./report"], true),
        (&["./hollow"], false),
        (&["./report", "sound.co"], true),
        (&["./report", "no-debug.co"], true),
        (&["./report", "says-more"], true),
        (&["./report", "says-less"], false),
        (&["./report", "says-other"], false),
        (&["./report", "stripped.co"], false),
        (&["./report", "empty.co"], false),
        (&["./report", "version-1"], false),
    ];
    for (command, runs) in cases {
        let file = command.last().unwrap();
        let checked = scratch.offloadkit(&["check", file, "-t", DEVICE]).run();
        checked.with_code(if runs { 0 } else { 1 });
        for hip in Hip::ALL {
            let finished = scratch.simulate(hip, &["gfx90a"]).run(command).finished;
            assert_eq!(finished.status.success(), runs, "{hip:?}: {finished}");
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn partly_means_that_hip_launches_some_kernels_and_not_others() {
    // In the first a guard leaves the kernel out. In the second its whole bundle lacks the GPU.
    for guarded_targets in ["gfx90a,gfx942", "gfx942"] {
        let scratch = Scratch::new();
        scratch.compile_kernels(&["gfx90a", "gfx942"], &[], "kernels.o");
        scratch
            .command("clang-22 -x hip -nogpuinc -nogpulib -O2 -fPIC -c -o guarded.o")
            .arg(format!("--offload-arch={guarded_targets}"))
            .arg(client_source("hip/guarded.hip"))
            .succeeds();
        let client = scratch
            .client("hip/launch_guarded.cpp")
            .flags(&["kernels.o", "guarded.o"]);
        let program = client.with_amd_library(&Hip::V6_4.runtime()).build();

        for (gpu, verdict) in [("gfx90a", "partly"), ("gfx942", "yes"), ("gfx1100", "no")] {
            let report = scratch
                .offloadkit(&["check", &program, "-t", gpu, "--json"])
                .run()
                .json();
            assert_eq!(report["targets"][0]["verdict"], verdict);
            for hip in Hip::ALL {
                let runs = |command: &[&str]| {
                    scratch
                        .simulate(hip, &[gpu])
                        .run(command)
                        .finished
                        .status
                        .success()
                };
                assert_eq!(runs(&[&program]), verdict != "no");
                assert_eq!(runs(&[&program, "guarded"]), verdict == "yes");
            }
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn an_old_header_decides_the_features_whatever_the_label_says() {
    const FEATURE_BITS_AT: usize = 49;
    const XNACK: u8 = 1;
    const SRAMECC: u8 = 2;
    let scratch = Scratch::new();
    scratch.report_client(&["gfx906"], &[]).build();
    let mut code = with_version(compile(&scratch, "gfx906", "new.co"), 3);
    for (features, runs) in [(SRAMECC, true), (0, false), (SRAMECC | XNACK, false)] {
        code[FEATURE_BITS_AT] = features;
        scratch.write("old", plain(&[("@gfx906", &code)]));
        let checked = scratch
            .command("offloadkit check old -t gfx906:sramecc+:xnack-")
            .run();
        checked.with_code(if runs { 0 } else { 1 });
        for hip in Hip::ALL {
            let finished = scratch
                .simulate(hip, &["gfx906"])
                .run(&["./report", "old"])
                .finished;
            // HIP 7.2 takes no code of version 3.
            let runs = runs && matches!(hip, Hip::V6_4);
            assert_eq!(finished.status.success(), runs, "{hip:?}: {finished}");
        }
    }
}
