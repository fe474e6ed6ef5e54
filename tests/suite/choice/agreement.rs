//! `check`, the C API, the Rust API and the loader, on every fixture and many GPUs.

use std::collections::BTreeSet;

use offloadkit_core::code_object::{Elf, is_nvidia_stub, ptx_target};
use offloadkit_core::{Binary, code_for};
use serde_json::Value;

use crate::support::fatbins::{CUBIN, PTX, fatbin};
use crate::support::{Scratch, fixture, paths};

/// The doubles are built once for each pair. The HIP double's second GPU is always a gfx1100.
const GPU_PAIRS: [(u32, &str); 6] = [
    (75, "gfx906:sramecc+:xnack-"),
    (80, "gfx90a:sramecc+:xnack-"),
    (86, "gfx90a:sramecc+:xnack+"),
    (89, "gfx942:sramecc+:xnack-"),
    (90, "gfx1030"),
    (120, "gfx1103"),
];

/// Its code is for a device link, so `check` counts it and no runtime can load it.
const AWAITS_DEVICE_LINK: &str = "fixtures/nvidia/rdc.o";
const PTX_80: &[u8] = b".version 8.0\n.target sm_80\n.entry k() {}\0";

/// What a device link leaves in a library: its own fatbin, and its input beside that.
fn write_device_linked_library(scratch: &Scratch) {
    let cubin = fixture("nvidia/sm_86.cubin");
    scratch.write("linked.bin", fatbin(&[(CUBIN, 86, &cubin)]));
    scratch.write(
        "input.bin",
        fatbin(&[(PTX, 80, PTX_80), (CUBIN, 86, &cubin)]),
    );
    let assembly = r#"
        .section .nv_fatbin, "a"
        .incbin "linked.bin"
        .section __nv_relfatbin, "a"
        .incbin "input.bin"
    "#;
    scratch.write("linked.s", assembly);
    scratch
        .command("cc -shared linked.s -o device-linked.so")
        .succeeds();
}

/// Every fixture that has entries of its own, and two files with what nvcc's link step adds.
fn inputs(scratch: &Scratch) -> Vec<String> {
    scratch.symlink("fixtures", &paths::fixture(""));
    let names = scratch.command("find fixtures/ -type f").stdout();
    let has_entries = |name: &&str| {
        Binary::from_bytes(scratch.read(name)).is_ok_and(|binary| binary.entries().len() > 0)
    };
    let mut inputs: Vec<String> = names
        .lines()
        .filter(has_entries)
        .map(String::from)
        .collect();

    let stub_first = [
        fixture("nvidia/stub.fatbin"),
        fixture("nvidia/plain.fatbin"),
    ];
    scratch.write("stub-first.fatbin", stub_first.concat());
    write_device_linked_library(scratch);
    inputs.extend(["stub-first.fatbin".into(), "device-linked.so".into()]);
    inputs
}

/// The answers of the C calls, one for each GPU and input.
fn answers_from_c(scratch: &Scratch, inputs: &[String]) -> Vec<Value> {
    let client = scratch.client("olk/choices.cpp").with_offloadkit().build();
    let inputs: Vec<&str> = inputs.iter().map(String::as_str).collect();
    let mut lines = BTreeSet::new();
    for (sm_number, amd_target) in GPU_PAIRS {
        let cuda = scratch.client("drivers/cuda_double.cpp");
        let cuda = cuda.flags(&[&format!("-DSM_NUMBER={sm_number}")]);
        cuda.shared_library("libcuda.so.1").build();
        let hip = scratch.client("drivers/hip_double.cpp");
        let hip = hip.flags(&[&format!("-DFIRST_TARGET=\"{amd_target}\""), "-ldl"]);
        hip.shared_library("libamdhip64.so.7").build();

        let step = scratch.step(&client).args(&inputs);
        let output = step.env("LD_LIBRARY_PATH", scratch.path("")).stdout();
        lines.extend(output.lines().map(String::from));
    }
    lines
        .iter()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Whether `check` finds any code for the GPU in the file, sound or not.
fn check_finds_code(scratch: &Scratch, file: &str, target: &str) -> bool {
    let report = scratch.offloadkit(&["check", "--json", file, "--target", target]);
    let verdict = &report.run().json()["targets"][0];
    if let Some(folder) = verdict["side_folders"].get(0) {
        return folder["serving"] != 0;
    }
    let Some(file) = verdict["files"].get(0) else {
        return false;
    };
    if target.starts_with("sm_") {
        return !file["nvidia"].is_null();
    }
    let groups = file["unserved"].as_array().unwrap().iter();
    let unserved: usize = groups
        .map(|group| group["bundles"].as_array().unwrap().len())
        .sum();
    file["bundles"] != unserved
}

/// Whether a driver can be given the code with no compiler or linker.
fn is_loadable(code: &[u8]) -> bool {
    ptx_target(code).is_some() || Elf::parse(code).is_ok_and(|elf| !elf.is_relocatable())
}

#[test]
fn every_interface_chooses_the_same_entry() {
    let scratch = Scratch::new();
    let inputs = inputs(&scratch);
    let answers = answers_from_c(&scratch, &inputs);
    assert_eq!(answers.len(), inputs.len() * (2 * GPU_PAIRS.len() + 1));

    for answer in answers {
        let file = answer["file"].as_str().unwrap();
        let target = answer["target"].as_str().unwrap();
        let content = scratch.read(file);
        let binary = Binary::from_bytes(content.clone()).unwrap();
        let entry_at = |index: &Value| binary.entries().nth(index.as_u64()? as usize);
        let chosen = entry_at(&answer["entry"]).map(|entry| entry.read().unwrap());
        assert_eq!(code_for(&content, target).ok(), chosen, "{answer}");

        let all = answer["all"].as_array().unwrap();
        assert_eq!(all.contains(&answer["entry"]), chosen.is_some(), "{answer}");
        assert_eq!(all.is_empty(), chosen.is_none(), "{answer}");
        if file != AWAITS_DEVICE_LINK {
            assert_eq!(
                check_finds_code(&scratch, file, target),
                chosen.is_some(),
                "{answer}"
            );
        }

        // A program is one code object, and each key of a kpack archive is a program.
        let is_several_programs = file.ends_with(".kpack") && all.len() > 1;
        let needs_link = file == "device-linked.so" && chosen.as_deref() == Some(PTX_80);
        let is_valid = chosen.is_some_and(|code| is_loadable(&code));
        assert_eq!(
            answer["is_valid"],
            is_valid && !is_several_programs && !needs_link,
            "{answer}"
        );
    }
}

#[test]
fn the_stub_of_a_link_step_is_never_the_answer() {
    let file = [fixture("nvidia/stub.fatbin"), fatbin(&[(PTX, 80, PTX_80)])].concat();
    let error = code_for(&file, "sm_75").unwrap_err().to_string();
    assert!(
        error.ends_with("what suits the GPU has no function"),
        "{error}"
    );

    let ptx_75 = b".version 8.0\n.target sm_75\n.entry k() {}\0";
    let file = [fixture("nvidia/stub.fatbin"), fatbin(&[(PTX, 75, ptx_75)])].concat();
    assert!(!is_nvidia_stub(&code_for(&file, "sm_75").unwrap()));
}

#[test]
fn the_input_of_a_device_link_serves_only_as_ptx_and_only_in_need() {
    let scratch = Scratch::new();
    write_device_linked_library(&scratch);
    let library = Binary::open(scratch.path("device-linked.so")).unwrap();
    let chosen_for = |gpu| -> Vec<String> {
        let entries = library.select_all(gpu).unwrap();
        entries
            .iter()
            .map(|entry| format!("{} {}", entry.bundle(), entry.id()))
            .collect()
    };
    assert_eq!(chosen_for("sm_89"), ["0 cubin-nvptx64-nvidia-cuda--sm_86"]);
    assert_eq!(chosen_for("sm_90"), ["1 ptx-nvptx64-nvidia-cuda--sm_80"]);

    let object = Binary::from_bytes(fixture("nvidia/rdc.o")).unwrap();
    let error = object.select_all("sm_86").unwrap_err().to_string();
    assert!(error.ends_with("is not linked"), "{error}");
}
