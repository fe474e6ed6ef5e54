//! What each command makes of kpack archives and split libraries, alone and in folders and wheels.

use crate::support::code_objects::code_for;
use crate::support::kpack::{Library, USUAL_PATH, archive};
use crate::support::make::zip;
use crate::support::{Scratch, column, fixture};

const NO: i32 = 1;
const ERROR: i32 = 2;

const ELF: &str = "kpack/lib/libtwo.so";
const DLL: &str = "kpack/lib/two.dll";
/// Has two code objects for each of those libraries.
const ARCHIVE: &str = "kpack/.kpack/demo_gfx1100.kpack";
const CODE_OBJECT_COUNT: usize = 4;

fn install() -> Scratch {
    Scratch::with_fixtures(&[ELF, DLL, ARCHIVE])
}

fn wheel_of(names: &[&str]) -> Vec<u8> {
    let member = |name: &&str| (name.to_string(), fixture(name));
    zip(&names.iter().map(member).collect::<Vec<_>>())
}

/// A library with two wrappers, and an archive of these keys for each target.
fn with_keys(is_device_linked: bool, archives: &[(&str, &[&str])]) -> Scratch {
    let scratch = Scratch::new();
    let library = Library {
        wrapper_count: 2,
        is_device_linked,
        ..Library::USUAL
    };
    library.build(&scratch);
    for &(target, keys) in archives {
        let objects: Vec<_> = keys
            .iter()
            .map(|&key| (key, target, code_for(target)))
            .collect();
        scratch.write(&format!(".kpack/demo_{target}.kpack"), archive(&objects));
    }
    scratch
}

#[test]
fn an_archive_is_listed_by_its_keys() {
    let scratch = install();
    let report = scratch.offloadkit(&["list", "--json", ARCHIVE]).json();
    let bundles = &report["files"][0]["bundles"];
    assert_eq!(
        column(bundles, "kpack_key")[..2],
        ["lib/libtwo.so#0", "lib/libtwo.so#1"]
    );

    let entry = &bundles[0]["entries"][0];
    assert_eq!(entry["compression"], "zstd");
    assert_eq!(entry["code_object_version"], 6);
    assert_eq!(entry["bytes"], fixture("gfx1100.co").len());
}

#[test]
fn a_split_library_has_a_bundle_for_each_wrapper_and_none_from_its_debris() {
    let scratch = install();
    for (library, name) in [(ELF, "libtwo.so"), (DLL, "two.dll")] {
        scratch
            .offloadkit(&["extract", library, "-o", name])
            .succeeds();
        assert_eq!(scratch.names(name).len(), 2);
        scratch.assert_holds(
            &format!("{name}/{name}-0.0-gfx1100.co"),
            fixture("gfx1100.co"),
        );
        scratch.assert_holds(
            &format!("{name}/{name}-1.0-gfx1100.co"),
            fixture("spills.co"),
        );

        let verify = scratch.offloadkit(&["verify", library]);
        verify
            .succeeds()
            .with_stdout_containing("ok, 2 bundles")
            .with_stderr("");
    }
}

#[test]
fn a_split_library_has_the_kernels_of_its_own_keys() {
    let scratch = Scratch::with_fixtures(&[ELF, ARCHIVE, "gfx1100.co", "spills.co"]);
    let split = scratch.offloadkit(&["kernels", "--json", ELF]).json();
    let bare = scratch
        .command("offloadkit kernels --json gfx1100.co spills.co")
        .json();
    assert_eq!(
        column(&split["kernels"], "name"),
        column(&bare["kernels"], "name")
    );
}

#[test]
fn check_says_yes_for_a_gpu_with_an_archive() {
    install()
        .offloadkit(&["check", ELF, "-t", "gfx1100", "--all"])
        .succeeds()
        .with_stdout_containing(&format!(
            "  yes  {ELF}: 2 bundles in kpack archives; code object version 6\n"
        ));
}

#[test]
fn check_names_the_archive_that_is_missing() {
    let scratch = install();
    let missing = "kpack/.kpack/demo_gfx1030.kpack, nor one for gfx10-3-generic\n";
    let check = || scratch.offloadkit(&["check", ELF, "-t", "gfx1030"]).run();
    check().with_code(NO).with_stdout_containing(missing);

    scratch.remove(ARCHIVE);
    check().with_code(NO).with_stdout_containing(missing);
}

#[test]
fn a_library_without_its_archives_is_never_called_empty() {
    let scratch = Scratch::with_fixtures(&[DLL]);
    let missing = "kpack/.kpack/demo_@GFXARCH@.kpack\n";
    let list = scratch.offloadkit(&["list", DLL]);
    list.succeeds().with_stdout_containing(missing);
    for command in ["verify", "kernels", "extract -o out"] {
        let step = scratch.command(&format!("offloadkit {command} {DLL}"));
        step.fails(ERROR, missing);
    }
}

#[test]
fn standard_input_has_no_path_to_search_from() {
    install()
        .command("offloadkit verify -")
        .stdin(fixture(ELF))
        .fails(
            ERROR,
            "the archives can be found only from the library's own path",
        );
}

#[test]
fn a_damaged_marker_is_a_no() {
    let scratch = Scratch::new();
    let library = Library {
        search_paths: &[],
        ..Library::USUAL
    };
    library.build(&scratch);
    let check = scratch.command("offloadkit check lib -t gfx90a").run();
    check
        .with_code(NO)
        .with_stdout_containing("the marker that names the archives is damaged");
}

#[test]
fn code_that_is_not_what_its_archive_says_is_found_out() {
    let scratch = Scratch::new();
    Library::USUAL.build(&scratch);
    let mislabelled = archive(&[("l#0", "gfx1100", code_for("gfx906"))]);
    scratch.write(".kpack/demo_gfx1100.kpack", mislabelled);
    for command in ["verify lib", "verify .kpack", "check lib -t gfx1100"] {
        let finished = scratch.command(&format!("offloadkit {command}")).run();
        finished
            .with_code(NO)
            .with_stdout_containing("labelled gfx1100, holds code for gfx906");
    }
}

#[test]
fn keys_that_stop_short_for_one_target_get_a_warning() {
    let scratch = with_keys(false, &[("gfx906", &["l#0"]), ("gfx1100", &["l#0", "l#1"])]);
    let warning = "warning: lib/l.so: its kpack keys look misnumbered";
    let served = scratch.command("offloadkit check lib -t gfx1100");
    served.succeeds().with_stderr_containing(warning);
    let unserved = scratch.command("offloadkit check lib -t gfx906").run();
    unserved
        .with_code(NO)
        .with_stdout_containing("gfx906: no")
        .with_stdout_containing("keys for gfx906 are misnumbered")
        .with_stdout_containing("bundle 1 has gfx1100");
}

#[test]
fn one_key_serves_two_wrappers_only_after_a_device_link() {
    let check = |is_device_linked| {
        let scratch = with_keys(is_device_linked, &[("gfx906", &["l#0"])]);
        scratch.command("offloadkit check lib -t gfx906").run()
    };
    check(true).with_code(0).with_stderr("");
    check(false)
        .with_code(NO)
        .with_stdout_containing("bundle 1 has no device code");
}

#[test]
fn a_folder_or_a_wheel_counts_each_code_object_once() {
    let scratch = install();
    scratch.write("all.whl", wheel_of(&[ELF, DLL, ARCHIVE]));
    for (path, folder) in [
        ("kpack", "all"),
        ("kpack/lib", "libraries"),
        ("all.whl", "wheel"),
    ] {
        let report = scratch.offloadkit(&["list", "--json", path]).json();
        assert_eq!(report["total"]["entries"], CODE_OBJECT_COUNT, "{path}");

        let extract = scratch.offloadkit(&["extract", path, "-o", folder]);
        extract.succeeds().with_stdout_containing("Wrote 4 files");

        let report = scratch
            .offloadkit(&["check", path, "-t", "gfx1100", "--json"])
            .json();
        let verdict = &report["targets"][0];
        assert_eq!(column(&verdict["files"], "path").len(), 2, "{path}");
        assert!(
            column(&verdict["side_folders"], "path").is_empty(),
            "{path}"
        );
    }
}

#[test]
fn archives_without_their_libraries_are_judged_as_files_for_one_gpu() {
    let scratch = Scratch::with_fixtures(&[ARCHIVE]);
    let served = scratch.command("offloadkit check kpack -t gfx1100 --all");
    served
        .succeeds()
        .with_stdout_containing("1 of 1 per-GPU file");
    let unserved = scratch.command("offloadkit check kpack -t gfx906").run();
    unserved
        .with_code(NO)
        .with_stdout_containing("the folder has gfx1100");
}

#[test]
fn a_wheel_finds_its_archives_in_another_that_is_named_with_it() {
    let scratch = Scratch::new();
    scratch.write("host.whl", wheel_of(&[ELF]));
    scratch.write("device.whl", wheel_of(&[ARCHIVE]));
    let alone = scratch
        .command("offloadkit check host.whl -t gfx1100")
        .run();
    alone
        .with_code(NO)
        .with_stdout_containing(&format!("no archive at host.whl/{ARCHIVE}"));

    let together = scratch.command("offloadkit check host.whl device.whl -t gfx1100 --all");
    together
        .succeeds()
        .with_stdout_containing("2 bundles in kpack archives");
    let report = scratch
        .command("offloadkit list --json host.whl device.whl")
        .json();
    assert_eq!(report["total"]["entries"], CODE_OBJECT_COUNT);
}

#[test]
fn a_marker_in_a_wheel_never_leads_to_the_disk() {
    let scratch = Scratch::new();
    scratch.write("outside", archive(&[("l#0", "gfx906", code_for("gfx906"))]));
    let absolute = scratch.absolute("outside");
    let library = Library {
        search_paths: &["../../outside", "./../../outside", &absolute],
        ..Library::USUAL
    };
    library.build(&scratch);
    scratch.write(
        "l.whl",
        zip(&[("lib/l.so".into(), scratch.read("lib/l.so"))]),
    );
    scratch.command("offloadkit check lib -t gfx906").succeeds();
    scratch
        .command("offloadkit check l.whl -t gfx906")
        .run()
        .with_code(NO);
}

#[test]
fn prune_refuses_libraries_and_archives_and_leaves_them_as_they_are() {
    let scratch = install();
    let of_library = format!("its device code was moved to kpack archives ({USUAL_PATH})");
    for (name, reason) in [
        (ELF, of_library.as_str()),
        (ARCHIVE, "a kpack archive cannot be pruned"),
    ] {
        scratch
            .offloadkit(&["prune", name, "--keep", "gfx906", "--in-place"])
            .fails(ERROR, &format!("{reason}; prune the whole folder"));
        scratch.assert_holds(name, fixture(name));
    }
}
