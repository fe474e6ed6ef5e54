//! The jobs of `clang-offload-bundler`: bundling, unbundling and listing.

mod bundle;
mod failure;
mod ids;
mod unbundle;

use offloadkit_core::format::ccob;
use offloadkit_core::storage::Bytes;

pub use bundle::{Bundled, Bundling, Source, bundle};
pub use failure::Failure;
pub use ids::parse_targets;
pub use unbundle::{Listing, Unbundling, Wanted, list, unbundle};

/// What the bundler is told that its files are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileType {
    /// Text, in a language with this comment sign.
    Text(&'static str),
    /// Any bytes, in a plain bundle.
    Plain,
    /// An object bundle where there is a host object, and otherwise a plain one.
    Object,
    /// An archive of bundles, which can only be unbundled.
    Archive,
}

/// A compressed bundle that was read or written, for callers that show its figures.
pub struct CompressedBundle {
    /// Its header.
    pub header: ccob::Header,
    /// Its bytes, with that header.
    pub stored: Bytes,
}
