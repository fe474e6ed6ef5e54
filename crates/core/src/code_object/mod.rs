//! What is inside a GPU ELF file: its ISA, metadata, symbols and names.

mod demangle;
mod elf;
mod isa;
pub mod metadata;
mod nvidia;
mod respell;
mod symbols;
#[cfg(test)]
mod test_files;

pub use demangle::{DEMANGLING_THREAD_STACK, demangle};
pub use elf::{Elf, FileRange};
pub use nvidia::ptx_target;
pub use symbols::{Symbol, SymbolTable};
