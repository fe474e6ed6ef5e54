//! Target triples, completed to four fields as LLVM's bundler stores them.

use std::fmt;

/// What stands for a field that is missing or empty.
const UNKNOWN: &str = "unknown";

/// The vendors that LLVM tells apart. Any other, such as `redhat` or `w64`, counts as unknown.
const VENDORS: &[&str] = &[
    "amd", "apple", "csr", "fsl", "ibm", "img", "intel", "mesa", "meta", "mti", "nvidia", "oe",
    "pc", "scei", "sie", "suse",
];

/// Systems that people write straight after the architecture, leaving out the vendor.
const SYSTEMS: &[&str] = &[
    "aix", "amdhsa", "amdpal", "cuda", "cygwin", "darwin", "freebsd", "fuchsia", "haiku", "ios",
    "linux", "macos", "macosx", "mesa3d", "mingw32", "netbsd", "none", "openbsd", "solaris",
    "win32", "windows",
];

/// How the names of LLVM's architectures begin.
#[rustfmt::skip]
const ARCHITECTURE_PREFIXES: &[&str] = &[
    "aarch64", "amdgcn", "amdil", "arc", "arm", "avr", "bpf", "csky", "dxil", "hexagon", "hsail",
    "i386", "kalimba", "lanai", "loongarch", "m68k", "mips", "msp430", "nvptx", "powerpc", "ppc",
    "r600", "renderscript", "riscv", "s390x", "shave", "sparc", "spir", "systemz", "tce", "thumb",
    "ve", "wasm", "x86_64", "xcore", "xscale", "xtensa",
];

/// The machine and system that code is for, such as `x86_64-unknown-linux-gnu`.
#[derive(Clone, Debug)]
pub struct Triple {
    /// As spelt. [`Self::family`] gives one name for all spellings.
    pub architecture: String,
    /// Such as `amd`, `pc` or `unknown`.
    pub vendor: String,
    /// Such as `amdhsa`, `cuda` or `linux`.
    pub os: String,
    /// As spelt: `None` in the old three-field form, and possibly empty.
    pub environment: Option<String>,
}

impl Triple {
    /// Makes a triple of the fields as they were typed. Missing ones are unknown.
    pub fn from_fields(fields: &[&str]) -> Self {
        let mut fields = fields.iter().copied().peekable();
        let architecture = or_unknown(fields.next());
        let vendor = or_unknown(fields.next_if(|field| !names_a_system(field)));
        let os = or_unknown(fields.next());
        let environment = fields.next();

        // Each of Windows' old names stands for a system and an environment together.
        let (os, environment) = match (os, or_unknown(environment)) {
            ("mingw32", _) => ("windows", Some("gnu")),
            ("cygwin", _) => ("windows", Some("cygnus")),
            ("win32" | "windows", UNKNOWN) => ("windows", Some("msvc")),
            ("win32", _) => ("windows", environment),
            _ => (os, environment),
        };
        Self {
            architecture: architecture.into(),
            vendor: vendor.into(),
            os: os.into(),
            environment: environment.map(String::from),
        }
    }

    /// The architecture, under one name for all its spellings.
    pub fn family(&self) -> &str {
        match self.architecture.as_str() {
            "amd64" => "x86_64",
            "arm64" => "aarch64",
            "i486" | "i586" | "i686" => "i386",
            "ppc64" => "powerpc64",
            "ppc64le" => "powerpc64le",
            name if name.starts_with("amdgpu") => "amdgcn",
            name if name.starts_with("spirv64") => "spirv64",
            name => name,
        }
    }

    /// Whether the architecture is one of LLVM's, and so not a slip of the keyboard.
    pub fn has_known_architecture(&self) -> bool {
        let family = self.family();
        ARCHITECTURE_PREFIXES
            .iter()
            .any(|prefix| family.starts_with(prefix))
    }

    /// Whether the two mean the same, whatever their spelling and version numbers.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.family() == other.family()
            && self.known_vendor() == other.known_vendor()
            && without_version(&self.os) == without_version(&other.os)
            && self.environment_agrees_with(other)
    }

    fn environment_agrees_with(&self, other: &Self) -> bool {
        // The three-field form says nothing about the environment.
        if self.environment.is_none() || other.environment.is_none() {
            return true;
        }
        without_version(self.stored_environment()) == without_version(other.stored_environment())
    }

    fn known_vendor(&self) -> &str {
        let vendor = self.vendor.as_str();
        if VENDORS.contains(&vendor) {
            vendor
        } else {
            UNKNOWN
        }
    }

    /// LLVM stores an empty environment for `amdhsa`, whatever was typed, and never for others.
    fn stored_environment(&self) -> &str {
        if self.os == "amdhsa" {
            return "";
        }
        or_unknown(self.environment.as_deref())
    }
}

/// The spelling that LLVM 22 stores.
impl fmt::Display for Triple {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}-", self.architecture, self.vendor)?;
        write!(out, "{}-{}", self.os, self.stored_environment())
    }
}

fn or_unknown(field: Option<&str>) -> &str {
    match field {
        None | Some("") => UNKNOWN,
        Some(text) => text,
    }
}

fn names_a_system(field: &str) -> bool {
    // Some names, such as `win32`, end in digits that are no version.
    SYSTEMS.contains(&field) || SYSTEMS.contains(&without_version(field))
}

/// Turns `macosx14.2` into `macosx`.
fn without_version(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn triple(text: &str) -> Triple {
        Triple::from_fields(&text.split('-').collect::<Vec<_>>())
    }

    fn stored(text: &str) -> String {
        triple(text).to_string()
    }

    fn agree(first: &str, second: &str) -> bool {
        triple(first).agrees_with(&triple(second))
    }

    #[test]
    fn a_missing_vendor_is_filled_in() {
        assert_eq!(stored("x86_64-linux-gnu"), "x86_64-unknown-linux-gnu");
        assert_eq!(stored("arm64-ios17.0"), "arm64-unknown-ios17.0-unknown");
    }

    #[test]
    fn old_names_of_windows_become_environments() {
        assert_eq!(stored("i686-pc-cygwin"), "i686-pc-windows-cygnus");
        assert_eq!(stored("i686-pc-windows"), "i686-pc-windows-msvc");
        assert_eq!(stored("i686-pc-win32-gnu"), "i686-pc-windows-gnu");
    }

    #[test]
    fn spellings_and_versions_do_not_count() {
        assert!(agree("amd64-redhat-linux-gnu", "x86_64-unknown-linux-gnu"));
        assert!(agree("arm64-apple-macosx14.2", "aarch64-apple-macosx"));
    }

    #[test]
    fn environments_count_only_where_both_have_one() {
        assert!(agree("x86_64-pc-linux", "x86_64-pc-linux-musl"));
        assert!(!agree("x86_64-pc-linux-gnu", "x86_64-pc-linux-musl"));
    }

    #[test]
    fn a_mistyped_architecture_is_not_known() {
        assert!(triple("riscv64-unknown-linux").has_known_architecture());
        assert!(!triple("amdgnc-amd-amdhsa").has_known_architecture());
    }
}
