//! `prune` on NVIDIA's fatbins, alone and in objects and archives, and beside AMD's bundles.

use serde_json::{Value, json};

use crate::support::fatbins::{CUBIN, PTX, fatbin};
use crate::support::{Scratch, fixture, make, read_all};

/// The exit code of every refusal.
const ERROR: i32 = 2;

/// A folder with one file, called `input`.
fn folder_with(input: &[u8]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("input", input);
    scratch
}

/// Prunes `input`, and gives the report and the result. A dry run must foretell the report.
#[track_caller]
fn prune(input: &[u8], flags: &str) -> (Value, Vec<u8>) {
    let scratch = folder_with(input);
    let prune = || {
        scratch
            .command("offloadkit prune input --json")
            .words(flags)
    };
    let report = prune().words("-o out").json();
    assert_eq!(prune().arg("--dry-run").json(), report);
    (report, scratch.read("out"))
}

/// Requires a fixture to shrink to entries for just these targets, each with its old bytes.
#[track_caller]
fn assert_keeps(name: &str, keep: &str, targets: &[&str]) {
    let input = fixture(&format!("nvidia/{name}"));
    let (_, output) = prune(&input, &format!("--keep {keep}"));
    assert!(output.len() < input.len(), "{name} has not shrunk");

    let originals = read_all(&input).unwrap();
    let entries = read_all(&output).unwrap();
    let mut kept: Vec<&str> = entries.iter().map(|entry| &entry.target[..]).collect();
    kept.sort();
    assert_eq!(kept, targets, "{name}");
    for entry in &entries {
        assert!(originals.contains(entry), "{} of {name}", entry.target);
    }

    let scratch = folder_with(&output);
    scratch.command("offloadkit verify input").succeeds();
    scratch
        .offloadkit(&["check", "input", "-t", keep])
        .succeeds();
}

#[track_caller]
fn assert_refused(input: &[u8], keep: &str, message: &str) {
    let scratch = folder_with(input);
    let prune = scratch.command("offloadkit prune input --in-place --keep");
    prune.arg(keep).fails(ERROR, message);
    assert_eq!(scratch.names(""), ["input"]);
    scratch.assert_holds("input", input);
}

#[test]
fn every_cubin_and_all_ptx_that_runs_on_the_gpu_stays() {
    for form in ["plain", "lz4", "zstd", "groups"] {
        let name = format!("{form}.fatbin");
        assert_keeps(&name, "sm_89", &["sm_80", "sm_80", "sm_86"]);
        assert_keeps(&name, "sm_90", &["sm_80", "sm_90a"]);
    }
    assert_keeps("groups.fatbin", "sm_103", &["sm_100f", "sm_80"]);
    assert_keeps("zstd.fatbin", "sm_80,sm_121", &["sm_120", "sm_80", "sm_80"]);
}

#[test]
fn an_object_is_pruned() {
    assert_keeps("host.o", "sm_90", &["sm_80", "sm_90a"]);
}

#[test]
fn the_report_tells_ptx_from_a_cubin_and_lto_ir_stays() {
    let (report, _) = prune(&fixture("nvidia/rdc.o"), "--keep sm_90");
    assert_eq!(report["kept"], json!(["sm_80 (lto_ir)", "sm_80 (ptx)"]));
    assert_eq!(report["removed"], json!(["sm_80", "sm_86"]));
}

#[test]
fn an_entry_of_an_unknown_kind_stays_whatever_its_target() {
    const UNKNOWN_KIND: u16 = 0x400;
    let unknown = (UNKNOWN_KIND, 120, &b"who knows"[..]);
    let kept = (CUBIN, 86, &b"kept"[..]);
    let input = fatbin(&[(CUBIN, 75, b"dropped"), unknown, kept]);
    assert_eq!(prune(&input, "--keep sm_86").1, fatbin(&[unknown, kept]));
}

#[test]
fn a_fatbin_for_other_gpus_is_emptied_if_another_serves() {
    let serving = fatbin(&[(PTX, 80, b"kept\0")]);
    let input = [fatbin(&[(CUBIN, 90, b"dropped")]), serving.clone()].concat();
    let (report, output) = prune(&input, "--keep sm_86");
    assert_eq!(report["emptied"], json!([0]));
    assert_eq!(output, [fatbin(&[]), serving].concat());
}

#[test]
fn a_file_with_nothing_left_for_the_gpu_is_refused_unless_that_is_allowed() {
    let input = fixture("nvidia/plain.fatbin");
    let message = "no fatbin would be left with code for a kept GPU; \
        pruning would remove sm_80, sm_80 (ptx), sm_86, sm_90a. Use --allow-empty";
    assert_refused(&input, "sm_75", message);
    assert_eq!(prune(&input, "--keep sm_75 --allow-empty").1, fatbin(&[]));
}

#[test]
fn lto_ir_for_another_gpu_is_not_code_that_is_left() {
    assert_refused(&fixture("nvidia/rdc.o"), "sm_75", "--allow-empty");
}

#[test]
fn nvccs_link_stub_is_not_code_that_is_left() {
    let input = [fixture("nvidia/stub.fatbin"), fixture("nvidia/lz4.fatbin")].concat();
    assert_refused(&input, "sm_75", "--allow-empty");
    let (report, _) = prune(&input, "--keep sm_75,sm_86");
    assert_eq!(report["unserved"], json!(["sm_75"]));
    assert_refused(&fixture("nvidia/stub.fatbin"), "sm_86", "--allow-empty");
}

#[test]
fn a_mistyped_name_is_refused_before_anything_is_written() {
    let input = fixture("nvidia/plain.fatbin");
    assert_refused(&input, "sm_80,sm_68", "'sm_68' is not a known processor");
    assert_refused(&input, "sm_86a", "'sm_86a' is not a known processor");
}

#[test]
fn a_damaged_group_is_not_split() {
    let mut input = fixture("nvidia/groups.fatbin");
    // The last group has cubins for SM 100 and SM 120.
    let near_end = input.len() - 100;
    input[near_end..].fill(0);
    assert_refused(&input, "sm_120", "the zstd stream is damaged");
}

#[test]
fn a_bare_cubin_is_refused() {
    assert_refused(&fixture("nvidia/sm_86.cubin"), "sm_86", "just one target");
}

/// A folder with `both.a`, an archive of these fixtures.
fn archive_of(fixtures: &[&str]) -> Scratch {
    let scratch = Scratch::with_fixtures(fixtures);
    scratch.command("ar rcS both.a").args(fixtures).succeeds();
    scratch
}

fn member_of(scratch: &Scratch, archive: &str, name: &str) -> Vec<u8> {
    let print = scratch.step("ar").args(&["p", archive, name]);
    print.succeeds().stdout_bytes
}

#[test]
fn nvidias_gpus_leave_amds_bundles_alone_even_from_compression() {
    let scratch = archive_of(&["plain.hipfb", "tiny.o", "nvidia/host.o"]);
    let prune = || scratch.command("offloadkit prune both.a --keep sm_86 --compress -o out.a");
    let report = prune().arg("--json").json();
    assert_eq!(report["removed"], json!(["sm_90a"]));
    assert_eq!(report["left_alone"][0], "gfx9-generic");
    prune()
        .succeeds()
        .with_stdout_containing("Kept:    sm_80, sm_80 (ptx), sm_86\n")
        .with_stdout_containing("--keep names none of that vendor's GPUs: gfx9-generic, ");
    for name in ["plain.hipfb", "tiny.o"] {
        assert!(
            member_of(&scratch, "out.a", name) == fixture(name),
            "{name}"
        );
    }
}

#[test]
fn amds_gpus_leave_nvidias_fatbins_alone() {
    let scratch = archive_of(&["plain.hipfb", "nvidia/host.o"]);
    let prune = scratch.command("offloadkit prune both.a --keep gfx1100 -o out.a --json");
    let left_alone = json!(["sm_80", "sm_80 (ptx)", "sm_86", "sm_90a"]);
    assert_eq!(prune.json()["left_alone"], left_alone);
    assert!(member_of(&scratch, "out.a", "host.o") == fixture("nvidia/host.o"));
}

#[test]
fn a_file_with_only_the_other_vendors_code_is_copied_with_a_warning() {
    for (name, keep) in [("nvidia/host.o", "gfx90a"), ("tiny.dll", "sm_86")] {
        let scratch = folder_with(&fixture(name));
        scratch
            .offloadkit(&["prune", "input", "--keep", keep, "-o", "out"])
            .succeeds()
            .with_stdout_containing("Left alone")
            .with_stderr_containing(&format!("the file has no code for {keep}"));
        scratch.assert_holds("out", fixture(name));
    }
}

#[test]
fn a_bundle_with_both_vendors_entries_is_pruned_as_one() {
    let input = make::plain(&[
        ("openmp-nvptx64-nvidia-cuda--sm_86", b"NVIDIA's"),
        ("openmp-amdgcn-amd-amdhsa--gfx90a", b"AMD's"),
    ]);
    let (report, _) = prune(&input, "--keep gfx90a");
    assert_eq!(report["removed"], json!(["sm_86"]));
    assert_eq!(report["left_alone"], json!([]));
}

/// A compressed offload binary of version 3, whose one image is the AMD code of `offload-v2.bin`.
fn nested_offload_binary() -> Vec<u8> {
    const MAGIC_AND_VERSION: &[u8] = b"\x10\xff\x10\xad\x03\0\0\0";
    const HEADER_SIZE: u64 = 40;
    const IMAGE_OFFSET: u64 = HEADER_SIZE + 40;
    let words = |words: &[u64]| -> Vec<u8> { words.iter().flat_map(|w| w.to_le_bytes()).collect() };

    let image = fixture("offload-v2.bin");
    // Its kinds and flags, the offset and count of its strings, and its image's offset and size.
    let entry = words(&[0, IMAGE_OFFSET, 0, IMAGE_OFFSET, image.len() as u64]);
    let body = [entry, image].concat();
    let stream = make::raw_frame(&body);
    // The stored size, the offset and count of the entries, and the inflated size.
    let stored_size = HEADER_SIZE + stream.len() as u64;
    let header = words(&[stored_size, HEADER_SIZE, 1, HEADER_SIZE + body.len() as u64]);
    [MAGIC_AND_VERSION, &header, &stream].concat()
}

#[test]
fn a_nested_offload_binary_is_refused_unless_it_is_the_other_vendors() {
    let binary = nested_offload_binary();
    let message = "an LLVM offload binary cannot be pruned";
    assert_refused(&binary, "gfx1100", message);

    let kept = (CUBIN, 86, &b"kept"[..]);
    let input = [fatbin(&[(CUBIN, 75, b"dropped"), kept]), binary.clone()].concat();
    assert_refused(&input, "sm_86,gfx1100", message);
    let (report, output) = prune(&input, "--keep sm_86");
    assert_ne!(report["left_alone"], json!([]));
    assert_eq!(output, [fatbin(&[kept]), binary].concat());
}
