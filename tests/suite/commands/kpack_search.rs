//! The way from a split library's marker to its code, which must be that of AMD's loader.

use offloadkit_core::raw::Binary;
use offloadkit_core::storage::FileReader;
use offloadkit_core::target::TargetId;

use crate::support::Scratch;
use crate::support::code_objects::code_for;
use crate::support::kpack::{Library, USUAL_PATH, archive};

const NO: i32 = 1;
const ERROR: i32 = 2;
const MI200: &str = "gfx90a:sramecc+:xnack-";

fn with_library(search_paths: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    let library = Library {
        search_paths,
        ..Library::USUAL
    };
    library.build(&scratch);
    scratch
}

/// Writes an archive with one entry, whose content is the archive's own path.
fn write_archive(scratch: &Scratch, path: &str, key: &str, target: &str) {
    scratch.write(path, archive(&[(key, target, path.into())]));
}

/// Writes such an archive where ROCm would, and gives its path.
fn write_usual_archive(scratch: &Scratch, key: &str, target: &str) -> String {
    let path = format!(".kpack/demo_{target}.kpack");
    write_archive(scratch, &path, key, target);
    path
}

/// The content that one wrapper of `library` gets on `device`, or the error.
fn load_from(scratch: &Scratch, library: &str, wrapper: usize, device: &str) -> String {
    let binary = Binary::open(&scratch.path(library), FileReader::COPYING);
    let content = binary.and_then(|binary| {
        let index = binary.select(Some(wrapper), &TargetId::new(device))?;
        binary.read(index)
    });
    match content {
        Ok(content) => String::from_utf8(content.to_vec()).unwrap(),
        Err(error) => format!("error: {error}"),
    }
}

fn load(scratch: &Scratch, device: &str) -> String {
    load_from(scratch, "lib/l.so", 0, device)
}

#[test]
fn each_spelling_wins_over_the_later_ones() {
    let scratch = with_library(&[USUAL_PATH]);
    let from_last_to_first = [
        "gfx9-4-generic",
        "gfx942",
        "gfx942:xnack-",
        "gfx942:sramecc+",
        "gfx942:sramecc+:xnack-",
    ];
    for target in from_last_to_first {
        let path = write_usual_archive(&scratch, "l#0", target);
        assert_eq!(load(&scratch, "gfx942:sramecc+:xnack-"), path);
    }
}

#[test]
fn a_better_spelling_wins_over_an_earlier_path() {
    let scratch = with_library(&["first", "second"]);
    write_archive(&scratch, "lib/first", "l#0", "gfx90a");
    write_archive(&scratch, "lib/second", "l#0", "gfx90a");
    assert_eq!(load(&scratch, MI200), "lib/first");

    write_archive(&scratch, "lib/second", "l#0", "gfx90a:xnack-");
    assert_eq!(load(&scratch, MI200), "lib/second");
}

#[test]
fn each_wrapper_goes_on_past_an_archive_that_lacks_its_key() {
    let scratch = Scratch::new();
    let library = Library {
        wrapper_count: 2,
        ..Library::USUAL
    };
    library.build(&scratch);
    let specific = write_usual_archive(&scratch, "l#0", "gfx90a:xnack-");
    let bare = write_usual_archive(&scratch, "l#1", "gfx90a");
    assert_eq!(load_from(&scratch, "lib/l.so", 0, MI200), specific);
    assert_eq!(load_from(&scratch, "lib/l.so", 1, MI200), bare);

    scratch.remove(&specific);
    let error = load_from(&scratch, "lib/l.so", 0, "gfx90a:xnack-");
    assert!(error.ends_with(&specific), "{error}");
}

#[test]
fn an_archive_is_opened_only_for_the_gpus_that_its_name_suits() {
    let scratch = with_library(&[USUAL_PATH]);
    let path = ".kpack/demo_gfx1100.kpack";
    scratch.write(
        path,
        archive(&[("l#0", "gfx11-generic", code_for("gfx11-generic"))]),
    );
    scratch
        .command("offloadkit check lib -t gfx1100")
        .succeeds();
    let other = scratch.command("offloadkit check lib -t gfx1101").run();
    other
        .with_code(NO)
        .with_stdout_containing("demo_gfx1101.kpack");
    assert!(load(&scratch, "gfx1101").starts_with("error: "));
}

#[test]
fn spirv_is_never_asked_for() {
    let scratch = with_library(&["all"]);
    write_archive(&scratch, "lib/all", "l#0", "amdgcnspirv");
    let error = load(&scratch, "gfx1100");
    assert!(error.ends_with("lib/all has code for l"), "{error}");
}

#[test]
fn the_search_starts_from_the_librarys_real_folder() {
    let scratch = with_library(&[USUAL_PATH]);
    let path = write_usual_archive(&scratch, "l#0", "gfx906");
    write_archive(
        &scratch,
        "elsewhere/.kpack/demo_gfx906.kpack",
        "l#0",
        "gfx906",
    );
    scratch.make_folder("elsewhere/lib");
    scratch.symlink("elsewhere/lib/link.so", "../../lib/l.so");
    assert_eq!(
        load_from(&scratch, "elsewhere/lib/link.so", 0, "gfx906"),
        path
    );
}

#[test]
fn the_placeholder_may_stand_in_a_folders_name() {
    let scratch = with_library(&["for-@GFXARCH@/code"]);
    write_archive(&scratch, "lib/for-gfx906/code", "l#0", "gfx906");
    assert_eq!(load(&scratch, "gfx906"), "lib/for-gfx906/code");
}

#[test]
fn a_damaged_archive_is_passed_over_and_reported() {
    let scratch = with_library(&["damaged", "sound"]);
    let sound = archive(&[("l#0", "gfx906", code_for("gfx906"))]);
    scratch.write("lib/damaged", &sound[..sound.len() - 1]);
    scratch.write("lib/sound", sound);
    scratch
        .command("offloadkit check lib/l.so -t gfx906")
        .succeeds();
    let verify = scratch.command("offloadkit verify lib/l.so");
    verify.fails(ERROR, "lib/damaged: the kpack index: at offset");
}

#[test]
fn a_pipe_a_device_or_a_folder_is_not_opened() {
    for path in ["pipe", "/dev/zero", "."] {
        let scratch = with_library(&[path]);
        scratch.command("mkfifo lib/pipe").succeeds();
        let check = scratch.command("offloadkit check lib/l.so -t gfx906").run();
        check
            .with_code(NO)
            .with_stdout_containing("not a regular file");
    }
}

#[test]
fn text_from_a_marker_does_not_steer_the_terminal() {
    let scratch = with_library(&["\x1b[2J\0@GFXARCH@"]);
    for command in ["list", "verify", "check -t gfx906"] {
        let finished = scratch.command(&format!("offloadkit {command} lib")).run();
        let output = finished.stdout + &finished.stderr;
        assert!(
            output.contains("\\u{1b}[2J") && !output.contains('\x1b'),
            "{output}"
        );
    }
}

#[test]
fn the_loaders_variables_replace_the_paths_or_go_before_them() {
    let scratch = with_library(&["own"]);
    write_archive(&scratch, "lib/own", "l#0", "gfx906");
    write_archive(&scratch, "prefix", "l#0", "gfx906");
    write_archive(&scratch, "replacement", "l#0", "gfx1100");
    let content_with = |path: &str, prefix: &str, target: &str| {
        scratch
            .command("offloadkit extract lib/l.so -o out")
            .env("ROCM_KPACK_PATH", path)
            .env("ROCM_KPACK_PATH_PREFIX", prefix)
            .succeeds()
            .with_stdout_containing("Wrote 1 file");
        scratch.read_text(&format!("out/l.so-0.0-{target}.bin"))
    };
    assert_eq!(content_with("", "", "gfx906"), "lib/own");
    assert_eq!(content_with("", "absent:prefix", "gfx906"), "prefix");
    assert_eq!(
        content_with("replacement", "prefix", "gfx1100"),
        "replacement"
    );
}
