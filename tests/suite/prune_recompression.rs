//! Compressing fatbins again, fitting a limit, and keeping only the best entries.

use serde_json::{Value, json};

use crate::support::fatbins::{CUBIN, PTX, cubin_from, fatbin};
use crate::support::make::{noise, zip};
use crate::support::{Scratch, column, fixture, read_all};

const NO: i32 = 1;
const ERROR: i32 = 2;

/// PTX of CUDA 12.2 that each level compresses a little better.
fn long_ptx() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = String::from(".version 8.2\n.target sm_80\n.entry recurse() {\n");
    for _ in 0..20_000 {
        text += &format!(
            "add.s32 %r{}, %r{}, {};\n",
            random.u8(..40),
            random.u8(..40),
            random.u8(..9)
        );
    }
    (text + "}\0").into_bytes()
}

/// A plain fatbin that a driver for CUDA 12.0 loads on SM 86.
fn old_fatbin() -> Vec<u8> {
    fatbin(&[(CUBIN, 86, &cubin_from(126)), (PTX, 80, &long_ptx())])
}

/// Prunes `input` into `out`, and gives the report and the method of each entry.
#[track_caller]
fn prune(scratch: &Scratch, input: &[u8], flags: &str) -> (Value, Vec<Value>) {
    scratch.write("in", input);
    let report = scratch
        .command("offloadkit prune in -o out --json")
        .words(flags)
        .json();
    let listed = scratch.command("offloadkit list out --json").json();
    let entries = listed["files"][0]["bundles"][0]["entries"]
        .as_array()
        .unwrap();
    (
        report,
        entries
            .iter()
            .map(|entry| entry["compression"].clone())
            .collect(),
    )
}

#[test]
fn by_default_the_result_needs_no_newer_driver() {
    let scratch = Scratch::new();
    for flags in ["--compress", "--compress --driver 545"] {
        let (report, methods) = prune(&scratch, &old_fatbin(), flags);
        assert_eq!(methods, ["lz4", "lz4"]);
        assert_eq!(report["least_driver"]["before"]["driver"], "525");
        assert_eq!(report["least_driver"]["after"]["driver"], "525");
        assert!(report["zstd_would_save"].as_u64().unwrap() > 0);
        assert_eq!(
            read_all(&scratch.read("out")).unwrap(),
            read_all(&old_fatbin()).unwrap()
        );
    }
}

#[test]
fn a_newer_driver_allows_zstd_and_check_agrees() {
    let scratch = Scratch::new();
    let (report, methods) = prune(&scratch, &old_fatbin(), "--compress --driver 550");
    assert_eq!(methods, ["zstd", "zstd"]);
    assert_eq!(report["least_driver"]["after"]["driver"], "550.54.14");
    assert_eq!(
        read_all(&scratch.read("out")).unwrap(),
        read_all(&old_fatbin()).unwrap()
    );

    scratch
        .command("offloadkit check out -t sm_86 --driver 550")
        .succeeds();
    let too_old = scratch
        .command("offloadkit check out -t sm_86 --driver 545")
        .run();
    too_old.with_code(NO).with_stdout_containing("zstd");
}

#[test]
fn code_that_needs_such_a_driver_anyway_gets_zstd() {
    let scratch = Scratch::new();
    for name in ["nvidia/plain.fatbin", "nvidia/lz4.fatbin"] {
        let (report, methods) = prune(&scratch, &fixture(name), "--compress");
        assert_eq!(methods, ["zstd"; 4]);
        assert_eq!(
            report["least_driver"]["after"],
            report["least_driver"]["before"]
        );
        assert_eq!(
            read_all(&scratch.read("out")).unwrap(),
            read_all(&fixture(name)).unwrap()
        );
    }
}

#[test]
fn no_entry_grows() {
    let scratch = Scratch::new();
    for input in [
        fatbin(&[(CUBIN, 86, &noise(4096))]),
        fixture("nvidia/zstd.fatbin"),
        fixture("nvidia/groups.fatbin"),
    ] {
        prune(&scratch, &input, "--compress --level 1");
        scratch.assert_holds("out", input);
    }
}

fn size_with(scratch: &Scratch, flags: &str) -> usize {
    prune(scratch, &old_fatbin(), flags);
    scratch.read("out").len()
}

#[test]
fn a_limit_gets_the_least_work_that_fits() {
    let scratch = Scratch::new();
    let sizes = [3, 9, 19].map(|level| {
        size_with(
            &scratch,
            &format!("--compress --driver 550 --level {level}"),
        )
    });
    assert!(sizes[0] > sizes[1] && sizes[1] > sizes[2], "{sizes:?}");
    for size in [old_fatbin().len(), sizes[0], sizes[1]] {
        assert_eq!(
            size_with(&scratch, &format!("--max-size {size} --driver 550")),
            size
        );
    }
}

#[test]
fn a_limit_that_cannot_be_met_writes_nothing_and_says_what_would_help() {
    let scratch = Scratch::new();
    scratch.write("file", old_fatbin());
    scratch.write("folder/file", old_fatbin());
    scratch.write("demo.whl", zip(&[("demo/file".into(), old_fatbin())]));
    for input in ["file", "folder", "demo.whl"] {
        let prune = scratch
            .command("offloadkit prune --max-size 1KiB -o out")
            .arg(input);
        let refused = prune.fails(NO, "nothing was written");
        refused.with_stderr_containing("cost most, unpacked: sm_80 (ptx) ");
        assert!(!scratch.exists("out"));
    }
    let prune = scratch.command("offloadkit prune file --max-size 1KiB -o out");
    prune.fails(NO, "--driver 550 would save about");
}

#[test]
fn options_keep_only_the_best_or_drop_ptx() {
    let cases = [
        ("--keep sm_89", json!(["sm_80", "sm_80 (ptx)", "sm_86"])),
        ("--keep sm_89 --best-only", json!(["sm_86"])),
        ("--keep sm_89 --drop-ptx", json!(["sm_80", "sm_86"])),
        (
            "--keep sm_89,sm_120 --drop-ptx",
            json!(["sm_80", "sm_80 (ptx)", "sm_86"]),
        ),
        // A Tegra GPU gets the PTX or the cubin, depending on its driver.
        ("--keep sm_87 --best-only", json!(["sm_80 (ptx)", "sm_86"])),
    ];
    let scratch = Scratch::new();
    for (flags, kept) in cases {
        let (report, _) = prune(&scratch, &fixture("nvidia/plain.fatbin"), flags);
        assert_eq!(report["kept"], kept, "{flags}");
    }
    scratch
        .command("offloadkit prune in --compress --drop-ptx -o out")
        .fails(ERROR, "need --keep");
}

#[test]
fn list_accounts_for_a_whole_file_and_a_whole_wheel() {
    let scratch = Scratch::with_fixtures(&["nvidia/host.o"]);
    let members = [
        ("demo/k.o".into(), fixture("nvidia/host.o")),
        ("demo/data".into(), noise(9000)),
    ];
    scratch.write("demo.whl", zip(&members));
    for (input, by) in [
        ("nvidia/host.o", "target"),
        ("demo.whl", "file,target"),
        ("demo.whl", "kernel"),
    ] {
        let listed = scratch
            .offloadkit(&["list", input, "--by", by, "--json"])
            .json();
        let rows = listed["breakdown"].as_array().unwrap();
        let sizes: Vec<u64> = rows
            .iter()
            .map(|row| row["stored_bytes"].as_u64().unwrap())
            .collect();
        assert_eq!(sizes.iter().sum::<u64>(), scratch.read(input).len() as u64);
        assert!(sizes.iter().rev().is_sorted());
    }
    let by_target = scratch.command("offloadkit list demo.whl").succeeds();
    by_target
        .with_stdout_containing("sm_80 (ptx)")
        .with_stdout_containing("(host code")
        .with_stdout_containing("(other files)");
    scratch
        .command("offloadkit list demo.whl --by kernel")
        .succeeds()
        .with_stdout_containing("mirror");
}

#[test]
fn kernels_sort_by_size_and_diff_shows_those_that_grew() {
    let scratch = Scratch::new();
    scratch.write("old", fixture("gfx1100.co"));
    let sorted = scratch
        .command("offloadkit kernels old --sort size --json")
        .json();
    let size = sorted["kernels"][0]["code_bytes"].as_u64().unwrap();
    assert!(size > sorted["kernels"][1]["code_bytes"].as_u64().unwrap());
    let symbols = scratch.command("readelf --dyn-syms --wide old").stdout();
    let name = column(&sorted["kernels"], "name")[0];
    let symbol = symbols.lines().find(|line| line.ends_with(name)).unwrap();
    assert_eq!(symbol.split_whitespace().nth(2).unwrap(), size.to_string());

    // A symbol has its address and then its size.
    let address = u64::from_str_radix(symbol.split_whitespace().nth(1).unwrap(), 16).unwrap();
    let fields = [address, size].map(u64::to_le_bytes).concat();
    let mut grown = fixture("gfx1100.co");
    let position = grown
        .windows(fields.len())
        .position(|bytes| bytes == fields)
        .unwrap();
    grown[position + 8..][..8].copy_from_slice(&(size + 400).to_le_bytes());
    grown.extend([0; 400]);
    scratch.write("new", grown);

    let diff = |flags: &str| {
        scratch
            .command("offloadkit diff old new --fail-on size")
            .words(flags)
            .run()
    };
    diff("")
        .with_code(NO)
        .with_stdout_containing(&format!("code_bytes {size} -> {}", size + 400));
    for (threshold, code) in [("399", NO), ("400", 0), ("1KiB", 0), ("5%", NO), ("10%", 0)] {
        diff(&format!("--size-threshold {threshold}")).with_code(code);
    }
}
