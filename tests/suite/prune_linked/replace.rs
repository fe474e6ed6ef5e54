//! `replace` on what linkers really produce, with code that is larger than its whole section.
//!
//! The stand-in runtimes must print one other line than before, and the rest as they were.

use super::cuda::{KEEP_ONE_OF_EACH, cubins_in};
use super::{HIP_COMPILER, Project, Subject};
use crate::support::code_objects::code_for;
use crate::support::{Scratch, fixture, make, read_all};

/// More than any section of the tests holds.
const BALLAST: usize = 600_000;
/// The most that alignment and the moved tables may add to a file, with 16 KiB pages.
const MOST_PADDING: usize = 40_000;

/// The stand-in for CUDA counts an entry's header and padding too.
const MOST_HEADER_BYTES: usize = 128;

/// The entry that gets other code.
#[derive(Clone, Copy)]
struct Slot<'a> {
    address: &'a str,
    target: &'a str,
}

const GFX1100: Slot = Slot {
    address: "0.1",
    target: "gfx1100",
};

impl Slot<'_> {
    /// Whether `line` is what a stand-in prints for `code` in this entry.
    fn is_shown_with(self, code: &[u8], line: &str) -> bool {
        let Some((start, _)) = line.split_once(" bytes") else {
            return false;
        };
        let size: usize = start.rsplit(' ').next().unwrap().parse().unwrap();
        let sizes = code.len()..code.len() + MOST_HEADER_BYTES;
        line.starts_with(self.target) && sizes.contains(&size)
    }
}

/// Code for a target, made larger by bytes that do not compress.
fn large_code(target: &str, ballast: usize) -> Vec<u8> {
    let mut code = match target {
        "sm_86" => fixture("nvidia/sm_86.cubin"),
        _ => code_for(target),
    };
    code.extend(make::noise(ballast));
    code
}

/// The address of the first entry of `file` whose ID ends with `target`, and that is not PTX.
fn address_of(scratch: &Scratch, file: &str, target: &str) -> String {
    let listing = scratch.offloadkit(&["list", "--entries", file]).stdout();
    let is_wanted = |line: &&str| line.contains(&format!("--{target} ")) && !line.contains(" ptx-");
    let line = listing.lines().find(is_wanted).unwrap();
    line.split_whitespace().next().unwrap().to_owned()
}

impl Subject<'_> {
    /// Gives an entry of `FROM/subject` other code, and writes `out/subject`.
    #[track_caller]
    fn replace(&self, from: &str, slot: Slot, code: &[u8]) {
        let scratch = &self.project.scratch;
        let input = format!("{from}/subject");
        scratch.write("code", code);
        let replace = scratch.offloadkit(&["replace", &input, "--entry", slot.address]);
        let destination = if from == "out" {
            "--in-place"
        } else {
            "-o out/subject"
        };
        replace.words("--with code").words(destination).succeeds();
    }

    /// Requires `out/subject` to print `before`, but for one line about `code`. Gives what it prints.
    #[track_caller]
    fn assert_loads_new_code(&self, before: &str, slot: Slot, code: &[u8]) -> String {
        let after = self.load("out");
        assert_eq!(after.lines().count(), before.lines().count());
        let pairs = before.lines().zip(after.lines());
        let changed: Vec<_> = pairs.filter(|(old, new)| old != new).collect();
        let [(_, line)] = changed[..] else {
            panic!("not just one line has changed from\n{before}to\n{after}");
        };
        assert!(slot.is_shown_with(code, line), "{line}");
        assert_eq!(self.warnings("out"), self.warnings("in"));
        after
    }

    /// Replaces an entry, and requires the result to work: as it is, after each editor, and after
    /// the same again with more code, and then with less.
    #[track_caller]
    fn assert_takes_large_code(&self, slot: Slot) {
        let scratch = &self.project.scratch;
        let before = self.load("in");
        let code = large_code(slot.target, BALLAST);
        self.replace("in", slot, &code);
        let after = self.assert_loads_new_code(&before, slot, &code);
        let most_bytes = scratch.read("in/subject").len() + code.len() + MOST_PADDING;
        assert!(scratch.read("out/subject").len() < most_bytes);

        let larger = large_code(slot.target, 2 * BALLAST);
        self.project.run("cp out/subject moved");
        for editor in self.project.tools.editors() {
            self.project.run("cp moved edited/subject");
            scratch.command(editor).arg("edited/subject").succeeds();
            assert_eq!(self.load("edited"), after, "after {editor}");
            self.replace("edited", slot, &larger);
            let printed = self.load("out");
            let is_new = |line| slot.is_shown_with(&larger, line);
            assert!(printed.lines().any(is_new), "after {editor}:\n{printed}");
        }

        self.project.run("cp moved out/subject");
        for code in [larger, large_code(slot.target, 8)] {
            self.replace("out", slot, &code);
            self.assert_loads_new_code(&before, slot, &code);
        }
        assert!(scratch.read("out/subject").len() < most_bytes - BALLAST + MOST_PADDING);
    }
}

#[test]
fn libraries_and_executables_take_large_code() {
    let project = Project::basic();
    for driver in ["c++", "c++ -Wl,-z,noseparate-code,-z,max-page-size=16384"] {
        let library = project.link_library(driver, "1.o 2.o");
        library.assert_takes_large_code(GFX1100);
    }
    for driver in ["c++ -pie", "c++ -no-pie"] {
        let executable = project.link_executable(driver, "1.o 2.o");
        executable.assert_takes_large_code(GFX1100);
    }
}

#[test]
fn a_compressed_bundle_behind_a_symbol_takes_large_code() {
    let project = Project::carrying("sample.hipfb", "-DGLOBAL_SYMBOL");
    let library = project.link_library("c++", "2.o 1.o");
    library.assert_takes_large_code(GFX1100);
}

#[test]
fn a_file_is_pruned_after_its_bundles_have_moved() {
    let project = Project::basic();
    let library = project.link_library("c++", "1.o 2.o");
    library.replace("in", GFX1100, &large_code("gfx1100", BALLAST));
    project.run("cp out/subject in/subject");
    assert!(library.assert_survives_pruning() > BALLAST);
}

#[test]
fn a_pruned_file_takes_large_code() {
    let project = Project::basic();
    let executable = project.link_executable("c++ -no-pie", "1.o 2.o");
    project.run("offloadkit prune in/subject --keep gfx90a --in-place");
    executable.assert_takes_large_code(Slot {
        address: "0.1",
        target: "gfx90a:xnack-",
    });
}

#[test]
fn both_vendors_sections_of_one_file_move() {
    let project = Project::with_both_vendors(KEEP_ONE_OF_EACH);
    let library = project.link_library("c++", "1.o 2.o 3.o");
    library.replace("in", GFX1100, &large_code("gfx1100", BALLAST));
    project.run("cp out/subject in/subject");
    // No wrapper leads to the fatbin before it.
    library.assert_takes_large_code(Slot {
        address: "3.1",
        target: "sm_86",
    });
    project.run("cp moved in/subject");
    library.replace("in", GFX1100, &large_code("gfx1100", 2 * BALLAST));
    project.run("cp out/subject in/subject");
    library.assert_shrinks_and_loads();
}

#[test]
fn an_object_takes_large_code_and_links() {
    let project = Project::basic();
    let code = large_code("gfx1100", BALLAST);
    project.scratch.write("code", &code);
    project.run("ld -r 1.o 2.o -o both.o");
    project.run("offloadkit replace both.o --entry 0.1 --with code --in-place");
    let printed = project.link_executable("c++", "both.o").load("in");
    let is_new = |line| GFX1100.is_shown_with(&code, line);
    assert!(printed.lines().any(is_new), "{printed}");
}

#[test]
fn a_fatbin_whose_address_is_used_without_a_wrapper_is_not_moved() {
    let project = Project::with_fatbins("-DUSED_BY_CODE");
    project.link_executable("c++ -pie", "1.o 2.o");
    let address = address_of(&project.scratch, "in/subject", "sm_86");
    project.scratch.write("code", large_code("sm_86", BALLAST));
    let replace = project
        .scratch
        .command("offloadkit replace in/subject --with code -o new");
    let message = "uses the address of a bundle or fatbin without a wrapper";
    replace.args(&["--entry", &address]).fails(2, message);
    assert!(!project.scratch.exists("new"));
}

#[test]
#[ignore = "needs the reference tools"]
fn every_linkers_hip_libraries_and_executables_take_large_code() {
    let project = Project::hip("", "--offload-compress");
    for linker in ["bfd", "gold", "lld"] {
        let driver = format!("clang++-22 -fuse-ld={linker}");
        let library = project.link_library(&driver, "1.o 2.o");
        library.assert_takes_large_code(GFX1100);
        for inputs in ["-pie 1.o 2.o", "-no-pie 1.o 2.o", "-pie 2.o 1.o"] {
            let executable = project.link_executable(&driver, inputs);
            executable.assert_takes_large_code(GFX1100);
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn hip_with_packed_relocations_or_that_patchelf_has_changed_takes_large_code() {
    const PATCH: &str = "patchelf --set-rpath /an/earlier/path in/subject";
    let project = Project::hip("", "");
    let library = project.link_library("c++", "1.o 2.o -Wl,-z,pack-relative-relocs");
    library.assert_takes_large_code(GFX1100);
    project.run(PATCH);
    library.assert_takes_large_code(GFX1100);
    let executable = project.link_executable("c++ -no-pie", "1.o 2.o");
    project.run(PATCH);
    executable.assert_takes_large_code(GFX1100);
}

#[test]
#[ignore = "needs the reference tools"]
fn hip_with_relocatable_device_code_takes_large_code() {
    let project = Project::hip("-fgpu-rdc", "-fgpu-rdc");
    let library = project.link_library(HIP_COMPILER, "-fgpu-rdc --hip-link 1.o 2.o");
    library.assert_takes_large_code(GFX1100);
}

#[test]
#[ignore = "needs the reference tools"]
fn nvccs_libraries_take_large_code_that_cuobjdump_finds() {
    let project = Project::from_nvcc("", "");
    for linker in ["bfd", "lld"] {
        let driver = format!("clang++-22 -fuse-ld={linker}");
        let library = project.link_library(&driver, "1.o 2.o link.o");
        let address = &address_of(&project.scratch, "in/subject", "sm_86");
        library.assert_takes_large_code(Slot {
            address,
            target: "sm_86",
        });
        let cubins = cubins_in(&project.scratch, "moved", &["sm_86.cubin"]);
        let new_cubin = fixture("nvidia/sm_86.cubin");
        assert!(cubins.iter().any(|cubin| cubin.starts_with(&new_cubin)));
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn cuobjdump_reads_replaced_fatbins_and_objects() {
    let larger = fixture("nvidia/sm_86.cubin");
    let smaller = read_all(&fixture("nvidia/plain.fatbin"))
        .unwrap()
        .remove(2)
        .content;
    for (name, code) in [
        ("plain.fatbin", &larger),
        ("host.o", &larger),
        ("lz4.fatbin", &smaller),
        ("zstd.fatbin", &smaller),
        ("groups.fatbin", &smaller),
    ] {
        let original = format!("nvidia/{name}");
        let scratch = Scratch::with_fixtures(&[&original]);
        scratch.write("code", code);
        let address = address_of(&scratch, &original, "sm_86");
        let replace = scratch.offloadkit(&["replace", &original, "--entry", &address]);
        replace.args(&["--with", "code", "-o", name]).succeeds();

        assert!(
            cubins_in(&scratch, name, &["sm_86.cubin"]) == [&code[..]],
            "{name}"
        );
        let others = |file| cubins_in(&scratch, file, &["0.cubin", "a.cubin"]);
        assert!(others(name) == others(&original), "{name}");
    }
}
