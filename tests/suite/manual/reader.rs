//! The machine of someone who reads the manual: a checkout, and what the pages say that they have.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::page::Page;
use crate::support::paths::{client_source, in_llvm_22, in_peers};
use crate::support::{ROOT, Scratch};

const GPUS: [&str; 2] = ["gfx90a", "gfx1100"];

const WHEEL: &str = "bitsandbytes-0.51.0-py3-none-manylinux_2_24_x86_64.whl";
const LARGE_WHEEL: &str = "xgboost-3.2.0-py3-none-manylinux_2_28_x86_64.whl";

/// Runs a HIP program as a machine with a GPU would. The simulator's loader does not read
/// `LD_LIBRARY_PATH`, so that is passed on. There, ROCr warns of a leaked signal on any COMGR.
const ON_A_GPU: &str = r#"#!/bin/sh
"SIMULATOR" ${LD_LIBRARY_PATH:+--search "$LD_LIBRARY_PATH"} "PROGRAM" 2>errors
code=$?
sed '/^Warning: Resource leak detected by SharedSignalPool/d' errors >&2
exit $code
"#;

/// What the tests and cargo set, and a reader has not.
const UNSET: [&str; 4] = [
    "AMD_COMGR_CACHE",
    "OFFLOADKIT_CACHE_DIR",
    "OFFLOADKIT_VENDOR_COMGR",
    "LD_LIBRARY_PATH",
];

pub struct Reader {
    /// The checkout, in which the commands are typed.
    checkout: Scratch,
    /// Holds `PREFIX`, the virtual environment and the caches.
    home: Scratch,
}

impl Reader {
    pub fn new() -> Self {
        let reader = Self {
            checkout: Scratch::new(),
            home: Scratch::new(),
        };
        reader.copy_the_repository();
        reader.add_a_hip_program();
        let checkout = &reader.checkout;
        checkout.symlink("rocblas-install", &in_peers("corpus/librocblas4"));
        checkout.symlink(WHEEL, &in_peers("corpus/bitsandbytes.whl"));
        checkout.symlink(LARGE_WHEEL, &in_peers(&format!("corpus/{LARGE_WHEEL}")));
        reader
    }

    /// Copies the files as they are now, committed or not, into a repository that `URL` can name.
    fn copy_the_repository(&self) {
        let checkout = &self.checkout;
        let names = checkout
            .step("git")
            .args(&["-C", ROOT])
            .words("ls-files --cached --others --exclude-standard")
            .stdout();
        checkout
            .step("cp")
            .in_folder(ROOT)
            .args(&["--parents", "--target-directory", &checkout.absolute("")])
            .args(&Vec::from_iter(names.lines()))
            .succeeds();

        checkout.command("git init").succeeds();
        checkout.command("git add -- . :!.links").succeeds();
        checkout
            .command("git -c user.name=test -c user.email= commit --message copy")
            .succeeds();
    }

    /// Makes `./program`, and `./report`, which is that program without its simulated GPU.
    fn add_a_hip_program(&self) {
        let program = self.checkout.report_client(&GPUS, &[]).build();
        let script = ON_A_GPU
            .replace("SIMULATOR", &client_source("simulator/run.py"))
            .replace("PROGRAM", &program);
        self.checkout.write("program", script);
        let executable = Permissions::from_mode(0o755);
        fs::set_permissions(self.checkout.path("program"), executable).unwrap();
    }

    /// Fills `PREFIX`, as `docs/install.md` would.
    pub fn install(&self) {
        self.home.install_with_cmake("prefix");
    }

    /// Makes an empty virtual environment, and spares the builds what is compiled already.
    pub fn start_with_nothing_installed(&self) {
        self.home.command("python3 -m venv env").succeeds();
        self.checkout.reuse_release_build();
        self.checkout.reuse_dependencies();
        self.checkout.make_folder("build");
        self.checkout.symlink("build/cargo", "../target");
    }

    /// Runs a page's examples in a new shell, with empty caches.
    #[track_caller]
    pub fn follow(&self, page: &Page) {
        self.follow_in(&self.checkout, page);
    }

    /// The same in another folder than the checkout.
    #[track_caller]
    pub fn follow_in(&self, folder: &Scratch, page: &Page) {
        let caches = Scratch::new();
        let path = [
            self.home.absolute("cargo/bin"),
            self.home.absolute("env/bin"),
            self.home.absolute("prefix/bin"),
            in_llvm_22("bin"),
            std::env::var("PATH").unwrap(),
        ];
        let mut bash = folder
            .step("bash")
            .env("CHECKOUT", self.checkout.path(""))
            .env("PATH", path.join(":"))
            .env("PREFIX", self.home.path("prefix"))
            .env("URL", format!("file://{}", self.checkout.absolute("")))
            .env("CARGO_INSTALL_ROOT", self.home.path("cargo"))
            .env("CARGO_TARGET_DIR", folder.path("target"))
            .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
            .env("XDG_CACHE_HOME", caches.path(".cache"));
        for name in UNSET {
            bash = bash.without_env(name);
        }
        page.assert_examples_hold(folder, bash);
    }
}
