//! The containers that carry device code.
//!
//! [`walk`] reads any file into a tree of [`Node`]s with [`Bundle`]s as its leaves, and [`rewrite()`]
//! makes a new file from the tree and some [`Edits`]. Each container has a module of its own, with its
//! reader and its writer, and a row in [`CONTAINERS`].

mod aks2;
pub mod archive;
mod bare_code;
pub(crate) mod bitcode;
mod budget;
mod bundle;
pub mod ccob;
mod codec;
mod compressed;
pub mod container;
mod containers;
pub mod elf_layout;
mod elf_writer;
mod embedded;
mod entry;
pub mod fat_section;
pub mod fatbin;
mod host_file;
pub mod kpack;
pub mod object_bundle;
pub mod offload_binary;
pub mod plain;
mod rewrite;
#[cfg(test)]
pub(crate) mod samples;
pub mod select;
mod stream;
pub mod text;
mod tree;
mod unread;
mod walker;
pub mod wheel;
mod wheel_writer;
mod wrap;
mod wrappers;

pub use budget::Budget;
pub use bundle::{Bundle, Member, Role};
pub use codec::xz_reader;
pub use container::{Container, Named};
pub use containers::{CONTAINERS, named_by_extension, starts_with_bundle};
pub use embedded::starts_gpu_code;
pub use entry::{Edit, Entry, Record, Repacked, Storage};
pub use host_file::{WRAPPER_MAGIC, is_host_file};
pub use rewrite::{Edits, InTurn, Rebuild, Rebuilt, Schedule, rewrite};
pub use stream::{Packing, Stream};
pub use tree::{Contents, FileKind, HostNode, MemberNode, Node, NodeKind, SectionNode, Unit};
pub use unread::Unread;
pub use walker::{Origin, Scope, Sections, has_clear_magic, may_hold_code, walk, walk_within};
pub use wheel_writer::{WheelWriter, write_deflated_member};
pub use wrap::wrap_code_object;
