//! Building and installing the project, with no more compiling than a test needs.

use std::fs;

use super::library::LIBRARY;
use super::paths::in_repository;
use super::{BUILD_TIME_LIMIT, ROOT, Scratch};

impl Scratch {
    /// Starts the folder `target` with the other people's crates that the tests were built from.
    pub fn reuse_dependencies(&self) {
        let profile_folder = LIBRARY.parent().unwrap();
        self.make_folder("target/debug");
        self.command("tar --create --format=posix --file dependencies.tar --directory")
            .arg(profile_folder)
            .words("--exclude=*offloadkit* --exclude=suite-* .fingerprint build deps")
            .succeeds();
        self.command("tar --extract --file dependencies.tar --directory target/debug")
            .succeeds();
        self.remove("dependencies.tar");
    }

    /// Has this copy of the repository use the checkout's release build, which takes minutes to make.
    pub fn reuse_release_build(&self) {
        self.step(env!("CARGO"))
            .in_folder(ROOT)
            .words("build --release --locked --target-dir target")
            .within(BUILD_TIME_LIMIT)
            .succeeds();
        // Cargo builds again if a source is newer than the result.
        self.command("find . -exec touch --no-dereference --date=2000-01-01 {} +")
            .succeeds();
        self.make_folder("target");
        self.symlink("target/release", &in_repository("target/release"));
    }

    /// Also removes the build folder, so that nothing installed can depend on it.
    pub fn install_with_cmake(&self, prefix: &str) {
        self.command("cmake -B build -DCMAKE_INSTALL_LIBDIR=lib")
            .args(&["-S", &in_repository("cmake")])
            .arg(format!("-DOFFLOADKIT_TARGET_DIR={ROOT}/target"))
            .succeeds();
        self.command("cmake --build build")
            .within(BUILD_TIME_LIMIT)
            .succeeds();
        self.command("cmake --install build --prefix")
            .arg(self.path(prefix))
            .succeeds();
        fs::remove_dir_all(self.path("build")).unwrap();
    }
}
