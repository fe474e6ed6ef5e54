//! ROCm's kpack, which moves a library's device code into archives, usually one for each target.
//!
//! An archive maps keys to code objects. The walker reads one as a bundle for each key.
//!
//! The split library keeps a marker, which says where to look, and a wrapper for each bundle that
//! it once had. The walker reads those as a [`Reference`]. A [`Finder`] then follows that as AMD's
//! loader does, and gives the library a bundle for each wrapper.

mod archive;
mod finder;
mod marker;
mod numbering;
mod placement;
mod search;
mod source;
mod spelling;

use archive::Archive;
pub use archive::{CONTAINER, MAGIC};
pub use finder::Finder;
pub use marker::Reference;
pub use placement::Placement;
pub use source::{Members, Packages, Source, normal_form};

/// A wrapper's magic once its code has moved.
pub const WRAPPER_MAGIC: u32 = 0x4b50_4948;
