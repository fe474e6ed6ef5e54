//! Building the clients in `capi-tests/hip`. They are linked against HIP 6.4, and the simulator
//! also runs them on 7.2.

use super::paths::client_source;
use super::{Client, Hip, Scratch};

impl Scratch {
    /// Compiles `kernels.hip` for these processors.
    #[track_caller]
    pub fn compile_kernels(&self, processors: &[&str], flags: &[&str], output: &str) {
        self.step("clang-22")
            .args(&["-x", "hip", "-nogpuinc", "-nogpulib", "-O2", "-fPIC", "-c"])
            .arg(format!("--offload-arch={}", processors.join(",")))
            .args(flags)
            .args(&[&client_source("hip/kernels.hip"), "-o", output])
            .succeeds();
    }

    /// Prepares to build `report`, with its kernel compiled for these processors.
    #[track_caller]
    pub fn report_client(&self, processors: &[&str], kernel_flags: &[&str]) -> Client<'_> {
        self.compile_kernels(processors, kernel_flags, "kernels.o");
        self.client("hip/report.cpp")
            .flags(&["kernels.o"])
            .with_amd_library(&Hip::V6_4.runtime())
    }
}
