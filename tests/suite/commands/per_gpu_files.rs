//! How `check` judges files that each hold one GPU's code: by folder, and by Tensile's index.

use crate::support::code_objects::{code_for, stripped};
use crate::support::make::{plain, zip};
use crate::support::tensile::{index_of, with_flat_tensile_folder, with_tensile_files};
use crate::support::{Finished, Scratch, fixture};

const YES: i32 = 0;
const NO: i32 = 1;

#[track_caller]
fn check(scratch: &Scratch, arguments: &str, code: i32) -> Finished {
    let step = scratch.command("offloadkit check --all").words(arguments);
    step.run().with_code(code)
}

fn with_nested_folders() -> Scratch {
    let scratch = Scratch::new();
    for gpu in ["gfx942", "gfx950"] {
        scratch.write(&format!("hsa/{gpu}/attention/forward/k.co"), code_for(gpu));
    }
    scratch
}

#[test]
fn a_gpus_folder_may_be_several_levels_up() {
    let scratch = with_nested_folders();
    check(&scratch, "hsa -t gfx942,gfx950", YES).with_stdout_containing("hsa/: 1 of 2");
    check(&scratch, "hsa -t gfx90a", NO).with_stdout_containing("the folder has gfx942, gfx950");
}

#[test]
fn one_bad_file_in_a_gpus_folder_fails_that_gpu_alone() {
    let cases = [
        (Vec::new(), "the file is empty"),
        (
            b"version https://git-lfs".to_vec(),
            "the file is a Git LFS pointer",
        ),
        (
            code_for("gfx90a"),
            "its path names gfx942, but it has gfx90a",
        ),
        (
            stripped(code_for("gfx942")),
            "entry 0.0, labelled gfx942, was stripped",
        ),
    ];
    for (content, reason) in cases {
        let scratch = with_nested_folders();
        scratch.write("hsa/gfx942/moe/bad.co", content);
        let expected = format!("gfx942/moe/bad.co: {reason}");
        check(&scratch, "hsa -t gfx942", NO).with_stdout_containing(&expected);
        check(&scratch, "hsa -t gfx950", YES);
    }
}

#[test]
fn a_file_whose_path_names_no_gpu_is_mentioned_in_a_folder_and_judged_when_named() {
    let scratch = Scratch::new();
    scratch.write("lib/main", fixture("sample.hipfb"));
    scratch.write("lib/transform.hsaco", code_for("gfx908"));
    let mention = "lib/transform.hsaco: not counted: it has gfx908, and its path names no GPU";
    check(&scratch, "lib -t gfx90a", YES).with_stdout_containing(mention);
    let verdict = "no   lib/transform.hsaco: 1 bundle";
    check(&scratch, "lib/main lib/transform.hsaco -t gfx90a", NO).with_stdout_containing(verdict);
}

#[test]
fn such_a_file_counts_in_a_folder_only_if_it_is_known_to_be_the_gpus_code() {
    let scratch = Scratch::new();
    scratch.write("lib/main", fixture("sample.hipfb"));
    scratch.write("lib/data", plain(&[("@gfx90a", b"a table of numbers")]));
    let mention = "lib/data: not counted: it has no code of any known kind";
    check(&scratch, "lib -t gfx90a", YES).with_stdout_containing(mention);

    scratch.write("lib/k.hsaco", stripped(code_for("gfx90a")));
    check(&scratch, "lib -t gfx90a", NO).with_stdout_containing("was stripped");
}

#[test]
fn a_tensile_folder_needs_every_file_that_the_gpus_index_names() {
    let needed = [
        "TensileLibrary_lazy_gfx1100.dat",
        "TensileLibrary_SS_gfx1100.dat",
        "TensileLibrary_SS_gfx1100.co",
        "TensileLibrary_HH_fallback_gfx1100.hsaco",
    ];
    check(
        &with_flat_tensile_folder(),
        "library -t gfx90a,gfx1100",
        YES,
    );
    for name in needed {
        let scratch = with_flat_tensile_folder();
        scratch.remove(&format!("library/{name}"));
        let expected = format!("missing or unusable: {name}");
        check(&scratch, "library -t gfx1100", NO).with_stdout_containing(&expected);
        check(&scratch, "library -t gfx90a", YES);
    }
}

#[test]
fn a_missing_xnack_form_fails_only_that_setting() {
    let scratch = with_flat_tensile_folder();
    scratch.remove("library/TensileLibrary_HH_fallback_gfx90a-xnack+.hsaco");
    check(&scratch, "library -t gfx90a:xnack+", NO);
    check(&scratch, "library -t gfx90a", YES)
        .with_stdout_containing("only as gfx90a:sramecc-:xnack-");
}

#[test]
fn a_damaged_index_is_a_no() {
    let scratch = with_flat_tensile_folder();
    scratch.write(
        "library/TensileLibrary_lazy_gfx1100.dat",
        &index_of(&["stem"])[..12],
    );
    check(&scratch, "library -t gfx1100", NO).with_stdout_containing("the index is damaged");
}

#[test]
fn each_gpu_may_have_a_tensile_folder_of_its_own() {
    let scratch = with_tensile_files(|gpu| format!("library/{gpu}"));
    check(&scratch, "library -t gfx90a,gfx1100", YES);
    scratch.remove("library/gfx1100/TensileLibrary_HH_fallback.dat");
    check(&scratch, "library -t gfx1100", NO);
    check(&scratch, "library -t gfx90a", YES);
}

#[test]
fn a_file_that_is_a_link_to_its_twin_is_there() {
    let scratch = with_flat_tensile_folder();
    scratch.remove("library/TensileLibrary_SS_gfx1100.co");
    let twin = "TensileLibrary_HH_fallback_gfx1100.hsaco";
    scratch.symlink("library/TensileLibrary_SS_gfx1100.co", twin);
    check(&scratch, "library -t gfx1100", YES);
}

#[test]
fn a_tensile_folder_in_a_wheel_is_judged_by_its_index_too() {
    let scratch = with_flat_tensile_folder();
    scratch.remove("library/TensileLibrary_SS_gfx1100.dat");
    let mut members = Vec::new();
    for name in scratch.names("library") {
        let path = format!("library/{name}");
        members.push((path.clone(), scratch.read(&path)));
    }
    scratch.write("package.whl", zip(&members));
    check(&scratch, "package.whl -t gfx90a", YES);
    check(&scratch, "package.whl -t gfx1100", NO).with_stdout_containing("SS_gfx1100.dat");
}
