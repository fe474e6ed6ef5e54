//! Building the C and C++ clients in `capi-tests`.

use std::os::unix::fs::symlink;
use std::path::Path;

use super::paths::{client_source, in_peers, in_repository};
use super::{Scratch, Step};

/// A compiler's command line, not yet run.
#[must_use]
pub struct Client<'a> {
    scratch: &'a Scratch,
    compiler: Step,
    output: String,
}

impl Scratch {
    /// Prepares to build a source file of `capi-tests`, into a program named after it.
    pub fn client(&self, source: &str) -> Client<'_> {
        let compiler = if source.ends_with(".c") {
            self.step("cc")
        } else {
            self.step("c++").arg("-std=c++17")
        };
        let compiler = compiler.args(&["-Wall", "-Werror", "-pthread", &client_source(source)]);
        let output = Path::new(source).file_stem().unwrap().display().to_string();
        Client {
            scratch: self,
            compiler,
            output,
        }
    }
}

impl Client<'_> {
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.compiler = self.compiler.args(flags);
        self
    }

    pub fn named(mut self, output: &str) -> Self {
        self.output = output.to_owned();
        self
    }

    /// Uses our headers, and links `liboffloadkit.so`.
    pub fn with_offloadkit(self) -> Self {
        let links = self.scratch.links();
        let headers = in_repository("include");
        self.flags(&[
            "-I",
            &headers,
            "-L",
            &links,
            "-loffloadkit",
            &format!("-Wl,-rpath,{links}"),
        ])
    }

    /// Uses AMD's headers, and links one of AMD's libraries.
    pub fn with_amd_library(self, library: &str) -> Self {
        // They lie among Debian unstable's system headers, which must not be found.
        let headers = self.scratch.path("amd-headers");
        if std::fs::create_dir(&headers).is_ok() {
            for name in ["amd_comgr", "hip"] {
                symlink(
                    in_peers(&format!("sid/usr/include/{name}")),
                    headers.join(name),
                )
                .unwrap();
            }
        }
        // The library needs a newer C library than the linker sees.
        self.flags(&[
            "-D__HIP_PLATFORM_AMD__",
            "-isystem",
            "amd-headers",
            library,
            "-Wl,--allow-shlib-undefined",
        ])
    }

    /// Runs the compiler, and gives the absolute path of what it made.
    #[track_caller]
    pub fn build(self) -> String {
        self.compiler.args(&["-o", &self.output]).succeeds();
        self.scratch.absolute(&self.output)
    }
}
