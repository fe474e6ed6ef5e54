//! Reads and writes the containers of GPU code, and chooses the code for a GPU.
//!
//! | To | Use |
//! | --- | --- |
//! | Take one GPU's code out of a bundle, compressed or not | [`code_for`] |
//! | Look into a library, an object, an archive, a bundle or a fatbin | [`Binary`] |
//! | Learn about the kernels in some code | [`Code::kernels`], [`Code::metadata_json`] |
//! | Make a bundle | [`BundleWriter`] |
//!
//! ```
//! use offloadkit_core::{Binary, BundleWriter, code_for};
//!
//! let mut writer = BundleWriter::new();
//! writer.add("hipv4-amdgcn-amd-amdhsa--gfx90a", b"code for the MI200")?;
//! writer.add("hipv4-amdgcn-amd-amdhsa--gfx11-generic", b"code for RDNA 3")?;
//! let bundle = writer.to_compressed_bytes()?;
//!
//! let code = code_for(&bundle, "gfx1100")?;
//! assert_eq!(&code[..], b"code for RDNA 3");
//!
//! let binary = Binary::from_bytes(bundle)?;
//! let targets: Vec<String> = binary.entries().map(|entry| entry.target()).collect();
//! assert_eq!(targets, ["gfx90a", "gfx11-generic"]);
//! # Ok::<(), offloadkit_core::Error>(())
//! ```
//!
//! Any input may be given: a damaged one is an [`Error`]. No driver, ROCm or LLVM is needed.
//!
//! # Stability
//!
//! What this documentation shows is kept. Items that it hides serve OffloadKit's other crates, and
//! may change in any release.

mod api;
mod binary;
#[doc(hidden)]
pub mod choose;
#[doc(hidden)]
pub mod code_object;
mod error;
#[doc(hidden)]
pub mod family;
#[doc(hidden)]
pub mod format;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod machine;
#[doc(hidden)]
pub mod reader;
#[doc(hidden)]
pub mod release;
mod replacement;
#[doc(hidden)]
pub mod storage;
#[doc(hidden)]
pub mod target;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod unbundle;

pub use api::{Binary, BundleWriter, Code, Entry, Kernel, code_for};
pub use error::{Error, ErrorKind, Result};

/// What the public types and the C API are both built on. It may change in any release.
#[doc(hidden)]
pub mod raw {
    pub use crate::binary::{Binary, EntryDetails};
}
