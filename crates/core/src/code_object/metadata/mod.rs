//! The metadata of an AMDGPU code object: its kernels, their arguments and their resources.
//!
//! A code object has one or more notes of MessagePack, or in version 2 one note of YAML.
//! [`Elf::metadata`](super::Elf::metadata) parses and merges them into one [`Document`], which is
//! then read through [`NodeRef`]s.
//!
//! ```
//! use offloadkit_core::code_object::metadata::Document;
//!
//! let document = Document::from_messagepack(b"\x81\xab.vgpr_count\x20").unwrap();
//! let registers = document.root().get(".vgpr_count").unwrap();
//! assert_eq!(registers.count(), Some(32));
//! ```

mod document;
mod isa;
mod json;
mod merge;
mod msgpack;
mod node;
mod node_ref;
mod notes;
mod scalar;
mod yaml;

pub use document::Document;
pub use isa::describe_isa;
pub use node::{Kind, NodeId};
pub use node_ref::NodeRef;
pub use scalar::Scalar;
