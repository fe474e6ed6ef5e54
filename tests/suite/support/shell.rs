//! Running bash scripts in a scratch folder.
//!
//! Variables: `F` fixtures, `T` capi-tests, `LIB` the folder with the library under all its names, `OURS` the flags
//! that build against it, `LLVM` LLVM 22's prefix, `PEERS` the script, `SID` and `CORPUS` what that unpacked.

use std::ffi::OsStr;
use std::process::Command;

use super::paths::PEERS_FOLDER;
use super::{AMD, ROOT, Scratch};

pub struct Outcome {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Scratch {
    pub fn run(&self, script: impl AsRef<OsStr>) -> Outcome {
        let links = self.links();
        let variables = [
            ("PATH", format!("{links}:{}", std::env::var("PATH").unwrap())),
            ("OURS", format!("-Wall -Werror -pthread -I{ROOT}/include -L{links} -Wl,-rpath,{links} -loffloadkit")),
            ("LIB", links),
            ("ROOT", ROOT.into()),
            ("T", format!("{ROOT}/capi-tests")),
            ("F", format!("{ROOT}/capi-tests/fixtures")),
            ("LLVM", "/usr/lib/llvm-22".into()),
            ("PEERS", format!("{ROOT}/scripts/peers")),
            ("SID", format!("{}/sid/usr", *PEERS_FOLDER)),
            ("CORPUS", format!("{}/corpus", *PEERS_FOLDER)),
            ("CUDA", format!("{}/cuda/nvidia/cuda_runtime", *PEERS_FOLDER)),
            ("VALGRIND", "valgrind -q --fair-sched=yes --error-exitcode=9 --leak-check=full --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect".into()),
            ("AMD", AMD.into()),
            ("AMD_COMGR_CACHE", "0".into()),
            ("OFFLOADKIT_VENDOR_COMGR", String::new()),
        ];
        let mut command = Command::new("bash");
        command
            .args(["-euo", "pipefail", "-c"])
            .arg(script)
            .current_dir(self.path(""))
            .envs(variables);
        let output = command.stdin(std::process::Stdio::null()).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            code: output.status.code().unwrap_or(-1),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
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
        assert!(
            outcome.code == code && said.contains(message),
            "{}\ngave {}: {said}",
            script.as_ref(),
            outcome.code
        );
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
    format!(
        "-D__HIP_PLATFORM_AMD__ -Iamd $SID/lib/x86_64-linux-gnu/{library} -Wl,--allow-shlib-undefined"
    )
}
