//! What one input may ask of us. Each limit is far above real files; `docs/formats.md` lists them.

use crate::{Error, ErrorKind, Result};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// The most that there may be of something.
pub struct Limit {
    /// The largest amount allowed.
    pub most: u64,
    /// What is counted, as an error message says it.
    what: &'static str,
}

/// A bundle or a wheel's member, once decompressed.
pub const DECOMPRESSED_SIZE: Limit = Limit::new(64 * GIB, "bytes in a decompressed bundle");
/// The text bundles of one file, which have no table and so must be decompressed whole.
pub const DECOMPRESSED_TEXT_SIZE: Limit =
    Limit::new(GIB, "bytes of decompressed text bundles in one file");
/// The entries, bundles and archive members of one file, together.
pub const ENTRIES: Limit = Limit::new(1 << 20, "entries and bundles in one file");
/// A wheel, or any other zip or tar file.
pub const PACKAGE_MEMBERS: Limit = Limit::new(1 << 19, "members in one package");
/// An entry's ID, or an archive member's name.
pub const ID_LENGTH: Limit = Limit::new(4096, "bytes in an entry ID");
/// The entry tables of one file, together.
pub const TABLE_SIZE: Limit = Limit::new(64 * MIB, "bytes of entry tables in one file");
/// Archives inside archives, or offload binaries inside offload binaries.
pub const CONTAINER_DEPTH: Limit = Limit::new(8, "levels of nested containers");
/// The places in a host's data that begin like a container, and are none.
pub const FALSE_FINDS: Limit = Limit::new(4096, "false starts of GPU code in one file's data");
/// The headers before one member of a tar file, with its long names.
pub const TAR_HEADERS: Limit = Limit::new(MIB, "bytes of headers for one member of a tar file");
/// What an xz or zstd stream asks its decoder to remember.
pub const WINDOW_SIZE: Limit = Limit::new(2 * GIB, "bytes in a compression window");
/// A compressed index of a Tensile folder, once it is inflated.
pub const TENSILE_INDEX: Limit = Limit::new(256 * MIB, "bytes in a Tensile index");
/// The search paths in a kpack marker.
pub const KPACK_PATHS: Limit = Limit::new(256, "search paths in a kpack marker");
/// The files that those lead to.
pub const KPACK_ARCHIVES: Limit = Limit::new(4096, "kpack archives for one file");
/// Maps and lists inside one another.
pub const METADATA_DEPTH: Limit = Limit::new(64, "levels of nested metadata");
/// The notes of one code object, together.
pub const METADATA_SIZE: Limit = Limit::new(GIB, "bytes of metadata notes");
/// The kernels that are listed for one code object.
pub const KERNELS: Limit = Limit::new(1 << 20, "kernels in one code object");
/// A name that is longer than this, mangled or demangled, stays mangled.
pub const NAME_LENGTH: usize = 1 << 20;
/// A name whose parts nest deeper than this stays mangled.
pub const NAME_DEPTH: usize = 1024;
/// A name stays mangled if printing it visits its parts more often than this.
pub const NAME_STEPS: usize = 4 * NAME_LENGTH;
/// What a YAML parser reads before it can say what comes next. It holds all of that as tokens.
pub const YAML_LOOKAHEAD: Limit = Limit::new(MIB, "characters in one YAML value");
/// Anchors, which a YAML parser remembers although no alias may use them.
pub const YAML_ANCHORS: Limit = Limit::new(16, "YAML anchors");

/// All that a file of `size` bytes holds once it is decompressed, in all its bundles and members.
pub fn content_of_file(size: u64) -> Limit {
    const FOR_ANY_FILE: u64 = 8 * GIB;
    const FOR_EACH_BYTE: u64 = 512;
    let most = FOR_ANY_FILE.saturating_add(size.saturating_mul(FOR_EACH_BYTE));
    Limit::new(most, "bytes of content in a file of this size")
}

impl Limit {
    const fn new(most: u64, what: &'static str) -> Self {
        Self { most, what }
    }

    /// Fails if `amount` is past the limit.
    #[inline]
    pub fn check(&self, amount: u64) -> Result<()> {
        if amount > self.most {
            return Err(self.exceeded_by(amount));
        }
        Ok(())
    }

    #[cold]
    fn exceeded_by(&self, amount: u64) -> Error {
        let cause = format_args!("{amount} {} is past the limit of {}", self.what, self.most);
        Error::new(ErrorKind::LimitExceeded, cause)
    }
}
