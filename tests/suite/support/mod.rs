//! Paths, scratch folders, and the running of commands.

pub mod make;

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const AMD: &str = "amdgcn-amd-amdhsa-";

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{ROOT}/capi-tests/fixtures/{name}")).unwrap()
}

/// A folder to run shell commands in, where the command is on the path under all three of its names.
///
/// Variables: `F` fixtures, `T` capi-tests, `LIB` the folder with the library under all its names, `OURS` the flags
/// that build against it, `LLVM` LLVM 22's prefix, `PEERS` the script, `SID` and `CORPUS` what that unpacked.
pub struct Scratch(tempfile::TempDir);

pub struct Outcome {
    pub code: i32,
    pub out: String,
    pub err: String,
}

static PEERS: LazyLock<String> = LazyLock::new(|| {
    let dir = Command::new(format!("{ROOT}/scripts/peers")).arg("dir").output().unwrap().stdout;
    String::from_utf8(dir).unwrap().trim().into()
});

impl Scratch {
    pub fn new() -> Self {
        let scratch = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        let links = scratch.path(".links");
        std::fs::create_dir(&links).unwrap();
        let library = std::env::current_exe().unwrap().with_file_name("liboffloadkit.so");
        for name in ["liboffloadkit.so", "libLLVMOffload.so.22.1"] {
            symlink(&library, links.join(name)).unwrap();
        }
        symlink(concat!(env!("OUT_DIR"), "/libamd_comgr.so.3"), links.join("libamd_comgr.so.3")).unwrap();
        for name in ["offloadkit", "clang-offload-bundler", "clang-unbundle-archive"] {
            symlink(env!("CARGO_BIN_EXE_offloadkit"), links.join(name)).unwrap();
        }
        scratch
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<String> =
            entries.filter(|name| name != ".links").map(|name| name.into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn run(&self, script: impl AsRef<OsStr>) -> Outcome {
        let links = self.path(".links").display().to_string();
        let variables = [
            ("PATH", format!("{links}:{}", std::env::var("PATH").unwrap())),
            ("OURS", format!("-Wall -Werror -pthread -I{ROOT}/include -L{links} -Wl,-rpath,{links} -loffloadkit")),
            ("LIB", links),
            ("ROOT", ROOT.into()),
            ("T", format!("{ROOT}/capi-tests")),
            ("F", format!("{ROOT}/capi-tests/fixtures")),
            ("LLVM", "/usr/lib/llvm-22".into()),
            ("PEERS", format!("{ROOT}/scripts/peers")),
            ("SID", format!("{}/sid/usr", *PEERS)),
            ("CORPUS", format!("{}/corpus", *PEERS)),
            ("CUDA", format!("{}/cuda/nvidia/cuda_runtime", *PEERS)),
            ("VALGRIND", "valgrind -q --fair-sched=yes --error-exitcode=9 --leak-check=full --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect".into()),
            ("AMD", AMD.into()),
            ("AMD_COMGR_CACHE", "0".into()),
            ("OFFLOADKIT_VENDOR_COMGR", String::new()),
        ];
        let mut command = Command::new("bash");
        command.args(["-euo", "pipefail", "-c"]).arg(script).current_dir(self.0.path()).envs(variables);
        let output = command.stdin(std::process::Stdio::null()).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome { code: output.status.code().unwrap_or(-1), out: text(&output.stdout), err: text(&output.stderr) }
    }

    /// Runs a script that must succeed, and gives what it printed.
    #[track_caller]
    pub fn ok(&self, script: impl AsRef<str>) -> String {
        let Outcome { code, out, err } = self.run(script.as_ref());
        assert_eq!(code, 0, "{}\n{out}{err}", script.as_ref());
        out
    }

    /// Runs a script that must exit with `code` and say `message`.
    #[track_caller]
    pub fn fails(&self, code: i32, message: &str, script: impl AsRef<str>) {
        let outcome = self.run(script.as_ref());
        let said = outcome.out + &outcome.err;
        assert!(outcome.code == code && said.contains(message), "{}\ngave {}: {said}", script.as_ref(), outcome.code);
    }

    #[track_caller]
    pub fn json(&self, script: impl AsRef<str>) -> serde_json::Value {
        serde_json::from_str(&self.ok(script)).unwrap()
    }

    /// Copies AMD's headers out from among Debian unstable's system headers, which must not be found.
    pub fn amd_headers(&self) {
        self.ok("mkdir amd && cp -r $SID/include/{amd_comgr,hip} amd");
    }
}

/// Links a client against a library of Debian unstable's.
pub fn with_sid(library: &str) -> String {
    format!("-D__HIP_PLATFORM_AMD__ -Iamd $SID/lib/x86_64-linux-gnu/{library} -Wl,--allow-shlib-undefined")
}

#[track_caller]
pub fn assert_same_lines(actual: &str, expected: &str) {
    actual.lines().zip(expected.lines()).for_each(|(actual, expected)| assert_eq!(actual, expected));
    assert_eq!(actual.lines().count(), expected.lines().count());
}
