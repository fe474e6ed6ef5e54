//! Building the C and C++ clients in `capi-tests`.

use std::path::Path;

use super::paths::{client_source, in_llvm_22, in_llvm_23, in_peers, in_repository};
use super::{Scratch, Step};

/// The folder of a scratch folder that has links to AMD's headers, and to no others.
const AMD_HEADERS: &str = "amd-headers";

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
    /// Adds arguments for the compiler. They come after the source file, as libraries must.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.compiler = self.compiler.args(flags);
        self
    }

    /// Gives the program another name.
    pub fn named(mut self, output: &str) -> Self {
        self.output = output.to_owned();
        self
    }

    /// Makes a shared library of this name, instead of a program.
    pub fn shared_library(self, output: &str) -> Self {
        self.flags(&["-shared", "-fPIC"]).named(output)
    }

    /// Uses our headers, and links nothing.
    pub fn with_our_headers(self) -> Self {
        self.flags(&["-I", &in_repository("include")])
    }

    /// Uses our headers, and links `liboffloadkit.so`.
    pub fn with_offloadkit(self) -> Self {
        let folder = self.scratch.links();
        self.with_our_headers().link(&folder, "offloadkit")
    }

    /// Uses LLVM 22's header, and links its liboffload.
    pub fn with_llvms_liboffload(self) -> Self {
        self.flags(&["-I", &in_llvm_22("include")])
            .link(&in_llvm_22("lib"), "LLVMOffload")
    }

    /// Uses our header for LLVM 23, and links our `libLLVMOffload.so.23.1`.
    pub fn with_our_liboffload_23(self) -> Self {
        let folder = self.scratch.links();
        self.flags(&["-I", &in_repository("include/llvm-23")])
            .link(&folder, ":libLLVMOffload.so.23.1")
    }

    /// Uses LLVM 23's header, and links its liboffload.
    pub fn with_llvms_liboffload_23(self) -> Self {
        let library = in_llvm_23("lib/libLLVMOffload.so");
        // The library needs a newer C library than the linker sees.
        self.flags(&["-I", &in_llvm_23("include")])
            .flags(&[&library, "-Wl,--allow-shlib-undefined"])
    }

    /// Uses AMD's headers, and links nothing.
    pub fn with_amd_headers(self) -> Self {
        // They lie among Debian unstable's system headers, which must not be found.
        if !self.scratch.exists(AMD_HEADERS) {
            self.scratch.make_folder(AMD_HEADERS);
            for name in ["amd_comgr", "hip"] {
                let original = in_peers(&format!("sid/usr/include/{name}"));
                let link = format!("{AMD_HEADERS}/{name}");
                self.scratch.symlink(&link, &original);
            }
        }
        self.flags(&["-D__HIP_PLATFORM_AMD__", "-isystem", AMD_HEADERS])
    }

    /// Uses AMD's headers, and links one of AMD's libraries.
    pub fn with_amd_library(self, library: &str) -> Self {
        // The library needs a newer C library than the linker sees.
        self.with_amd_headers()
            .flags(&[library, "-Wl,--allow-shlib-undefined"])
    }

    /// Runs the compiler, and gives the absolute path of what it made.
    #[track_caller]
    pub fn build(self) -> String {
        self.compiler.args(&["-o", &self.output]).succeeds();
        self.scratch.absolute(&self.output)
    }

    /// Links a library. The program looks in `LD_LIBRARY_PATH` first, and then in `folder`.
    fn link(self, folder: &str, library: &str) -> Self {
        let run_path = format!("-Wl,--enable-new-dtags,-rpath,{folder}");
        self.flags(&["-L", folder, "-l", library, &run_path])
    }
}
