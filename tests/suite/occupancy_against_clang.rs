//! The occupancy that `kernels` works out from a code object, beside what clang said as it compiled it.

use std::collections::{BTreeMap, BTreeSet};

use offloadkit_core::target::PROCESSORS;

use crate::support::Scratch;

/// These are tried in every mode, and the other processors in their default mode alone.
const SPREAD: [&str; 8] = [
    "gfx1010",
    "gfx1030",
    "gfx1100",
    "gfx1102",
    "gfx1151",
    "gfx1200",
    "gfx11-generic",
    "gfx12-generic",
];
const OTHER_MODES: [&str; 3] = [
    "-mcumode",
    "-mwavefrontsize64",
    "-mcumode -mwavefrontsize64",
];

const VGPR_COUNTS: [u32; 16] = [
    24, 25, 33, 41, 49, 61, 65, 73, 85, 96, 97, 121, 129, 169, 193, 256,
];
const AGPR_COUNTS: [u32; 5] = [16, 40, 65, 129, 256];
const SGPR_COUNTS: [u32; 8] = [44, 52, 60, 70, 78, 84, 92, 100];
const LDS_SIZES: [u32; 8] = [4, 1500, 2100, 4096, 7000, 12_000, 22_000, 32_768];
const WORK_GROUP_SIZES: [u32; 7] = [32, 64, 128, 192, 320, 704, 1024];
const WAVE_CAPS: [u32; 4] = [1, 3, 5, 7];

/// OpenCL source with a kernel on each side of many thresholds.
#[derive(Default)]
struct Source(String);

impl Source {
    fn add(&mut self, name: &str, attribute: &str, body: &str) {
        self.0 += &format!(
            "kernel __attribute__(({attribute})) void {name}(global int *out) {{ {body} }}\n"
        );
    }

    fn for_processor(processor: &str) -> Self {
        let mut source = Self::default();
        source.add_register_users(processor);
        source.add_work_group_sizes();
        for waves in WAVE_CAPS {
            let attribute = format!("amdgpu_waves_per_eu(1, {waves})");
            source.add(&format!("capped_{waves}"), &attribute, "*out = 1;");
        }
        source
    }

    fn add_register_users(&mut self, processor: &str) {
        // A small work-group leaves a kernel all the registers.
        let roomy = "amdgpu_flat_work_group_size(1, 64)";
        for count in VGPR_COUNTS {
            self.add(&format!("vgprs_{count}"), roomy, &claim('v', count));
        }
        // These two give every kernel 96, and refuse one that needs more.
        let has_fixed_sgprs = ["gfx802", "gfx805"].contains(&processor);
        for count in SGPR_COUNTS.into_iter().filter(|_| !has_fixed_sgprs) {
            self.add(&format!("sgprs_{count}"), roomy, &claim('s', count));
        }
        if ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx9-4-generic"].contains(&processor) {
            for count in AGPR_COUNTS {
                let body = claim('a', count) + &claim('v', 30);
                self.add(&format!("agprs_{count}"), roomy, &body);
            }
        }
    }

    fn add_work_group_sizes(&mut self) {
        for size in WORK_GROUP_SIZES {
            let at_most = format!("amdgpu_flat_work_group_size(1, {size})");
            let exactly = format!("reqd_work_group_size({}, 2, 1)", size / 2);
            for bytes in LDS_SIZES {
                let body = format!("volatile local char tile[{bytes}]; tile[*out] = 1;");
                self.add(&format!("at_most_{size}_lds_{bytes}"), &at_most, &body);
                self.add(&format!("exactly_{size}_lds_{bytes}"), &exactly, &body);
            }
        }
    }
}

/// A statement that makes a kernel use `count` registers of the kind that `letter` stands for.
fn claim(letter: char, count: u32) -> String {
    format!(r#"__asm volatile("" ::: "{letter}{}");"#, count - 1)
}

/// Compiles to `kernels.out`, and gives clang's figure for each kernel.
fn compile(scratch: &Scratch, processor: &str, flags: &str) -> BTreeMap<String, u64> {
    scratch.write("kernels.cl", Source::for_processor(processor).0);
    let remarks = scratch
        .command("clang-22 -target amdgcn-amd-amdhsa -nogpulib -cl-no-stdinc -O1 -w kernels.cl")
        .words("-Rpass-analysis=kernel-resource-usage -fno-caret-diagnostics -o kernels.out")
        .arg(format!("-mcpu={processor}"))
        .words(flags)
        .succeeds()
        .stderr;

    let word_after = |line: &str, label: &str| {
        let (_, rest) = line.split_once(label)?;
        rest.split_whitespace().next().map(str::to_owned)
    };
    let mut figures = BTreeMap::new();
    let mut name = String::new();
    for line in remarks.lines() {
        if let Some(next_name) = word_after(line, "Function Name:") {
            name = next_name;
        } else if let Some(waves) = word_after(line, "Occupancy [waves/SIMD]:") {
            figures.insert(name.clone(), waves.parse().unwrap());
        }
    }
    // Each OpenCL kernel also has a twin that other kernels may call.
    figures.retain(|name, _| !name.starts_with("__clang_ocl_kern_imp_"));
    figures
}

/// Requires the same figure as clang's for each kernel, and gives the limits that were named.
fn compare(scratch: &Scratch, processor: &str, flags: &str) -> BTreeSet<String> {
    let expected = compile(scratch, processor, flags);
    let report = scratch
        .command("offloadkit kernels kernels.out --json")
        .json();
    let kernels = report["kernels"].as_array().unwrap();
    assert_eq!(kernels.len(), expected.len());

    let mut limits = BTreeSet::new();
    for kernel in kernels {
        let name = kernel["name"].as_str().unwrap();
        assert_eq!(
            kernel["occupancy"], expected[name],
            "{processor} {flags}: {kernel}"
        );
        let named = kernel["occupancy_limits"].as_array().unwrap();
        limits.extend(named.iter().map(|limit| limit.as_str().unwrap().to_owned()));
    }
    limits
}

#[test]
#[ignore = "needs the reference tools"]
fn occupancy_is_clangs_on_every_processor_that_it_knows() {
    let scratch = Scratch::new();
    let listing = scratch.command("clang-22 -target amdgcn-amd-amdhsa -mcpu=help");
    let listing = listing.succeeds().stderr;
    let known: BTreeSet<&str> = listing.split_whitespace().collect();

    let mut limits = BTreeSet::new();
    for processor in PROCESSORS.iter().filter(|row| known.contains(row.name())) {
        limits.extend(compare(&scratch, processor.name(), "-c"));
    }
    let limits = Vec::from_iter(limits);
    assert_eq!(limits, ["agprs", "lds", "sgprs", "vgprs", "work_group"]);
}

#[test]
#[ignore = "needs the reference tools"]
fn occupancy_is_clangs_in_cu_mode_and_with_waves_of_64() {
    let scratch = Scratch::new();
    for processor in SPREAD {
        for flags in OTHER_MODES {
            compare(&scratch, processor, flags);
        }
    }
}

/// Its metadata does not have the mode.
#[test]
#[ignore = "needs the reference tools"]
fn occupancy_is_clangs_in_a_code_object_of_version_4() {
    let scratch = Scratch::new();
    for mode in ["-mcumode", "-mno-cumode"] {
        compare(
            &scratch,
            "gfx1030",
            &format!("-mcode-object-version=4 {mode}"),
        );
    }
}
