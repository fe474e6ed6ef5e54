//! Installing the project, as `docs/install.md` has it.

use std::fs;

use super::paths::in_repository;
use super::{BUILD_TIME_LIMIT, ROOT, Scratch};

impl Scratch {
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
