//! Folders and wheels as inputs. Each test runs on the same files in both forms.

use crate::support::make::zip;
use crate::support::{Scratch, column, fixture};

const FOLDER: &str = "tree";
const WHEEL: &str = "package.whl";

/// Each file's path, and the fixture that it is a copy of.
const FILES: [(&str, &str); 4] = [
    ("lib/main", "sample.hipfb"),
    ("lib/side/a-gfx1100.co", "gfx1100.co"),
    ("lib/side/b-gfx906.co", "merged.co"),
    ("notes", "build.sh"),
];

fn with_folder_and_wheel() -> Scratch {
    let scratch = Scratch::new();
    for (path, original) in FILES {
        scratch.write(&format!("{FOLDER}/{path}"), fixture(original));
    }
    scratch.symlink(&format!("{FOLDER}/lib/alias"), "main");
    scratch.symlink(&format!("{FOLDER}/dangling"), "nowhere");

    let members = FILES.map(|(path, original)| (path.into(), fixture(original)));
    scratch.write(WHEEL, zip(&members));
    scratch
}

#[test]
fn list_finds_each_file_with_device_code_once() {
    let scratch = with_folder_and_wheel();
    for input in [FOLDER, WHEEL] {
        let report = scratch.offloadkit(&["list", input, "--json"]).json();
        let paths = ["lib/main", "lib/side/a-gfx1100.co", "lib/side/b-gfx906.co"];
        let expected = paths.map(|path| format!("{input}/{path}"));
        assert_eq!(column(&report["files"], "path"), expected);
    }
}

#[test]
fn one_file_for_the_gpu_is_enough_in_a_folder_of_per_gpu_files() {
    let scratch = with_folder_and_wheel();
    for input in [FOLDER, WHEEL] {
        let report = scratch
            .offloadkit(&["check", input, "-t", "gfx1100", "--json"])
            .json();
        let folder = &report["targets"][0]["side_folders"][0];
        assert_eq!(folder["path"], format!("{input}/lib/side"));
        assert_eq!(folder["files"], 2);
        assert_eq!(folder["serving"], 1);
    }
}

#[test]
fn a_folder_of_per_gpu_files_with_none_for_the_gpu_is_a_no() {
    let scratch = with_folder_and_wheel();
    for input in [FOLDER, WHEEL] {
        let expected = format!(
            "\
gfx90a: no; needs ROCm 7.1, for compressed bundles of version 3
  no   {input}/lib/side/: 0 of 2 per-GPU files
         the folder has gfx906, gfx1100
  1 passed; --all shows every file
"
        );
        scratch
            .offloadkit(&["check", input, "-t", "gfx90a"])
            .run()
            .with_code(1)
            .with_stdout(&expected);
    }
}
