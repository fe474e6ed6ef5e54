//! AMD's HIP runtime, on its own COMGR, loads the code that `replace` has put in a file.

use crate::support::{Hip, Scratch, make};

const GPUS: [&str; 2] = ["gfx90a", "gfx1100"];
const COMPRESS: &str = "--offload-compress";
/// The first entry after the host's is for gfx1100.
const ADDRESS: &str = "0.1";
const LIBRARY: &str = "libkernels.so";

/// Makes the old code larger than the least, so that the new code can be smaller.
const OLD_BALLAST: usize = 50_000;
const MUCH_MORE_BALLAST: usize = 2_000_000;

/// The flags that add this many bytes to the kernel's code.
fn ballast(scratch: &Scratch, size: usize) -> [String; 2] {
    scratch.write("ballast", make::noise(size));
    let definition = format!("-DBALLAST=\"{}\"", scratch.absolute("ballast"));
    [definition, "-Wno-c23-extensions".into()]
}

/// Compiles `new.co`, whose variable `target` begins with "new".
fn compile_new_code(scratch: &Scratch, processor: &str, ballast_size: usize) {
    let [definition, no_warning] = ballast(scratch, ballast_size);
    let bare_code = ["--offload-device-only", "--no-gpu-bundle-output"];
    let flags = [
        &bare_code[..],
        &["-DEDITION=\"new \"", &definition, &no_warning],
    ]
    .concat();
    scratch.compile_kernels(&[processor], &flags, "new.co");
}

/// Builds `old/program` with the kernel in it, and `old/client` with the kernel in [`LIBRARY`].
fn build_old_files(scratch: &Scratch, flags: &[&str]) {
    let [definition, no_warning] = ballast(scratch, OLD_BALLAST);
    let flags = [flags, &[&definition, &no_warning]].concat();
    scratch.make_folder("old");
    scratch
        .report_client(&GPUS, &flags)
        .named("old/program")
        .build();
    let linker = scratch.command("c++ -shared kernels.o -o");
    linker.arg(format!("old/{LIBRARY}")).succeeds();
    let client = scratch
        .client("hip/report.cpp")
        .flags(&["-Lold", "-lkernels"]);
    let client = client.with_amd_library(&Hip::V6_4.runtime());
    client.named("old/client").build();
}

/// Puts `new.co` in the program and the library, and requires each HIP to load it from both.
#[track_caller]
fn assert_new_code_loads(scratch: &Scratch, new_target: &str) {
    for name in ["program", LIBRARY] {
        let replace = scratch.offloadkit(&["replace", &format!("old/{name}"), "--entry", ADDRESS]);
        replace
            .args(&["--with", "new.co", "-o", &format!("new/{name}")])
            .succeeds();
    }
    for hip in Hip::ALL {
        for program in ["new/program", "old/client"] {
            let run = scratch
                .simulate(hip, &GPUS)
                .search("new")
                .succeeds(&[program]);
            run.assert_loaded(&hip.comgr());
            assert_eq!(
                run.values("code"),
                [GPUS[0], new_target],
                "{hip:?}, {program}"
            );
            assert_eq!(run.values("relocated"), ["yes", "yes"]);
            assert_eq!(run.launches("probe "), GPUS.len());
        }
    }
}

#[track_caller]
fn assert_smaller_and_much_larger_code_loads(flags: &[&str]) {
    let scratch = Scratch::new();
    build_old_files(&scratch, flags);
    let size_in = |folder| scratch.read(&format!("{folder}/{LIBRARY}")).len();

    compile_new_code(&scratch, "gfx1100", 1);
    assert_new_code_loads(&scratch, "new gfx1100");
    assert!(size_in("new") <= size_in("old"));

    compile_new_code(&scratch, "gfx1100", MUCH_MORE_BALLAST);
    assert_new_code_loads(&scratch, "new gfx1100");
    assert!(size_in("new") > 5 * size_in("old"));
}

#[test]
#[ignore = "needs the reference tools"]
fn smaller_and_much_larger_code_loads_from_a_plain_bundle() {
    assert_smaller_and_much_larger_code_loads(&[]);
}

#[test]
#[ignore = "needs the reference tools"]
fn smaller_and_much_larger_code_loads_from_a_compressed_bundle() {
    assert_smaller_and_much_larger_code_loads(&[COMPRESS]);
}

#[test]
#[ignore = "needs the reference tools"]
fn generic_code_loads_from_a_processors_own_entry() {
    let scratch = Scratch::new();
    build_old_files(&scratch, &[]);
    compile_new_code(&scratch, "gfx11-generic", 1);
    assert_new_code_loads(&scratch, "new gfx11-generic");
}
