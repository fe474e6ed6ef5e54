//! We find the same cubins, PTX and resources as NVIDIA's cuobjdump.

use serde_json::Value;

use crate::support::paths::{fixture, in_peers};
use crate::support::{Scratch, Step, assert_same_lines};

/// Has nvcc compile for two GPUs, and keep PTX for later ones.
const TARGETS: &str =
    "-gencode=arch=compute_80,code=[sm_80,compute_80] -gencode=arch=compute_120,code=sm_120";
/// The target of `nvidia/sm_86.cubin`, which cuobjdump does not print for a bare cubin.
const BARE_CUBINS_TARGET: &str = "sm_86";

fn nvidia_tool(scratch: &Scratch, name: &str) -> Step {
    scratch.step(&in_peers(&format!("nvcc/nvidia/cu13/bin/{name}")))
}

/// The sorted contents of the files with this extension in a folder. The two tools' names differ.
fn contents(scratch: &Scratch, folder: &str, extension: &str) -> Vec<Vec<u8>> {
    let mut contents = Vec::new();
    for name in scratch.names(folder) {
        if name.ends_with(extension) {
            contents.push(scratch.read(&format!("{folder}/{name}")));
        }
    }
    contents.sort();
    contents
}

#[track_caller]
fn assert_same_code(file: &str) {
    let scratch = Scratch::new();
    scratch
        .offloadkit(&["extract", file, "-o", "ours"])
        .succeeds();
    scratch.make_folder("theirs");
    for (flag, extension) in [("-xelf", ".cubin"), ("-xptx", ".ptx")] {
        let cuobjdump = nvidia_tool(&scratch, "cuobjdump").in_folder("theirs");
        cuobjdump.args(&["-all", flag, "all", file]).succeeds();

        let ours = contents(&scratch, "ours", extension);
        let theirs = contents(&scratch, "theirs", extension);
        assert!(!theirs.is_empty(), "{file} has no {extension} files");
        assert_eq!(ours.len(), theirs.len(), "{extension} files of {file}");
        assert!(ours == theirs, "the {extension} files of {file} differ");
    }
}

/// A line for each kernel, in cuobjdump's words: `sm_86 mirror REG:10 STACK:0 SHARED:256`.
fn our_resources(scratch: &Scratch, file: &str) -> Vec<String> {
    let report = scratch.offloadkit(&["kernels", file, "--json"]).json();
    let mut lines = Vec::new();
    for kernel in report["kernels"].as_array().unwrap() {
        let target = kernel["target"].as_str().unwrap();
        let name = kernel["name"].as_str().unwrap();
        let registers = &kernel["registers"];
        let shared = &kernel["shared_bytes"];
        let stack = match &kernel["stack_bytes"] {
            Value::Null => "UNKNOWN".into(),
            bytes => bytes.to_string(),
        };
        lines.push(format!(
            "{target} {name} REG:{registers} STACK:{stack} SHARED:{shared}"
        ));
    }
    lines.sort();
    lines
}

/// The same lines, from `cuobjdump -res-usage`.
fn their_resources(scratch: &Scratch, file: &str) -> Vec<String> {
    /// cuobjdump lists every function. Only a kernel has this bank, which holds its parameters.
    const KERNELS_BANK: &str = "CONSTANT[0]:";
    let cuobjdump = nvidia_tool(scratch, "cuobjdump");
    let listing = cuobjdump.args(&["-res-usage", file]).stdout();

    let mut target = BARE_CUBINS_TARGET;
    let mut name = "";
    let mut lines = Vec::new();
    for line in listing.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        match words[..] {
            ["arch", "=", architecture] => target = architecture,
            ["Function", label] => name = label.trim_end_matches(':'),
            [registers, stack, shared, ..] if line.contains(KERNELS_BANK) => {
                lines.push(format!("{target} {name} {registers} {stack} {shared}"));
            }
            _ => {}
        }
    }
    lines.sort();
    lines
}

#[track_caller]
fn assert_same_resources(file: &str) {
    let scratch = Scratch::new();
    let ours = our_resources(&scratch, file);
    let theirs = their_resources(&scratch, file);
    assert!(!theirs.is_empty(), "{file} has no kernels");
    assert_same_lines(&ours.join("\n"), &theirs.join("\n"));
}

#[track_caller]
fn assert_agreement(file: &str) {
    // This is shown on a failure.
    println!("{file}");
    assert_same_code(file);
    assert_same_resources(file);
}

/// Compiles the fixtures' kernels, in the scratch folder.
fn nvcc_on_sample(scratch: &Scratch) -> Step {
    let libraries = in_peers("nvcc/nvidia/cu13/lib");
    let nvcc = nvidia_tool(scratch, "nvcc").arg(fixture("sources/sample.cu"));
    nvcc.args(&["-DHUNGRY", "-L", &libraries]).words(TARGETS)
}

fn bitsandbytes(cuda_release: &str) -> String {
    in_peers(&format!(
        "corpus/bitsandbytes/libbitsandbytes_cuda{cuda_release}.so"
    ))
}

#[test]
#[ignore = "needs the reference tools"]
fn the_fixtures_agree() {
    for name in [
        "plain.fatbin",
        "lz4.fatbin",
        "zstd.fatbin",
        "groups.fatbin",
        "host.o",
        "rdc.o",
    ] {
        assert_agreement(&fixture(&format!("nvidia/{name}")));
    }
    assert_same_resources(&fixture("nvidia/sm_86.cubin"));
}

#[test]
#[ignore = "needs the reference tools"]
fn a_shared_library_agrees() {
    let scratch = Scratch::new();
    nvcc_on_sample(&scratch)
        .words("-shared -Xcompiler -fPIC -o libsample.so")
        .succeeds();
    assert_agreement(&scratch.absolute("libsample.so"));
}

/// The code is not compared: cuobjdump names these cubins after their source, and overwrites some.
#[test]
#[ignore = "needs the reference tools"]
fn the_resources_of_a_debug_build_agree() {
    let scratch = Scratch::new();
    nvcc_on_sample(&scratch)
        .words("-G -shared -Xcompiler -fPIC -o libsample.so")
        .succeeds();
    assert_same_resources(&scratch.absolute("libsample.so"));
}

/// It has each kernel twice: from before the device link, and from after it.
#[test]
#[ignore = "needs the reference tools"]
fn a_shared_library_with_a_device_link_agrees() {
    let scratch = Scratch::new();
    nvcc_on_sample(&scratch)
        .words("-rdc=true -shared -Xcompiler -fPIC -o libsample.so")
        .succeeds();
    assert_agreement(&scratch.absolute("libsample.so"));
}

#[test]
#[ignore = "needs the reference tools"]
fn an_archive_of_plain_and_relocatable_objects_agrees() {
    let scratch = Scratch::new();
    let objects = [fixture("nvidia/host.o"), fixture("nvidia/rdc.o")];
    nvcc_on_sample(&scratch)
        .words("-lib -o libsample.a")
        .args(&[&objects[0], &objects[1]])
        .succeeds();
    assert_agreement(&scratch.absolute("libsample.a"));
}

/// Its cubins are of the old ABI, and are plain or in LZ4.
#[test]
#[ignore = "needs the reference tools"]
fn bitsandbytes_for_cuda_11_8_agrees() {
    assert_agreement(&bitsandbytes("118"));
}

/// It has cubins of both ABIs.
#[test]
#[ignore = "needs the reference tools"]
fn bitsandbytes_for_cuda_12_8_agrees() {
    assert_agreement(&bitsandbytes("128"));
}

/// Its cubins are of the new ABI, and in zstd.
#[test]
#[ignore = "needs the reference tools"]
fn bitsandbytes_for_cuda_13_5_agrees() {
    assert_agreement(&bitsandbytes("135"));
}
