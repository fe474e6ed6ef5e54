//! Where the tests' inputs and the reference tools are. Paths are strings, since most become
//! arguments.

use std::process::Command;
use std::sync::LazyLock;

/// The top of the repository.
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

const DEBIAN_LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

/// The folder that `scripts/peers` unpacks into.
pub static PEERS_FOLDER: LazyLock<String> = LazyLock::new(|| {
    let output = Command::new(in_repository("scripts/peers"))
        .arg("dir")
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
});

pub fn in_repository(path: &str) -> String {
    format!("{ROOT}/{path}")
}

/// A source file of the C and C++ clients.
pub fn client_source(path: &str) -> String {
    in_repository(&format!("capi-tests/{path}"))
}

/// A file of `capi-tests/fixtures`.
pub fn fixture(name: &str) -> String {
    client_source(&format!("fixtures/{name}"))
}

/// A file that `scripts/peers` has unpacked.
pub fn in_peers(path: &str) -> String {
    format!("{}/{path}", *PEERS_FOLDER)
}

/// A file of LLVM 22's, which `scripts/peers` installs.
pub fn in_llvm_22(path: &str) -> String {
    format!("/usr/lib/llvm-22/{path}")
}

/// A file of LLVM 23's, which is Debian unstable's.
pub fn in_llvm_23(path: &str) -> String {
    in_peers(&format!("sid/usr/lib/llvm-23/{path}"))
}

/// A library of Debian unstable's, which has HIP 6.4 and COMGR 7.0.
pub fn sid_library(name: &str) -> String {
    in_peers(&format!("sid/{DEBIAN_LIBRARIES}/{name}"))
}

/// A library of ROCm 7.2's.
pub fn rocm_7_library(name: &str) -> String {
    in_peers(&format!("rocm7/{DEBIAN_LIBRARIES}/{name}"))
}

/// One of the replacement allocators, or rocTX.
pub fn extra_library(name: &str) -> String {
    in_peers(&format!("extras/{DEBIAN_LIBRARIES}/{name}"))
}
