//! The folder that one test works in.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::fixture;
use super::library::LIBRARY;

/// Holds the library and the command under all their names.
const LINKS: &str = ".links";

const LIBRARY_NAMES: [&str; 2] = ["liboffloadkit.so", "libLLVMOffload.so.22.1"];
const THIN_STAND_INS: [&str; 4] = [
    "libamd_comgr.so.3",
    "libhiprtc.so.6",
    "libhiprtc.so.7",
    "libLLVMOffload.so.23.1",
];
const COMMAND_NAMES: [&str; 3] = [
    "offloadkit",
    "clang-offload-bundler",
    "clang-unbundle-archive",
];

/// A test's own folder. It is removed afterwards, unless the test fails.
pub struct Scratch {
    folder: TempDir,
}

impl Scratch {
    /// A new folder under `target/tmp`.
    pub fn new() -> Self {
        Self::in_folder(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    /// A new folder in which cargo finds no workspace above it.
    pub fn new_outside_the_repository() -> Self {
        Self::in_folder(tempfile::tempdir().unwrap())
    }

    fn in_folder(folder: TempDir) -> Self {
        let links = folder.path().join(LINKS);
        fs::create_dir(&links).unwrap();

        for name in LIBRARY_NAMES {
            symlink(&*LIBRARY, links.join(name)).unwrap();
        }
        for name in THIN_STAND_INS {
            let built = LIBRARY.with_file_name("stand-in").join(name);
            symlink(built, links.join(name)).unwrap();
        }
        for name in COMMAND_NAMES {
            symlink(env!("CARGO_BIN_EXE_offloadkit"), links.join(name)).unwrap();
        }
        Self { folder }
    }

    /// A new folder with copies of these files of `capi-tests/fixtures`.
    #[track_caller]
    pub fn with_fixtures(names: &[&str]) -> Self {
        let scratch = Self::new();
        for name in names {
            scratch.copy_fixture(name);
        }
        scratch
    }

    /// The absolute path of `name`. The empty name is the folder itself.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The absolute path of `name`, to pass as an argument.
    pub fn absolute(&self, name: &str) -> String {
        self.path(name).display().to_string()
    }

    /// The folder with the library and the command under all their names.
    pub fn links(&self) -> String {
        self.absolute(LINKS)
    }

    /// Our `liboffloadkit.so`.
    pub fn library(&self) -> String {
        format!("{}/liboffloadkit.so", self.links())
    }

    /// Our `libLLVMOffload.so.23.1`.
    pub fn liboffload_23(&self) -> String {
        format!("{}/libLLVMOffload.so.23.1", self.links())
    }

    /// A value for `PATH` on which our commands come first.
    pub fn search_path(&self) -> String {
        format!("{}:{}", self.links(), std::env::var("PATH").unwrap())
    }

    /// Makes a folder, and the folders above it.
    pub fn make_folder(&self, name: &str) {
        fs::create_dir_all(self.path(name)).unwrap();
    }

    /// Copies a file of `capi-tests/fixtures` here, under the same name.
    #[track_caller]
    pub fn copy_fixture(&self, name: &str) {
        self.write(name, fixture(name));
    }

    /// Makes `name` a symbolic link to `target`.
    #[track_caller]
    pub fn symlink(&self, name: &str, target: &str) {
        symlink(target, self.path(name)).unwrap();
    }

    /// Writes a file, and makes the folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        match fs::read(self.path(name)) {
            Ok(content) => content,
            Err(error) => panic!("cannot read {name}: {error}"),
        }
    }

    #[track_caller]
    pub fn read_text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// Requires a file to have exactly this content. It may be large or binary, so it is not shown.
    #[track_caller]
    pub fn assert_holds(&self, name: &str, expected: impl AsRef<[u8]>) {
        let actual = self.read(name);
        let expected = expected.as_ref();
        assert!(
            actual == expected,
            "{name} ({} bytes) is not what was expected ({} bytes)",
            actual.len(),
            expected.len()
        );
    }

    /// Removes a file, if it is there.
    #[track_caller]
    pub fn remove(&self, name: &str) {
        if self.exists(name) {
            fs::remove_file(self.path(name)).unwrap();
        }
    }

    /// The sorted names in a folder, without that of [`Scratch::links`].
    #[track_caller]
    pub fn names(&self, folder: &str) -> Vec<String> {
        let mut names: Vec<String> = fs::read_dir(self.path(folder))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .filter(|name| name != LINKS)
            .collect();
        names.sort();
        names
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!(
                "the test's files are kept in {}",
                self.folder.path().display()
            );
        }
    }
}
