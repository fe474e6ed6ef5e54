//! What one input may ask of us. Each is far above real files; `docs/limits.md` lists them.

use crate::{Error, Result};

pub struct Limit {
    pub most: u64,
    what: &'static str,
}

pub const DECOMPRESSED_SIZE: Limit = Limit {
    most: 64 << 30,
    what: "bytes in a decompressed bundle",
};
pub const DECOMPRESSED_TEXT_SIZE: Limit = Limit {
    most: 1 << 30,
    what: "bytes in a decompressed text bundle",
};
pub const ENTRIES: Limit = Limit {
    most: 1 << 20,
    what: "entries and bundles in one file",
};
pub const ID_LENGTH: Limit = Limit {
    most: 4096,
    what: "bytes in an entry ID",
};
pub const TABLE_SIZE: Limit = Limit {
    most: 64 << 20,
    what: "bytes of entry tables in one file",
};
pub const CONTAINER_DEPTH: Limit = Limit {
    most: 8,
    what: "levels of nested archives",
};
pub const METADATA_DEPTH: Limit = Limit {
    most: 64,
    what: "levels of nested metadata",
};
pub const METADATA_SIZE: Limit = Limit {
    most: 1 << 30,
    what: "bytes of metadata notes",
};
pub const DEMANGLED_LENGTH: usize = 1 << 20;

impl Limit {
    #[inline]
    pub fn check(&self, amount: u64) -> Result<()> {
        if amount <= self.most {
            Ok(())
        } else {
            Err(self.passed(amount))
        }
    }

    #[cold]
    fn passed(&self, amount: u64) -> Error {
        Error::refused(format_args!(
            "{amount} {} is past the limit of {}",
            self.what, self.most
        ))
    }
}
