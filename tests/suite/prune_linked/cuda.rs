//! Linked files with NVIDIA's fatbins, alone and beside AMD's bundles.
//!
//! A stand-in for CUDA's runtime prints each entry of each fatbin that a wrapper leads to.

use super::{Choice, Project, Tools, assert_objects_shrink_link_and_run, compile_unit};
use crate::support::fatbins::{CUBIN, PTX, fatbin};
use crate::support::paths::in_peers;
use crate::support::{Scratch, Step, fixture, read_all};

const KEEP_SM_86: Choice = Choice {
    keep: "sm_86",
    present: &["sm_75", "sm_86", "sm_90"],
    dropped: &["sm_75", "sm_90"],
};
pub(super) const KEEP_ONE_OF_EACH: Choice = Choice {
    keep: "sm_86,gfx90a",
    present: &["sm_86", "sm_90", "gfx90a", "gfx1100"],
    dropped: &["sm_75", "sm_90", "gfx906", "gfx1100"],
};

const NVCC_TARGETS: &str = "-gencode=arch=compute_75,code=sm_75 \
    -gencode=arch=compute_86,code=[sm_86,compute_86] -gencode=arch=compute_90,code=sm_90";

pub(super) fn nvidia_tool(scratch: &Scratch, name: &str) -> Step {
    scratch.step(&in_peers(&format!("nvcc/nvidia/cu13/bin/{name}")))
}

impl Project {
    /// A project whose units carry made-up fatbins. Pruning empties those of the first.
    pub(super) fn with_fatbins(flags: &str) -> Self {
        let mut project = Self::without_units(Tools::Basic);
        project.choice = KEEP_SM_86;
        project.compile_cuda_carrier(1, &fatbin(&[(CUBIN, 75, &[7; 20_001])]), flags);
        project.compile_cuda_carrier(2, &fatbin_for_three_gpus(), flags);
        project
    }

    /// A project whose first two units carry AMD's bundles, and whose third carries fatbins.
    pub(super) fn with_both_vendors(choice: Choice) -> Self {
        let mut project = Self::basic();
        project.choice = choice;
        project.compile_cuda_carrier(3, &fatbin_for_three_gpus(), "");
        project
    }

    /// A project whose units are real CUDA. `link.o` is what nvcc's device link makes of them.
    pub(super) fn from_nvcc(compile_flags: &str, link_flags: &str) -> Self {
        let mut project = Self::without_units(Tools::Reference);
        project.choice = KEEP_SM_86;
        for number in [1, 2] {
            let compiler = project.nvcc().words(NVCC_TARGETS).words(compile_flags);
            compile_unit(compiler, "prune/unit.cu", number);
        }
        project.link_device_code("1.o 2.o", link_flags);
        project
    }

    fn nvcc(&self) -> Step {
        nvidia_tool(&self.scratch, "nvcc").words("-Xcompiler -fPIC --no-compress -cudadevrt none")
    }

    #[track_caller]
    fn link_device_code(&self, inputs: &str, flags: &str) {
        let linker = self.nvcc().words("-dlink -o link.o");
        linker.words(inputs).words(flags).succeeds();
    }

    fn compile_cuda_carrier(&self, number: u32, fatbin: &[u8], flags: &str) {
        let name = format!("{number}.fatbin");
        self.scratch.write(&name, fatbin);
        let compiler = self.scratch.command("c++ -std=c++17 -Wall -Werror -fPIC");
        let compiler = compiler.arg(format!("-DFATBIN=\"{name}\""));
        compile_unit(compiler.words(flags), "prune/cuda_carrier.cpp", number);
    }
}

pub(super) fn fatbin_for_three_gpus() -> Vec<u8> {
    fatbin(&[
        (CUBIN, 90, &[9; 30_003]),
        (CUBIN, 86, &fixture("nvidia/sm_86.cubin")),
        (PTX, 80, b"the PTX\0"),
    ])
}

#[test]
fn libraries_and_executables_shrink_and_load() {
    let project = Project::with_fatbins("");
    for driver in ["c++", "c++ -Wl,-z,noseparate-code,-z,max-page-size=16384"] {
        let library = project.link_library(driver, "1.o 2.o");
        library.assert_shrinks_and_loads();
    }
    for driver in ["c++ -pie", "c++ -no-pie"] {
        let executable = project.link_executable(driver, "1.o 2.o");
        executable.assert_shrinks_and_loads();
    }
}

#[test]
fn both_sections_are_cut_and_every_fatbin_stays() {
    let project = Project::with_fatbins("");
    project.link_library("c++", "-s 1.o 2.o");
    let prune = "offloadkit prune in/subject --keep sm_86 -o out/subject --json";
    let report = project.scratch.command(prune).json();
    assert_eq!(report["fatbins"], 6);
    assert_eq!(report["emptied"].as_array().unwrap().len(), 3);

    // One of the three copies has no wrapper.
    let entries = read_all(&project.scratch.read("out/subject")).unwrap();
    let kept = read_all(&fatbin_for_three_gpus()).unwrap().split_off(1);
    assert_eq!(entries, [&kept[..]; 3].concat());
    const PAGES_LEFT_OVER: u64 = 2 * 4096;
    let saving = report["bytes_before"].as_u64().unwrap() - report["bytes_after"].as_u64().unwrap();
    assert!(saving > 3 * 50_000 - PAGES_LEFT_OVER, "{report}");
}

#[test]
fn a_pruned_library_can_be_pruned_again() {
    let project = Project::with_fatbins("");
    let library = project.link_library("c++", "1.o 2.o");
    project.run("offloadkit prune in/subject --keep sm_75,sm_86 -o out/first");
    project.run("offloadkit prune out/first --keep sm_86 -o out/subject");
    assert_eq!(library.load("out"), library.expected_output());
}

#[test]
fn pruned_objects_and_archives_shrink_link_and_run() {
    assert_objects_shrink_link_and_run(&Project::with_fatbins(""));
}

#[test]
fn a_file_with_both_vendors_code_is_pruned_for_both() {
    let project = Project::with_both_vendors(KEEP_ONE_OF_EACH);
    let library = project.link_library("c++", "1.o 2.o 3.o");
    library.assert_shrinks_and_loads();
    let executable = project.link_executable("c++ -no-pie", "3.o 1.o 2.o");
    executable.assert_shrinks_and_loads();
}

#[test]
fn one_vendors_gpus_leave_the_other_vendors_code_in_a_library() {
    let only_amd = Choice {
        keep: "gfx90a",
        dropped: &["gfx906", "gfx1100"],
        ..KEEP_ONE_OF_EACH
    };
    let only_nvidia = Choice {
        keep: "sm_86",
        dropped: &["sm_90"],
        ..KEEP_ONE_OF_EACH
    };
    let mut project = Project::with_both_vendors(only_amd);
    let library = project.link_library("c++", "1.o 2.o 3.o");
    library.assert_shrinks_and_loads();

    project.choice = only_nvidia;
    let library = project.link_library("c++", "1.o 2.o 3.o");
    library.assert_shrinks_and_loads();
}

#[test]
fn a_fatbin_whose_address_is_used_without_a_wrapper_is_not_moved() {
    for (flags, driver, section) in [
        ("-DUSED_BY_CODE", "c++ -pie", ".text"),
        ("-DUSED_BY_CODE -fno-PIC", "c++ -no-pie", ".text"),
        ("-DUSED_BY_DATA -fno-PIC", "c++ -no-pie", ".data"),
    ] {
        let project = Project::with_fatbins(flags);
        project.link_executable(driver, "1.o 2.o");
        let prune = "offloadkit prune in/subject --keep sm_86 -o out/subject";
        let message = format!("{section} uses the address of a bundle or fatbin without a wrapper");
        project.scratch.command(prune).fails(2, &message);
        assert!(!project.scratch.exists("out/subject"));
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn every_linkers_cuda_libraries_and_executables_shrink_and_load() {
    let whole = Project::from_nvcc("", "");
    let relocatable = Project::from_nvcc("-rdc=true", NVCC_TARGETS);
    for project in [whole, relocatable] {
        for linker in ["bfd", "gold", "lld"] {
            let driver = format!("clang++-22 -fuse-ld={linker}");
            let library = project.link_library(&driver, "1.o 2.o link.o");
            library.assert_shrinks_and_loads();
            for inputs in ["-pie 1.o 2.o link.o", "-no-pie 1.o 2.o link.o"] {
                let executable = project.link_executable(&driver, inputs);
                executable.assert_shrinks_and_loads();
            }
            assert_cuobjdump_finds_only_kept_cubins(&project.scratch, "in/subject", "out/subject");
        }
        let inputs = "1.o 2.o link.o -Wl,-z,pack-relative-relocs";
        let library = project.link_library("c++", inputs);
        library.assert_shrinks_and_loads();
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn nvcc_links_the_device_code_of_a_pruned_archive() {
    let project = Project::from_nvcc("-rdc=true", "-arch=sm_86");
    let linked_before = read_all(&project.scratch.read("link.o")).unwrap();
    project.run("ar rcs units.a 1.o 2.o");
    project.run("offloadkit prune units.a --keep sm_86 --in-place");
    project.run("ar x units.a");
    project.link_device_code("1.o 2.o", "-arch=sm_86");
    let linked_after = read_all(&project.scratch.read("link.o")).unwrap();
    assert!(!linked_before.is_empty() && linked_after == linked_before);
}

/// The sorted contents of the cubins that cuobjdump extracts from `file`, if their names end so.
pub(super) fn cubins_in(scratch: &Scratch, file: &str, endings: &[&str]) -> Vec<Vec<u8>> {
    extracted(scratch, file, "-xelf", endings)
}

fn extracted(scratch: &Scratch, file: &str, option: &str, endings: &[&str]) -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir_in(scratch.path("")).unwrap();
    let folder = folder.path().to_str().unwrap();
    let cuobjdump = nvidia_tool(scratch, "cuobjdump").args(&["-all", option, "all"]);
    let cuobjdump = cuobjdump.arg(scratch.path(file));
    cuobjdump.in_folder(folder).succeeds();

    let mut cubins = Vec::new();
    for name in scratch.names(folder) {
        if endings.iter().any(|ending| name.ends_with(ending)) {
            cubins.push(scratch.read(&format!("{folder}/{name}")));
        }
    }
    cubins.sort();
    cubins
}

/// Requires `pruned` to have the cubins of `original` that run on SM 86, and no others.
#[track_caller]
fn assert_cuobjdump_finds_only_kept_cubins(scratch: &Scratch, original: &str, pruned: &str) {
    let expected = cubins_in(scratch, original, &["sm_80.cubin", "sm_86.cubin"]);
    assert!(!expected.is_empty(), "{original} has no cubin to keep");
    let found = cubins_in(scratch, pruned, &[".cubin"]);
    assert!(found == expected, "{original} has lost or changed a cubin");
}

#[test]
#[ignore = "needs the reference tools"]
fn cuobjdump_reads_pruned_fatbins_and_objects() {
    for name in ["plain.fatbin", "lz4.fatbin", "groups.fatbin", "host.o"] {
        let original = format!("nvidia/{name}");
        let scratch = Scratch::with_fixtures(&[&original]);
        let prune = scratch.offloadkit(&["prune", &original, "-o", name]);
        prune.words("--keep sm_86").succeeds();
        assert_cuobjdump_finds_only_kept_cubins(&scratch, &original, name);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn cuobjdump_reads_a_member_that_has_left_its_group() {
    const GROUPS: &str = "nvidia/groups.fatbin";
    let scratch = Scratch::with_fixtures(&[GROUPS]);
    let prune = scratch.offloadkit(&["prune", GROUPS]);
    prune.words("--keep sm_120 -o lone.fatbin").succeeds();
    let found = cubins_in(&scratch, "lone.fatbin", &[".cubin"]);
    assert_eq!(found.len(), 1);
    assert!(found == cubins_in(&scratch, GROUPS, &["sm_120.cubin"]));
}

#[test]
#[ignore = "needs the reference tools and the corpus"]
fn cuobjdump_extracts_the_same_code_after_compressing() {
    let original = in_peers("corpus/bitsandbytes/libbitsandbytes_cuda118.so");
    let scratch = Scratch::new();
    let code_in = |file: &str| {
        let ptx = extracted(&scratch, file, "-xptx", &[".ptx"]);
        [cubins_in(&scratch, file, &[".cubin"]), ptx]
    };
    let expected = code_in(&original);
    assert!(expected.iter().all(|code| !code.is_empty()));

    let old_size = std::fs::metadata(&original).unwrap().len() as usize;
    for driver in ["520", "550"] {
        let prune = scratch.offloadkit(&["prune", &original, "--driver", driver]);
        prune.words("--compress -o small.so").succeeds();
        assert!(scratch.read("small.so").len() < old_size);
        assert!(code_in("small.so") == expected, "for driver {driver}");
    }
}

#[test]
#[ignore = "needs the reference tools and the corpus"]
fn bitsandbytes_falls_to_7_mb_and_loads() {
    const MOST_BYTES: usize = 7_000_000;
    const DROPPED: [&str; 6] = ["sm_70", "sm_75", "sm_89", "sm_90", "sm_100", "sm_120"];
    let original = in_peers("corpus/bitsandbytes/libbitsandbytes_cuda128.so");
    let scratch = Scratch::new();
    let prune = scratch.offloadkit(&["prune", &original]);
    prune.words("--keep sm_86 -o pruned.so").succeeds();
    assert!(scratch.read("pruned.so").len() < MOST_BYTES);
    scratch.command("offloadkit verify pruned.so").succeeds();
    let check = scratch.command("offloadkit check pruned.so -t sm_86");
    check.succeeds();
    assert_cuobjdump_finds_only_kept_cubins(&scratch, &original, "pruned.so");

    // Loading asks no more of cuBLAS than that it exists, with a symbol version named after it.
    for name in ["libcudart.so.12", "libcublas.so.12", "libcublasLt.so.12"] {
        let stand_in = scratch.client("prune/cuda_runtime.cpp");
        let stand_in = stand_in.flags(&[&format!("-Wl,--default-symver,-soname,{name}")]);
        stand_in.shared_library(name).build();
    }
    let open = scratch.client("prune/open.c").flags(&["-ldl"]).build();
    let load = |library: &str| {
        let step = scratch.step(&open).arg(library);
        step.env("LD_LIBRARY_PATH", scratch.path("")).stdout()
    };
    let printed = load(&original);
    assert!(printed.contains("linked from\nfatbin\nsm_"), "{printed}");
    let is_kept = |line: &&str| !DROPPED.iter().any(|gpu| line.starts_with(gpu));
    let expected: String = printed.split_inclusive('\n').filter(is_kept).collect();
    assert_eq!(load("./pruned.so"), expected);
}
