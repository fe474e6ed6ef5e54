//! `check` says yes exactly where AMD's real HIP, on a simulated GPU, loads and launches the code.

use crate::support::make::plain;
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

    let cases: [(&[&str], bool); 9] = [
        (&["./report"], true),
        (&["./hollow"], false),
        (&["./report", "sound.co"], true),
        (&["./report", "no-debug.co"], true),
        (&["./report", "says-more"], true),
        (&["./report", "says-less"], false),
        (&["./report", "says-other"], false),
        (&["./report", "stripped.co"], false),
        (&["./report", "empty.co"], false),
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
