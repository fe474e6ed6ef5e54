//! Containers that we recognise but cannot look into. They must never pass for "no device code".

use std::fmt;

use memchr::memmem;

use super::bitcode;

/// The functions that a program calls to hand its device code to a runtime.
const REGISTRATION_FUNCTIONS: [&str; 3] = [
    "__hipRegisterFatBinary",
    "__cudaRegisterFatBinary",
    "__tgt_register_lib",
];
/// The variable in which clang embeds offload binaries in bitcode.
const EMBEDDED_OBJECT: &str = "llvm.embedded.object";

/// Something that holds device code, or may, and was not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unread {
    /// A linked file that registers device code, but has lost its section table.
    NoSectionTable,
    /// The host's LLVM bitcode, with device code in one of its variables.
    HostBitcode,
    /// A zip file inside an archive, or a package too deep inside other packages.
    NestedPackage,
    /// Data in which too much only looks like device code.
    HostData,
    /// Device code that was compressed as a file, such as `k.cubin.gz`.
    CompressedFile,
}

impl Unread {
    /// What a file of no format that we read may still be seen to be.
    pub(super) fn of_file(bytes: &[u8]) -> Option<Self> {
        let is_bitcode = bytes.starts_with(bitcode::MAGIC);
        if is_bitcode && (registers_device_code(bytes) || mentions(bytes, EMBEDDED_OBJECT)) {
            return Some(Self::HostBitcode);
        }
        None
    }

    /// Whether [`Self::of_file`] could find anything in a file that begins with `start`.
    pub(super) fn may_be(start: &[u8]) -> bool {
        start.starts_with(bitcode::MAGIC)
    }
}

/// Whether a file whose structure we cannot follow names a function that registers device code.
pub(super) fn registers_device_code(bytes: &[u8]) -> bool {
    REGISTRATION_FUNCTIONS
        .iter()
        .any(|name| mentions(bytes, name))
}

fn mentions(bytes: &[u8], name: &str) -> bool {
    memmem::find(bytes, name.as_bytes()).is_some()
}

/// A sentence about the file that holds it.
impl fmt::Display for Unread {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self {
            Self::NoSectionTable => "the device code of a file with no section table",
            Self::HostBitcode => "the device code inside the host's LLVM bitcode",
            Self::NestedPackage => "a package this deep inside other archives",
            Self::HostData => "data with thousands of false starts of device code",
            Self::CompressedFile => "a compressed file of device code; decompress it first",
        };
        write!(out, "unread: OffloadKit cannot look into {what}")
    }
}
