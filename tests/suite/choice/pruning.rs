//! `prune` never changes the choice for a kept GPU, whatever the file.

use fastrand::Rng;
use offloadkit_core::Binary;
use offloadkit_core::target::TargetId;

use crate::support::Scratch;
use crate::support::fatbins::{CUBIN, PTX, fatbin};
use crate::support::make::{plain, zstd_ccob};

const CASES: u64 = 200;

const AMD_IDS: [&str; 11] = [
    "@gfx90a",
    "@gfx90a:xnack-",
    "@gfx90a:sramecc+:xnack+",
    "@gfx906:xnack-",
    "@gfx9-generic",
    "@gfx942",
    "@gfx9-4-generic:xnack+",
    "@gfx1100",
    "@gfx11-generic",
    "hip-spirv64-amd-amdhsa--amdgcnspirv",
    "host-x86_64-unknown-linux-gnu-",
];
const SM_NUMBERS: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];
const GPUS: [&str; 12] = [
    "gfx906",
    "gfx90a",
    "gfx90a:xnack+",
    "gfx942",
    "gfx950",
    "gfx1100",
    "gfx1103",
    "sm_75",
    "sm_87",
    "sm_89",
    "sm_103",
    "sm_121",
];

fn random_bundle(random: &mut Rng) -> Vec<u8> {
    let count = random.usize(1..=AMD_IDS.len());
    let ids = random.choose_multiple(AMD_IDS, count);
    let payloads: Vec<_> = ids.iter().map(|_| random.u64(..).to_le_bytes()).collect();
    let mut entries: Vec<_> = ids
        .into_iter()
        .zip(payloads.iter().map(|bytes| &bytes[..]))
        .collect();
    random.shuffle(&mut entries);
    let bundle = plain(&entries);
    if random.bool() {
        zstd_ccob(2, &bundle)
    } else {
        bundle
    }
}

fn random_fatbin(random: &mut Rng) -> Vec<u8> {
    let function = if random.bool() { ".entry k() {}" } else { "" };
    let mut entries = Vec::new();
    for _ in 0..random.usize(0..6) {
        let number = random.choice(SM_NUMBERS).unwrap();
        let mark = random.u64(..);
        let (kind, text) = if random.bool() {
            (
                PTX,
                format!(".version 8.0\n.target sm_{number}\n{function} // {mark}\n\0"),
            )
        } else {
            (CUBIN, format!("{mark}"))
        };
        entries.push((kind, number, text));
    }
    let entries = entries
        .iter()
        .map(|(kind, number, text)| (*kind, *number, text.as_bytes()));
    fatbin(&entries.collect::<Vec<_>>())
}

/// The code that each of a file's bundles gives the GPU, and then the one best piece.
fn choices(file: Vec<u8>, gpu: &str) -> Vec<(usize, Vec<u8>)> {
    let binary = Binary::from_bytes(file).unwrap();
    let all = binary.select_all(gpu).unwrap_or_default();
    let entries = all.into_iter().chain(binary.select(gpu).ok());
    entries
        .map(|entry| (entry.bundle(), entry.read().unwrap().to_vec()))
        .collect()
}

#[test]
fn a_kept_gpu_gets_the_same_code_after_pruning() {
    let scratch = Scratch::new();
    let mut served_count = 0;
    for seed in 0..CASES {
        let mut random = Rng::with_seed(seed);
        let mut file = Vec::new();
        for _ in 0..random.usize(1..5) {
            let make = random.choice([random_bundle, random_fatbin]).unwrap();
            file.extend(make(&mut random));
        }
        let kept_count = random.usize(1..4);
        let kept = random.choose_multiple(GPUS, kept_count);
        scratch.write("file", &file);
        let prune = scratch.command("offloadkit prune file --allow-empty -o pruned --keep");
        prune.arg(kept.join(",")).succeeds();

        for gpu in kept.iter().flat_map(|name| TargetId::new(*name).variants()) {
            let before = choices(file.clone(), gpu.as_str());
            let after = choices(scratch.read("pruned"), gpu.as_str());
            assert!(before == after, "seed {seed}, {gpu}");
            served_count += u64::from(!before.is_empty());
        }
    }
    assert!(served_count > CASES);
}
