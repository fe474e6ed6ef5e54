//! The containers that carry device code.
//!
//! [`walk`] reads any file into a tree of [`Node`]s with [`Bundle`]s as its leaves, [`select`]
//! chooses entries from those, and `rewrite` makes a new file from the tree and some [`Edits`].
//! Each container has a module of its own, with its reader and its writer.

pub mod archive;
mod bitcode;
mod budget;
mod bundle;
pub mod ccob;
mod codec;
pub mod elf_layout;
mod elf_writer;
pub mod fat_section;
pub mod fatbin;
mod fit;
mod host_file;
mod inspect;
pub mod kpack;
pub mod object_bundle;
pub mod offload_binary;
pub mod plain;
mod rewrite;
#[cfg(test)]
mod samples;
pub mod select;
mod stream;
mod table;
pub mod text;
mod tree;
mod unread;
mod walker;
pub mod wheel;
mod wheel_writer;
mod wrap;
mod wrappers;

use std::borrow::Cow;
use std::ops::Range;

pub use bundle::{Bundle, Entry, Format, Member};
pub use fit::nvidia_images;
pub use host_file::{WRAPPER_MAGIC, is_host_file};
pub use inspect::{CodeKind, Flaw, Inspection};
pub use rewrite::{Edit, Edits, InTurn, Rebuild, Rebuilt, Schedule, rewrite};
pub use stream::{Packing, Stream};
pub use tree::{Contents, FileKind, HostNode, MemberNode, Node, NodeKind, SectionNode};
pub use unread::Unread;
pub use walker::{Origin, Scope, Sections, has_clear_magic, may_hold_code, walk};
pub use wheel_writer::WheelWriter;
pub use wrap::wrap_code_object;

use crate::storage::Bytes;

/// One line of a container's table.
pub struct Record<'a> {
    /// The entry's ID, as stored.
    pub id: Cow<'a, [u8]>,
    /// Where the entry's bytes lie, from the start of the container.
    pub payload: Range<usize>,
}

/// What a writer takes.
pub struct Named<'a> {
    /// An entry's ID, or an archive member's name.
    pub name: &'a [u8],
    /// Its bytes.
    pub content: Bytes,
}
