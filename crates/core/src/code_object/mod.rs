//! What is inside a GPU ELF file: its ISA, metadata, symbols and names.

mod demangle;
mod elf;
mod isa;
pub mod metadata;
mod respell;
mod symbols;

pub use demangle::{DEMANGLING_THREAD_STACK, demangle};
pub use elf::{Elf, FileRange};
pub use symbols::{Symbol, SymbolTable};
