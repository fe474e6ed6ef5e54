//! Making a bundle.

use std::fmt;
use std::num::NonZeroU64;

use crate::format::{Named, ccob, plain};
use crate::storage::{self, Bytes};
use crate::target::EntryId;
use crate::{Error, Result};

/// What clang aligns HIP's code to, so that a runtime can use it where it lies.
const ALIGNMENT: NonZeroU64 = NonZeroU64::new(4096).unwrap();

/// Collects entries, and writes them as one bundle of `clang-offload-bundler`'s.
///
/// The entries keep their order, and each is aligned to 4,096 bytes.
#[derive(Clone, Default)]
pub struct BundleWriter {
    entries: Vec<(EntryId, Bytes)>,
}

impl BundleWriter {
    /// A writer with no entries.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an entry, without copying or checking its content. That may be a [`Code`](crate::Code).
    ///
    /// `id` is a kind, a triple and a target, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument), if `id` has another form, gives a
    /// processor a feature that it lacks, or was added before.
    pub fn add(&mut self, id: &str, content: impl AsRef<[u8]> + Send + 'static) -> Result<()> {
        let refuse = |cause: &str| Error::invalid_argument(cause).within(id);
        let Some(parsed) = EntryId::parse(id.as_bytes()) else {
            return Err(refuse(
                "expected an ID such as hipv4-amdgcn-amd-amdhsa--gfx90a",
            ));
        };
        if let Some(fault) = parsed.target.fault() {
            return Err(refuse(&fault));
        }
        let mut earlier_ids = self.entries.iter().map(|(id, _)| id);
        if earlier_ids.any(|earlier| is_same(earlier, &parsed)) {
            return Err(refuse("the bundle has this entry already"));
        }
        storage::push(&mut self.entries, (parsed, Bytes::from_owner(content)))
    }

    /// The bundle, uncompressed.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let pieces = self.pieces()?;
        let mut bundle = storage::with_capacity(storage::total_size(&pieces))?;
        for piece in &pieces {
            bundle.extend_from_slice(piece);
        }
        Ok(bundle)
    }

    /// The bundle, compressed with zstd. HIP reads that from release 6.2 on.
    ///
    /// A large bundle is compressed on all cores. One near 4 GiB or above gets version 3 of the
    /// header instead of version 2, and needs a later HIP.
    pub fn to_compressed_bytes(&self) -> Result<Vec<u8>> {
        let pieces = self.pieces()?;
        let version = ccob::Version::oldest_for(storage::total_size(&pieces));
        let bundle = ccob::write(&pieces, version, ccob::DEFAULT_LEVEL, ccob::Threads::All)?;
        storage::to_vec(&bundle)
    }

    fn ids(&self) -> Vec<String> {
        self.entries.iter().map(|(id, _)| id.to_string()).collect()
    }

    fn pieces(&self) -> Result<Vec<Bytes>> {
        let ids = self.ids();
        let mut entries = Vec::new();
        for (id, (_, content)) in ids.iter().zip(&self.entries) {
            entries.push(Named {
                name: id.as_bytes(),
                content: content.clone(),
            });
        }
        plain::write(&entries, ALIGNMENT)
    }
}

/// The order of a target's features does not matter.
fn is_same(a: &EntryId, b: &EntryId) -> bool {
    a.kind == b.kind
        && a.triple.to_string() == b.triple.to_string()
        && a.target.canonical() == b.target.canonical()
}

impl fmt::Debug for BundleWriter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("BundleWriter")
            .field("ids", &self.ids())
            .finish_non_exhaustive()
    }
}
