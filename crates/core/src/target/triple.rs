//! Target triples, completed to four fields as LLVM's bundler stores them.

use std::fmt;

#[derive(Clone, Debug)]
pub struct Triple {
    pub architecture: String,
    pub vendor: String,
    pub os: String,
    /// As spelt: `None` in the old three-field form, and possibly empty.
    pub environment: Option<String>,
}

/// Any other vendor, such as `redhat` or `w64`, counts as `unknown`.
const VENDORS: &str = "amd apple csr fsl ibm img intel mesa meta mti nvidia oe pc scei sie suse";
/// Systems that people write straight after the architecture, leaving out the vendor.
const SYSTEMS: &str = "aix amdhsa amdpal cuda cygwin darwin freebsd fuchsia haiku ios linux macos macosx mesa3d mingw32 \
    netbsd none openbsd solaris win32 windows";
const ARCHITECTURE_FAMILIES: &str = "aarch64 amdgcn amdil arc arm avr bpf csky dxil hexagon hsail i386 kalimba lanai \
    loongarch m68k mips msp430 nvptx powerpc ppc r600 renderscript riscv s390x shave sparc spir systemz tce thumb ve \
    wasm x86_64 xcore xscale xtensa";

impl Triple {
    /// From the fields of a triple as typed. Missing ones are unknown.
    pub fn from_fields(fields: &[&str]) -> Self {
        let mut fields = fields.to_vec();
        if fields.get(1).is_some_and(|vendor| {
            is_one_of(SYSTEMS, vendor) || is_one_of(SYSTEMS, versionless(vendor))
        }) {
            fields.insert(1, "");
        }
        let field = |index: usize| {
            fields
                .get(index)
                .copied()
                .filter(|text| !text.is_empty())
                .unwrap_or("unknown")
        };
        let (os, environment) = match (field(2), field(3)) {
            ("mingw32", _) => ("windows", Some("gnu")),
            ("cygwin", _) => ("windows", Some("cygnus")),
            ("win32" | "windows", "unknown") => ("windows", Some("msvc")),
            ("win32", environment) => ("windows", Some(environment)),
            (os, _) => (os, fields.get(3).copied()),
        };
        Self {
            architecture: field(0).into(),
            vendor: field(1).into(),
            os: os.into(),
            environment: environment.map(Into::into),
        }
    }

    /// The architecture under one name for all its spellings.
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

    pub fn has_known_architecture(&self) -> bool {
        ARCHITECTURE_FAMILIES
            .split(' ')
            .any(|family| self.family().starts_with(family))
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        // The three-field form says nothing about the environment.
        let environments_agree = self.environment.is_none()
            || other.environment.is_none()
            || versionless(self.stored_environment()) == versionless(other.stored_environment());
        self.family() == other.family()
            && self.known_vendor() == other.known_vendor()
            && versionless(&self.os) == versionless(&other.os)
            && environments_agree
    }

    fn known_vendor(&self) -> Option<&str> {
        Some(self.vendor.as_str()).filter(|vendor| is_one_of(VENDORS, vendor))
    }

    fn stored_environment(&self) -> &str {
        match self.environment.as_deref() {
            _ if self.os == "amdhsa" => "",
            None | Some("") => "unknown",
            Some(environment) => environment,
        }
    }
}

impl fmt::Display for Triple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}-{}-{}-{}",
            self.architecture,
            self.vendor,
            self.os,
            self.stored_environment()
        )
    }
}

fn is_one_of(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

fn versionless(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}
