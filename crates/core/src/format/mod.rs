//! The containers that carry device code. [`walk`] reads any of them; each has a file of its own.

pub mod archive;
mod bitcode;
mod bundle;
pub mod ccob;
mod codec;
pub mod elf_layout;
mod elf_writer;
pub mod fat_section;
pub mod fatbin;
mod fit;
mod host_file;
pub mod kpack;
pub mod object_bundle;
mod offload_binary;
pub mod plain;
pub mod select;
pub mod text;
mod walker;

use std::borrow::Cow;
use std::ops::Range;

pub use bundle::{Bundle, Entry, Format, Member};
pub use fit::nvidia_images;
pub use host_file::{WRAPPER_MAGIC, is_host_file};
pub use walker::{Contents, FileKind, Origin, Scope, Sections, may_hold_code, walk};

/// One line of a container's table.
pub struct Record<'a> {
    pub id: Cow<'a, [u8]>,
    /// From the start of the container.
    pub payload: Range<usize>,
}

/// What a writer takes: a name or ID, and its bytes.
pub struct Named<'a> {
    pub name: &'a [u8],
    pub content: crate::storage::Bytes,
}
