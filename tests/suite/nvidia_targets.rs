//! `check` and `prune` follow NVIDIA's rules for which code runs on which GPU.

use crate::support::{Scratch, make, read_all};

const METHOD_ZSTD: u16 = 1;

fn ptx(target: &str) -> Vec<u8> {
    format!(".version 8.8\n.target {target}\n").into_bytes()
}

/// A cubin that is nothing but its ELF header.
fn cubin(sm_number: u8) -> Vec<u8> {
    const EM_CUDA: u8 = 190;
    let mut header = b"\x7fELF\x02\x01\x01\x41\x08".to_vec();
    header.resize(64, 0);
    header[18] = EM_CUDA;
    // The second byte of `e_flags`.
    header[49] = sm_number;
    header
}

/// A plain bundle with an entry for each target.
fn bundle(entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut ids = Vec::new();
    for (target, _) in entries {
        ids.push(format!("openmp-nvptx64-nvidia-cuda--{target}"));
    }
    let mut named = Vec::new();
    for (id, (_, code)) in ids.iter().zip(entries) {
        named.push((id.as_str(), code.as_slice()));
    }
    make::plain(&named)
}

/// The GPUs, of a range from SM 75 to SM 120, for which `check` says yes.
fn gpus_that_run(file: &[u8]) -> Vec<&'static str> {
    let scratch = Scratch::new();
    scratch.write("code", file);
    let mut gpus = Vec::new();
    for gpu in ["sm_75", "sm_86", "sm_90", "sm_100", "sm_103", "sm_120"] {
        let finished = scratch.offloadkit(&["check", "code", "-t", gpu]).run();
        if finished.status.success() {
            gpus.push(gpu);
        } else {
            finished.with_code(1);
        }
    }
    gpus
}

/// The targets that are left in `file` once it is pruned for `gpu`.
fn kept_for(gpu: &str, file: &[u8]) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.write("code", file);
    let arguments = ["prune", "code", "--keep", gpu, "-o", "pruned"];
    scratch.offloadkit(&arguments).succeeds();
    let entries = read_all(&scratch.read("pruned")).unwrap();
    entries.into_iter().map(|entry| entry.target).collect()
}

#[test]
fn check_counts_a_cubin_within_its_major_version() {
    let file = bundle(&[("sm_80", cubin(80))]);
    assert_eq!(gpus_that_run(&file), ["sm_86"]);
}

#[test]
fn check_counts_ptx_on_every_later_gpu() {
    let file = bundle(&[("sm_90", ptx("sm_90"))]);
    let expected = ["sm_90", "sm_100", "sm_103", "sm_120"];
    assert_eq!(gpus_that_run(&file), expected);
}

#[test]
fn check_counts_the_suffix_a_on_one_gpu() {
    let file = bundle(&[("sm_90a", ptx("sm_90a"))]);
    assert_eq!(gpus_that_run(&file), ["sm_90"]);
}

#[test]
fn check_counts_the_suffix_f_within_its_family() {
    let file = bundle(&[("sm_100f", ptx("sm_100f"))]);
    assert_eq!(gpus_that_run(&file), ["sm_100", "sm_103"]);
}

#[test]
fn check_finds_ptx_in_a_compressed_bundle() {
    let content = bundle(&[("sm_103", ptx("sm_103"))]);
    let file = make::ccob(2, METHOD_ZSTD, &content, &make::raw_frame(&content));
    assert_eq!(gpus_that_run(&file), ["sm_103", "sm_120"]);
}

#[test]
fn prune_keeps_all_that_runs_on_the_gpu_and_nothing_else() {
    let file = bundle(&[
        ("sm_75", ptx("sm_75")),
        ("sm_80", cubin(80)),
        ("sm_90a", ptx("sm_90a")),
        ("sm_100f", ptx("sm_100f")),
    ]);
    assert_eq!(kept_for("sm_86", &file), ["sm_75", "sm_80"]);
    assert_eq!(kept_for("sm_90", &file), ["sm_75", "sm_90a"]);
    assert_eq!(kept_for("sm_103", &file), ["sm_75", "sm_100f"]);
    assert_eq!(kept_for("sm_120", &file), ["sm_75"]);
}

#[test]
fn prune_refuses_to_leave_only_a_cubin_that_cannot_run() {
    let scratch = Scratch::new();
    scratch.write("code", bundle(&[("sm_80", cubin(80))]));
    let arguments = ["prune", "code", "--keep", "sm_90", "--dry-run"];
    let finished = scratch.offloadkit(&arguments).run().with_code(2);
    let expected = "would be left without device code; bundle 0 has sm_80";
    assert!(finished.stderr.contains(expected), "{finished}");
}
