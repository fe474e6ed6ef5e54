//! Running a program on AMD's real HIP runtime and simulated GPUs, through
//! `capi-tests/simulator/run.py`.

use std::fs;

use super::paths::{client_source, rocm_7_library, sid_library};
use super::{Finished, Scratch, Step};

/// The files in which the launcher records kernel launches and loaded libraries.
const DISPATCHES: &str = "dispatches.txt";
const LIBRARIES: &str = "libraries.txt";

/// A release of AMD's HIP runtime.
#[derive(Clone, Copy, Debug)]
pub enum Hip {
    V6_4,
    V7_2,
}

impl Hip {
    pub const ALL: [Self; 2] = [Self::V6_4, Self::V7_2];

    fn release(self) -> &'static str {
        match self {
            Self::V6_4 => "6.4",
            Self::V7_2 => "7.2",
        }
    }

    /// The runtime's library.
    pub fn runtime(self) -> String {
        match self {
            Self::V6_4 => sid_library("libamdhip64.so.6"),
            Self::V7_2 => rocm_7_library("libamdhip64.so.7"),
        }
    }

    /// AMD's hipRTC that comes with this release.
    pub fn hiprtc(self) -> String {
        match self {
            Self::V6_4 => sid_library("libhiprtc.so.6"),
            Self::V7_2 => rocm_7_library("libhiprtc.so.7"),
        }
    }

    /// AMD's COMGR that comes with this release.
    pub fn comgr(self) -> String {
        match self {
            Self::V6_4 => sid_library("libamd_comgr.so.3"),
            Self::V7_2 => rocm_7_library("libamd_comgr.so.3"),
        }
    }
}

/// A simulated machine that is about to run a program.
#[must_use]
pub struct Simulation<'a> {
    scratch: &'a Scratch,
    hip: Hip,
    launcher: Step,
}

/// What a program did on the simulator.
pub struct Simulated {
    pub finished: Finished,
    /// A line for each kernel launched, which begins with its name.
    pub dispatches: String,
    /// The real path of each library loaded.
    libraries: Vec<String>,
}

impl Scratch {
    /// Prepares a machine with these GPUs. HIP uses the COMGR that comes with it, and no cache is
    /// on.
    pub fn simulate(&self, hip: Hip, gpus: &[&str]) -> Simulation<'_> {
        self.simulate_under(self.step("env"), hip, gpus)
    }

    /// The same through `offloadkit run`.
    pub fn simulate_under_run(&self, hip: Hip, gpus: &[&str]) -> Simulation<'_> {
        self.simulate_under(self.command("offloadkit run --"), hip, gpus)
    }

    /// The same, with the launcher as the last arguments of `starter`.
    pub fn simulate_under(&self, starter: Step, hip: Hip, gpus: &[&str]) -> Simulation<'_> {
        let launcher = starter
            .arg(client_source("simulator/run.py"))
            .args(&["--hip", hip.release(), "--gpus", &gpus.join(",")])
            .args(&["--dispatches", DISPATCHES, "--libraries", LIBRARIES])
            .without_env("OFFLOADKIT_VENDOR_COMGR");
        Simulation {
            scratch: self,
            hip,
            launcher,
        }
    }

    /// Our `libamd_comgr.so.3`.
    pub fn comgr_stand_in(&self) -> String {
        format!("{}/libamd_comgr.so.3", self.links())
    }
}

impl Simulation<'_> {
    /// Has HIP find our stand-in when it opens COMGR.
    pub fn on_stand_in(self) -> Self {
        let links = self.scratch.links();
        self.search(&links)
    }

    /// Makes 7.2.4 the COMGR that HIP opens, or that the stand-in forwards to.
    pub fn with_comgr_7_2(self) -> Self {
        self.option("--comgr", "7.2")
    }

    /// Turns on our cache and AMD's, both in the scratch folder.
    pub fn with_caches(self) -> Self {
        let amd_cache = self.scratch.absolute("amd-cache");
        self.env("AMD_COMGR_CACHE", "1")
            .env("AMD_COMGR_CACHE_DIR", &amd_cache)
    }

    /// Leaves the stand-in nothing to forward to.
    pub fn without_vendor(self) -> Self {
        self.env("OFFLOADKIT_VENDOR_COMGR", "")
    }

    /// Looks for libraries in this folder first.
    pub fn search(self, folder: &str) -> Self {
        self.option("--search", folder)
    }

    /// Loads this library before the program's own.
    pub fn preload(self, library: &str) -> Self {
        self.option("--preload", library)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.launcher = self.launcher.env(name, value);
        self
    }

    fn option(mut self, name: &str, value: &str) -> Self {
        self.launcher = self.launcher.args(&[name, value]);
        self
    }

    /// Runs a program and its arguments, whatever the exit code.
    #[track_caller]
    pub fn run(self, command: &[&str]) -> Simulated {
        let finished = self.launcher.args(command).run();
        let read = |name| match fs::read_to_string(self.scratch.path(name)) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {name} ({error}) after {finished}"),
        };
        let dispatches = read(DISPATCHES);
        let libraries = read(LIBRARIES).lines().map(str::to_owned).collect();
        Simulated {
            finished,
            dispatches,
            libraries,
        }
    }

    /// Runs a program, which must launch a kernel through the chosen HIP and exit with 0.
    #[track_caller]
    pub fn succeeds(self, command: &[&str]) -> Simulated {
        let runtime = self.hip.runtime();
        let mut simulated = self.run(command);
        simulated.finished = simulated.finished.with_code(0);
        simulated.assert_loaded(&runtime);
        assert!(
            !simulated.dispatches.is_empty(),
            "no kernel was launched by {}",
            simulated.finished
        );
        simulated
    }
}

impl Simulated {
    /// The value of each printed line of the form `key: value`.
    pub fn values(&self, key: &str) -> Vec<&str> {
        let prefix = format!("{key}: ");
        self.finished
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix(&prefix))
            .collect()
    }

    /// How many kernels were launched whose names begin like this.
    pub fn launches(&self, name: &str) -> usize {
        self.dispatches
            .lines()
            .filter(|line| line.starts_with(name))
            .count()
    }

    /// Whether any library of LLVM's or clang's was loaded.
    pub fn loaded_llvm(&self) -> bool {
        self.libraries
            .iter()
            .any(|library| library.contains("/libLLVM.") || library.contains("/libclang"))
    }

    #[track_caller]
    pub fn assert_loaded(&self, library: &str) {
        assert!(
            self.loaded(library),
            "{library} was not loaded by {}",
            self.finished
        );
    }

    #[track_caller]
    pub fn assert_not_loaded(&self, library: &str) {
        assert!(
            !self.loaded(library),
            "{library} was loaded by {}",
            self.finished
        );
    }

    #[track_caller]
    pub fn assert_no_compiler_was_loaded(&self, hip: Hip) {
        self.assert_not_loaded(&hip.comgr());
        assert!(!self.loaded_llvm(), "LLVM was loaded by {}", self.finished);
    }

    /// Requires the same output, and the same launches of the same code.
    #[track_caller]
    pub fn assert_same_as(&self, expected: &Self) {
        assert_eq!(
            self.finished.stdout, expected.finished.stdout,
            "the output differs in {}",
            self.finished
        );
        assert_eq!(
            self.dispatches, expected.dispatches,
            "the launches differ in {}",
            self.finished
        );
    }

    #[track_caller]
    fn loaded(&self, library: &str) -> bool {
        let real_path = fs::canonicalize(library).unwrap();
        self.libraries.contains(&real_path.display().to_string())
    }
}
